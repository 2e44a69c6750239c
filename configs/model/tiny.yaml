# For tests and quick trials: every part of the real model, far too small for a good voice.
defaults: [medium, _self_]

hidden_channels: 32
latent_channels: 16
filter_channels: 64
text_layers: 2
posterior_layers: 2
decoder_channels: 64
resblock_kernels: [3, 5]
resblock_dilations: [[1, 2], [2, 6]]
discriminator_shrink: 32

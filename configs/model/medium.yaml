# Piper's medium: 15,650,459 parameters when exported.
hidden_channels: 192
latent_channels: 192
filter_channels: 768
heads: 2
text_layers: 6
posterior_layers: 16
decoder_channels: 256
upsample_strides: [8, 8, 4]
upsample_kernels: [16, 16, 8]
resblock_kernels: [3, 5, 7]
resblock_dilations: [[1, 2], [2, 6], [3, 12]]
paired_resblocks: false
discriminator_shrink: 1

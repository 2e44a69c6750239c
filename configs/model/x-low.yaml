defaults: [medium, _self_]

hidden_channels: 96
latent_channels: 96
filter_channels: 384

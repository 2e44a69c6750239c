defaults: [medium, _self_]

decoder_channels: 512
upsample_strides: [8, 8, 2, 2]
upsample_kernels: [16, 16, 4, 4]
resblock_kernels: [3, 7, 11]
resblock_dilations: [[1, 3, 5], [1, 3, 5], [1, 3, 5]]
paired_resblocks: true

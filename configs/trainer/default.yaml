# null is chosen to suit the device found. docs/training.md has the values.
max_steps: null
max_time: null # DD:HH:MM:SS, HH:MM:SS, 10m or 2h; summed over resumed runs
device: auto # cpu or cuda
devices: 1 # processes on each machine: one per GPU
nodes: 1 # machines
precision: auto # fp32, bf16 or fp16
batch_size: null # for each process
learning_rate: null
lr_decay: 0.999875 # per epoch
segment_frames: null # how much of each clip is decoded in a step
spectral_weight: null
frozen_share: 0.3 # of the limit, for fitting what a base lacks
frozen_steps: 2000 # but no more than this
posterior_frames: 20000
checkpoint_every: 15m
checkpoint_steps: null # also save and validate every so many steps; 500 for a source-filter decoder
keep_checkpoints: 3 # the newest, as step-N.ckpt
collapse_factor: 2 # stop once the held-out loss has grown by this factor; null never does
log_steps: null # between readings of the losses
protect_speakers: true # while a speaker has no recordings, only the others' embeddings train
patience: 20 # stop after this many checkpoints without a better one; null never does
keep: best # which checkpoint to export: best or last
seed: 0

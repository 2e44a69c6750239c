eval:
  whisper: small # tiny, base, small, large-v3-turbo, a hub id or a local folder; null skips it
  utmos: ${oc.env:VOXKILN_UTMOS,Blinorot/UTMOS-PyTorch} # a hub id or a local file; null skips it
  dnsmos: true
  distill_mos: false # a second predictor of naturalness, from the distillmos extra
  sentences: standard # hard, chat, long, a text file, LJSpeech metadata or a Seed-TTS list
  count: 20 # how many of them to score; null for all
  voice: null # a list, or all; the default is the bundle's first
  language: null # a list, or all; the default is each voice's own
  target: null # the bundle's default
  seed: 0
  baseline: null # an earlier release to compare with: a bundle, a hub id or a published voice
  gate: true # fail if the bundle loses words against a baseline
  max_loss: 0.02 # the rise in error rate that the gate lets pass
  max_naturalness_loss: null # the fall in UTMOS, DNSMOS or Distill-MOS that may pass; null sets no limit
  max_likeness_loss: null # the same for speaker similarity
  intelligible: true # fail if the voice does not say the words
  require: [] # exit 3 unless these were measured, such as [wer,utmos]

eval:
  whisper: small # tiny, base, small, large-v3-turbo, a hub id or a local folder; null skips it
  utmos: ${oc.env:VOXKILN_UTMOS,Blinorot/UTMOS-PyTorch} # a hub id or a local file; null skips it
  dnsmos: true
  distill_mos: false # a second predictor of naturalness, from the distillmos extra
  sentences: standard # chat, long, a text file, LJSpeech metadata or a Seed-TTS list
  count: 20 # how many of them to score; null for all
  voice: null # a list, or all; the default is the bundle's first
  language: null # a list, or all; the default is each voice's own
  target: null # the bundle's default
  seed: 0
  gate: true # fail if the bundle loses words against its baseline

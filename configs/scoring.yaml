eval:
  whisper: small # tiny, base, small, a hub id or a local folder
  sentences: null # a text file with one sentence a line; the default is the built-in set
  count: 20 # how many of them to score; null for all
  voice: null # the bundle's default
  language: null # the voice's own
  target: null # the bundle's default
  seed: 0

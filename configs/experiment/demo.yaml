# What `make` runs: one public voice speaks a small corpus, and another is moved towards it.
out: out/demo
language: en-us
mode: adapt
base: en_US-kristin-medium
teacher: en_US-ljspeech-medium
teacher_check: false # it is known to say these sentences
eval:
  whisper: base

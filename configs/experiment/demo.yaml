# @package _global_
# What `make` runs: one public voice speaks a small corpus, and another is fine-tuned towards it.
out: out/demo
language: en-us
base: en_US-john-medium
demo:
  narrator: en_US-ljspeech-medium
trainer:
  max_time: 4m
eval:
  whisper: base

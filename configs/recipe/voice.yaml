# @package _global_
# From recordings to a verified voice.
defaults:
  - /build
  - /precision
  - /corpus
  - /model: medium
  - /trainer: default
  - _self_

out: out/voice
mode: train # adapt makes a likeness in minutes on a CPU; auto does so where there is no GPU
base: null # a catalogue name, an .onnx file or a .ckpt file to start from; auto picks the closest
base_candidates: null # what base=auto chooses among; null is the catalogue's voices in this language
revision: null # of the catalogue
voice_json: null # the base's JSON, when it does not lie beside it
restart: false # set out/checkpoints aside instead of resuming
format: onnx
precision: fp32 # or fp16, int8, auto
budget: 0.5 # the log-mel distance from the float voice, in dB, that those three may cost
fast: true # rewrite the graph for speed on a CPU; false keeps plain convolutions
adapt:
  steps: 600
  max_minutes: 5 # how much of the corpus to learn from
demo:
  narrator: null # a voice that speaks a synthetic corpus, in place of data=
  clips: 40

eval:
  gate: false # a new speaker may be harder to recognise than the base without being broken

demo_without: data
stages:
  - name: forecast
    run: voxkiln.pipeline.stages.eval.forecast
    extra: eval
    only_for: eval
    options:
      _target_: voxkiln.pipeline.stages.eval.ForecastOptions
      language: ${language}
      eval: ${eval}
  - name: fetch_narrator
    when: ${demo.narrator}
    when_equal: ["${data}", null]
    run: voxkiln.export.vits.fetch.fetch
    cache: never
    options:
      _target_: voxkiln.export.vits.options.FetchOptions
      source: ${demo.narrator}
      revision: ${revision}
  - name: narrator
    when: ${demo.narrator}
    when_equal: ["${data}", null]
    run: voxkiln.export.vits.export.export
    extra: export
    inputs: {source: fetch_narrator}
    options: {_target_: voxkiln.export.vits.options.ExportOptions, fast: false}
  - name: synthesize
    when: ${demo.narrator}
    when_equal: ["${data}", null]
    run: voxkiln.pipeline.stages.synthesize.run
    inputs: {narrator: narrator}
    options:
      _target_: voxkiln.pipeline.stages.synthesize.SynthesizeOptions
      clips: ${demo.clips}
  - name: choose_base
    when_equal: ["${base}", auto]
    run: voxkiln.pipeline.stages.base.choose
    stale_if: voxkiln.pipeline.stages.base.can_hear_more
    extra: train
    optional_extras: [similarity]
    inputs: {synthesized: synthesize}
    options:
      _target_: voxkiln.pipeline.stages.base.ChooseOptions
      data: ${data}
      metadata: ${metadata}
      language: ${language}
      revision: ${revision}
      candidates: ${base_candidates}
  - name: fetch
    when: ${base}
    run: voxkiln.pipeline.stages.base.fetch
    cache: never
    inputs: {choice: choose_base}
    options:
      _target_: voxkiln.export.vits.options.FetchOptions
      source: ${base}
      revision: ${revision}
      voice_json: ${voice_json}
  - ${stage.prepare}
  # Before training, so that a base that does not import exactly costs no wait.
  - name: baseline
    when: ${base}
    run: voxkiln.export.vits.export.export
    extra: export
    inputs: {source: fetch}
    options: {_target_: voxkiln.export.vits.options.ExportOptions, fast: false}
  - name: train
    run: voxkiln.pipeline.stages.train.run
    extra: train
    cache: never
    nodes: ${trainer.nodes}
    exported_by: vits
    inputs: {prepared: prepare, base: fetch}
    options:
      _target_: voxkiln.pipeline.stages.train.TrainStageOptions
      mode: ${mode}
      adapt: ${adapt}
      eval: ${eval}
      model: ${model}
      trainer: ${trainer}
      checkpoints: ${out}/checkpoints
      restart: ${restart}
      check_fit: ${audio.check_fit}
  - name: ${stage.float_name}
    run: voxkiln.export.vits.export.export
    extra: export
    inputs: {source: train}
    output: bundle
    options:
      _target_: voxkiln.export.vits.options.ExportOptions
      format: ${format}
      precision: ${precision}
      fast: ${fast}
  - ${stage.precision}
  - ${stage.eval}
  - ${stage.verify}

stage:
  eval:
    options:
      baseline_name: base voice

# @package _global_
# From recordings to a verified voice.
defaults:
  - /build
  - /corpus
  - /model: medium
  - /trainer: default
  - _self_
  - optional /experiment: null

out: out/voice
base: null # a catalogue name, an .onnx file or a .ckpt file to start from
revision: null # of the catalogue
voice_json: null # the base's JSON, when it does not lie beside it
restart: false # set out/checkpoints aside instead of resuming
format: onnx
precision: fp32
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
    options: {_target_: voxkiln.export.vits.options.ExportOptions}
  - name: synthesize
    when: ${demo.narrator}
    when_equal: ["${data}", null]
    run: voxkiln.pipeline.stages.synthesize.run
    inputs: {narrator: narrator}
    options:
      _target_: voxkiln.pipeline.stages.synthesize.SynthesizeOptions
      clips: ${demo.clips}
  - name: fetch
    when: ${base}
    run: voxkiln.export.vits.fetch.fetch
    cache: never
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
    options: {_target_: voxkiln.export.vits.options.ExportOptions}
  - name: train
    run: voxkiln.train.stage.train
    extra: train
    cache: never
    inputs: {prepared: prepare, base: fetch}
    options:
      _target_: voxkiln.train.options.TrainOptions
      model: ${model}
      trainer: ${trainer}
      checkpoints: ${out}/checkpoints
      restart: ${restart}
  - name: export
    run: voxkiln.export.vits.export.export
    extra: export
    inputs: {source: train}
    output: bundle
    options:
      _target_: voxkiln.export.vits.options.ExportOptions
      format: ${format}
      precision: ${precision}
  - ${stage.eval}
  - ${stage.verify}

stage:
  eval:
    options:
      baseline_name: base voice

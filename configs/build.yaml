# What every recipe has.
defaults:
  - scoring
  - _self_

until: null # the last stage to run
require: [] # exit 3 unless these targets ran

stage:
  eval:
    name: eval
    run: voxkiln.pipeline.stages.eval.run
    stale_if: voxkiln.pipeline.stages.eval.can_measure_more
    extra: eval
    optional_extras: [ja, similarity, distillmos]
    inputs: {bundle: bundle, baseline: baseline, prepared: prepare}
    options:
      _target_: voxkiln.pipeline.stages.eval.EvalStageOptions
      whisper: ${eval.whisper}
      utmos: ${eval.utmos}
      dnsmos: ${eval.dnsmos}
      distill_mos: ${eval.distill_mos}
      gate: ${eval.gate}
      sentences: ${eval.sentences}
      count: ${eval.count}
      voice: ${eval.voice}
      language: ${eval.language}
      target: ${eval.target}
      seed: ${eval.seed}
  verify:
    name: verify
    run: voxkiln.pipeline.stages.verify.run
    cache: passed
    inputs: {bundle: bundle}
    options:
      _target_: voxkiln.pipeline.stages.verify.VerifyOptions
      require: ${require}

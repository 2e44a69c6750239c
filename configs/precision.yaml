# What the recipes with precision=fp16, int8 or auto share. Each sets its own `budget`.
prefer: size # what precision=auto spends the budget on first: size or speed

stage:
  # Where the precision stage follows, it takes over the name `export`, so that until=export includes it.
  renamed: {fp16: float, int8: float, auto: float}
  float_name: ${oc.select:stage.renamed.${precision},export}
  reduces: ${oc.select:stage.renamed.${precision},null}
  precision:
    name: export
    when: ${stage.reduces}
    run: voxkiln.pipeline.stages.precision.run
    extra: export
    inputs: {bundle: bundle}
    output: bundle
    options:
      _target_: voxkiln.pipeline.stages.precision_options.PrecisionOptions
      precision: ${precision}
      budget: ${budget}
      prefer: ${prefer}

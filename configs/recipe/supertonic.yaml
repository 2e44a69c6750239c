# @package _global_
# Export Supertonic 3 as static buckets for Axera's Pulsar2 compiler, or as dynamic graphs for a CPU.
defaults:
  - /build
  - _self_

out: out/supertonic
source: Supertone/supertonic-3 # a hub id, a folder with onnx/ and voice_styles/, or stand-in
revision: null # the default source is pinned
styles: null # a voice file, or a folder of them, to add to the makers' ten
format: pulsar2 # or onnx
precision: null # u16 for pulsar2, fp32 for onnx

buckets: [96, 192] # each is N, or TOKENSxFRAMES; a frame is 70 ms
calibration_utterances: 32 # for each bucket; each gives 8 estimator inputs and 1 vocoder input
exact_snr_db: 100 # the least SNR that the exact rewrites may leave
erf_snr_db: 60 # the least SNR that the Erf approximation may leave
allow_operators: [] # operators that the AX650 check lets through
pulsar2: ${oc.env:VOXKILN_PULSAR2,null} # the compiler's command; {dir} stands for the folder it runs in
compiled: null # a folder of .axmodel files built elsewhere

stand_in:
  width: 32 # the release's is 512
  simplify: true

environment:
  VOXKILN_PULSAR2: ${pulsar2}

stages:
  - name: stand-in
    run: voxkiln.export.supertonic.stand_in.release.write_stand_in
    extra: export
    when_equal: ["${source}", stand-in]
    options:
      _target_: voxkiln.export.supertonic.options.StandInOptions
      width: ${stand_in.width}
      simplify: ${stand_in.simplify}
  - name: fetch
    run: voxkiln.export.supertonic.fetch.fetch
    extra: export
    cache: never
    inputs: {stand_in: stand-in}
    options:
      _target_: voxkiln.export.supertonic.options.FetchOptions
      source: ${source}
      revision: ${revision}
      styles: ${styles}
  - name: convert
    run: voxkiln.export.supertonic.conversion.convert
    extra: export
    when_equal: ["${format}", pulsar2]
    inputs: {source: fetch}
    options:
      _target_: voxkiln.export.supertonic.options.ConvertOptions
      buckets: ${buckets}
      calibration_utterances: ${calibration_utterances}
      exact_snr_db: ${exact_snr_db}
      erf_snr_db: ${erf_snr_db}
      allow_operators: ${allow_operators}
  - name: compile
    run: voxkiln.export.supertonic.compilation.compile_graphs
    when_equal: ["${format}", pulsar2]
    reproducible: false
    inputs: {static: convert}
    options:
      _target_: voxkiln.export.supertonic.options.CompileOptions
      pulsar2: ${pulsar2}
      compiled: ${compiled}
      work: ${out}/pulsar2
  - name: export
    run: voxkiln.export.supertonic.export.export
    extra: export
    inputs: {source: fetch, static: convert, compiled: compile}
    output: bundle
    options:
      _target_: voxkiln.export.supertonic.options.ExportOptions
      format: ${format}
      precision: ${precision}
      compiled: ${compiled}
  - name: baseline
    run: voxkiln.export.supertonic.export.export
    extra: export
    when_equal: ["${format}", pulsar2]
    inputs: {source: fetch}
    options:
      _target_: voxkiln.export.supertonic.options.ExportOptions
      format: onnx
  - ${stage.eval}
  - ${stage.verify}

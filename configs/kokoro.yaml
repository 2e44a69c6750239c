# What the recipes that end in a Kokoro bundle share.
source: onnx-community/Kokoro-82M-v1.0-ONNX # a hub id, an .onnx or .pth file, a folder with one, or stand-in
revision: null # of the hub repository
voices: null # a folder of .bin or .pt voices; the default is the source's own
npm_voices: false # if the source has no voices, take them from the makers' npm package
precision: null # q8_0 (the default) or bf16 for a GGUF; fp32 (the default), fp16, int8 or auto for onnx; fp32 or fp16 for webgpu
page: true # for webgpu: add a web page that speaks it. Needs npm
budget: null # the log-mel distance from the source, in dB, that fp16, int8 and auto may cost: 1, or 0.5 for webgpu
fast: true # for onnx: rewrite the graph for speed on a CPU; false keeps plain convolutions
model_spec: null # a JSON file to embed for audio.cpp in place of ours

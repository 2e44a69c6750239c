# WebGPU without a GPU: a software Vulkan driver with shader-f16, and onnxruntime-web for Chromium.
# Needs micromamba and npm. Source it from the repository's root.
webgpu_tools="$PWD/build/webgpu"

export VK_ICD_FILENAMES="$webgpu_tools/lavapipe/share/vulkan/icd.d/lvp_icd.$(uname -m).json"
if [ ! -f "$VK_ICD_FILENAMES" ]; then
    micromamba create --yes --quiet --prefix "$webgpu_tools/lavapipe" --override-channels --channel conda-forge \
        mesa-lavapipe=26.2.3
fi

export VOXKILN_ONNXRUNTIME_WEB="$webgpu_tools/node_modules/onnxruntime-web"
if [ ! -d "$VOXKILN_ONNXRUNTIME_WEB" ]; then
    npm install --prefix "$webgpu_tools" --no-save --no-audit --no-fund --ignore-scripts onnxruntime-web@1.31.1
fi

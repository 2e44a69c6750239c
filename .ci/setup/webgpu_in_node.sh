# Dawn for Node, on which onnxruntime-web gets an adapter with shader-f16. Source it from the repository's root.
export VOXKILN_DAWN="$PWD/build/dawn/node_modules/webgpu"
if [ ! -d "$VOXKILN_DAWN" ]; then
    npm install --prefix "$PWD/build/dawn" --no-save --no-audit --no-fund --ignore-scripts webgpu@0.6.2
    # The package holds a library for every system.
    find "$VOXKILN_DAWN/dist" -mindepth 1 -maxdepth 1 ! -name "$(node -p 'process.platform')-*" -exec rm -r {} +
fi

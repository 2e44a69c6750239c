# The plain install on systems other than the one that the tests run on. docs/installing.md describes them.
name: systems

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  plain-install:
    strategy:
      fail-fast: false
      matrix:
        runner: [windows-2025, macos-15]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install
        run: python -m pip install .
      # The folder's name has a space and a letter outside ASCII, as many home folders do.
      - name: Verify a stored bundle, and speak with it
        run: |
          python -m tarfile --extract tests/formats/bundle-1.tar.xz "Zoë's voice"
          voxkiln verify "Zoë's voice" --target cpu
          voxkiln say "Zoë's voice" "Go on. [pause:1s] No way." -o stored.wav
          test -s stored.wav
      - name: Speak with a published voice
        run: |
          voxkiln say en_US-ljspeech-medium "The kiln is warm." -o published.mp3
          test -s published.mp3
      # An extension that fails to build is left out in silence. Microsoft's compiler cannot build this one.
      - name: Check that the native kernels were built
        if: ${{ runner.os == 'macOS' }}
        run: python -P -c "from voxkiln.runtime.native import _kernels; assert _kernels.panels()"

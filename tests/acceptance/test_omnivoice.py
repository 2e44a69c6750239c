"""OmniVoice at its real size, on 612 M random parameters. It needs about 15 GB of disk."""

import os
import subprocess
import sys
import time

import pytest

from tests.support import omnivoice as support
from voxkiln.export.omnivoice.checkpoint import Checkpoint
from voxkiln.export.omnivoice.stand_in import write_stand_in
from voxkiln.pipeline.output.outcome import check_line
from voxkiln.runtime import verify
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines.omnivoice import replay

pytestmark = pytest.mark.acceptance

# The bridge's published decoder and encoder. Its backbone holds every parameter in two bytes.
BRIDGE_CODEC_BYTES = 111e6 + 654e6


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    write_stand_in(folder := tmp_path_factory.mktemp("checkpoint"), full_size=True)
    return Checkpoint.open(folder)


@pytest.fixture(scope="module")
def exports(checkpoint, tmp_path_factory):
    """Each format's bundle, with the seconds and the peak memory that its export took."""
    results = {}
    for format in ("lean", "bridge"):
        out, started = tmp_path_factory.mktemp(format), time.monotonic()
        words = ("omnivoice", f"source={checkpoint.folder}", f"format={format}", "until=export", f"out={out}")
        process = subprocess.Popen([sys.executable, "-m", "voxkiln.pipeline.cli", "build", *words])
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        seconds, memory = time.monotonic() - started, usage.ru_maxrss * 1024
        print(f"{format}: {seconds:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} CPU s, {memory / 1e9:.2f} GB")
        results[format] = (Bundle.open(out), seconds, memory)
    return results


@pytest.mark.parametrize("format", ["lean", "bridge"])
def test_the_export_is_quick_small_and_right_on_the_cpu(checkpoint, exports, format):
    bundle, seconds, memory = exports[format]
    size = sum(record.bytes for record in bundle.manifest.files.values())
    limit = 2 * checkpoint.weights.parameters + BRIDGE_CODEC_BYTES
    checks = verify(bundle.folder, ["cpu"]).checks
    print(f"{format}: {size / 1e6:.0f} MB, where the bridge has {limit / 1e6:.0f}", *map(check_line, checks), sep="\n")
    assert seconds < 600
    assert memory < 8e9
    assert size <= limit
    assert {check.status for check in checks} == {"passed"}


def test_a_lean_step_outputs_50_times_fewer_bytes(exports):
    lean, bridge = (support.step_bytes(exports[format][0].folder) for format in ("lean", "bridge"))
    print(f"bytes in a step: lean {lean}, bridge {bridge}, ratio {bridge / lean:.1f}")
    assert bridge >= 50 * lean


def test_each_graph_s_shortest_probe_passes_on_webgpu(exports):
    with support.speaker_on("webgpu", exports["lean"][0].folder) as speaker:
        engine = speaker.engine
        checks = [
            *replay.backbone_checks(engine.backbone, support.probe(speaker, "backbone", "plain"), "fp16", "webgpu"),
            replay.decoder_check(engine.codec, support.probe(speaker, "decoder", "plain"), "webgpu"),
            replay.encoder_check(engine.codec, support.probe(speaker, "encoder", "short"), "webgpu"),
        ]
    print(*map(check_line, checks), sep="\n")
    assert {check.status for check in checks} == {"passed"}

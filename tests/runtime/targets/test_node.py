"""onnxruntime-web in Node, on Dawn. On lavapipe it has shader-f16, and WebGPU's default limit for a binding."""

import sys

import numpy as np
import pytest

from tests.support import omnivoice as support
from tests.support.convert import graph
from tests.support.webgpu import BACKENDS, started
from voxkiln.convert.graphs import serialise
from voxkiln.runtime import TargetUnavailable
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines.omnivoice.backbones import BACKBONES
from voxkiln.runtime.engines.omnivoice.replay import backbone_checks
from voxkiln.runtime.errors import CheckFailed, ModelFault
from voxkiln.runtime.targets.node import Node

ADDITION = serialise(graph("g (float[N,1] x, float[1,M] z) => (float[N,M] y) { y = Add(x, z) }", 17))
# Node runs this before the page. It makes a real fault on the device in the second run that the page watches.
SECOND_RUN = """
const assign = Object.assign;
Object.assign = (target, globals, ...more) => {
  if (globals?.GPUDevice) {
    const [{ prototype }, { pushErrorScope }] = [globals.GPUDevice, globals.GPUDevice.prototype];
    let runs = 0;
    prototype.pushErrorScope = function (scope) {
      pushErrorScope.call(this, scope);
      if (scope === "internal" && ++runs === 2) FAULT;
    };
  }
  return assign(target, globals, ...more);
};
"""


def add(graph, rows=2, columns=2):
    return graph.run({"x": np.ones((rows, 1), np.float32), "z": np.ones((1, columns), np.float32)})["y"]


def test_without_dawn_the_target_names_the_package(tmp_path, monkeypatch):
    (tmp_path / "dist").mkdir()
    (tmp_path / "dist" / "ort.webgpu.min.mjs").touch()
    for name, value in {"NODE": sys.executable, "ONNXRUNTIME_WEB": tmp_path, "DAWN": tmp_path}.items():
        monkeypatch.setenv(f"VOXKILN_{name}", str(value))
    with pytest.raises(TargetUnavailable, match="`npm install webgpu` here, or set VOXKILN_DAWN"):
        Node()


@pytest.fixture(scope="module", params=BACKENDS)
def speaker(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VOXKILN_NODE_BACKEND", request.param)
        with support.speaker_on("node", support.bundle()) as speaker:
            described = speaker.engine.placement.describe()
            assert f"({request.param} backend)" in described and "with shader-f16" in described
            yield speaker


@pytest.mark.real
@pytest.mark.parametrize("format", ["lean", "bridge"])
def test_the_backbone_passes_in_fp16(speaker, format):
    backbone = BACKBONES[format](Bundle.open(support.bundle(format)), speaker.engine.placement)
    checks = list(backbone_checks(backbone, support.probe(speaker, "backbone", "plain"), "fp16", "node"))
    print([check.value for check in checks])
    assert [check.status for check in checks] == ["passed"] * 4


@pytest.mark.real
def test_compute_on_the_cpu_fails(speaker):
    model = graph("g (float[2,2] x) => (float[] y) { twice = Add(x, x)\n y = Det(twice) }", 17)
    with pytest.raises(CheckFailed, match="first Det y_node"):
        speaker.engine.placement.open("backbone", serialise(model))


@pytest.mark.real
def test_a_binding_over_the_limit_is_an_error_on_jsep_and_the_next_run_is_right(monkeypatch):
    monkeypatch.setenv("VOXKILN_NODE_BACKEND", "jsep")
    with started("node") as target:
        if "llvmpipe" not in target.describe():
            pytest.skip("another adapter may allow larger bindings")
        addition = target.open(ADDITION)
        with pytest.raises(ModelFault, match=r"larger than the maximum storage buffer binding size \(134217728\)"):
            add(addition, 4100, 8192)
        assert add(addition).tolist() == [[2, 2], [2, 2]]


@pytest.mark.real
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("fault", "words"),
    [("this.createBuffer({ size: 4, usage: 0 })", "WebGPU reported an error"), ("this.destroy()", "device was lost")],
)
def test_a_fault_of_the_device_gives_no_result(tmp_path, monkeypatch, backend, fault, words):
    (script := tmp_path / "fault.cjs").write_text(SECOND_RUN.replace("FAULT", fault))
    for name, value in {"BACKEND": backend, "FLAGS": f"--require '{script}'", "TIMEOUT": "100"}.items():
        monkeypatch.setenv(f"VOXKILN_NODE_{name}", value)
    with started("node") as target:
        addition = target.open(ADDITION)
        assert add(addition).sum() == 8
        with pytest.raises(ModelFault, match=words):
            add(addition)

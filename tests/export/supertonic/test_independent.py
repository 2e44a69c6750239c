"""The limits suit a Supertonic that we did not write, and still catch real defects in it."""

import numpy as np
import onnx
import pytest

from tests.export.supertonic.independent import write_independent
from tests.support import build, damaged_copy
from tests.support.supertonic import change_graph
from voxkiln.convert.rewrites import tanh_erf
from voxkiln.export.supertonic.parity import Parity
from voxkiln.export.supertonic.source import Source
from voxkiln.export.supertonic.static_graphs import StaticGraphs
from voxkiln.export.supertonic.tolerances import RewriteTolerances
from voxkiln.runtime import verify
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines.supertonic.layout import Bucket
from voxkiln.runtime.errors import CheckFailed
from voxkiln.runtime.verification.checks import failed

pytestmark = pytest.mark.real
ESTIMATOR = "st_est_T40_L40.onnx"


@pytest.fixture(scope="module")
def source(peer_python, supertonic_source, module_path):
    """Sharp attention makes it magnify rounding, as trained weights do."""
    folder = module_path("independent") / "source"
    return write_independent(peer_python("executorch", "--no-deps"), supertonic_source, folder, attention_gain=32)


@pytest.fixture(scope="module")
def static(source):
    return build("supertonic", source.parent / "out", f"source={source}", "buckets=40", "pulsar2=", "until=export")


def failures(bundle):
    return {check.name.partition(": ")[2] for check in failed(verify(bundle, ["cpu"]).checks)}


def test_it_converts_and_passes_at_eight_steps_under_limits_of_its_own(static, supertonic_source):
    checks, marks = verify(static, ["cpu"]).checks, Bundle.open(static).manifest.details
    assert {check.status for check in checks} == {"passed"}
    assert sum("log-mel after 8 steps" in check.name for check in checks) == 2
    assert marks["exact_snr_db"] < RewriteTolerances.of(Source(supertonic_source)).exact_snr_db - 5


def drop_the_fill(model):
    for node in model.graph.node:
        if "fill_padding" in node.name and node.op_type == "Sub":
            node.input[0] = node.input[1]


def swap_two_kernels(model):
    one, other = [node for node in model.graph.node if "dwconv" in node.name and node.op_type == "Conv"][-2:]
    one.input[1], other.input[1] = other.input[1], one.input[1]


def overflow(model):
    last = [node for node in model.graph.node if node.op_type == "Conv"][-1].input[1]
    weight = next(tensor for tensor in model.graph.initializer if tensor.name == last)
    weight.CopyFrom(onnx.numpy_helper.from_array(np.full(weight.dims, 3e38, np.float32), last))


@pytest.mark.parametrize("defect", [drop_the_fill, swap_two_kernels, overflow])
def test_a_real_defect_fails_even_the_loosest_limit(static, tmp_path, defect):
    copy = damaged_copy(static, tmp_path, lambda copy: change_graph(copy / ESTIMATOR, defect))
    Bundle.open(copy).amend(details=Bundle.open(copy).manifest.details | {"erf_snr_db": 1})
    assert "worst step" in failures(copy)


def test_a_wrong_erf_fails_the_derived_limit(source, monkeypatch):
    monkeypatch.setattr(tanh_erf, "SLOPE", 0.4)
    original, bucket = Source(source), Bucket(32, 32)
    marks, parity = RewriteTolerances.of(original), Parity(original, bucket)
    with pytest.raises(CheckFailed, match="tanh_erf changed"):
        StaticGraphs(original, marks.exact_snr_db, marks.erf_snr_db).vocoder(bucket, parity)


def test_speech_that_sounds_otherwise_fails_the_log_mel(source, supertonic_source):
    original = Source(source)
    with pytest.raises(CheckFailed, match="log-mel after 8 steps"):
        Parity(original, Bucket(32, 32)).utterance(original.estimator, Source(supertonic_source).vocoder)

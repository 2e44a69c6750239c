"""A narrow Supertonic stand-in and its bundles, made once, and fakes of Axera's programs."""

import shlex
import shutil
import sys

import onnx
import pytest

from tests.support import ROOT, build

ESTIMATOR = "onnx/vector_estimator.onnx"
SMALL = ("buckets=[40,80x64]", "calibration_utterances=4", "eval.count=1")
FAKES = ROOT / "tests" / "fakes"
FAKE_PULSAR2 = shlex.join([sys.executable, str(FAKES / "fake_pulsar2.py")])


def changed_source(source, folder, change, files=(ESTIMATOR,)):
    """A copy of a model folder after `change(model)` on some of its graphs."""
    copy = shutil.copytree(source, folder / "changed")
    for name in files:
        change_graph(copy / name, change)
    return copy


def change_graph(path, change):
    model = onnx.load(path, format="protobuf")
    change(model)
    onnx.save(model, path, format="protobuf")


def scramble(model):
    """Rename every node and every value but the inputs and outputs."""
    graph = model.graph
    names = {"": ""} | {value.name: value.name for value in (*graph.input, *graph.output)}

    def new(name):
        return names.setdefault(name, f"v{len(names) * 7919 % 100003}")

    for index, node in enumerate(graph.node):
        node.name = f"n{index}"
        node.input[:], node.output[:] = list(map(new, node.input)), list(map(new, node.output))
    for named in (*graph.initializer, *graph.value_info):
        named.name = new(named.name)


def scale_weight(factor):
    """A change that scales the last convolution, and so the graph's output."""

    def change(model):
        name = [node for node in model.graph.node if node.op_type == "Conv"][-1].input[1]
        weight = next(tensor for tensor in model.graph.initializer if tensor.name == name)
        values = onnx.numpy_helper.to_array(weight)
        weight.CopyFrom(onnx.numpy_helper.from_array((values * factor(values.shape)).astype(values.dtype), name))

    return change


def fake_axmodels(bundle, folder):
    """What the fake compiler would write: the float graphs under the compiled names."""
    folder.mkdir()
    for config in (bundle / "pulsar2").iterdir():
        shutil.copyfile(bundle / f"{config.stem}.onnx", folder / f"{config.stem}.axmodel")
    return folder


@pytest.fixture(scope="session")
def supertonic_unsimplified(tmp_path_factory):
    from voxkiln.export.supertonic.options import StandInOptions
    from voxkiln.export.supertonic.stand_in.release import write_stand_in

    folder = tmp_path_factory.mktemp("supertonic")
    write_stand_in(StandInOptions(width=16, simplify=False), folder)
    return folder


@pytest.fixture(scope="session")
def supertonic_source(supertonic_unsimplified, tmp_path_factory):
    from voxkiln.convert.rewrites.fix_shapes import simplified

    folder = tmp_path_factory.mktemp("simplified")
    return changed_source(supertonic_unsimplified, folder, lambda model: model.CopyFrom(simplified(model)))


@pytest.fixture(scope="session")
def supertonic_dynamic(supertonic_source, tmp_path_factory):
    words = (f"source={supertonic_source}", "format=onnx", "eval.count=1")
    return build("supertonic", tmp_path_factory.mktemp("dynamic"), *words)


@pytest.fixture(scope="session")
def supertonic_static(supertonic_source, tmp_path_factory):
    words = (f"source={supertonic_source}", *SMALL, "pulsar2=", "until=export")
    return build("supertonic", tmp_path_factory.mktemp("static"), *words)


@pytest.fixture(scope="session")
def supertonic_adopted(supertonic_source, supertonic_static, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adopted")
    compiled = fake_axmodels(supertonic_static, folder / "compiled")
    return build("supertonic", folder, f"source={supertonic_source}", *SMALL, f"compiled={compiled}", "until=export")


@pytest.fixture
def fake_axengine(monkeypatch):
    from tests.fakes import fake_axengine

    monkeypatch.setitem(sys.modules, "axengine", fake_axengine)
    return fake_axengine

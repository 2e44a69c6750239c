"""A narrow Supertonic stand-in and its bundles, made once, and fakes of Axera's programs."""

import shlex
import shutil
import sys

import onnx

from tests.support import ROOT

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

import numpy as np
import pytest

from tests.support.convert import graph, noise, operators
from voxkiln.convert.graphs import constant, load, serialise, values_by_name
from voxkiln.convert.rewrite import CannotRewrite, NodeRewrite
from voxkiln.convert.rewriter import Rewriter
from voxkiln.runtime.errors import CheckFailed, InputError

CHAIN = "g (float[N] x) => (float[N] y) { a = Sin(x)  b = Relu(a)  c = Cos(b)  d = Relu(c)  y = Tanh(d) }"


class ReluAsMax(NodeRewrite):
    name = "relu_as_max"
    op_type = "Relu"

    def __init__(self, floor=0.0, refusing=()):
        self.floor, self.refusing = floor, refusing

    def rewrite(self, node, build):
        if node.outputs[0].name in self.refusing:
            raise CannotRewrite("it was told to")
        build.replace(node.outputs[0], build.op("Max", node.inputs[0], build.constant(self.floor, np.float32)))


def rewriter(text=CHAIN):
    return Rewriter("the chain", graph(text), [{"x": noise(50)}])


def test_counts_matches_and_gives_reasons_for_refusals():
    work = rewriter()
    outcome = work.apply(ReluAsMax(refusing=["d"]))
    assert (outcome.matches, outcome.refusals) == (1, ("Relu node d_node: it was told to",))
    assert operators(work.model) == ["Sin", "Max", "Cos", "Relu", "Tanh"]
    assert outcome.check().status == "passed"


def test_matching_nothing_is_an_error_only_when_expected():
    nothing = ReluAsMax(refusing=["b", "d"])
    with pytest.raises(InputError, match=r"relu_as_max matched nothing in the chain(.|\n)*b_node: it was told to"):
        rewriter().apply(nothing)
    assert rewriter().apply(nothing, expected=False).check().status == "not_run"


@pytest.mark.parametrize("floor", [0.01, np.nan])
def test_a_wrong_rewrite_names_the_first_node_that_diverges_and_is_not_kept(floor):
    work = rewriter()
    with pytest.raises(CheckFailed, match=r"relu_as_max changed(.|\n)*Max node b/relu_as_max/Max_2 \(value b,"):
        work.apply(ReluAsMax(floor))
    assert "Max" not in operators(work.model)


def test_a_difference_that_heals_is_not_blamed():
    text = "g (float[N] x) => (float[N] y) { a = Relu(x)  z = Sub(a, a)  b = Add(z, x)  c = Relu(b)  y = Sin(c) }"
    with pytest.raises(CheckFailed, match="value c,"):
        rewriter(text).apply(ReluAsMax(0.01))


def test_a_graph_that_no_longer_runs_names_the_rewrite():
    with pytest.raises(CheckFailed, match="relu_as_max broke the chain"):
        rewriter().apply(ReluAsMax([0.0, 0.0]))


def test_a_rewritten_graph_keeps_its_output_name_and_survives_saving():
    work = rewriter("g (float[N] x) => (float[N] y) { y = Relu(x) }")
    work.apply(ReluAsMax())
    assert [value.name for value in load(serialise(work.model)).graph.outputs] == ["y"]


def test_constants_are_read_through_the_nodes_that_compute_them():
    model = graph("g (float[2] x) => (float[2] y) { c = Add(w, w)  y = Mul(x, c) }", w=np.float32([1, 2]))
    values = values_by_name(model)
    assert constant(values["c"]).tolist() == [2, 4]
    assert constant(values["y"]) is None
    assert constant(values["x"]) is None


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs.github.com/spec/v1\n"])
def test_a_file_that_is_no_graph_is_refused(tmp_path, content):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(InputError, match=r"model\.onnx"):
        load(tmp_path / "model.onnx")

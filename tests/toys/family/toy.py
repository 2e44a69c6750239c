"""A fifth family, to show what one costs. It is a stand-in: its random weights hum, and say nothing.

Like a real family it has an exporter, an engine, a verifier and a recipe. None of them knows a back end or a target.
"""

import numpy as np
import onnx_ir as ir

from voxkiln.convert.graphs import serialise
from voxkiln.convert.writers import NewGraph
from voxkiln.export.backends import FamilyTraits, FloatOptions
from voxkiln.export.plan import Stage
from voxkiln.pipeline.recipes._keys import BuildKeys
from voxkiln.pipeline.recipes._shared import finished, score_and_verify
from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle, Manifest
from voxkiln.runtime.bundle.probes import Probe, probe_file, read_probes
from voxkiln.runtime.engines import Engine, Family, Reader, is_split
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.verification.chain_verifier import ChainVerifier, ReferenceCase

RATE, WIDTH, HOP = 16000, 32, 64
WHOLE = GraphSpec("model", "model.onnx", gives="waveform")
FRONT = GraphSpec("front", "front.onnx", "host")
VOCODER = GraphSpec("vocoder", "vocoder.onnx", frames_input="frames", hop=HOP, receptive_field=4, gives="waveform")
TEXTS = {
    "short": "A short hum.",
    "long": "A toy that hums is still a family, and this is long enough for several tiles.",
}


def letters(text):
    return {"letters": np.frombuffer(text.encode(), np.uint8).astype(np.int64)[None]}


def float_graph(spec):
    net = NewGraph(spec.name, 17)

    def weights(*shape, inputs=1):
        return net.constant(np.random.default_rng(shape).standard_normal(shape) / np.sqrt(inputs))

    if spec == VOCODER:
        x = net.input("frames", ir.DataType.FLOAT, [1, WIDTH, "n"])
    else:
        rows = net.op("Gather", weights(256, WIDTH), net.input("letters", ir.DataType.INT64, [1, "n"]))
        x = net.transpose(rows, 0, 2, 1)
    if spec == FRONT:
        net.output("frames", x, [1, WIDTH, "n"], ir.DataType.FLOAT)
    else:
        x = net.op("Conv", x, weights(WIDTH, WIDTH, 5, inputs=5 * WIDTH), weights(WIDTH), pads=[2, 2])
        upsampling = weights(WIDTH, 4, 2 * HOP, inputs=2 * WIDTH)
        x = net.op("ConvTranspose", net.op("Tanh", x), upsampling, weights(4), strides=[HOP], pads=[HOP // 2] * 2)
        x = net.op("Conv", net.op("LeakyRelu", x), weights(1, 4, 7, inputs=300), pads=[3, 3])
        net.output("audio", net.op("Tanh", x), [1, 1, "samples"], ir.DataType.FLOAT)
    return serialise(net.model())


def export(options, out):
    for spec in (FRONT, VOCODER) if options.split else (WHOLE,):
        (out / spec.file).write_bytes(float_graph(spec))
    source = Cpu().open(float_graph(WHOLE))
    for name, text in TEXTS.items():
        Probe(name, letters(text), {"audio": source.run(letters(text))["audio"].reshape(-1)}).save(out, "toy")
    facts = {"sample_rate": RATE, "weights": "stand-in", "source": {"name": "stand-in"}, "licences": []}
    Bundle.seal(out, Manifest(family="toy", **facts, **options.manifest_fields))


def graph_specs(bundle):
    return (FRONT, VOCODER) if is_split(bundle) else (WHOLE,)


class ToyEngine(Engine):
    reader = Reader("The toy", ["default"], ["en"])

    def stream(self, request):
        return self.placement.load_chain(self.bundle, graph_specs(self.bundle)).stream(letters(request.text))


class ToyVerifier(ChainVerifier):
    def required_files(self):
        return (*(spec.file for spec in self.specs), *(probe_file("toy", name) for name in TEXTS))

    def cases(self):
        probes = read_probes(self.bundle, "toy")
        return [ReferenceCase(probe.name, probe.inputs, probe.outputs["audio"], RATE) for probe in probes]


FAMILY = Family(ToyEngine, ToyVerifier, graph_specs, lambda bundle: [graph_specs(bundle)[-1].name])


class Keys(BuildKeys):
    family = FamilyTraits("toy")


def stages(keys, plan):
    floats = plan.add(Stage("float")).runs(export, FloatOptions(split=keys.graphs != "whole"))
    score_and_verify(plan, keys, finished(plan, keys, floats), baseline=None)

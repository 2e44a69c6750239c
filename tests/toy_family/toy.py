"""A fifth family, to show what one costs. It is a stand-in: its random weights hum, and say nothing.

Like a real family it has an exporter and an engine. Neither knows a back end or a target.
"""

from functools import cached_property

import numpy as np
import onnx_ir as ir

from voxkiln.convert.graphs import serialise
from voxkiln.convert.writers import NewGraph
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.manifest import Bundle, Manifest
from voxkiln.runtime.bundle.probes import Probe, probe_file, read_probes
from voxkiln.runtime.engines import Engine, Lowerable
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.limits import REDUCTION
from voxkiln.runtime.verification.reduced import sound_checks

RATE, WIDTH, HOP = 16000, 32, 64
READER = GraphSpec("reader", "reader.onnx", "host")
VOCODER = GraphSpec("vocoder", "vocoder.onnx", frames_input="frames", hop=HOP, receptive_field=4, gives="waveform")
TEXTS = {"short": "Hum.", "long": "A toy that hums is still a family, and this is long enough for several tiles."}


def letters(text):
    return np.frombuffer(text.encode(), np.uint8).astype(np.int64)[None]


def float_graphs():
    generator = np.random.default_rng(0)

    def weights(graph, *shape, inputs=1):
        return graph.constant(generator.standard_normal(shape) / np.sqrt(inputs))

    reader = NewGraph("reader", 17)
    rows = reader.op("Gather", weights(reader, 256, WIDTH), reader.input("letters", ir.DataType.INT64, [1, "n"]))
    reader.output("frames", reader.transpose(rows, 0, 2, 1), [1, WIDTH, "n"], ir.DataType.FLOAT)

    net = NewGraph("vocoder", 17)
    x = net.input("frames", ir.DataType.FLOAT, [1, WIDTH, "n"])
    x = net.op("Conv", x, weights(net, WIDTH, WIDTH, 5, inputs=5 * WIDTH), weights(net, WIDTH), pads=[2, 2])
    upsampling = weights(net, WIDTH, 4, 2 * HOP, inputs=2 * WIDTH)
    x = net.op("ConvTranspose", net.op("Tanh", x), upsampling, weights(net, 4), strides=[HOP], pads=[HOP // 2] * 2)
    x = net.op("Conv", net.op("LeakyRelu", x), weights(net, 1, 4, 7, inputs=300), pads=[3, 3])
    net.output("audio", net.op("Tanh", x), [1, 1, "samples"], ir.DataType.FLOAT)
    return {READER: reader.model(), VOCODER: net.model()}


def export(out):
    """Float graphs and probes, which are the `onnx` format as they stand."""
    out.mkdir()
    for spec, model in float_graphs().items():
        (out / spec.file).write_bytes(serialise(model))
    reader, vocoder = (Cpu().open(out / spec.file) for spec in (READER, VOCODER))
    for name, text in TEXTS.items():
        inputs = {"letters": letters(text)}
        Probe(name, inputs, {"audio": vocoder.run(reader.run(inputs))["audio"].reshape(-1)}).save(out, "toy")
    facts = {"sample_rate": RATE, "weights": "stand-in", "source": {}, "licences": []}
    return Bundle.seal(out, Manifest(family="toy", format="onnx", precision="fp32", **facts))


class ToyEngine(Engine, Lowerable):
    voices, languages, specs = ("default",), ("en",), (READER, VOCODER)

    @classmethod
    def graphs(cls, bundle):
        return (VOCODER.name,)

    @classmethod
    def static_graphs(cls, bundle):
        return (VOCODER.file,)

    @classmethod
    def required_files(cls, bundle):
        return (READER.file, VOCODER.file, *(probe_file("toy", name) for name in TEXTS))

    @classmethod
    def probed_speech(cls, bundle):
        return {probe.name: probe.outputs["audio"] for probe in read_probes(bundle, "toy")}

    @cached_property
    def opened(self):
        return [self.placement.load(self.bundle, spec) for spec in self.specs]

    def stream(self, request):
        yield self.hum(letters(request.text))

    def exercise(self, count):
        generator = np.random.default_rng(0)
        return (self.hum(generator.integers(32, 127, (1, 60))) for _ in range(count))

    def checks(self):
        target = self.placement.name
        exact = REDUCTION not in self.bundle.manifest.details and not self.placement.quantises(VOCODER.name)
        for probe in read_probes(self.bundle, "toy"):
            expected, actual = probe.outputs["audio"], self.hum(probe.inputs["letters"])
            if exact:
                yield Check.at_least(probe.name, target, snr_db(expected, actual), 80, "SNR against the source, dB")
            else:
                yield from sound_checks(probe.name, target, expected, actual, RATE, 0.5, "")

    def hum(self, ids):
        reader, vocoder = self.opened
        frames, margin, pieces = reader.run({"letters": ids})["frames"], VOCODER.receptive_field, []
        step = vocoder.longest - 2 * margin if vocoder.longest else frames.shape[-1]
        for start in range(0, frames.shape[-1], step):
            first = max(start - margin, 0)
            audio = vocoder.run({"frames": frames[..., first : start + step + margin]})["audio"].reshape(-1)
            pieces.append(audio[(start - first) * HOP :][: step * HOP])
        return np.concatenate(pieces)


ENGINE = ToyEngine

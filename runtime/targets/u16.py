"""An NPU's integer arithmetic, simulated on ONNX Runtime: 8-bit weights for each channel, 16-bit activations.

It has the compiler's settings and the bundle's calibration, but not the compiler's fusions or lookup tables.
"""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import onnxruntime
from onnxruntime import quantization

from voxkiln.runtime.bundle.calibration import read_calibration
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.console import progress
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.targets import Graph, GraphTarget
from voxkiln.runtime.targets._onnxruntime import explained
from voxkiln.runtime.targets.cpu import Cpu

# The contributed operators have 16 bits at every opset, where the standard ones need 21.
_SETTINGS = {"UseQDQContribOps": True, "ForceQuantizeNoInputCheck": True}
# The quantiser gives advice through the root logger, on steps that are not the user's to take.
logging.getLogger().addFilter(lambda record: Path(record.pathname).parent != Path(quantization.__file__).parent)


class _Reader:
    def __init__(self, samples: Iterable[Tensors]) -> None:
        self._samples = iter(samples)

    def get_next(self) -> Tensors | None:
        return next(self._samples, None)


class U16(GraphTarget):
    quantises = True

    def open(self, model: Path | bytes) -> Graph:
        raise InputError("Target u16 only runs a graph that has calibration data. Choose another for this one.")

    def open_bundled(self, bundle: Bundle, file: str) -> Graph:
        path = bundle.file(file)
        graph = read_onnx(path).graph
        samples = read_calibration(bundle, path.stem, [value.name for value in graph.input])
        with tempfile.TemporaryDirectory(prefix="voxkiln-u16-") as folder, explained(f"quantise {path}"):
            quantization.quantize_static(
                read_onnx(path),
                rounded := Path(folder) / path.name,
                _Reader(progress(samples, f"calibrating {path.stem}", len(samples))),
                # Left to itself it would keep some in float, and the NPU has none.
                op_types_to_quantize=sorted({node.op_type for node in graph.node}),
                per_channel=True,
                activation_type=quantization.QuantType.QUInt16,
                weight_type=quantization.QuantType.QInt8,
                extra_options=_SETTINGS,
            )
            options = Cpu().session_options()
            # Its fused integer kernels round in ways of their own.
            options.add_session_config_entry("session.disable_quant_qdq", "1")
            return Cpu().open(rounded.read_bytes(), options)

    def describe(self) -> str:
        return f"U16 arithmetic, simulated on ONNX Runtime {onnxruntime.__version__}"


TARGET = U16

"""An NPU's integer arithmetic, simulated on ONNX Runtime: 8-bit weights for each channel, 16-bit activations.

It has the compiler's settings and the bundle's calibration, but not the compiler's fusions or lookup tables.
"""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from voxkiln.runtime.bundle.calibration import CALIBRATION, read_calibration
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.console import progress
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import cache_folder, digest, replacing, sha256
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
        path, files = bundle.file(file), bundle.manifest.files
        sources = [file, *(name for name in files if name.startswith(f"{CALIBRATION}/{path.stem}/"))]
        key = digest([[files[name].sha256 for name in sources], onnxruntime.__version__, sha256(Path(__file__))])
        # Calibrating runs the graph on every sample, which takes minutes for a large one.
        if not (rounded := cache_folder() / "u16" / f"{key}.onnx").is_file():
            with replacing(rounded) as scratch:
                _quantise(bundle, path, scratch)
        options = Cpu().session_options()
        # ONNX Runtime's fused integer kernels round differently, so they are switched off.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        return Cpu().open(rounded, options)

    def describe(self) -> str:
        return f"U16 arithmetic, simulated on ONNX Runtime {onnxruntime.__version__}"


def _quantise(bundle: Bundle, path: Path, out: Path) -> None:
    model = read_onnx(path)
    samples = read_calibration(bundle, path.stem, [value.name for value in model.graph.input])
    for index, node in enumerate(model.graph.node):
        node.name = f"{node.op_type}_{index}"
    with explained(f"quantise {path}"), np.errstate(invalid="ignore"):
        quantization.quantize_static(
            model,
            out,
            _Reader(progress(samples, f"calibrating {path.stem}", len(samples))),
            # By default the quantiser would keep some operators in float.
            op_types_to_quantize=sorted({node.op_type for node in model.graph.node}),
            nodes_to_exclude=_beside_infinity(model.graph),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt16,
            weight_type=quantization.QuantType.QInt8,
            extra_options=_SETTINGS,
        )


def _beside_infinity(graph: onnx.GraphProto) -> list[str]:
    """The nodes that mask attention scores with -inf, which has no range, and those that read the result.

    The scores before them and the weights after them are still rounded.
    """
    floats = (weight for weight in graph.initializer if weight.data_type == onnx.TensorProto.FLOAT)
    infinite = {weight.name for weight in floats if np.isinf(onnx.numpy_helper.to_array(weight)).any()}
    infinite |= {name for node in graph.node if infinite.intersection(node.input) for name in node.output}
    return [node.name for node in graph.node if infinite.intersection(node.input)]


TARGET = U16

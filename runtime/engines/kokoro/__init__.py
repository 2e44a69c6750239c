"""Kokoro 82M, from a GGUF or an ONNX file."""

from voxkiln.runtime.backends import Descriptor
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines import Family, is_split
from voxkiln.runtime.engines.kokoro.audiocpp import AudioCppPackage
from voxkiln.runtime.engines.kokoro.crispasr import CrispAsrPackage
from voxkiln.runtime.engines.kokoro.engine import DequantisedEngine, GraphEngine, KokoroEngine, ProgramEngine
from voxkiln.runtime.engines.kokoro.package import GgufPackage, OnnxPackage, graph_specs
from voxkiln.runtime.engines.kokoro.verifier import GgufVerifier, KokoroVerifier, OnnxVerifier
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.targets._speech_program import SpeechProgram

# audio.cpp and CrispASR each define a GGUF layout, and run the whole model themselves.
_GGUF: dict[str, type[GgufPackage]] = {"audiocpp": AudioCppPackage, "crispasr": CrispAsrPackage}
_PROGRAMS = {
    format: Descriptor((target,), graphs="whole", takes_kernels=True)
    for format, target in (("audiocpp", "audiocpp"), ("crispasr", "ggml"))
}


def _engine(bundle: Bundle, placement: Placement) -> KokoroEngine:
    if not (package := _GGUF.get(bundle.manifest.format)):
        return GraphEngine(OnnxPackage(bundle), placement)
    if isinstance(program := placement.target("model"), SpeechProgram):
        return ProgramEngine(package(bundle), placement, program)
    return DequantisedEngine(package(bundle), placement)


def _verifier(bundle: Bundle) -> KokoroVerifier:
    package = _GGUF.get(bundle.manifest.format)
    return GgufVerifier(package(bundle)) if package else OnnxVerifier(OnnxPackage(bundle))


FAMILY = Family(
    _engine, _verifier, graph_specs, lambda bundle: ["decoder" if is_split(bundle) else "model"], own_formats=_PROGRAMS
)

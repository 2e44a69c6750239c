"""The checks for any family whose graphs form one chain, from the inputs of a probe to a waveform.

In fp32 the waveform is compared sample by sample. In any other arithmetic it is compared by its spectrum and level.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.audio.measures import largest_error, level_gap_db, log_mel_distance_db, snr_db
from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.graph_spec import GraphSpec
from voxkiln.runtime.bundle.onnx_file import Edit
from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.chain import Chain
from voxkiln.runtime.engines import family_of
from voxkiln.runtime.tiling import Tiled
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.durations import DURATIONS, PREDICTED, with_durations_input
from voxkiln.runtime.verification.tolerances import TOLERANCES, Tolerance, budget_of, on_a_card
from voxkiln.runtime.verification.verifier import EngineT, Verifier

if TYPE_CHECKING:
    import onnx


@dataclass(frozen=True)
class ReferenceCase:
    """The inputs of the first graph, and what the source model made of them."""

    name: str
    inputs: Tensors
    audio: Audio
    sample_rate: int
    durations: NDArray[Any] | None = None

    @property
    def inputs_with_durations(self) -> Tensors:
        return self.inputs if self.durations is None else {**self.inputs, DURATIONS: self.durations}

    def spectral_checks(self, outputs: Tensors, target: str, tolerance: Tolerance, remark: str = "") -> Iterator[Check]:
        """The first of `outputs` is the waveform, which has to have the source's durations."""
        if self.durations is not None:
            moved = np.abs(outputs[PREDICTED].reshape(-1).clip(min=1) - self.durations).sum() / self.durations.sum()
            yield TOLERANCES["durations", "any"].check(f"{self.name} durations", target, moved)
            remark = f" at equal durations{remark}"
        audio = next(iter(outputs.values())).reshape(-1)
        distance = log_mel_distance_db(self.audio, audio, self.sample_rate)
        yield tolerance.check(f"{self.name} log-mel", target, distance, remark)
        yield TOLERANCES["level", "any"].check(f"{self.name} level", target, level_gap_db(self.audio, audio))


class ChainVerifier(Verifier[EngineT]):
    # The change that the first graph needs before it takes the cases' inputs.
    edit: Edit | None = None
    # Whether the first graph rounds durations to whole frames.
    rounds_durations: ClassVar[bool] = False

    @abstractmethod
    def cases(self) -> Sequence[ReferenceCase]:
        """The first is a short stretch of ordinary speech."""

    @property
    def specs(self) -> Sequence[GraphSpec]:
        return family_of(self.bundle).graph_specs(self.bundle)

    def probed_speech(self) -> dict[str, Audio]:
        return {case.name: case.audio for case in self.cases()}

    def sample_speech(self, engine: EngineT, count: int) -> Iterator[Audio]:
        return (self.speak(engine, case) for case in islice(cycle(self.cases()), count))

    def replay(self, engine: EngineT) -> Iterator[Check]:
        if self.bundle.manifest.precision in ("fp16", "int8", "auto"):
            yield from self.spectral_checks(engine, lambda _: budget_of(self.bundle))
        elif engine.placement.quantises(self.specs[-1].name):
            yield from self.spectral_checks(engine, lambda name: on_a_card(self.bundle, "waveform", f"{name} log-mel"))
        else:
            yield from (check for case in self.cases() for check in self.float_checks(engine, case))
        if self.specs[-1].frames_input or self.specs[-1].may_mark_tiles:
            yield from self._seam_checks(engine)

    def chain(self, engine: EngineT, edit: Edit | None = None) -> Chain:
        """A whole graph is not cut at its tile marks here, since other programs run it whole."""
        specs = [replace(spec, may_mark_tiles=False) for spec in self.specs]
        return engine.placement.load_chain(self.bundle, specs, edit or self.edit)

    def speak(self, engine: EngineT, case: ReferenceCase) -> Audio:
        return np.concatenate(list(self.chain(engine).stream(case.inputs)))

    def float_checks(self, engine: EngineT, case: ReferenceCase) -> Iterator[Check]:
        target, audio = engine.placement.name, self.speak(engine, case)
        if len(audio) == len(case.audio):
            kind = "pulses" if self.bundle.manifest.has_pulses else "waveform"
            yield TOLERANCES[kind, "fp32"].check(case.name, target, snr_db(case.audio, audio))
        else:
            reason = f"{len(audio)} samples where the source model gave {len(case.audio)}"
            yield Check(case.name, target, "failed", reason=reason)

    def spectral_checks(self, engine: EngineT, tolerance_of: Callable[[str], Tolerance]) -> Iterator[Check]:
        """`tolerance_of` gives the tolerance of the log-mel distance, by the name of a case."""
        chain = self.chain(engine, self.at_given_durations)
        for case in self.cases():
            outputs = chain.run(case.inputs_with_durations)
            yield from case.spectral_checks(outputs, engine.placement.name, tolerance_of(case.name))

    def at_given_durations(self, model: "onnx.ModelProto", path: Path) -> "onnx.ModelProto":
        """The first graph, changed to take a case's `inputs_with_durations`."""
        model = self.edit(model, path) if self.edit else model
        return with_durations_input(model, path) if self.rounds_durations else model

    def _seam_checks(self, engine: EngineT) -> Iterator[Check]:
        # A device's rounding would hide a seam, so a graph that was made for a device is checked on the host.
        specs = [replace(spec, role="host") if spec.frames_input else spec for spec in self.specs]
        chain = engine.placement.load_chain(self.bundle, specs, self.edit)
        if not isinstance(decoder := chain.graphs[-1], Tiled):
            return
        longest = max(self.cases(), key=lambda case: case.audio.size)
        if len(self.chain(engine).graphs) == 1:
            error = largest_error(self.speak(engine, longest), np.concatenate(list(chain.stream(longest.inputs))))
        else:
            # Here the decoder only ever runs in tiles, so one tile is compared with the same frames in two.
            error = largest_error(*decoder.whole_and_halved(chain.values_for_the_last(longest.inputs)))
        yield TOLERANCES["seams", "any"].check("streaming", engine.placement.name, error)

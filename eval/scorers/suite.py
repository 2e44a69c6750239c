"""The scorers for one evaluation. Each is loaded when first needed, and its scores are cached by audio."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Self, TypeVar

from voxkiln.eval.options import SPEAKER_MODEL_REPO, UTMOS_REPO, EvalOptions
from voxkiln.eval.scorers import campplus, utmos
from voxkiln.eval.scorers.distill_mos import DistillMos
from voxkiln.eval.scorers.dnsmos import Dnsmos
from voxkiln.eval.scorers.speaker import SpeakerEncoder
from voxkiln.eval.scorers.whisper import Whisper
from voxkiln.eval.side_by_side import side_by_side
from voxkiln.eval.text import languages, normalisation
from voxkiln.runtime import Speech
from voxkiln.runtime.audio import measures, samples
from voxkiln.runtime.audio.samples import fault_in
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import cache_folder, digest, remembered, sha256

T = TypeVar("T")
SpeakerModel = campplus.CamPlusPlus | SpeakerEncoder
UNDOWNLOADED = "Could not download"


@cache
def _code_version() -> str:
    """A digest of the code that computes scores. Edits to other code keep the cached scores, which are slow to make."""
    folder = Path(__file__).parent
    files = [*sorted(folder.glob("*.py")), *(Path(str(module.__file__)) for module in (languages, samples, measures))]
    return digest([sha256(file) for file in files])


class Scorers:
    """Each property is a scorer, or the reason why there is none."""

    def __init__(self, options: EvalOptions) -> None:
        self.options = options
        self.used: dict[str, str] = {}
        # Why a default model was replaced by another.
        self.not_used: dict[str, str] = {}

    @cached_property
    def whisper(self) -> Whisper | str:
        model = self.options.whisper
        return "eval.whisper is null" if model is None else Whisper(model, self.options.device)

    @cached_property
    def utmos(self) -> utmos.Utmos | str:
        source = self.options.utmos
        if source is None:
            return "eval.utmos is null"
        try:
            return utmos.Utmos(utmos.locate(source), self.options.device)
        except InputError as error:
            # Only the default may be missing or unusable. What the user asked for by name has to work.
            if source != UTMOS_REPO:
                raise
            return " ".join(str(error).split()).rstrip(".")

    @cached_property
    def dnsmos(self) -> Dnsmos | str:
        return Dnsmos() if self.options.dnsmos else "eval.dnsmos is false"

    @cached_property
    def distill_mos(self) -> DistillMos | str:
        try:
            return DistillMos() if self.options.distill_mos else "eval.distill_mos is false"
        except InputError as error:
            return str(error)

    @cached_property
    def speaker(self) -> SpeakerModel | str:
        """CAM++, or else Resemblyzer, which is older and more lenient."""
        source, why = self.options.speaker_model, "eval.speaker_model is null"
        if source is not None:
            try:
                return campplus.CamPlusPlus(campplus.locate(source))
            except InputError as error:
                if source != SPEAKER_MODEL_REPO:
                    raise
                why = self.not_used["CAM++"] = " ".join(str(error).split()).rstrip(".")
        try:
            return SpeakerEncoder()
        except InputError as error:
            return f"{why}. {error}"

    def load_users_own(self) -> Self:
        """Load the scorers that the user supplied now, so that a broken scorer fails before any slow work."""
        if isinstance(self.options.whisper, Path):
            _ = self.whisper
        if self.options.utmos != UTMOS_REPO:
            _ = self.utmos
        if self.options.speaker_model not in (None, SPEAKER_MODEL_REPO):
            _ = self.speaker
        return self

    def recogniser_for(self, language: str) -> Whisper | str:
        whisper = self.whisper
        if isinstance(whisper, str):
            return whisper
        # `core_pool` only sets up a torch that is loaded before its worker threads start.
        import torch  # noqa: F401

        if not whisper.knows(language):
            return f"{whisper.name} does not know {language}"
        try:
            normalisation.normalise("0", language)
        except InputError as error:
            return str(error)
        self.used["Text normalisation"] = f"voxkiln's rules, version {normalisation.VERSION}"
        return whisper

    def heard(self, whisper: Whisper, speech: Speech, language: str) -> str:
        """Whisper invents words for silence, so a faulty utterance counts as nothing heard."""
        if fault_in(speech.samples):
            return ""
        listen = partial(whisper.transcribe, speech, language)
        return self.cached("Recogniser", whisper.description, speech, listen, language)

    def heard_each(self, whisper: Whisper, clips: Iterable[Speech], language: str) -> Iterator[str]:
        return side_by_side(lambda clip: self.heard(whisper, clip, language), clips)

    def cached(self, role: str, description: str, speech: Speech, measure: Callable[[], T], language: str = "") -> T:
        self.used[role] = description
        clip = hashlib.sha256(speech.samples.tobytes()).hexdigest()
        key = digest([_code_version(), description, language, clip, speech.sample_rate])
        file = cache_folder() / "scores" / key[:2] / f"{key}.json"
        return remembered(file, measure)

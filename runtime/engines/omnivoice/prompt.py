"""The makers' prompt: language, instruction and text between marker tokens, then the reference's codes."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from voxkiln.runtime.engines.omnivoice.layout import Codes
from voxkiln.runtime.errors import InputError, ModelFault, first_line
from voxkiln.runtime.text.language_codes import without_region

MARKERS = ("denoise", "lang_start", "lang_end", "instruct_start", "instruct_end", "text_start", "text_end")
HAN = re.compile("[\u4e00-\u9fff]")
# Sounds that are not words. Each is tokenised alone, so that its neighbours cannot change its ids.
TAGS = (
    *("[laughter]", "[sigh]", "[confirmation-en]", "[dissatisfaction-hnn]"),
    *(f"[question-{sound}]" for sound in ("en", "ah", "oh", "ei", "yi")),
    *(f"[surprise-{sound}]" for sound in ("ah", "oh", "wa", "yo")),
)
_TAG = re.compile(f"({'|'.join(map(re.escape, TAGS))})")
_SPACE_BESIDE_HAN = re.compile(f"(?<={HAN.pattern}) | (?={HAN.pattern})")
# The model's codes for languages that eSpeak or common use writes differently.
_ALIASES = {"cmn": "zh", "ar": "arb", "ne": "npi", "or": "ory", "tl": "fil"}


@dataclass(frozen=True)
class Voice:
    """Speech to continue in the same voice. With no frames, the model picks a voice."""

    codes: Codes
    transcript: str = ""
    # The recording's RMS before any gain was applied.
    level: float | None = None

    @property
    def frames(self) -> int:
        return int(self.codes.shape[1])


@dataclass(frozen=True)
class Prompt:
    ids: NDArray[np.int64]
    reference: Codes

    @property
    def rows(self) -> int:
        return len(self.ids) + int(self.reference.shape[1])


@cache
def languages() -> list[str]:
    """The codes that the model was trained with, English first."""
    codes = Path(__file__).with_name("languages.txt").read_text("ascii").split()
    return sorted(codes, key=lambda code: code != "en")


def language_code(language: str | None) -> str | None:
    if language is None:
        return None
    base_code = without_region(language)
    code = _ALIASES.get(base_code, base_code)
    if code not in languages():
        raise InputError(
            f"Unknown language {language!r}. Give one of OmniVoice's {len(languages())} ISO 639 codes, "
            "such as en, zh or de, or leave it out."
        )
    return code


def tidy(text: str) -> str:
    """The makers delete line breaks, which joins the words of wrapped text. Here they count as spaces."""
    return _SPACE_BESIDE_HAN.sub("", " ".join(text.replace("（", "(").replace("）", ")").split()))


class Prompter:
    def __init__(self, tokenizer: Path, vocabulary: int) -> None:
        try:
            self._tokenizer = Tokenizer.from_file(str(tokenizer))
        except Exception as error:  # The library raises plain Exception.
            raise ModelFault(f"{tokenizer} is not a tokenizer ({first_line(error)}). Copy it again.") from None
        self._markers = {marker: self._tokenizer.token_to_id(f"<|{marker}|>") for marker in MARKERS}
        if None in self._markers.values() or self._tokenizer.get_vocab_size() > vocabulary:
            raise ModelFault(f"{tokenizer} does not belong to this model. Use the one from the same checkpoint.")
        # A marker that a user types is tokenised as plain text.
        self._tokenizer.encode_special_tokens = True

    def prompt(
        self, text: str, voice: Voice, language: str | None, instruct: str | None, denoise: bool = True
    ) -> Prompt:
        spans = {"lang": language or "None", "instruct": instruct or "None", "text": tidy(f"{voice.transcript} {text}")}
        ids = [self._markers["denoise"]] if voice.frames and denoise else []
        for name, content in spans.items():
            ids.append(self._markers[f"{name}_start"])
            for part in _TAG.split(content):
                ids += self._tokenizer.encode(part, add_special_tokens=False).ids
            ids.append(self._markers[f"{name}_end"])
        return Prompt(np.array(ids, np.int64), voice.codes)

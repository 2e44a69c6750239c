"""What a fit gives: a voice's styles, small offsets to Kokoro's weights, and a few facts."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel
from safetensors.numpy import load_file, save_file

from voxkiln.runtime.engines.kokoro.package import Styles, Weights
from voxkiln.runtime.options import read_as
from voxkiln.runtime.storage import write_json
from voxkiln.runtime.text.kokoro.languages import LANGUAGES

TENSORS, FACTS = "clone.safetensors", "clone.json"
Sex = Literal["female", "male"]


class Facts(BaseModel):
    language: str
    sex: Sex
    # The number of clips that the fit learnt from, and their total length.
    clips: int
    corpus_seconds: float
    steps: int
    models_in_the_loss: list[str]


@dataclass(frozen=True)
class Clone:
    facts: Facts
    styles: Styles
    starting_styles: Styles
    # To be added to the weights of the same names. Empty where only the style was fitted.
    offsets: Weights

    def save(self, folder: Path) -> None:
        save_file({"styles": self.styles, "starting_styles": self.starting_styles, **self.offsets}, folder / TENSORS)
        write_json(folder / FACTS, self.facts.model_dump())

    @classmethod
    def open(cls, folder: Path) -> Self:
        tensors, facts = load_file(folder / TENSORS), read_as(Facts, folder / FACTS, "a clone's facts")
        return cls(facts, tensors.pop("styles"), tensors.pop("starting_styles"), tensors)

    def folded_into(self, weights: Weights) -> Weights:
        return weights | {name: weights[name] + offset for name, offset in self.offsets.items()}

    def voice_name(self, name: str | None) -> str:
        """Loaders read the language and the sex from the first two letters, and take only ASCII."""
        own = name if name and re.fullmatch(r"\w+", name, re.ASCII) else "clone"
        return f"{voice_prefix(self.facts.language, self.facts.sex)}_{own}"


def voice_prefix(language: str, sex: Sex) -> str:
    return next(letter for letter, code in LANGUAGES.items() if code == language) + sex[0]

"""The keys of `voxkiln studio`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from voxkiln.runtime.errors import unknown
from voxkiln.runtime.options import ExistingPath, parse
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.train.corpus.options import CorpusOptions


class StudioOptions(CorpusOptions):
    # The sentences to record. None takes the built-in list for the language.
    sentences: ExistingPath | None = None
    # The recogniser that listens to every clip. None leaves that out.
    whisper: str | None = "base"
    # Each way to build has a subfolder here. None takes out/ and the corpus folder's name.
    out: Path | None = None

    @classmethod
    def from_keys(cls, keys: Mapping[str, str]) -> Self:
        """Composing a recipe would do the same, but takes as long as all the rest of opening the studio."""
        nested: dict[str, Any] = {"metadata": {}, "audio": {}}
        for key, value in keys.items():
            group, _, name = key.rpartition(".")
            if not isinstance(nested.get(group), dict) if group else name in ("metadata", "audio"):
                raise unknown("key", key, cls.model_fields.keys() - {"metadata", "audio"})
            (nested[group] if group else nested)[name] = None if value in ("", "null") else value
        return parse(cls, nested)


def corpus_keys(keys: Mapping[str, str]) -> dict[str, str]:
    """The keys that `check` and `build` are given too."""
    return {key: value for key, value in keys.items() if key.partition(".")[0] in CorpusOptions.model_fields}


def checking_keys(keys: Mapping[str, str]) -> dict[str, str]:
    """eSpeak cannot read kanji, which a clone can. So Japanese is checked as letters, unless a phonemizer is named."""
    is_japanese = without_region(keys.get("language", "")) == "ja"
    return {"phonemizer": "graphemes", **keys} if is_japanese else dict(keys)

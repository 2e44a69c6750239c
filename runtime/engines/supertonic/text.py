"""Text to token ids, as the model was trained to read it."""

import re
import unicodedata
from pathlib import Path

from voxkiln.runtime.errors import InputError, damaged, name_characters
from voxkiln.runtime.storage import read_json

# Such as <laugh>. To the model they are plain characters.
EXPRESSION_TAG = re.compile(r"<[a-z]{2,15}>")

_EMOJI = re.compile("[\U0001f300-\U0001f64f\U0001f680-\U0001faff\U0001f1e6-\U0001f1ff\u2600-\u27bf]")
_SYMBOLS = str.maketrans(
    dict.fromkeys("–‑—", "-")
    | dict.fromkeys("“”", '"')
    | dict.fromkeys("‘’`", "'")
    | dict.fromkeys("_[]|/#→←", " ")
    | dict.fromkeys("©\\", "")
    | {"@": " at "}
)
_SPACE_BEFORE_MARK = re.compile(r" ([,.!?;:'])")
_REPEATED_QUOTE = re.compile(r"""(["'])\1+""")
_ENDINGS = tuple(".!?;:,'\")]}…。」』】〉》›»")
_VARIATION_SELECTORS = range(0xFE00, 0xFE10)


def normalise(text: str) -> str:
    """The makers' normalisation. The order of its steps matters, since the ids have to equal theirs."""
    text = _EMOJI.sub("", unicodedata.normalize("NFKD", text)).translate(_SYMBOLS)
    text = text.replace("e.g.,", "for example, ").replace("i.e.,", "that is, ")
    text = " ".join(_REPEATED_QUOTE.sub(r"\1", _SPACE_BEFORE_MARK.sub(r"\1", text)).split())
    return text if text.endswith(_ENDINGS) else f"{text}."


def has_speech(text: str) -> bool:
    return any(character.isalnum() for character in normalise(text))


def is_invisible(character: str) -> bool:
    """Joiners, direction marks and the like, which emoji and pasted text bring along."""
    return unicodedata.category(character) == "Cf" or ord(character) in _VARIATION_SELECTORS


class Indexer:
    def __init__(self, path: Path) -> None:
        table = read_json(path)
        if not isinstance(table, list) or not all(isinstance(index, int) for index in table):
            raise damaged(path, "it is not a list of token ids by code point")
        # The table has -1 for an unknown character, which the model would read as its last token.
        self._ids = {chr(point): index for point, index in enumerate(table) if index >= 0}

    def unknown(self, text: str) -> list[str]:
        """The characters of `text`, as they were typed, that the model cannot read."""
        return [item for item in dict.fromkeys(text) if not self._ids.keys() >= set(normalise(item))]

    def ids(self, text: str, language: str) -> list[int]:
        try:
            return [self._ids[character] for character in f"<{language}>{normalise(text)}</{language}>"]
        except KeyError as error:
            raise InputError(f"The model has no token for {name_characters([error.args[0]])}.") from None

"""Text to symbols for VITS voices: one string per sentence, one code point per symbol."""

import re
import unicodedata
from abc import ABC, abstractmethod

from voxkiln.runtime.errors import InputError, unknown
from voxkiln.runtime.text import espeak
from voxkiln.runtime.text.splitting import SENTENCE_END, split_after

# Other scripts' clause ends, as the six marks that voices are trained on.
_AS_ASCII = str.maketrans("。．।॥۔።！？؟，、،：；؛—–", "......!??,,,:;;;;")
_KANJI = re.compile("[\u3400-\u9fff]")
_TAIL = re.compile(r"\W*")
LONGEST_TAIL = 32


class Phonemizer(ABC):
    # Its `phoneme_type` and `alphabet` in a voice's JSON.
    phoneme_type: str
    alphabet: str

    def __init__(self, language: str) -> None:
        self.language = language

    @property
    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def sentences(self, text: str) -> list[str]: ...


class Espeak(Phonemizer):
    """Piper's convention: IPA in NFD, with the punctuation that ends each clause."""

    phoneme_type, alphabet = "espeak", "ipa"

    def __init__(self, language: str) -> None:
        super().__init__(espeak.voice_for(language))

    @property
    def version(self) -> str:
        return f"eSpeak NG {espeak.version()}"

    def sentences(self, text: str) -> list[str]:
        if self.language == "ja" and (kanji := _KANJI.search(text)):
            raise InputError(f"eSpeak cannot read kanji such as {kanji.group()}. Write the text in kana.")
        found = [""]
        # piper-tts 1.8 feeds English voices the glide, so they are trained and tested with it.
        translate = espeak.clauses_with_glides if self.language.split("-")[0] == "en" else espeak.clauses
        for clause in translate(text, self.language):
            if not clause.phonemes.strip():
                continue
            mark = _closing_mark(clause.text)
            gap = " " if found[-1] and not found[-1].endswith(" ") else ""
            found[-1] += gap + clause.phonemes + mark
            if mark in (".", "!", "?"):
                found.append("")
            elif mark:
                found[-1] += " "
        return [unicodedata.normalize("NFD", sentence) for sentence in found if sentence]


class Graphemes(Phonemizer):
    """The letters themselves, in NFD, as Piper's `text` voices read them."""

    phoneme_type, alphabet = "text", "unicode"

    @property
    def version(self) -> str:
        return "graphemes"

    def sentences(self, text: str) -> list[str]:
        pieces = (" ".join(piece.split()) for piece in split_after(text, SENTENCE_END))
        return [unicodedata.normalize("NFD", piece) for piece in pieces if any(map(str.isalnum, piece))]


PHONEMIZERS: dict[str, type[Phonemizer]] = {"espeak": Espeak, "graphemes": Graphemes}


def phonemizer(name: str, language: str) -> Phonemizer:
    if name not in PHONEMIZERS:
        raise unknown("phonemizer", name, PHONEMIZERS)
    return PHONEMIZERS[name](language)


def _closing_mark(clause: str) -> str:
    match = _TAIL.match(clause[: -LONGEST_TAIL - 1 : -1])
    tail = match.group()[::-1].translate(_AS_ASCII) if match else ""
    if "..." in tail or "…" in tail:
        return ""
    marks = [character for character in tail if character in ".!?,:;"]
    # In "U.S.A., and" the dot belongs to the word.
    return next((mark for mark in marks if mark != "."), marks[0] if marks else "")

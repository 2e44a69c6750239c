"""The phonemizers that are built in, and what a `phonemizer=` value means."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from voxkiln.runtime.errors import InputError, SetupError, unknown
from voxkiln.runtime.text import espeak, phoonnx
from voxkiln.runtime.text.custom import Custom
from voxkiln.runtime.text.front_end import Phonemizer
from voxkiln.runtime.text.homographs.correcting import with_homographs
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.phoonnx_trained import PhoonnxEspeak, PhoonnxGraphemes, WithDiacritics
from voxkiln.runtime.text.piper_spelling import as_piper_spells
from voxkiln.runtime.text.splitting import SENTENCE_END, split_after, with_pauses

# Other scripts' clause ends, as the six marks that voices are trained on.
_AS_ASCII = str.maketrans("。．।॥۔።։။។！？؟，、،：；؛—–", ".........!??,,,:;;;;")
_KANJI = re.compile("[\u3400-\u9fff]")
_TAIL = re.compile(r"\W*")
LONGEST_TAIL = 32
# eSpeak takes a bare A for the article even where a phrase ends, and names the letter after a hyphen.
LAST_A = re.compile(r"(?<=[A-Za-z,] )A(?=[.,;:!?](?: |$))")
# Endings of a phonemizer's name.
AS_PHOONNX, WITH_DIACRITICS = ":phoonnx", "+diacritics"
# phoonnx's phonemizers for these languages, listed here so that an error can suggest them without phoonnx.
_IN_PHOONNX = {"mwl": "mwl_phonemizer", "gl": "cotovia"}


class Espeak(Phonemizer):
    """Piper's convention: IPA in NFD, with the punctuation that ends each clause."""

    phoneme_type, alphabet = "espeak", "ipa"
    # Tones, and the ASCII marks that some languages leave unconverted.
    modifiers = "0123456789#"

    def __init__(self, language: str) -> None:
        super().__init__(espeak.voice_for(language))

    @property
    def version(self) -> str:
        return f"eSpeak NG {espeak.version()}"

    def prose(self, text: str) -> list[str]:
        text = with_pauses(text, "; ", "; ")
        text = LAST_A.sub("-A", text) if without_region(self.language) == "en" else text
        found = self._sentences(espeak.within_buffers(text, self.language), glides=True)
        return [as_piper_spells(sentence.replace("  ", " "), self.language) for sentence in found]

    def read(self, text: str, model_symbols: Callable[[str], str] | None = None) -> list[str]:
        if self.language not in ("en-us", "en"):
            return super().read(text, model_symbols)
        marked, readings = with_homographs(text, self.language, lambda words: " ".join(self.prose(words)))
        typed = model_symbols or self.model_symbols
        # Unlike typed phonemes, these may be replaced by the nearest that the voice has.
        return super().read(marked, lambda phonemes: phonemes if phonemes in readings else typed(phonemes))

    def sentences(self, text: str) -> list[str]:
        return self._sentences(text, glides=without_region(self.language) == "en")

    def _sentences(self, text: str, *, glides: bool) -> list[str]:
        if self.language == "ja" and (kanji := _KANJI.search(text)):
            raise InputError(f"eSpeak cannot read kanji such as {kanji.group()}. Write the text in kana.")
        found = [""]
        for clause in (espeak.clauses_with_glides if glides else espeak.clauses)(text, self.language):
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

    gives_letters = True
    version = "graphemes"

    def prose(self, text: str) -> list[str]:
        return self.sentences(with_pauses(text, ", ", ", "))

    def sentences(self, text: str) -> list[str]:
        pieces = (" ".join(piece.split()) for piece in split_after(text, SENTENCE_END))
        return [unicodedata.normalize("NFD", piece) for piece in pieces if any(map(str.isalnum, piece))]


class Phonemes(Graphemes):
    """The text is phonemes already, bare or in the /slashes/ and [brackets] that linguists put around them."""

    alphabet, gives_letters, is_given_phonemes = "ipa", False, True
    version = "phonemes"

    def sentences(self, text: str) -> list[str]:
        return super().sentences(re.sub(r"[/\[\]]", "", text))


PHONEMIZERS: dict[str, type[Phonemizer]] = {
    "espeak": Espeak,
    "graphemes": Graphemes,
    "phonemes": Phonemes,
    f"espeak{AS_PHOONNX}": PhoonnxEspeak,
    f"graphemes{AS_PHOONNX}": PhoonnxGraphemes,
}


def kind_of(name: str) -> str:
    """`espeak:phoonnx+diacritics` is a kind of `espeak`."""
    return name.removesuffix(WITH_DIACRITICS).removesuffix(AS_PHOONNX)


def phonemizer(name: str, language: str) -> Phonemizer:
    """`name` is built in, one of phoonnx's, or the dotted name of a class."""
    if name.endswith(WITH_DIACRITICS):
        return WithDiacritics(phonemizer(name.removesuffix(WITH_DIACRITICS), language))
    kind = name.split(":")[0]
    try:
        if name in PHONEMIZERS:
            return PHONEMIZERS[name](language)
        if "." in kind:
            return _loaded(Custom, name, language)
        if kind in phoonnx.names():
            return _loaded(phoonnx.Phoonnx, name, language)
    except InputError as error:
        if error.field != "language":
            raise
        raise _no_such_language(name, language, error) from None
    if phoonnx.installed():
        raise unknown("phonemizer", name, {*PHONEMIZERS, *phoonnx.names()})
    raise SetupError(f"{unknown('phonemizer', name, PHONEMIZERS)}\nphoonnx's phonemizers need: {phoonnx.INSTALL}")


@cache
def _loaded(kind: type[Custom | phoonnx.Phoonnx], name: str, language: str) -> Phonemizer:
    # Some take seconds to load their dictionaries.
    return kind(name, language)


def _no_such_language(name: str, language: str, error: InputError) -> InputError:
    fitting = [*phoonnx.names_for(language), "graphemes", "phonemes"]
    with suppress(InputError):
        espeak.voice_for(language)
        fitting.insert(0, "espeak")
    cure = f"These values of phonemizer= fit: {', '.join(fitting)}."
    if not phoonnx.installed():
        cure += f" For {_IN_PHOONNX.get(without_region(language), 'others')}: {phoonnx.INSTALL}"
    # Keep the suggestion for a typo, but not eSpeak's whole list of languages, which would bury the cure.
    near = re.search(r" Did you mean .*", str(error))
    problem = f"Unknown language {language!r} for the phonemizer {name}.{near.group() if near else ''}"
    return InputError(f"{problem}\n{cure}", field="language")


def _closing_mark(clause: str) -> str:
    match = _TAIL.match(clause[: -LONGEST_TAIL - 1 : -1])
    tail = match.group()[::-1].translate(_AS_ASCII) if match else ""
    if "..." in tail or "…" in tail:
        return ""
    marks = [character for character in tail if character in ".!?,:;"]
    # In "U.S.A., and" the dot belongs to the word.
    return next((mark for mark in marks if mark != "."), marks[0] if marks else "")

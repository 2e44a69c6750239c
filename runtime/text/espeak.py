"""Text to phonemes by eSpeak NG. `espeak_bounds` cuts each text into safe pieces, and `espeak_process` reads them."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from voxkiln.runtime.errors import unknown
from voxkiln.runtime.text.espeak_bounds import safe_pieces
from voxkiln.runtime.text.espeak_process import ESPEAK, EspeakCrashed
from voxkiln.runtime.text.language_codes import normal_code
from voxkiln.runtime.text.splitting import WORD_END, split_to_fit

_IPA, _TIED = 2, 1 << 7
_SEPARATOR = "\t"
_SLOT_END = re.compile("([ \t])")
_LANGUAGE_SWITCH = re.compile(r"\([^)]*\)")
# eSpeak holds 200 phonemes of a word, and 1,000 phonemes and 300 words of a clause. Its own pauses and marks count
# too, so these limits, in characters of IPA, leave a margin.
LONGEST_WORD, LONGEST_ABBREVIATION, LONGEST_CLAUSE, MOST_WORDS = 110, 150, 700, 200
_ANY_WORD = re.compile(r"[^\W_]+|\S")
_LATE_DECIMALS = re.compile(r"(?<=[.,]\d{10})\d{3,}")
_JOINT = re.compile(r"[-/_]+")


@dataclass(frozen=True)
class Clause:
    # The clause's text with its closing punctuation, which eSpeak leaves out of the phonemes.
    text: str
    phonemes: str


@cache
def version() -> str:
    return str(ESPEAK.call("version"))


@cache
def _voices_by_code() -> dict[str, str]:
    return {code: name for _, code, name in sorted(ESPEAK.call("voices"), reverse=True)}


def voice_for(language: str) -> str:
    """eSpeak's own name for a language code: `en_GB` is `en`, `de-DE` is `de`, `no` is `nb`, `roa/fr` is `fr`."""
    voices = _voices_by_code()
    code = normal_code(language).rpartition("/")[2]
    if voice := voices.get(code) or voices.get(re.sub(r"-[a-z]{2}$", "", code)):
        return voice
    raise unknown("language", language, set(voices.values()))


def within_buffers(text: str, language: str) -> str:
    """The same words, with a break wherever a word or a clause would be too long for eSpeak, which drops the rest."""

    def words_fit(piece: str) -> bool:
        return all(len(word) < LONGEST_WORD for clause in clauses(piece, language) for word in clause.phonemes.split())

    def clause_fits(clause: Clause) -> bool:
        return len(clause.phonemes) < LONGEST_CLAUSE and len(_ANY_WORD.findall(clause.text)) < MOST_WORDS

    def piece_fits(piece: str) -> bool:
        # The letters of an abbreviation are one word to eSpeak even with spaces between them, until the clause ends.
        return all(
            clause_fits(clause) and max(map(len, clause.phonemes.split()), default=0) < LONGEST_ABBREVIATION
            for clause in clauses(piece, language)
        )

    def broken(word: re.Match[str]) -> str:
        if words_fit(word[0]):
            return word[0]
        # Halves of a long code would be read as two huge numbers.
        spelt = re.sub(r"(?<=\d)(?=\d)", " ", word[0]).split()
        return " ".join(piece for part in spelt for piece in split_to_fit(part, words_fit, (_JOINT,)))

    def mended(clause: Clause) -> str:
        if clause_fits(clause) and max(map(len, clause.phonemes.split()), default=0) < LONGEST_WORD:
            return clause.text
        spaced = re.sub(r"\S+", broken, clause.text)
        pieces = split_to_fit(spaced, piece_fits, (WORD_END, _JOINT))
        # An empty line ends a clause, and adds no punctuation.
        return "".join(f"{piece}\n\n" for piece in pieces)

    # Decimals share one word's buffer, though they come out as many words.
    text = _LATE_DECIMALS.sub(lambda digits: "".join(f" {digit}" for digit in digits[0]), text)
    return "".join(map(mended, clauses(text, language)))


def clauses(text: str, language: str, tie: str | None = None) -> list[Clause]:
    """IPA with stress marks, clause by clause. `tie` goes between the letters of one phoneme."""
    return _translate(text, language, _IPA | (_TIED | ord(tie) << 8 if tie else 0))[0]


def as_printed(text: str, language: str) -> list[str]:
    """The lines of `espeak-ng -q --ipa`. That command synthesises, so its stress can differ from that of `clauses`."""
    return list(_read("printed", text, language))


def clauses_with_glides(text: str, language: str) -> list[Clause]:
    """As `clauses`, but the linking glide of "the evening", which 1.52 hides in IPA, is written as ʲ."""
    separated = ord(_SEPARATOR) << 8
    found = []
    for ipa, names in zip(*_translate(text, language, _IPA | separated, separated), strict=True):
        slots, labels = _SLOT_END.split(ipa.phonemes), _SLOT_END.split(names.phonemes)
        for index, slot in enumerate(slots):
            # In Polish the glide after a consonant is written, and has no slot of its own.
            if len(labels) > len(slots) and slot.endswith("ʲ") and labels[index + 2 : index + 3] == [";"]:
                del labels[index + 1 : index + 3]
        if len(slots) == len(labels):
            slots = [slot or ("ʲ" if label == ";" else "") for slot, label in zip(slots, labels, strict=True)]
        found.append(Clause(ipa.text, "".join(slots).replace(_SEPARATOR, "")))
    return found


def _translate(text: str, language: str, *modes: int) -> list[list[Clause]]:
    """The clauses in each of eSpeak's modes of writing phonemes."""
    return [
        [Clause(source, _LANGUAGE_SWITCH.sub("", phonemes)) for source, phonemes in found]
        for found in _read("translate", text, language, modes)
    ]


def _read(method: str, text: str, language: str, *arguments: object) -> Any:
    voice = voice_for(language)
    try:
        return ESPEAK.call(method, voice, safe_pieces(text, voice), *arguments)
    except EspeakCrashed:
        raise EspeakCrashed(
            f"eSpeak NG crashed on the text that starts {text[:40]!r}, in {language}. "
            "Reword it, or leave out its unusual characters."
        ) from None

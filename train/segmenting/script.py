"""The words of a script or of subtitles, as they are written, each with the line that it is on."""

import re
import unicodedata
from bisect import bisect_left
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.splitting import PROSE_SENTENCE_END
from voxkiln.train.segmenting.texts.cues import Cue
from voxkiln.train.segmenting.texts.formats import read_text
from voxkiln.train.segmenting.texts.unspoken import Conventions, Kind

# Scripts without spaces have a word for each clause. A long dash can be a pause, too.
_WORD = re.compile(r"[^\s。、，！？；：—]*+[。、，！？；：—]+[」』）”]*|[^\s。、，！？；：—]+")
# A line's end is a space, unless the script has none, or the line was wrapped at a hyphen.
_RUNS_ON = re.compile(r"[\u3000-\u9fff，！？]$|\w-$")
# Marks that belong to the word after them. A dash does only at the start of a line.
_OPENING, _OPENING_A_LINE = "«„“‘([¿¡$€£", "-–−—"


@dataclass(frozen=True)
class Word:
    # The word with its punctuation, and the space after it.
    text: str
    # The line of the script, or the number of the subtitle cue.
    line: int
    # The time at which the word is spoken, according to its subtitle cue.
    seconds: float | None = None
    # Whether the text says that another person speaks from here on.
    starts_turn: bool = False

    @property
    def ends_sentence(self) -> bool:
        return bool(PROSE_SENTENCE_END.search(f"{self.text} A"))

    @property
    def ends_clause(self) -> bool:
        return unicodedata.category(self.text.rstrip()[-1])[0] == "P"


@dataclass(frozen=True)
class Unspoken:
    """A speaker's name, a sound or a song, which was taken out of the text."""

    kind: Kind
    word: Word
    # The index of the word that follows it.
    place: int
    sure: bool


@dataclass(frozen=True)
class Script:
    words: list[Word] = field(default_factory=list)
    unspoken: list[Unspoken] = field(default_factory=list)

    def unspoken_around(self, span: range) -> list[Unspoken]:
        """What was taken out among these words, or at their edges. A name after them is the next speaker's."""
        first, last = (bisect_left(self.unspoken, at, key=attrgetter("place")) for at in (span.start, span.stop + 1))
        return [part for part in self.unspoken[first:last] if part.kind != "name" or part.place < span.stop]


def joined(words: list[Word]) -> str:
    return "".join(word.text for word in words).strip()


def read_words(path: Path, encoding: str | None) -> list[Word]:
    return read_script(path, encoding).words


def read_script(path: Path, encoding: str | None = None, tier: str | None = None) -> Script:
    lines, cues = read_text(path, encoding, tier)
    blocks = [Cue(n, 0, 0, [line]) for n, line in enumerate(lines, start=1) if line] if cues is None else cues
    script = _script([replace(cue, lines=list(map(_tidy, cue.lines))) for cue in blocks], timed=cues is not None)
    if not script.words:
        raise InputError(f"{path} has no words. Give the script, or leave text= out to have the audio transcribed.")
    return script


def _script(cues: list[Cue], *, timed: bool) -> Script:
    conventions = Conventions([line for cue in cues for line in cue.lines], timed=timed)
    script = Script()
    words, speaker, name, turns, held = script.words, None, None, False, ""
    for cue in cues:
        first = len(words)
        turns |= cue.speaker not in (None, speaker)
        speaker = cue.speaker or speaker
        for piece in conventions.pieces(cue.lines, words[-1].text if words else ""):
            if piece.kind == "turn":
                turns, name = True, None
            elif piece.kind != "speech":
                word = Word(f"{_tidy(piece.text)} ", cue.number)
                script.unspoken.append(Unspoken(piece.kind, word, len(words), piece.sure))
                if piece.kind == "name":
                    turns, name = turns or word.text != name, word.text
            for index, text in enumerate(_texts(piece.text) if piece.kind == "speech" else ()):
                spoken = _is_spoken(text)
                if not spoken and (not words or held or text[0] in _OPENING + _OPENING_A_LINE * (index == 0)):
                    held += text
                elif words and not held and (not spoken or (words[-1].text.endswith("-") and not turns)):
                    words[-1] = replace(words[-1], text=_with_mark(words[-1].text, text, after_a_cut=index == 0))
                else:
                    words.append(Word(held + text, cue.number, starts_turn=turns and bool(words)))
                    turns, held = False, ""
        for index in range(first, len(words)) if timed else ():
            share = (index - first + 0.5) / (len(words) - first)
            words[index] = replace(words[index], seconds=cue.start + (cue.end - cue.start) * share)
    return script


def _with_mark(word: str, mark: str, *, after_a_cut: bool) -> str:
    """A mark that stands alone, as in French, belongs to the word before. `Yes (laughs).` leaves no space."""
    if after_a_cut and mark[0] in ".,":
        return word.rstrip() + mark if word.rstrip()[-1].isalnum() else word
    return word + mark


def _is_spoken(text: str) -> bool:
    return any(character.isalnum() or character in "&%+" for character in text)


def _tidy(line: str) -> str:
    # The bar would end the column in metadata.csv.
    return unicodedata.normalize("NFC", " ".join(line.replace("|", " ").replace("\xad", "").split()))


def _texts(line: str) -> list[str]:
    line = line.strip()
    line += "" if _RUNS_ON.search(line[-2:]) else " "
    return [match[0] + " " * (line[match.end() : match.end() + 1] == " ") for match in _WORD.finditer(line)]

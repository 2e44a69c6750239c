"""The words of a script or of subtitles, as they are written, each with the line that it is on."""

import html
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import pysubs2

from voxkiln.runtime.errors import InputError, first_line
from voxkiln.runtime.text.files import read_lines
from voxkiln.runtime.text.splitting import PROSE_SENTENCE_END

SUBTITLES = (".srt", ".vtt")
LARGEST_BYTES = 5_000_000
_TIMING = re.compile(r"\d:\d\d[.,]\d+ *--> *\d")
# Scripts without spaces have a word for each clause. A long dash can be a pause, too.
_WORD = re.compile(r"[^\s。、，！？；：—]*[。、，！？；：—]+[」』）”]*|[^\s。、，！？；：—]+")
_NOT_SPEECH = re.compile(
    r"\[[^\]]*\]|^\([^)]*\)$|♪[^♪]*♪?|^ ?(?:[-–] ?|>> ?)|^[A-Z][A-Z ]{1,20}: |<[^<>]*>", re.MULTILINE
)
# A line's end is a space, unless the script has none, or the line was wrapped at a hyphen.
_RUNS_ON = re.compile(r"[\u3000-\u9fff，！？]$|\w-$")
_MARKUP = re.compile(r"#{1,6}|[-*•>]")


@dataclass(frozen=True)
class Word:
    # The word with its punctuation, and the space after it.
    text: str
    # The line of the script, or the number of the subtitle cue.
    line: int
    # The time at which the word is spoken, according to its subtitle cue.
    seconds: float | None = None

    @property
    def ends_sentence(self) -> bool:
        return bool(PROSE_SENTENCE_END.search(f"{self.text} A"))

    @property
    def ends_clause(self) -> bool:
        return unicodedata.category(self.text.rstrip()[-1])[0] == "P"


def joined(words: list[Word]) -> str:
    return "".join(word.text for word in words).strip()


def read_words(path: Path, encoding: str | None) -> list[Word]:
    lines = read_lines(path, encoding, encoding_key="encoding", most_bytes=LARGEST_BYTES)
    is_timed = path.suffix.lower() in SUBTITLES or any(_TIMING.search(line) for _, line in lines[:20])
    words = (
        _cue_words(path, lines) if is_timed else [Word(text, number) for number, line in lines for text in _texts(line)]
    )
    merged: list[Word] = []
    # A mark that stands alone, as in French, belongs to a neighbour.
    for word in words:
        if merged and (merged[-1].text.endswith("-") or not (_is_spoken(word.text) and _is_spoken(merged[-1].text))):
            merged[-1] = Word(merged[-1].text + word.text, merged[-1].line, merged[-1].seconds)
        else:
            merged.append(word)
    if not merged or not _is_spoken(merged[0].text):
        raise InputError(f"{path} has no words. Give the script, or leave text= out to have the audio transcribed.")
    return merged


def _is_spoken(text: str) -> bool:
    return any(character.isalnum() or character in "&%+" for character in text)


def _texts(line: str) -> list[str]:
    # The bar would end the column in metadata.csv.
    line = unicodedata.normalize("NFC", " ".join(line.replace("|", " ").replace("\xad", "").split()))
    line += "" if _RUNS_ON.search(line[-2:]) else " "
    found = [match[0] + " " * (line[match.end() : match.end() + 1] == " ") for match in _WORD.finditer(line)]
    return found[1:] if found and _MARKUP.fullmatch(found[0].strip()) else found


def _cue_words(path: Path, lines: list[tuple[int, str]]) -> list[Word]:
    rows = dict(lines)
    content = "\n".join(rows.get(number, "") for number in range(1, max(rows, default=0) + 1))
    try:
        cues = pysubs2.SSAFile.from_string(content, "vtt" if content.startswith("WEBVTT") else "srt")
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise InputError(f"{path} is not SRT or WebVTT ({first_line(error)}).") from None
    if not cues:
        raise InputError(f"{path} has no cues, such as 00:00:01,000 --> 00:00:02,500. Give a plain script as .txt.")
    words: list[Word] = []
    earlier: list[str] = []
    for number, cue in sorted(enumerate(cues, start=1), key=lambda entry: entry[1].start):
        # After an empty line come a WebVTT file's notes, or the next cue's name.
        said = html.unescape(_NOT_SPEECH.sub("", cue.plaintext.split("\n\n")[0]))
        own = list(filter(None, map(str.strip, said.splitlines())))
        # Captions that roll up repeat the line before.
        rolls = own[:1] == earlier[-1:] and (len(own) > 1 or cue.duration < 100)
        texts, earlier = [text for line in own[rolls:] for text in _texts(line)], own or earlier
        for index, text in enumerate(texts):
            words.append(Word(text, number, (cue.start + cue.duration * (index + 0.5) / len(texts)) / 1000))
    return words

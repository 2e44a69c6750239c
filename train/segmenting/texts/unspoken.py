"""Find what a text holds besides speech: speakers' names, marks of a new speaker, and descriptions of sounds."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import regex

from voxkiln.train.corpus.directions import names_a_sound

_NOTES = "♩♪♫♬🎵🎶"
_ENCLOSED = re.compile(
    rf"[{_NOTES}]++(?:[^{_NOTES}]++[{_NOTES}]*+)?|\[[^\[\]]*+\]|【[^【】]*+】|[(（][^()（）]*+[)）]"
    r"|(?<!\w)<[^\W\d][\w -]{1,30}>|\{[^{}]*+\}|(?<![\w*])\*[^\W\d][\w ]{1,30}\*"
)
_MARKDOWN_LINK = re.compile(r"\[([^\[\]]*+)\]\((?:https?://|#)[^()\s]*+\)")
_MARK = re.compile(r"(?:>>+|[-‐–—](?![-‐–—]))\s*")
_BULLET = re.compile(r"(?:#{1,6}|[*•>])\s+")
_NAME = r"\p{Lu}[\p{L}\p{M}\d_.'’-]{0,24}"
_LABEL = regex.compile(
    rf"\**(?P<name>{_NAME}(?: (?:{_NAME}|#?\d{{1,3}})){{0,2}}|(?i:speaker|spk)[ _]?\d{{1,3}}"
    r"|[\p{Lo}\p{M}]{1,12}\d?)"
    r"(?: ?[(\[][^()\[\]]{1,30}[)\]])?\** ?(?::\**(?:\s+|$)|：\s*)"
)
_NUMBERED_SPEAKER = re.compile(
    r"(?i:speaker|spk|voice|man|woman|participant|interviewer|host|guest)[ _#]*(?:\d+|[A-Z])"
)
# English words that a reader says before a colon, and that no name holds.
_NO_NAME = re.compile(
    r"\b(?:is|are|was|the|this|here|and|but|so|now|chapter|part|step|rule|lesson|section|number|note|warning|caution"
    r"|tip|example|remember|first|second|third|finally|important|attention|listen)\b|[说說道问問]$",
    re.IGNORECASE,
)
# In subtitles, a longer parenthesis is more likely a spoken remark than a sound.
MOST_WORDS_OF_A_SOUND = 4

Kind = Literal["speech", "turn", "name", "sound", "song"]


@dataclass(frozen=True)
class Piece:
    kind: Kind
    text: str = ""
    # Whether it is certain that a name or a sound is not spoken.
    sure: bool = True


class Conventions:
    """How one text marks its speakers, which tells a name from a spoken word before a colon."""

    def __init__(self, lines: Sequence[str], *, timed: bool) -> None:
        self._timed = timed
        bare = (line[mark.end() :] if (mark := _MARK.match(line)) else line for line in lines)
        self._names = Counter(name for line in bare if (name := _name_in(line)))
        self._has_speakers = any(count > 1 or _is_surely_a_name(name) for name, count in self._names.items())
        self._has_dashes = any(re.match(r"[-‐–] [^\W\d]", line) for line in lines)

    def pieces(self, lines: Sequence[str], before: str) -> Iterator[Piece]:
        """The parts of a cue, or of one line of a script. `before` is the text that was spoken last."""
        text, position, starts_line = _MARKDOWN_LINK.sub(r"\1", "\n".join(lines)), 0, True
        tight_dashes = len(lines) > 1 and all(line.startswith("-") for line in lines)
        tight_dashes &= any(re.match(r"-[^\W\d]", line) for line in lines)
        while position < len(text):
            if starts_line:
                line = text[position : position + 200].partition("\n")[0]
                opening, length = self._opening(line, before, tight_dashes=tight_dashes)
                yield from opening
                position += length
            end = found if (found := text.find("\n", position) + 1) else len(text)
            enclosed = _ENCLOSED.search(text, position, end + 200)
            while enclosed and enclosed.start() < end and not self._unspoken(enclosed):
                enclosed = _ENCLOSED.search(text, enclosed.start() + 1, end + 200)
            enclosed = enclosed if enclosed and enclosed.start() < end else None
            said = text[position : enclosed.start() if enclosed else end]
            for index, part in enumerate(
                re.split(r"(?<!\S)>>+\s|(?<=[.?!] )- (?=\w)" if self._timed else "(?!)", said)
            ):
                yield from [Piece("turn")] * bool(index)
                yield Piece("speech", part)
            before = said if said.strip() else before
            if enclosed and (piece := self._unspoken(enclosed)):
                yield piece
            # A name may follow a sound, as in `(laughs) ANN: Yes.`
            starts_line = not enclosed or (starts_line and not said.strip())
            position = enclosed.end() if enclosed else end

    def _opening(self, line: str, before: str, *, tight_dashes: bool) -> tuple[list[Piece], int]:
        """The marks and the name at the start of a line, and how many characters they take."""
        pieces, rest = [], line.lstrip(": ")
        mark = _MARK.match(rest) or _BULLET.match(rest)
        if mark and self._is_a_sign(mark[0], rest[mark.end() :], before, tight_dashes=tight_dashes):
            mark = None
        if mark and (self._timed or mark[0][0] != "—" or _name_in(rest[mark.end() :])):
            rest = rest[mark.end() :]
            # In a script a dash may be a bullet. In subtitles it may also go on with a sentence.
            is_dialogue = self._timed and _MARK.match(mark[0]) and not before.rstrip()[-1:].isalnum()
            pieces += [Piece("turn")] * bool(mark[0].startswith(">>") or is_dialogue or (self._timed and tight_dashes))
        if (name := _name_in(rest)) and (label := _LABEL.match(rest)):
            sure = bool(mark and _MARK.match(mark[0])) or self._names[name] > 1 or _is_surely_a_name(name)
            # The last word of a wrapped sentence may have a capital and a colon too.
            runs_on = not self._timed and before.rstrip()[-1:].isalpha() and not name.isupper() and not sure
            if (sure or name.isupper() or self._has_speakers) and not runs_on:
                pieces.append(Piece("name", label[0], sure))
                rest = rest[label.end() :]
        return pieces, len(line) - len(rest)

    def _is_a_sign(self, mark: str, rest: str, before: str, *, tight_dashes: bool) -> bool:
        """Whether the mark that starts a line is a minus or another sign of arithmetic."""
        if mark[0] in "#•—" or mark.startswith(">>"):
            return False
        after_operand = re.search(r"(?:\d|\b[b-zB-HJ-Z]|[=+×])\s*$", before[-20:]) is not None
        if not re.match(r"[$€£.]?\d", rest):
            return after_operand and re.match(r"[b-z]\b", rest) is not None
        return after_operand or (mark[0] not in "*>" and not (self._has_dashes if mark[1:] else tight_dashes))

    def _unspoken(self, enclosed: re.Match[str]) -> Piece | None:
        """What a pair of brackets or of notes holds, unless that is speech."""
        text, inner = enclosed[0], enclosed[0][1:-1]
        if text[0] in _NOTES:
            return Piece("song", text)
        short = len(inner.split()) <= MOST_WORDS_OF_A_SOUND
        if text[0] in "<{" or (short and names_a_sound(inner)):
            return Piece("sound", text)
        if text[0] in "[【":
            return Piece("sound", text, sure=self._timed or names_a_sound(inner))
        around = enclosed.string[max(0, enclosed.start() - 2) : enclosed.start()], enclosed.string[enclosed.end() :][:1]
        # Nor is `f(x)`, `(1990)` or `(a + b)` a sound.
        if text[0] == "*" or around[0][-1:].isalnum() or not re.fullmatch(r"[^\d+=]{3,}", inner):
            return None
        alone = around[0].strip("- ")[-1:] in ("", "\n") and around[1] in ("", "\n")
        if self._timed and (short or alone):
            return Piece("sound", text, sure=(short and alone) or inner.isupper())
        return Piece("sound", text, sure=False) if short and (alone or self._has_speakers) else None


def _name_in(line: str) -> str | None:
    label = _LABEL.match(line)
    return label["name"] if label and not _NO_NAME.search(label["name"]) else None


def _is_surely_a_name(name: str) -> bool:
    return _NUMBERED_SPEAKER.fullmatch(name) is not None

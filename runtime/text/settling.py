"""Cut a text that arrives in pieces wherever nothing that comes later can change how the text before is read.

Whether a place is a cut depends only on the text up to one word after it. So the cuts are the same however the
pieces were divided, and the same as for the whole text.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from voxkiln.runtime.text import inline
from voxkiln.runtime.text.splitting import CLAUSE_END, PARAGRAPH_END, PROSE_SENTENCE_END, WORD_END
from voxkiln.runtime.text.traced import Origin, Traced

# Where there is no such place in this many characters, the text is cut at its strongest break.
BLOCK_CHARACTERS = 8000
_CLOSERS = r"""["'”’»)」』）*_]{0,4}+"""
# What may come before a sentence's first letter or digit: emoji, and then quotation marks and the like.
_OPENERS = r"""(?:[\u2190-\u2bff\ufe0f\u200d\U0001f000-\U0001faff]{1,8}+ ?)?["“‘«¿¡*($€£]{0,3}+"""
# A number with a dot or a bracket after it would start a list, if the text were cut before it.
_REST_OF_A_WORD = r"[^\s。！？]{0,40}+(?<!\d[.)])"
_CANDIDATE = re.compile(
    r"(?P<paragraph>\n[^\S\n]{0,80}+\n)"
    r"|(?P<item>\n)(?=[^\S\n]{0,8}+(?P<mark>[-*+•]|\d{1,3}[.)]|#{1,6}) [^\s-])"
    # Any line may follow a heading. This waits for as much text as the next branch, or it could pass over a stop.
    rf"|(?P<line>\n)(?={_OPENERS}[^\W_]{_REST_OF_A_WORD}.)"
    rf"|(?P<stop>[.!?।॥۔؟]){_CLOSERS}(?:[^\S\n]{{1,8}}+|[^\S\n]{{0,8}}+\n)"
    rf"(?=(?P<next>{_OPENERS}(?P<first>[^\W_]){_REST_OF_A_WORD}).)"
    rf"|[。！？]{_CLOSERS}(?=[^\W\d_])",
    re.DOTALL,
)
# No match of the pattern above is longer, with what it looks ahead at.
_LONGEST_CANDIDATE = 100
# The characters before a stop that can make it part of a span.
_CONTEXT = 40
_FENCE = re.compile(r"^[^\S\n]*(?:(?:[-*+>]|\d+[.)]) +)?(`{3,}(?![^\n]*`)|~{3,})", re.MULTILINE)
# What lies between these is not read, even across paragraphs.
_UNSEEN = (("<!--", "-->"), ("<script", "</script>"), ("<style", "</style>"))
_BLOCK_MARK = re.compile(r"^\s*(?:[-*+•>]|\d+[.)]|#+)\s", re.MULTILINE)
_FINISHED_MARKUP = re.compile(
    r"(\*{1,3}|_{1,3}|`+|~~)(?=[^\s*_`~])[^*_`~]*(?<=\S)\1|\[[^\[\]]*\](?:\([^()]*\))?|(?<=\w)_"
)
_HEADING = re.compile(r" {0,3}#{1,6} [^\n]*\n")
# A star opens no emphasis before a space, or between a word and its punctuation.
_OPEN_MARKUP = re.compile(r"(?<!\w)[*_][^\s]|[*_]\w|[`|\[]|~~|<[A-Za-z/]|\]\(")


@dataclass(frozen=True)
class Settled:
    text: Traced
    # Whether it goes on with the paragraph of the text before it.
    continues: bool


class Settler:
    def __init__(self, ends_sentence: Callable[[str, int], bool], most: int = BLOCK_CHARACTERS) -> None:
        """`ends_sentence` is given a few words and the index of a stop in them, which may be an abbreviation's dot."""
        self._ends_sentence, self._most = ends_sentence, most
        # How many characters of the text have been given out.
        self.settled = 0
        self._held, self._searched, self._continues = "", 0, False
        # The opening line of a code block that was too long to hold whole.
        self._fence = ""

    def feed(self, piece: str) -> Iterator[Settled]:
        for start in range(0, len(piece), self._most):
            self._held += piece[start : start + self._most]
            while cut := self._next_cut():
                yield self._give(*cut)

    def finish(self) -> Settled:
        return self._give(len(self._held), False)

    def _next_cut(self) -> tuple[int, bool] | None:
        """Where to cut, and whether the paragraph continues after it."""
        window = self._held[: self._most]
        for candidate in _CANDIDATE.finditer(window, self._searched):
            self._searched = candidate.end()
            if self._is_certain(candidate):
                return candidate.end(), not (candidate["paragraph"] or candidate["item"] or _ends_a_heading(candidate))
        self._searched = max(self._searched, len(window) - _LONGEST_CANDIDATE)
        return (strongest_break(window), True) if len(self._held) > self._most else None

    def _is_certain(self, candidate: re.Match[str]) -> bool:
        if candidate["line"] and not _ends_a_heading(candidate):
            return False
        before = self._fence + candidate.string[: candidate.end()]
        if _open_fence(before) or any(before.rfind(start) > before.rfind(end) for start, end in _UNSEEN):
            return False
        if candidate["paragraph"] or _ends_a_heading(candidate):
            return True
        if candidate["item"]:
            # In a paragraph, a line that starts with a number may only have been wrapped there.
            starts_a_list = candidate["mark"] in ("1.", "1)") and before.rstrip("*_ \r\n").endswith(":")
            return starts_a_list or not candidate["mark"][0].isdecimal() or bool(_BLOCK_MARK.match(before))
        if _BLOCK_MARK.search(before) or _OPEN_MARKUP.search(_FINISHED_MARKUP.sub("", before)):
            return False
        if not candidate["stop"]:
            return True
        start = max(0, candidate.start() - _CONTEXT)
        words = candidate.string[start : candidate.end("next")]
        return not candidate["first"].islower() and self._ends_sentence(words, candidate.start() - start)

    def _give(self, cut: int, continues: bool) -> Settled:
        reopened = Traced.standing_for(self._fence, Origin(self.settled, self.settled))
        given = Settled(Traced.joined([reopened, Traced.typed(self._held[:cut], self.settled)]), self._continues)
        self._fence = f"{fence}\n" if (fence := _open_fence(given.text.text)) else ""
        self._held, self._searched, self._continues = self._held[cut:], 0, continues
        self.settled += cut
        return given


def _ends_a_heading(candidate: re.Match[str]) -> bool:
    text, end = candidate.string, candidate.end()
    return bool(_HEADING.fullmatch(text, text.rfind("\n", 0, end - 1) + 1, end))


def _open_fence(text: str) -> str:
    fence = ""
    for marks in _FENCE.findall(text):
        fence = "" if fence and marks.startswith(fence) else fence or marks
    return fence


def strongest_break(text: str) -> int:
    """Where to cut a text that is too long: late in it, and not inside inline phonemes or a link."""
    opened = text.rfind("[", -inline.LONGEST_PHONEMES)
    text = text[:opened].rstrip("[") or text if opened > max(len(text) // 2, text.rfind("]")) else text
    for pattern in (PARAGRAPH_END, PROSE_SENTENCE_END, CLAUSE_END, WORD_END):
        if ends := [match.end() for match in pattern.finditer(text, len(text) // 4)]:
            return ends[-1]
    return len(text)

"""The cues of SRT, WebVTT, SBV, ASS and SSA subtitles and of Audacity's labels, without their formatting.

pysubs2 reads only ASS and SSA. In SRT and WebVTT it takes any line with two times for a new cue, and drops a last
line that is a number.
"""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import pysubs2

from voxkiln.runtime.errors import InputError, first_line

_TIME = r"((?:\d{1,4}:)?\d{1,2}:\d\d(?:[.,:]\d{1,3})?)"
ARROW_TIMING = re.compile(rf"{_TIME} *--?> *{_TIME}(?:\s.*)?")
SBV_TIMING = re.compile(r"(\d{1,4}:\d\d:\d\d\.\d{1,3}) ?, ?(\d{1,4}:\d\d:\d\d\.\d{1,3})")
# A spreadsheet may have turned Audacity's tabs into semicolons or commas, and its decimal points into commas.
_SECONDS = r"\d{1,6}(?:[.,]\d+)?(?:E[-+]0\d)?"
LABEL = re.compile(rf'"?(?P<start>{_SECONDS})"? *(?P<mark>[\t;,]) *"?(?P<end>{_SECONDS})"?(?: *(?P=mark)(.*))?')
_INLINE_TIME = re.compile(rf"<{_TIME}>")
# Only known tags are formatting, so that `x < 5 and y > 3` stays.
_FORMATTING = re.compile(
    r"<rt>[^<>]*(?:</rt>)?|< ?/? ?(?:[ibuscvp]|em|strong|ruby|font|span|lang)(?:\.[\w.-]*)? ?>"
    r"|<(?:font|span|lang|v)(?:\.[\w.-]*)? [^<>]*>|\{\\[^{}]*\}|\{/?[ibu]\}|[\u200e\u200f\u202a-\u202e]",
    re.IGNORECASE,
)
_VOICE = re.compile(r"(?=<v[ .])")
_VOICE_NAME = re.compile(r"<v(?:\.[\w.-]*)? ([^<>]*)>")
_LINE_BREAK = re.compile(r"<br ?/?>|\[br\]|\\N")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[\da-fA-F]{1,6}|[a-zA-Z]{2,8});")
_NOT_A_CUE = re.compile(r"(?:NOTE|STYLE|REGION)(?:\s|$)")
# A cue that is shorter than this only holds a rolling caption still between two others.
HOLDING_SECONDS = 0.1


@dataclass(frozen=True)
class Cue:
    number: int
    start: float
    end: float
    lines: list[str]
    # The name that the format itself gives the speaker, apart from the text.
    speaker: str | None = None


def timed_blocks(lines: Sequence[str], timing: re.Pattern[str]) -> list[Cue]:
    """The cues of a format in which a line of times is followed by the lines of its text."""
    is_webvtt = next(filter(None, lines), "").startswith("WEBVTT")
    timings = [(index, found) for index, line in enumerate(lines) if (found := timing.fullmatch(line))]
    for number, line in enumerate(lines, start=1):
        if re.match(r"[\d:., ]{5,}-->", line) and not timing.fullmatch(line):
            raise InputError(f"line {number} has damaged times. Write them as 00:00:01,000 --> 00:00:02,500")
    if not timings:
        return []
    counter = next(filter(None, reversed(lines[: timings[0][0]])), "")
    cues, ends = [], [*(index for index, _ in timings[1:]), len(lines)]
    for number, ((index, found), end) in enumerate(zip(timings, ends, strict=True), start=1):
        body = list(lines[index + 1 : end])
        if end < len(lines):
            body, counter = _without_next_name(body, counter, is_webvtt)
        blocks = [list(block) for filled, block in groupby(body, bool) if filled]
        said = [line for block in blocks if not (is_webvtt and _NOT_A_CUE.match(block[0])) for line in block]
        cues.append(Cue(number, _seconds(found[1]), _seconds(found[2]), said))
    return [part for cue in _without_rolled_lines(sorted(cues, key=lambda cue: cue.start)) for part in _by_voice(cue)]


def _without_next_name(body: list[str], counter: str, is_webvtt: bool) -> tuple[list[str], str]:
    """The lines before a timing, without the next cue's number or name. Also returns that number."""
    last = max((index for index, line in enumerate(body) if line), default=None)
    if last is None:
        return body, counter
    apart, touches_timing = last > 0 and not body[last - 1], last == len(body) - 1
    if _is_counter(body[last]) and _is_counter(counter):
        follows = int(body[last]) == int(counter) + 1
        is_name = (apart and touches_timing) or (follows and (apart or touches_timing))
    else:
        is_name = apart and touches_timing and (is_webvtt or _is_counter(body[last]))
    return (body[:last], body[last]) if is_name else (body, counter)


def _is_counter(line: str) -> bool:
    return line.isdecimal() and len(line) < 10


def _seconds(time: str) -> float:
    # Some programs put a colon before the milliseconds.
    parts = re.sub(r":(\d{3})$", r".\1", time).replace(",", ".").split(":")[:3]
    return float(sum(float(part) * 60**place for place, part in enumerate(reversed(parts))))


def _without_rolled_lines(cues: list[Cue]) -> list[Cue]:
    """Captions that roll up start with the lines that the cue before ended with. Elsewhere, a repeat is spoken."""
    cues = [cue for cue in cues if any(map(_plain, cue.lines))]
    overlaps = [0, *(_overlap(before, cue) for before, cue in pairwise(cues))][: len(cues)]
    of_several_lines = [overlap for cue, overlap in zip(cues[1:], overlaps[1:], strict=True) if len(cue.lines) > 1]
    rolls = 2 * sum(map(bool, of_several_lines)) >= len(of_several_lines) > 0
    return [
        replace(cue, lines=cue.lines[overlap:])
        if cue.end - cue.start < HOLDING_SECONDS or (rolls and (overlap < len(cue.lines) or len(before.lines) > 1))
        else cue
        for cue, before, overlap in zip(cues, [*cues[:1], *cues], overlaps, strict=False)
    ]


def _overlap(before: Cue, cue: Cue) -> int:
    """A line with times inside it is being spoken, so it is never a repeat."""
    shown = [_plain(line) for line in before.lines[-4:]]
    own = [None if _INLINE_TIME.search(line) else _plain(line) for line in cue.lines[:4]]
    return max(count for count in range(min(len(shown), len(own)) + 1) if own[:count] == shown[len(shown) - count :])


def _by_voice(cue: Cue) -> list[Cue]:
    """A WebVTT cue may hold several voices, which share its time."""
    parts = [part for part in _VOICE.split(_LINE_BREAK.sub("\n", "\n".join(cue.lines))) if _plain(part)]
    step = (cue.end - cue.start) / max(1, len(parts))
    return [
        Cue(
            cue.number,
            cue.start + index * step,
            cue.start + (index + 1) * step,
            list(filter(None, map(_plain, part.split("\n")))),
            name[1] if (name := _VOICE_NAME.match(part)) else None,
        )
        for index, part in enumerate(parts)
    ]


def _plain(line: str) -> str:
    line = _FORMATTING.sub("", _INLINE_TIME.sub("", line))
    return " ".join(_ENTITY.sub(lambda entity: html.unescape(entity[0]), line).split())


def substation_cues(lines: Sequence[str]) -> list[Cue]:
    """ASS and SSA. Comments and drawings are left out, and so is a line that is repeated on another layer."""
    content = "\n".join(lines)
    try:
        events = pysubs2.SSAFile.from_string(content, "ssa" if "[v4 styles]" in content.lower() else "ass")
        spoken = [(number, event) for number, event in enumerate(events, start=1) if event.is_text]
    except (pysubs2.Pysubs2Error, ValueError, LookupError, TypeError, OverflowError) as error:
        raise InputError(f"it is damaged ASS or SSA ({first_line(error)[:100]}). Save it again, or as SRT") from None
    cues = {
        (event.start, event.plaintext): Cue(
            number, event.start / 1000, event.end / 1000, event.plaintext.split("\n"), event.name.strip() or None
        )
        for number, event in reversed(spoken)
    }
    return sorted(cues.values(), key=lambda cue: (cue.start, cue.number))


def label_cues(lines: Sequence[str]) -> list[Cue]:
    """Audacity's labels. A line that starts with a backslash holds the frequencies of the label above it."""
    cues: list[Cue] = []
    # A spreadsheet may end every row with empty cells.
    padding = "".join(mark for mark in ",;" if all(line.endswith(mark) for line in lines if line))
    for number, line in enumerate(lines, start=1):
        if found := LABEL.fullmatch(line.rstrip(padding)):
            start, end = (float(found[name].replace(",", ".")) for name in ("start", "end"))
            text = (found[4] or "").split("\t")[0].strip()
            quoted = re.fullmatch(r'"((?:[^"]|"")*+)"', text)
            cues.append(Cue(number, start, end, [quoted[1].replace('""', '"') if quoted else text]))
        # Lines without a time may be a title or a header, if they are above the labels.
        elif line.strip(",;\t") and not line.startswith("\\") and (cues or re.search(r"\d[.,]\d+[\t;,]", line)):
            raise InputError(f"line {number} is not a label. Write a start, an end and a text, with tabs between them")
    return sorted(cues, key=lambda cue: cue.start)

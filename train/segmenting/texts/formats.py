"""Tell a text's format from its content. Markup that cannot be read is refused, so that it is never taken for words."""

import re
from collections.abc import Sequence
from pathlib import Path

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import require_size
from voxkiln.runtime.text.files import decode
from voxkiln.train.segmenting.texts import cues
from voxkiln.train.segmenting.texts.cues import Cue
from voxkiln.train.segmenting.texts.textgrid import textgrid_cues

LARGEST_BYTES = 5_000_000
LINES_SAMPLED = 200
_TIMED_SUFFIXES = (".srt", ".vtt", ".sbv", ".ass", ".ssa", ".textgrid")
_BY_FIRST_BYTES = {
    "a PDF file": rb"%PDF-",
    "a zip archive, as Word, OpenDocument and EPUB files are": rb"PK\x03\x04",
    "an old Word file": rb"\xd0\xcf\x11\xe0",
    "a binary TextGrid": rb"ooBinaryFile",
    "EBU STL": rb"\d{3}STL\d\d\.01",
}
_BY_START = {
    "TTML": r"(?=<).*<tt[\s>:]",
    "SAMI": r"(?=<).*<sami\b",
    "an ELAN file": r"(?=<).*<annotation_document\b",
    "SSML": r"(?=<).*<speak\b",
    "HTML": r"(?=<).*<(?:!doctype html|html|body|p|div|h1)[\s>]",
    "XML": r"<\?xml|<(?![ibu]>)(\w+)[\s>].*</\1>",
    "RTF": r"\{\\rtf",
    "JSON": r'(?:\[\s*)?\{\s*"|\[\s*"[^"]*"\s*[,\]]',
    "Scenarist SCC": r"Scenarist_SCC",
    "LaTeX": r".*\\(?:documentclass|begin\{document\})",
    "a CHAT transcript": r"@(?:UTF8|Begin)\b",
    "a Praat file, but no TextGrid in the long or the short form": r'File type = "oo|"Praat chronological',
}
# A format of which at least a third of the lines start so.
_BY_LINES = {
    "LRC": r"\[\d+:\d\d(?:[.:]\d+)?\]",
    "MicroDVD": r"\{\d+\}\{\d*\}",
    "MPL2": r"\[\d+\]\[\d*\]",
    "RTTM": r"SPEAKER \S+ \d+ \d",
    "CTM or STM": r"\S+ \w (?:\S+ )?\d+\.\d+ \d+\.\d+ ",
    "a transcript with times among its words": r"[\[(]?\d+:\d\d(?::\d\d)?[\d.,:;]*(?:[\])\t:]|$| *-+>| [-–,] | [A-Z])"
    r"|[^:.,]{1,30} (?:[\[(]\d+:\d\d[\d:.]*[\])]| \d+:\d\d(?::\d\d)?$)",
    "a corpus's table of ids and texts": r"[^\s|]*\d[^\s|]*\|",
}


def read_text(path: Path, encoding: str | None, tier: str | None) -> tuple[list[str], list[Cue] | None]:
    """The file's lines, and its cues unless it is a plain script."""
    require_size(path, LARGEST_BYTES, "Check that it is the right file, or split it.")
    content = path.read_bytes()
    if name := next((name for name, start in _BY_FIRST_BYTES.items() if re.match(start, content)), None):
        raise _refusal(path, name)
    text = decode(content, str(path), encoding, encoding_key="encoding")
    lines = [line.strip() for line in re.split(r"\r\r?\n|\r|\n", text)]
    sample = [line[:1000] for line in filter(None, lines)][:LINES_SAMPLED]
    try:
        found = _cues(lines, sample, tier)
    except InputError as error:
        raise InputError(f"{path}: {str(error).rstrip('.')}.") from None
    if found is None and (name := _other_markup(sample)):
        raise _refusal(path, name)
    if found is None and path.suffix.lower() in _TIMED_SUFFIXES:
        raise InputError(f"{path} has no cues, such as 00:00:01,000 --> 00:00:02,500. Give a plain script as .txt.")
    return lines, found


def _cues(lines: Sequence[str], sample: Sequence[str], tier: str | None) -> list[Cue] | None:
    if re.match(r'(?:File type = )?"ooTextFile[^"]*"\s*(?:Object class = )?"TextGrid"', " ".join(sample[:2])):
        return textgrid_cues("\n".join(lines), tier)
    if tier is not None:
        raise InputError("it is not a TextGrid, so it has no tiers. Leave tier= out")
    if any(line.lower() in ("[script info]", "[events]") for line in sample):
        return cues.substation_cues(lines)
    if any(line.startswith("WEBVTT") for line in sample[:1]) or any(map(cues.ARROW_TIMING.fullmatch, sample)):
        return cues.timed_blocks(lines, cues.ARROW_TIMING)
    if any(map(cues.SBV_TIMING.fullmatch, sample)):
        return cues.timed_blocks(lines, cues.SBV_TIMING)
    # Whole numbers with commas, as in `1, 2, 3, go`, are prose.
    found = filter(None, map(cues.LABEL.fullmatch, sample))
    labels = [label for label in found if label["mark"] != "," or "." in label["start"]]
    if labels and 3 * len(labels) >= len(sample):
        return cues.label_cues(lines)
    return None


def _other_markup(sample: Sequence[str]) -> str | None:
    start = "\n".join(sample)[:5000]
    by_start = (name for name, pattern in _BY_START.items() if re.match(pattern, start, re.DOTALL | re.IGNORECASE))
    by_lines = (
        name
        for name, pattern in _BY_LINES.items()
        if 3 * sum(bool(re.match(pattern, line)) for line in sample) >= max(4, len(sample))
    )
    return next(by_start, None) or next(by_lines, None)


def _refusal(path: Path, name: str) -> InputError:
    return InputError(
        f"{path} is {name}, which segment does not read.\n"
        "Save it as plain text, SRT, WebVTT, ASS, SSA, SBV, Audacity labels or a TextGrid."
    )

"""Give eSpeak's English the right reading of each homograph, and leave its sentence alone where it has that already."""

import re
from collections.abc import Callable

from voxkiln.runtime.text import inline
from voxkiln.runtime.text.homographs import homographs, readings
from voxkiln.runtime.text.splitting import NORMALISED_SENTENCE_END, split_after


def with_homographs(text: str, voice: str, read: Callable[[str], str]) -> tuple[str, set[str]]:
    """The text with inline phonemes where `read` would be wrong, and those phonemes. `voice` is `en-us` or `en`."""
    accent, used, parts = "american" if voice == "en-us" else "british", set(), []
    masked = inline.PHONEMES.sub(lambda block: "\ufffc" * len(block[0]), text)
    done = offset = 0
    for sentence in split_after(masked, NORMALISED_SENTENCE_END):
        found = list(homographs(sentence))
        said = set(re.findall(r"[^\s.,;:!?]+", read(sentence.replace("\ufffc", " ")))) if found else set()
        for start, end, reading in found:
            right = getattr(reading, accent)
            heard = said & {getattr(each, accent) for each in readings()[sentence[start:end].lower()]}
            if heard != {right}:
                parts += [text[done : offset + start], f"[[{right}]]"]
                done = offset + end
                used.add(right)
        offset += len(sentence)
    return "".join([*parts, text[done:]]), used

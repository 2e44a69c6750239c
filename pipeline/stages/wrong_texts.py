"""Detect by speech recognition that recordings say other rows' texts, which lengths miss if all are similar."""

import difflib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from voxkiln.eval.text.accuracy import character_errors
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.storage import digest
from voxkiln.train.corpus.misfit import MISFIT_CURE

CLIPS_HEARD = 5
# Character error rates.
CLEARLY_RIGHT, CLEARLY_WRONG = 0.3, 0.6


class Transcribed(NamedTuple):
    id: str
    text: str
    audio: Path


def wrong_texts(clips: Sequence[Transcribed], hear: Callable[[Speech], str], language: str) -> str | None:
    """The reason to stop the build, or None. A poor recogniser matches no row's text, so it causes no stop."""

    def misheard(text: str, heard: str) -> float:
        errors = character_errors(text, heard, language)
        return errors.edits / max(1, errors.length)

    texts, wrong, right = [clip.text for clip in clips], [], 0
    for clip in sorted(clips, key=lambda clip: digest(clip.id))[:CLIPS_HEARD]:
        heard = hear(Speech(*read_audio(clip.audio)))
        if (error := misheard(clip.text, heard)) < CLEARLY_RIGHT:
            right += 1
        elif error > CLEARLY_WRONG:
            closest = difflib.get_close_matches(heard, texts, 1)
            wrong += [(clip, other) for other in closest if misheard(other, heard) < CLEARLY_RIGHT]
        if max(right, len(wrong)) > CLIPS_HEARD // 2:
            break
    if len(wrong) <= max(right, 1):
        return None
    clip, said = wrong[0]
    example = f"{clip.id} says {said[:50]!r}, not {clip.text[:50]!r}"
    return f"Most texts do not fit their recordings: {example}.\n{MISFIT_CURE}"

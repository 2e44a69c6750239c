"""The voice and the language that a request means, among those of a bundle."""

from collections.abc import Sequence

from voxkiln.runtime.blending import blend
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.kokoro.languages import PUBLISHED_VOICES, language_of, languages_meant, languages_of


def choose(voices: Sequence[str], voice: str | None, code: str | None) -> tuple[dict[str, float], str]:
    """Each voice's share, and the language. A missing voice or language follows the other (a blend's first voice)."""
    languages = languages_of(voices)

    def left_out(subject: str, field: str) -> InputError:
        cure = f"It has {', '.join(languages)}; build it again with other languages=."
        return InputError(f"{subject} was left out of this bundle. {cure}", field=field)

    if voice in PUBLISHED_VOICES and voice and language_of(voice) not in languages:
        raise left_out(f"Voice {voice} speaks {language_of(voice)}, which", "voice")
    meant = [language for language in languages_meant(code) if language in languages] if code else None
    if meant == []:
        raise left_out(f"Language {code}", "language")
    shares = blend(voice or next(name for name in voices if meant is None or language_of(name) in meant), voices)
    own = language_of(next(iter(shares)))
    return shares, own if meant is None or own in meant else meant[0]


def voices_for(voices: Sequence[str], language: str) -> list[str]:
    return [voice for voice in voices if language_of(voice) == language]

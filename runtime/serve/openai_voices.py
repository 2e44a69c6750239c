"""Which of a model's voices answers to each of OpenAI's names."""

from collections.abc import Mapping
from itertools import cycle

from voxkiln.runtime.engines import VoiceFacts
from voxkiln.runtime.text.language_codes import normal_code, without_region

# The older names come first, since clients use them most and a model may have few voices.
BY_GENDER = {
    "female": ("alloy", "nova", "shimmer", "coral", "sage", "marin"),
    "male": ("echo", "onyx", "fable", "ash", "ballad", "verse", "cedar"),
}
OPENAI_VOICES = {name for names in BY_GENDER.values() for name in names}


def voice_for(name: str, voices: Mapping[str, VoiceFacts], language: str | None) -> str | None:
    """The voice with this name, or else one of the same gender, unshared if there are enough. None is the default.

    The first of `voices` is the default voice. Its language is used unless `language` is given.
    """
    meant = normal_code(language) if language else None
    spoken = {facts.language for facts in voices.values()}
    if meant not in spoken or meant is None:
        base_code = without_region(meant or next(iter(voices.values())).language or "")
        spoken = {code for code in spoken if code is None or without_region(code) == base_code}
    else:
        spoken = {meant}
    gender = next(gender for gender, names in BY_GENDER.items() if name in names)
    fitting = {voice: facts for voice, facts in voices.items() if facts.gender == gender and facts.language in spoken}
    namesakes = {
        facts.name.lower(): voice for voice, facts in fitting.items() if facts.name.lower() in BY_GENDER[gender]
    }
    others = cycle([*(voice for voice in fitting if voice not in namesakes.values()), *namesakes.values()])
    return (dict(zip((n for n in BY_GENDER[gender] if n not in namesakes), others, strict=False)) | namesakes).get(name)

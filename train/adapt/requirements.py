"""What `mode=adapt` cannot do. Each case is refused as soon as the keys, the corpus or the base reveal it."""

from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.language_codes import normal_code, without_region
from voxkiln.train.options import Training

ONE_SPEAKER = "mode=adapt moves one speaker to another. Use a base and a corpus with one, or mode=train."


def is_adapting(options: Training, *, has_base: bool) -> bool:
    """For mode=auto this imports torch, to look for a GPU."""
    if options.mode != "auto" or not has_base or options.trainer.nodes > 1:
        return options.mode == "adapt"
    from voxkiln.train.loop.defaults import device_for

    return device_for(options.trainer) == "cpu"


def other_language(base_language: str, language: str) -> str | None:
    """Why a base in this language cannot be adapted, if it cannot."""
    if without_region(normal_code(base_language)) == without_region(normal_code(language)):
        return None
    return (
        f"mode=adapt cannot teach a language: the base speaks {normal_code(base_language)}. "
        f"Choose a base in {language}, or mode=train."
    )


def obstacle_in(base: Voice, language: str, phonemizer: str) -> str | None:
    """Why this base cannot be adapted to a corpus that is read in this way, if it cannot."""
    if len(base.speakers) > 1:
        return f"{ONE_SPEAKER} base_speaker=NAME takes one of the base's speakers."
    if why := other_language(base.language, language):
        return why
    if base.phonemizer != phonemizer:
        return (
            f"mode=adapt cannot teach new symbols: the base reads with {base.phonemizer}, and the corpus with "
            f"{phonemizer}. Add phonemizer={base.phonemizer}, or mode=train."
        )
    return None


def refuse_if_adapting(obstacle: str | None, options: Training) -> None:
    if obstacle and is_adapting(options, has_base=True):
        raise InputError(obstacle)

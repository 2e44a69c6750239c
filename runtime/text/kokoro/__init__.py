"""Text to Kokoro's symbols, in the conventions of misaki, the front end that its voices were trained with."""

from collections.abc import Callable
from functools import partial

from voxkiln.runtime.extras import require_extra
from voxkiln.runtime.text.kokoro import alphabetic, english
from voxkiln.runtime.text.splitting import with_pauses

# Languages that need the install extra of the same name.
EXTRAS = {"ja": "Japanese", "zh": "Mandarin"}


def front_end(language: str) -> Callable[[str], str]:
    """The language's front end. It leaves characters that it cannot read in its result, for the caller to report."""
    if language in EXTRAS:
        return plain_front_end(language)
    read = partial(english.phonemes, language=language) if language.startswith("en") else plain_front_end(language)
    return lambda text: read(with_pauses(text, "—", "... "))


def plain_front_end(language: str) -> Callable[[str], str]:
    """The front end without voxkiln's own improvements, which can then change freely. Probes replay this one."""
    if language not in EXTRAS:
        return partial(alphabetic.phonemes, language=language)
    require_extra(language, EXTRAS[language])
    if language == "ja":
        from voxkiln.runtime.text.kokoro import japanese

        return japanese.phonemes
    from voxkiln.runtime.text.kokoro import mandarin

    return mandarin.phonemes


def dictionary_words(text: str, language: str) -> list[str]:
    """A Japanese or Mandarin text, cut into the words that its front end finds."""
    if language == "ja":
        from voxkiln.runtime.text.kokoro import japanese

        return japanese.written_words(text)
    from voxkiln.runtime.text.kokoro import mandarin

    return list(mandarin.segmenter().cut(text))

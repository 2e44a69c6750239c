"""What sherpa-onnx needs of a voice. Version 2 has no phonemizer, and looks each word up in `lexicon.txt`."""

from contextlib import suppress
from functools import cache, partial
from importlib import metadata
from pathlib import Path

from voxkiln.runtime.bundle.manifest import Licence
from voxkiln.runtime.console import progress
from voxkiln.runtime.engines.vits.layout import SHERPA_LEXICON
from voxkiln.runtime.engines.vits.reader import VitsReader
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import cache_folder, digest, remembered, replacing, sha256
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.front_end import Phonemizer
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.nearest import nearest

WORD_LIST = Licence(
    covers=f"the choice of words in {SHERPA_LEXICON}",
    terms="CC BY-SA 4.0, from wordfreq by Robyn Speer: https://github.com/rspeer/wordfreq",
)
# This many of the commonest words are read inside a phrase, because alone they would be stressed.
READ_IN_A_PHRASE = 200
_WITHOUT_SPACES = ("ja", "zh")


def has_word_list(voice: Voice) -> bool:
    """Whether there is a list of the language's words, and the voice's phonemizer can read single words."""
    import wordfreq

    front_end, language = VitsReader(voice).front_end, without_region(voice.language)
    readable = front_end.phoneme_type == "espeak" and not front_end.adds_diacritics
    return readable and language in wordfreq.available_languages() and language not in _WITHOUT_SPACES


def write_lexicon(voice: Voice, count: int, out: Path) -> None:
    """The `count` commonest words of the voice's language."""
    import wordfreq

    reader, language = VitsReader(voice), without_region(voice.language)
    # wordfreq writes every run of digits as zeros.
    words = [word for word in wordfreq.top_n_list(language, count) if word[0].isalpha()]
    words += map(str, range(min(count, 101)))
    code = [sha256(path) for path in (Path(__file__), *sorted(Path(inline.__file__).parent.glob("*.py")))]
    made_by = [reader.front_end.version, metadata.version("wordfreq"), code]
    key = digest([count, voice.phonemizer, voice.phonemizer_language, voice.language, made_by])
    read = remembered(cache_folder() / "scores" / "words" / f"{key}.json", partial(_read, reader.front_end, words))
    _write(reader, voice, read, [], out)


def add_own_words(voice: Voice, own: Lexicon, out: Path) -> None:
    """Each of the user's single words replaces its line in the list, or is added."""
    reader = VitsReader(voice)
    normalise = reader.front_end.normaliser(voice.language, own)
    # sherpa-onnx looks words up in small letters, so it cannot be given an entry that depends on case.
    singles = {key[0]: entry.word for key, entry in own.entries.items() if len(key) == 1 and not entry.is_cased}
    read = {token: "".join(reader.front_end.read(normalise(word))) for token, word in singles.items()}
    lines = (out / SHERPA_LEXICON).read_text("utf-8").split("\n")[:-1]
    _write(reader, voice, read, [f"{line}\n" for line in lines if line.partition(" ")[0] not in read], out)


def _write(reader: VitsReader, voice: Voice, read: dict[str, str], lines: list[str], out: Path) -> None:
    """A word is left out if the voice has nothing near one of its sounds."""
    fit = cache(lambda symbol: "" if symbol in reader.front_end.modifiers else nearest(symbol, voice.trained, ipa=True))
    for word, symbols in read.items():
        # A space would end an entry's symbol.
        parts = [fit(symbol) for symbol in symbols if symbol != " "]
        if any(parts) and None not in parts:
            lines.append(f"{word} {' '.join(''.join(map(str, parts)))}\n")
    with replacing(out / SHERPA_LEXICON) as scratch:
        scratch.write_text("".join(sorted(lines)), "utf-8", newline="\n")


def _read(front_end: Phonemizer, words: list[str]) -> dict[str, str]:
    def read(text: str) -> str:
        return "".join(front_end.prose(text))

    found = {}
    for index, word in enumerate(progress(words, "words for sherpa-onnx", len(words))):
        with suppress(InputError):
            found[word] = inline.between("", word, "k", read) if index < READ_IN_A_PHRASE else read(word)
    return found

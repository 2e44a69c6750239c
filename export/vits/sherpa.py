"""What sherpa-onnx needs of a voice. Version 2 has no phonemizer, and looks each word up in `lexicon.txt`."""

from contextlib import suppress
from functools import cache, partial
from importlib import metadata
from pathlib import Path

from voxkiln.runtime.bundle.manifest import Licence
from voxkiln.runtime.console import progress
from voxkiln.runtime.engines.vits.layout import SHERPA_LEXICON
from voxkiln.runtime.engines.vits.reader import Reader
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import cache_folder, digest, remembered, sha256
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.front_end import Phonemizer
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.nearest import nearest

WORD_LIST = Licence(
    covers=f"the choice of words in {SHERPA_LEXICON}",
    terms="CC BY-SA 4.0, from wordfreq by Robyn Speer: https://github.com/rspeer/wordfreq",
)
# The commonest words are weak in a phrase, and stressed alone.
READ_IN_A_PHRASE = 200
_WITHOUT_SPACES = ("ja", "zh")


def has_word_list(voice: Voice) -> bool:
    """And a way to read it."""
    import wordfreq

    front_end, language = Reader(voice).front_end, without_region(voice.language)
    readable = front_end.phoneme_type == "espeak" and not front_end.adds_diacritics
    return readable and language in wordfreq.available_languages() and language not in _WITHOUT_SPACES


def write_lexicon(voice: Voice, count: int, own: Lexicon | None, out: Path) -> None:
    """The commonest words of its language, and the user's own."""
    import wordfreq

    reader, language = Reader(voice), without_region(voice.language)
    # wordfreq writes every run of digits as zeros.
    words = [word for word in wordfreq.top_n_list(language, count) if word[0].isalpha()]
    words += map(str, range(min(count, 101)))
    code = [sha256(path) for path in (Path(__file__), *sorted(Path(inline.__file__).parent.glob("*.py")))]
    made_by = [reader.front_end.version, metadata.version("wordfreq"), code]
    key = digest([count, voice.phonemizer, voice.phonemizer_language, voice.language, made_by])
    read = remembered(cache_folder() / "scores" / "words" / f"{key}.json", partial(_read, reader.front_end, words))
    normalise = reader.front_end.normaliser(voice.language, own)
    for tokens, entry in (own.entries if own else {}).items():
        if len(tokens) == 1:
            read[tokens[0]] = "".join(reader.front_end.read(normalise(entry.word)))
    fit = cache(lambda symbol: "" if symbol in reader.front_end.modifiers else nearest(symbol, voice.trained, ipa=True))
    # A space would end an entry's symbol.
    fitted = {word: [fit(symbol) for symbol in symbols if symbol != " "] for word, symbols in read.items()}
    lines = (
        f"{word} {' '.join(''.join(map(str, parts)))}\n"
        for word, parts in fitted.items()
        if any(parts) and None not in parts
    )
    (out / SHERPA_LEXICON).write_text("".join(sorted(lines)), "utf-8", newline="\n")


def _read(front_end: Phonemizer, words: list[str]) -> dict[str, str]:
    def read(text: str) -> str:
        return "".join(front_end.prose(text))

    found = {}
    for index, word in enumerate(progress(words, "words for sherpa-onnx", len(words))):
        with suppress(InputError):
            found[word] = inline.between("", word, "k", read) if index < READ_IN_A_PHRASE else read(word)
    return found

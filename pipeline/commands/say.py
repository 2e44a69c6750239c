import os
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from voxkiln.pipeline.config.assignments import assignments
from voxkiln.runtime import Speaker, load
from voxkiln.runtime.audio.files import check_writable, write_pieces
from voxkiln.runtime.console import note, progress
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import parse
from voxkiln.runtime.text.files import decoded_pieces

Text = Callable[[], Iterable[str]]


def run(arguments: Namespace) -> int:
    # argparse gives TEXT whatever word follows the bundle, or nothing if a flag does.
    words = [arguments.text, *arguments.words] if arguments.text is not None else arguments.words
    if not (words or arguments.file):
        raise InputError("There is no text. Give TEXT, - for standard input, or --file FILE.")
    if not (arguments.output or arguments.show):
        raise InputError("Name an audio file with -o FILE, or add --show.")
    typed, keys = (None, words) if arguments.file else (words[0], words[1:])
    if arguments.file and any("=" not in word for word in keys):
        raise InputError("Both a text and --file were given. Leave one out.")
    if arguments.output:
        check_writable(_path(arguments.output))
    with _text(typed, arguments.file) as text:
        if arguments.url:
            _ask_a_server(arguments, "".join(text()), assignments(keys))
        else:
            with load(arguments.bundle, arguments.target, lexicon=arguments.lexicon) as speaker:
                _speak(arguments, speaker, text, assignments(keys), is_long=typed in (None, "-"))
    return 0


def _path(word: str | None) -> Path:
    # Path.expanduser raises for a ~name that is not a user.
    return Path(os.path.expanduser(word or ""))  # noqa: PTH111


@contextmanager
def _text(typed: str | None, file: str | None) -> Iterator[Text]:
    """Yields a function that reads the text from its start. Each call invalidates the previous call's iterator."""
    if typed not in (None, "-"):
        yield lambda: [str(typed)]
        return
    with ExitStack() as stack:
        piped = "-" in (typed, file)
        source = sys.stdin.buffer if piped else stack.enter_context(_path(file).open("rb"))
        if not source.seekable():
            shutil.copyfileobj(source, copy := stack.enter_context(tempfile.TemporaryFile()))
            source = copy

        def read() -> Iterator[str]:
            source.seek(0)
            return decoded_pieces(source, "standard input" if piped else str(file))

        yield read


def _speak(arguments: Namespace, speaker: Speaker, text: Text, keys: dict[str, Any], *, is_long: bool) -> None:
    settings = parse(speaker.reader.settings_type, keys)
    given = {"voice": arguments.voice, "language": arguments.lang, **settings.model_dump(exclude_unset=True)}
    output = _path(arguments.output)
    read = [*map(_path, (arguments.voice, arguments.file)), *(v for _, v in settings if isinstance(v, Path))]
    if output.is_file() and any(file.is_file() and output.samefile(file) for file in read):
        raise InputError(f"-o {output} would replace a file that this command reads. Choose another name.")
    if arguments.show or is_long:
        # Read the whole text first, so that a refused word near the end does not waste the synthesis before it.
        for line in progress(speaker.read(text(), **given), "passages read", None):
            if arguments.show:
                print("\n".join(filter(None, (line.words, line.phonemes))))
    if not arguments.output:
        return
    total = sum(1 for _ in speaker.reading(text(), speed=1.0, seed=None, **given).passages) if is_long else None
    reading = speaker.reading(text(), speed=arguments.speed, seed=arguments.seed, **given)
    reading.passages = progress(reading.passages, "passages spoken", total)
    seconds = write_pieces(output, (piece.samples for piece in speaker.audible(reading)), speaker.sample_rate)
    note(f"{output}: {seconds:.1f} s from {speaker.label} on {speaker.target}")


def _ask_a_server(arguments: Namespace, text: str, keys: dict[str, Any]) -> None:
    from voxkiln.runtime.serve.client import request_speech
    from voxkiln.runtime.serve.names import model_name

    if arguments.show or arguments.lexicon:
        raise InputError("The server reads the text, so --url takes no --show or --lexicon. Give `serve` the lexicon.")
    model, output = model_name(arguments.bundle), _path(arguments.output)
    given = {"voice": arguments.voice, "language": arguments.lang, "speed": arguments.speed, "seed": arguments.seed}
    with request_speech(arguments.url, {"model": model, "input": text, "settings": keys, **given}) as speech:
        seconds = write_pieces(output, progress(speech.pieces, "seconds received", None), speech.sample_rate)
    label = f"{model} (stand-in: random weights)" if speech.stand_in else model
    note(f"{output}: {seconds:.1f} s from {label} at {arguments.url}")

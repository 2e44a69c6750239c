import os
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from voxkiln.pipeline.config.assignments import assignments, is_assignment
from voxkiln.pipeline.saying.keys import OutputKeys
from voxkiln.runtime import Speaker, Speech, load
from voxkiln.runtime.audio.samples import Audio, resampled
from voxkiln.runtime.audio.writing import AudioFile, AudioPipe, file_format
from voxkiln.runtime.console import note, progress
from voxkiln.runtime.errors import CheckFailed, InputError
from voxkiln.runtime.extras import require_extra
from voxkiln.runtime.options import parse
from voxkiln.runtime.speaking.stream import STREAMED
from voxkiln.runtime.text.files import decoded_pieces
from voxkiln.runtime.words import Timing
from voxkiln.runtime.words.subtitles import check_subtitles, write_subtitles

Text = Callable[[], str | Iterable[str]]
Output = AudioFile | AudioPipe


def run(arguments: Namespace) -> int:
    # argparse gives TEXT whatever word follows the bundle, or nothing if a flag does.
    words = [arguments.text, *arguments.words] if arguments.text is not None else arguments.words
    file = arguments.file or arguments.batch
    if not (words or file):
        raise InputError("There is no text. Give TEXT, - for standard input, --file FILE or --batch FILE.")
    if not (arguments.output or arguments.show):
        raise InputError("Name an audio file with -o FILE, or add --show.")
    if file and not all(map(is_assignment, words)):
        raise InputError(f"Both a text and --{'file' if arguments.file else 'batch'} were given. Leave one out.")
    typed, settings = (None, assignments(words)) if file else (words[0], assignments(words[1:]))
    keys = parse(OutputKeys, {name: settings.pop(name) for name in OutputKeys.model_fields if name in settings})
    if arguments.batch:
        return _say_batch(arguments, keys, settings)
    if arguments.check:
        raise InputError("--check listens to the files of a --batch. To score one text, use `voxkiln eval`.")
    output = _output(arguments, keys)
    # A file appears only when it is whole, so nothing would be gained by speaking before the text has ended.
    is_live = "-" in (typed, file) and not isinstance(output, AudioFile) and not (arguments.show and output)
    with _text(typed, file, is_live=is_live) as text:
        if arguments.url:
            _ask_a_server(arguments, "".join(text()), settings, output, keys)
            return 0
        with load(arguments.bundle, arguments.target, lexicon=arguments.lexicon) as speaker:
            given = _given(arguments, speaker, settings)
            if arguments.subtitles:
                speaker.require_word_times("--subtitles")
            is_long = typed in (None, "-") and not is_live
            if arguments.show or is_long:
                _read_through(speaker, text, given, shows=arguments.show)
            if output:
                _speak(arguments, speaker, text, given, output, keys, is_long=is_long)
    return 0


def _path(word: str | None) -> Path:
    # Path.expanduser raises for a ~name that is not a user.
    return Path(os.path.expanduser(word or ""))  # noqa: PTH111


def _output(arguments: Namespace, keys: OutputKeys) -> Output | None:
    if arguments.subtitles:
        check_subtitles(_path(arguments.subtitles))
        if not arguments.output:
            raise InputError("Subtitles fit only the audio that they were made with. Name that with -o FILE.")
    if arguments.output != "-":
        return AudioFile.named(_path(arguments.output), keys.format) if arguments.output else None
    if arguments.show:
        raise InputError("--show and -o - would both write to standard output. Leave one out.")
    if sys.stdout.isatty():
        raise InputError("-o - would write audio to the terminal. Pipe it to a player, as in: | aplay")
    return AudioPipe(sys.stdout.buffer, file_format(keys.format or "wav"))


@contextmanager
def _text(typed: str | None, file: str | None, *, is_live: bool) -> Iterator[Text]:
    """Yields a function that reads the text from its start. A live text can be read only once."""
    if typed not in (None, "-"):
        yield lambda: str(typed)
        return
    with ExitStack() as stack:
        piped = "-" in (typed, file)
        source = sys.stdin.buffer if piped else stack.enter_context(_path(file).open("rb"))
        if not (is_live or source.seekable()):
            shutil.copyfileobj(source, copy := stack.enter_context(tempfile.TemporaryFile()))
            source = copy

        def read() -> Iterator[str]:
            if not is_live:
                source.seek(0)
            return decoded_pieces(source, "standard input" if piped else str(file))

        yield read


def _given(arguments: Namespace, speaker: Speaker, keys: dict[str, Any]) -> dict[str, Any]:
    """The keyword arguments of `Speaker.read`."""
    settings = parse(speaker.reader.settings_type, keys)
    read = [*map(_path, (arguments.voice, arguments.file)), *(v for _, v in settings if isinstance(v, Path))]
    for flag, written in (("-o", _path(arguments.output)), ("--subtitles", _path(arguments.subtitles))):
        if written.is_file() and any(file.is_file() and written.samefile(file) for file in read):
            raise InputError(f"{flag} {written} would replace a file that this command reads. Choose another name.")
    return {"voice": arguments.voice, "language": arguments.lang, **settings.model_dump(exclude_unset=True)}


def _read_through(speaker: Speaker, text: Text, given: dict[str, Any], *, shows: bool) -> None:
    """Reading the whole text first keeps a refused word near its end from wasting the synthesis before it."""
    for line in progress(speaker.read(text(), **given), "sentences read", None):
        if shows:
            print("\n".join(filter(None, (line.words, line.phonemes))), flush=True)


def _speak(
    arguments: Namespace,
    speaker: Speaker,
    text: Text,
    given: dict[str, Any],
    output: Output,
    keys: OutputKeys,
    *,
    is_long: bool,
) -> None:
    total = sum(1 for _ in speaker.new_stream(**given).utterances(text())) if is_long else None
    given = (STREAMED if isinstance(output, AudioPipe) else {}) | given
    stream, timings = speaker.new_stream(speed=arguments.speed, seed=arguments.seed, **given), []

    def samples(pieces: Iterable[Speech]) -> Iterator[Audio]:
        for piece in pieces:
            if arguments.subtitles and piece.timing:
                timings.append(piece.timing)
            yield piece.samples

    pieces = stream.speech(progress(stream.utterances(text()), "passages spoken", total))
    seconds = _write(output, samples(pieces), speaker.sample_rate, keys)
    if arguments.subtitles:
        write_subtitles(_path(arguments.subtitles), Timing.joined(timings), seconds)
    note(f"{_name_of(output)}: {seconds:.1f} s from {speaker.label} on {speaker.target}")


def _write(output: Output, pieces: Iterable[Audio], model_rate: int, keys: OutputKeys) -> float:
    rate = keys.rate_for(output.format, model_rate)
    # A library that prints would otherwise put its words into the audio.
    with redirect_stdout(sys.stderr):
        return output.write(resampled(pieces, model_rate, rate), rate)


def _name_of(output: Output) -> object:
    return output.path if isinstance(output, AudioFile) else "standard output"


def _ask_a_server(
    arguments: Namespace, text: str, settings: dict[str, Any], output: Output | None, keys: OutputKeys
) -> None:
    from voxkiln.runtime.serve.client import request_speech
    from voxkiln.runtime.serve.names import model_name

    if arguments.show or arguments.lexicon or not output:
        raise InputError("The server reads the text, so --url takes no --show or --lexicon. Give `serve` the lexicon.")
    if arguments.subtitles:
        raise InputError("--url takes no --subtitles. Leave one out, or ask the server for its `sse` events.")
    model = model_name(arguments.bundle)
    given = {"voice": arguments.voice, "language": arguments.lang, "speed": arguments.speed, "seed": arguments.seed}
    with request_speech(arguments.url, {"model": model, "input": text, "settings": settings, **given}) as speech:
        seconds = _write(output, progress(speech.pieces, "seconds received", None), speech.sample_rate, keys)
    label = f"{model} (stand-in: random weights)" if speech.stand_in else model
    note(f"{_name_of(output)}: {seconds:.1f} s from {label} at {arguments.url}")


def _say_batch(arguments: Namespace, keys: OutputKeys, settings: dict[str, Any]) -> int:
    from voxkiln.pipeline.saying.batch import Batch
    from voxkiln.pipeline.saying.rows import read_rows

    if flag := next((flag for flag in ("url", "show", "subtitles") if getattr(arguments, flag)), None):
        raise InputError(f"--batch takes no --{flag}. Leave one out.")
    if arguments.output == "-" or (folder := _path(arguments.output)).is_file():
        raise InputError(f"--batch writes a file for each row, so -o {arguments.output} has to name a folder.")
    if arguments.check:
        require_extra("eval", "say --check")
    source, format = _path(arguments.batch), file_format(keys.format or "wav")
    rows = read_rows(source, format.suffixes[0])
    with load(arguments.bundle, arguments.target, lexicon=arguments.lexicon) as speaker:
        given = _given(arguments, speaker, settings) | {"speed": arguments.speed, "seed": arguments.seed}
        # An unknown voice or language is no fault of the first row.
        speaker.new_stream(**given)
        listener = None
        if arguments.check:
            from voxkiln.pipeline.saying.listening import Listener

            listener = Listener(keys.whisper, arguments.lang or speaker.reader.language_of(arguments.voice))
        wrong = Batch(speaker, given, keys, format, folder).run(source, rows, listener)
    return CheckFailed.exit_code if wrong else 0

"""`voxkiln say`."""

import os
import sys
from argparse import Namespace
from pathlib import Path

from voxkiln.pipeline.config.assignments import assignments
from voxkiln.runtime import load
from voxkiln.runtime.audio.files import write_pieces
from voxkiln.runtime.console import note, progress
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import parse
from voxkiln.runtime.serve.client import request_speech
from voxkiln.runtime.serve.names import model_name
from voxkiln.runtime.text.files import decode


def run(arguments: Namespace) -> int:
    # Path's own method raises for a ~name that is nobody.
    output, voice = (Path(os.path.expanduser(word or "")) for word in (arguments.output, arguments.voice))  # noqa: PTH111
    text = decode(sys.stdin.buffer.read(), "standard input") if arguments.text == "-" else arguments.text
    given = {"voice": arguments.voice, "language": arguments.lang, "speed": arguments.speed, "seed": arguments.seed}
    if arguments.url:
        model = model_name(arguments.bundle)
        fields = {"model": model, "input": text, "settings": assignments(arguments.words), **given}
        with request_speech(arguments.url, fields) as speech:
            seconds = write_pieces(output, progress(speech.pieces, "seconds received", None), speech.sample_rate)
        label = f"{model} (stand-in: random weights)" if speech.stand_in else model
        note(f"{output}: {seconds:.1f} s from {label} at {arguments.url}")
        return 0
    with load(arguments.bundle, arguments.target) as speaker:
        settings = parse(speaker.engine.settings_type, assignments(arguments.words))
        read = [voice, *(value for _, value in settings if isinstance(value, Path))]
        if output.is_file() and any(file.is_file() and output.samefile(file) for file in read):
            raise InputError(f"-o {output} would replace a file that this command reads. Choose another name.")
        pieces = speaker.stream(text, **given, **settings.model_dump(exclude_unset=True))
        samples = (piece.samples for piece in progress(pieces, "sentences spoken", None))
        seconds = write_pieces(output, samples, speaker.sample_rate)
        note(f"{output}: {seconds:.1f} s from {speaker.label} on {speaker.target}")
    return 0

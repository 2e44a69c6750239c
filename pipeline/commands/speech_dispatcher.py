import os
import shlex
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import platformdirs

from voxkiln.runtime import load
from voxkiln.runtime.console import keep_text_private, note
from voxkiln.runtime.screen_reader.module import Module
from voxkiln.runtime.storage import replacing


def run(arguments: Namespace) -> int:
    open_speaker = partial(load, arguments.bundle, arguments.target, lexicon=arguments.lexicon)
    if arguments.module:
        keep_text_private()
        module = Module(sys.stdin.buffer, sys.stdout.buffer, arguments.voice)
        # A library that prints would otherwise put its words into the protocol.
        with redirect_stdout(sys.stderr):
            module.run(open_speaker)
        return 0
    # A fault shows here, where it can be read. The voice is also measured now, and not at the first key.
    with open_speaker() as speaker:
        speaker.speak("1", voice=arguments.voice)
    # speech-dispatcher finds each program there whose name starts with sd_, and keeps its other modules.
    path = Path(os.path.normpath(platformdirs.user_data_path() / "../libexec/speech-dispatcher-modules/sd_voxkiln"))
    if arguments.install:
        with replacing(path) as scratch:
            scratch.write_text(_launcher(arguments), "utf-8")
            scratch.chmod(0o755)
        note(f"Installed {path}.")
    else:
        print(_launcher(arguments), end="")
        note(f"Save this as {path} and make it executable, or run this command again with --install.")
    note("Restart speech-dispatcher with `killall speech-dispatcher`, and try it with `spd-say -o voxkiln Hello`.")
    note('If your speechd.conf has AddModule lines, add this one:  AddModule "voxkiln" "sd_voxkiln" "voxkiln.conf"')
    return 0


def _launcher(arguments: Namespace) -> str:
    """speech-dispatcher runs it from another folder, and with little of the user's environment."""

    def absolute(word: str) -> str:
        return str(path.absolute()) if (path := Path(word).expanduser()).exists() else word

    words = [
        sys.executable,
        "-P",
        "-m",
        "voxkiln.pipeline.cli",
        "speech-dispatcher",
        absolute(arguments.bundle),
        "--module",
    ]
    words += [f"--{name}={absolute(value)}" for name in ("voice", "lexicon") if (value := getattr(arguments, name))]
    words += [f"--target={arguments.target}"] if arguments.target else []
    cache = (
        f"export VOXKILN_CACHE={shlex.quote(absolute(folder))}\n" if (folder := os.environ.get("VOXKILN_CACHE")) else ""
    )
    return f"#!/bin/sh\n{cache}exec {shlex.join(words)}\n"

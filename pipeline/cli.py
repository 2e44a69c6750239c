"""The `voxkiln` command. Imports wait until a command is chosen, so that `--help` is instant."""

import argparse
import errno
import importlib
import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from voxkiln.pipeline.sharing import share_the_machine

EXIT_CODES = "exit codes: 0 done; 1 a check failed; 2 bad input or a missing download or extra; 3 target unavailable"
# The install extra that each command needs. The other commands work in a plain install.
EXTRAS = {"build": "build", "check": "train", "segment": "train", "eval": "eval", "serve": "serve"}
EXTRAS |= dict.fromkeys(("reproduce", "publish"), "build") | {"studio": "train"}
FULL_DISK_CURE = "Make room (`voxkiln cache prune`), or move VOXKILN_CACHE or out=. Finished work is kept."
BUNDLE_HELP = "a folder, or a hub id as OWNER/NAME[@REVISION]"
SPEAKER_HELP = "a bundle, its hub id, a bare .onnx voice or a catalogue name"
TARGET_HELP = "where graphs run: NAME, or NAME,GRAPH=NAME to move one graph"


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        "voxkiln",
        description="Train and export speech models, and prove that they still speak.",
        epilog=EXIT_CODES,
    )
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, epilog=EXIT_CODES)

    build = command("build", "Run a recipe's stages, from recordings or weights to a verified bundle")
    build.add_argument("recipe", metavar="RECIPE", help="clone, voice, vits or another model family")
    build.add_argument("words", nargs="*", metavar="key=value")
    build.add_argument("-m", "--multirun", action="store_true", help="build each combination of key=a,b values")
    build.add_argument("--show", action="store_true", help="print the recipe's keys and values, and stop")
    build.add_argument("-c", "--cfg", choices=("job",), dest="show", help="Hydra's spelling of --show")

    segment = command("segment", "Cut long recordings or videos into a corpus, by their script, subtitles or Whisper")
    segment.add_argument(
        "words",
        nargs="+",
        metavar="AUDIO | key=value",
        help="language=CODE and out=DIR are required; text=FILE is a script or subtitles; also whisper=, espeak=",
    )
    segment.add_argument("--json", action="store_true", help="print what was kept and left out as JSON")

    check = command("check", "Find what is wrong with a corpus before training on it")
    check.add_argument("corpus", metavar="CORPUS", help="a folder of recordings with their transcripts")
    check.add_argument(
        "words",
        nargs="*",
        metavar="key=value",
        help="keys of build voice; language= checks phonemes, whisper=base checks transcripts, out= holds the page",
    )
    check.add_argument("--json", action="store_true", help="print JSON")

    studio = command("studio", "Record, review and correct a corpus, then build and hear its voice, in a browser")
    studio.add_argument("corpus", metavar="CORPUS", help="a corpus, or a new folder to record into")
    studio.add_argument(
        "words",
        nargs="*",
        metavar="key=value",
        help="language=CODE; sentences=FILE to record your own; also whisper=, out= and the keys that read a corpus",
    )
    studio.add_argument("--port", type=int, default=8001, metavar="N", help="default: %(default)s; 0 takes a free one")

    for each in (build, check):
        each.add_argument(
            "--config-dir",
            type=lambda word: Path(word).expanduser(),
            metavar="DIR",
            help="a folder with model/, trainer/ or experiment/ files of your own",
        )

    evaluate = command("eval", "Score bundles or recordings side by side, and write a report")
    evaluate.add_argument("words", nargs="+", metavar="BUNDLE_OR_CORPUS | key=value")
    evaluate.add_argument("--target", metavar="NAME", help=TARGET_HELP)
    for each in (build, evaluate):
        each.add_argument("--json", action="store_true", help="print the report as JSON")

    verify = command("verify", "Check a bundle's hashes and replay its probes")
    verify.add_argument("bundle", metavar="BUNDLE", help=BUNDLE_HELP)
    verify.add_argument("--target", metavar="NAME", help=TARGET_HELP)
    verify.add_argument("--json", action="store_true", help="print JSON")

    say = command("say", "Speak a text into an audio file")
    say.add_argument("bundle", metavar="BUNDLE", help=SPEAKER_HELP)
    say.add_argument("text", nargs="?", metavar="TEXT", help="the text to speak, or - to read standard input")
    say.add_argument(
        "words", nargs="*", metavar="key=value", help="format=, sample_rate=, loudness=, and the family's settings"
    )
    texts = say.add_mutually_exclusive_group()
    texts.add_argument("--file", metavar="TEXT_FILE", help="read the text, of any length, from this file")
    texts.add_argument(
        "--batch", metavar="ROWS", help="write a file for each id|text row into the folder that -o names"
    )
    say.add_argument(
        "-o", "--output", metavar="FILE", help=".wav, .flac, .ogg, .mp3, .pcm, .ulaw or .alaw, or - for standard output"
    )
    say.add_argument("--subtitles", metavar="FILE", help="also write the words' times, as .srt, .vtt or .json")
    say.add_argument("--check", action="store_true", help="have Whisper listen to each file of a batch")
    say.add_argument("--show", action="store_true", help="print the words and their phonemes; -o is then optional")
    say.add_argument("--voice", metavar="V", help="a name, or a blend such as a+b or a(2)+b(1)")
    say.add_argument("--lang", metavar="L")
    say.add_argument("--speed", type=float, default=1.0, metavar="X")
    say.add_argument("--seed", type=int, metavar="N", help="the same seed gives the same audio")
    where = say.add_mutually_exclusive_group()
    where.add_argument("--target", metavar="NAME", help=TARGET_HELP)
    where.add_argument("--url", metavar="U", help="use the server at this URL; BUNDLE then names one of its models")

    voices = command("voices", "List the public catalogue's voices, or download some")
    voices.add_argument("names", nargs="*", metavar="NAME", help="voices to download")
    voices.add_argument("--lang", metavar="L", help="a code such as en or pt-BR, or a name such as basque")
    voices.add_argument("-o", "--output", metavar="FOLDER", help="copy the downloaded files here")
    voices.add_argument("--json", action="store_true", help="print JSON")

    serve = command("serve", "Serve bundles behind the OpenAI speech API. VOXKILN_API_KEY sets a bearer key")
    serve.add_argument("words", nargs="+", metavar="[NAME=]BUNDLE", help=f"{SPEAKER_HELP}; the first is the default")
    serve.add_argument("--host", default="127.0.0.1", metavar="H", help="default: %(default)s")
    serve.add_argument("--port", type=int, default=8000, metavar="P", help="default: %(default)s; 0 takes a free one")
    serve.add_argument(
        "--target", action="append", default=[], metavar="NAME", help=f"{TARGET_HELP}; MODEL:NAME is for one model"
    )
    serve.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="also answer to this Host name, for a proxy"
    )
    serve.add_argument(
        "--allow-origin", action="append", default=[], metavar="URL", help="a site whose pages may call this server"
    )
    serve.add_argument("--wyoming", metavar="URI", help="also serve Home Assistant, as on tcp://127.0.0.1:10200")
    serve.add_argument("--public-lists", action="store_true", help="list the models and voices without the key")
    serve.add_argument("--voices", metavar="FOLDER", help="recordings to clone; each file name becomes a voice name")
    serve.add_argument("--max-characters", type=at_least(1), default=4096, metavar="N", help="default: %(default)s")
    serve.add_argument(
        "--queue", type=at_least(0), default=32, metavar="N", help="requests that may wait; default: %(default)s"
    )
    serve.add_argument("--rate-limit", type=at_least(1), metavar="N", help="requests a minute from one address")

    reader = command("speech-dispatcher", "Print or install the module through which screen readers use a bundle")
    reader.add_argument("bundle", metavar="BUNDLE", help=SPEAKER_HELP)
    reader.add_argument("--voice", metavar="V", help="the voice to use unless a client chooses another")
    reader.add_argument("--target", metavar="NAME", help=TARGET_HELP)
    action = reader.add_mutually_exclusive_group()
    action.add_argument("--install", action="store_true", help="put it where speech-dispatcher looks for your modules")
    action.add_argument("--module", action="store_true", help="be the module; speech-dispatcher runs this itself")
    for each in (say, serve, reader):
        each.add_argument("--lexicon", metavar="FILE", help="lines of a word, a tab, and a respelling or /phonemes/")

    reproduce = command("reproduce", "Build a bundle again from its manifest, without the cache, and compare the bytes")
    reproduce.add_argument("bundle", metavar="BUNDLE", help=BUNDLE_HELP)
    reproduce.add_argument(
        "words", nargs="*", metavar="key=PATH", help="where the bundle's local sources are now, such as source=PATH"
    )
    reproduce.add_argument("--json", action="store_true", help="print JSON")

    publish = command("publish", "Verify a bundle, and upload it to the Hugging Face Hub with its model card")
    publish.add_argument("bundle", metavar="BUNDLE", help=BUNDLE_HELP)
    publish.add_argument("repo", metavar="REPO", help="OWNER/NAME")
    seen = publish.add_mutually_exclusive_group()
    seen.add_argument("--private", action="store_true", default=None, help="refuse a repository that is public already")
    seen.add_argument(
        "--public",
        action="store_false",
        dest="private",
        default=None,
        help="make a new repository public (default: private)",
    )
    publish.add_argument("--checkpoint", action="store_true", help="also upload the checkpoint, for base=REPO")
    publish.add_argument(
        "--checkpoint-file", metavar="FILE", help="upload this checkpoint, if it is not beside the bundle"
    )
    publish.add_argument("--dry-run", action="store_true", help="print the files and the card, and upload nothing")

    cache = command("cache", "List or prune what builds and evals keep for the next run")
    cache.add_argument("action", choices=("list", "prune"))
    age = cache.add_mutually_exclusive_group()
    age.add_argument(
        "--days", type=at_least(0), default=30, metavar="N", help="prune what is unused for N days (%(default)s)"
    )
    age.add_argument("--all", action="store_const", const=0, dest="days", help="prune everything")
    cache.add_argument("--json", action="store_true", help="print JSON")
    return root


def at_least(smallest: int) -> Callable[[str], int]:
    def whole_number(word: str) -> int:
        if not word.isdecimal() or int(word) < smallest:
            raise argparse.ArgumentTypeError(f"give a whole number from {smallest} up, not {word!r}")
        return int(word)

    return whole_number


def _stdout_is_closed() -> bool:
    """Whether standard output was closed, as by `voxkiln voices | head`. Any other broken pipe is an error."""
    try:
        print(flush=True)
    except BrokenPipeError:
        # Python would otherwise fail again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return True
    return False


def _cure(error: OSError) -> str:
    from voxkiln.runtime.storage import CACHE_CURE, UNWRITABLE, cache_folder

    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"\n{FULL_DISK_CURE}"
    if error.errno in UNWRITABLE and isinstance(error.filename, str | os.PathLike):
        path, cache = Path(error.filename), cache_folder()
        if path.is_relative_to(cache) or cache.is_relative_to(path):
            return f"\n{CACHE_CURE}"
    return ""


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirected Windows console cannot encode every clip's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    root = parser()
    # argparse stops collecting positionals at the first flag, but `-m key=value` is natural.
    arguments, rest = root.parse_known_args(argv)
    if any(word.startswith("-") or "words" not in arguments for word in rest):
        root.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        arguments.words += rest

    share_the_machine()
    from voxkiln.runtime.console import note
    from voxkiln.runtime.errors import VoxkilnError
    from voxkiln.runtime.extras import require_extra
    from voxkiln.runtime.storage import require_utf8

    try:
        for word in sys.argv[1:] if argv is None else argv:
            require_utf8(word)
        if extra := EXTRAS.get(arguments.command):
            require_extra(extra, f"voxkiln {arguments.command}")
        module = importlib.import_module(f"voxkiln.pipeline.commands.{arguments.command.replace('-', '_')}")
        code = int(module.run(arguments))
        sys.stdout.flush()
        return code
    except (VoxkilnError, OSError) as error:
        if isinstance(error, BrokenPipeError) and _stdout_is_closed():
            return 141
        if os.environ.get("VOXKILN_TRACEBACK"):
            raise
        note(f"error: {error}{_cure(error) if isinstance(error, OSError) else ''}")
        return error.exit_code if isinstance(error, VoxkilnError) else VoxkilnError.exit_code
    except KeyboardInterrupt:
        note("Interrupted. Finished work is kept for the next run.")
        return 130


if __name__ == "__main__":
    sys.exit(main())

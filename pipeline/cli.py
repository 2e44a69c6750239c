"""The `voxkiln` command. Imports wait until a command is chosen, so that `--help` is instant."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

EXIT_CODES = "exit codes: 0 done; 1 a check failed; 2 bad input or a missing download or extra; 3 target unavailable"
# The commands that a plain install lacks.
EXTRAS = {"build": "build", "check": "train", "eval": "eval"}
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
    build.add_argument("recipe", metavar="RECIPE", help="voice, vits or another model family")
    build.add_argument("words", nargs="*", metavar="key=value")
    build.add_argument("-m", "--multirun", action="store_true", help="build each combination of key=a,b values")
    build.add_argument("--show", action="store_true", help="print the recipe's keys and values, and stop")

    check = command("check", "List which rows of a corpus would be accepted, and why the others would not")
    check.add_argument("corpus", metavar="CORPUS", help="a folder with metadata.csv")
    check.add_argument("words", nargs="*", metavar="key=value", help="as for build voice; language= checks phonemes")
    check.add_argument("--json", action="store_true", help="print JSON")

    evaluate = command("eval", "Score bundles or recordings side by side, and write a report")
    evaluate.add_argument("words", nargs="+", metavar="BUNDLE_OR_CORPUS | key=value")
    evaluate.add_argument("--target", metavar="NAME", help=TARGET_HELP)

    verify = command("verify", "Check a bundle's hashes and replay its probes")
    verify.add_argument("bundle", metavar="BUNDLE")
    verify.add_argument("--target", metavar="NAME", help=TARGET_HELP)
    verify.add_argument("--json", action="store_true", help="print JSON")

    say = command("say", "Speak a text into an audio file")
    say.add_argument("bundle", metavar="BUNDLE")
    say.add_argument("text", metavar="TEXT", help="or - to read standard input")
    say.add_argument("words", nargs="*", metavar="key=value", help="the family's own settings")
    say.add_argument("-o", "--output", required=True, metavar="FILE", help=".wav, .flac, .ogg or .mp3")
    say.add_argument("--voice", metavar="V")
    say.add_argument("--lang", metavar="L")
    say.add_argument("--speed", type=float, default=1.0, metavar="X")
    say.add_argument("--seed", type=int, metavar="N", help="the same seed gives the same audio")
    say.add_argument("--target", metavar="NAME", help=TARGET_HELP)
    return root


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

    from voxkiln.runtime.console import note
    from voxkiln.runtime.errors import VoxkilnError
    from voxkiln.runtime.extras import require_extra

    try:
        if extra := EXTRAS.get(arguments.command):
            require_extra(extra, f"voxkiln {arguments.command}")
        module = importlib.import_module(f"voxkiln.pipeline.commands.{arguments.command}")
        return int(module.run(arguments))
    except (VoxkilnError, OSError) as error:
        if os.environ.get("VOXKILN_TRACEBACK"):
            raise
        note(f"error: {error}")
        return error.exit_code if isinstance(error, VoxkilnError) else VoxkilnError.exit_code
    except KeyboardInterrupt:
        note("Interrupted. Finished work is kept for the next run.")
        return 130


if __name__ == "__main__":
    sys.exit(main())

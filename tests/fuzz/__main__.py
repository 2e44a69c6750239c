"""`make fuzz`: run atheris on each target in turn, and exit 1 if any of them finds a fault."""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

NAMES = ("text", "reader", "lexicon", "subtitles", "corpus", "layouts", "parquet", "audio")
FOLDER = Path(__file__).parents[2] / "build" / "fuzz"
# An input that takes over a minute, or over 2 GB of memory, is a finding too.
LIMITS = ("-timeout=60", "-report_slow_units=60", "-rss_limit_mb=2048")
# Binary formats need more room than texts do.
LONGEST = {"parquet": 1500, "audio": 1500}


def fuzz(name, seconds, scratch):
    """It never returns, since libFuzzer ends the process."""
    import atheris

    # Some readers unpack audio into the cache.
    os.environ["VOXKILN_CACHE"] = str(scratch / "cache")

    with atheris.instrument_imports(include=["voxkiln", "pysubs2"]):
        from tests.fuzz.seeds import SEEDS
        from tests.fuzz.targets import TARGETS

    inputs, findings, seen = FOLDER / name / "inputs", FOLDER / name / "findings", set()
    inputs.mkdir(exist_ok=True)
    for index, seed in enumerate(SEEDS[name]):
        (inputs / f"seed-{index}").write_bytes(seed)

    def run(data):
        # atheris would stop at the first error. This keeps one input for each kind, and goes on.
        try:
            TARGETS[name](data, scratch)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            if (kind := (place.filename, place.lineno, str(error)[:24])) not in seen:
                seen.add(kind)
                (file := findings / f"error-{hashlib.sha256(data).hexdigest()[:12]}").write_bytes(data)
                print(f"{file}\n{data!r}\n{traceback.format_exc()}", file=sys.stderr, flush=True)

    flags = (f"-max_total_time={seconds}", f"-artifact_prefix={findings}/", "-print_final_stats=1", *LIMITS)
    atheris.Setup([sys.argv[0], str(inputs), *flags, f"-max_len={LONGEST.get(name, 400)}"], run)
    atheris.Fuzz()


def found_nothing(name, seconds):
    """Fuzz in a child process, and print one line about it."""
    findings, log = FOLDER / name / "findings", FOLDER / name / "log.txt"
    shutil.rmtree(findings, ignore_errors=True)
    findings.mkdir(parents=True)
    print(f"{name}: fuzzing for {seconds} s, with its progress in {log}", file=sys.stderr)
    with log.open("w") as stream, tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "tests.fuzz", name, f"--seconds={seconds}", f"--scratch={scratch}"]
        code = subprocess.run(command, stdout=stream, stderr=stream).returncode
    runs = re.search(r"number_of_executed_units: (\d+)", log.read_text(errors="replace"))
    count = len(list(findings.iterdir()))
    print(f"{name}: {runs[1] if runs else 0} executions, {count} findings, exit code {code}")
    return not (code or count)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make fuzz")
    parser.add_argument("names", nargs="*", metavar="TARGET", help=f"{', '.join(NAMES)}, or else all of them")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--scratch", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if strays := set(arguments.names) - set(NAMES):
        parser.error(f"there is no target {strays.pop()}. Choose from {', '.join(NAMES)}.")
    if arguments.scratch:
        fuzz(arguments.names[0], arguments.seconds, Path(arguments.scratch))
    outcomes = [found_nothing(name, arguments.seconds) for name in arguments.names or NAMES]
    sys.exit(0 if all(outcomes) else 1)

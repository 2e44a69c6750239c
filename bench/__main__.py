"""`python -m bench [key=value ...]`. A row is any module of this folder with a function `contests(setup)`."""

import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from bench import table
from bench.contest import Contest, hold
from bench.setup import Setup
from voxkiln.pipeline.assignments import assignments
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError, VoxkilnError, unknown
from voxkiln.runtime.options import parse
from voxkiln.runtime.storage import write_json
from voxkiln.runtime.targets.cpu import Cpu


def rows() -> dict[str, Callable[[Setup], Iterable[Contest]]]:
    names = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name[0] != "_")
    modules = {name: importlib.import_module(f"bench.{name}") for name in names}
    return {name: module.contests for name, module in modules.items() if hasattr(module, "contests")}


def run(setup: Setup) -> None:
    known = rows()
    for name in setup.rows or ():
        if name not in known:
            raise unknown("row", name, known)
    contests = [contest for name in setup.rows or known for contest in known[name](setup)]
    if not (chosen := [contest for contest in contests if setup.only in contest.title]):
        raise InputError(f"No title holds {setup.only!r}. There are: {'; '.join(c.title for c in contests)}.")
    print(table.HEADER)
    results = []
    for contest in chosen:
        for threads in setup.threads:
            timings = hold(contest, threads, setup.rounds or contest.rounds)
            print(*table.lines(contest, threads, timings), sep="\n", flush=True)
            results.append({"work": contest.title, "threads": threads, "sides": list(map(asdict, timings))})
            write_json(setup.out / "results.json", {"runtime": Cpu().describe(), "results": results})


def main(words: Sequence[str]) -> int:
    try:
        run(parse(Setup, assignments(words)))
    except VoxkilnError as error:
        note(f"error: {error}")
        return error.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

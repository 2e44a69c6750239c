"""`python -m bench [key=value ...]`. A row is any module of this folder with a function `benchmarks(setup)`."""

import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from bench import table
from bench.benchmark import Benchmark, run_benchmark
from bench.setup import Setup
from voxkiln.pipeline.config.assignments import assignments
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError, VoxkilnError, unknown
from voxkiln.runtime.options import parse
from voxkiln.runtime.storage import write_json
from voxkiln.runtime.targets.cpu import Cpu


def rows() -> dict[str, Callable[[Setup], Iterable[Benchmark]]]:
    names = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name[0] != "_")
    modules = {name: importlib.import_module(f"bench.{name}") for name in names}
    return {name: module.benchmarks for name, module in modules.items() if hasattr(module, "benchmarks")}


def run(setup: Setup) -> None:
    known = rows()
    for name in setup.rows or ():
        if name not in known:
            raise unknown("row", name, known)
    benchmarks = [benchmark for name in setup.rows or known for benchmark in known[name](setup)]
    if not (chosen := [benchmark for benchmark in benchmarks if setup.only in benchmark.title]):
        raise InputError(f"No title holds {setup.only!r}. There are: {'; '.join(c.title for c in benchmarks)}.")
    print(table.HEADER)
    results = []
    for benchmark in chosen:
        for threads in setup.threads:
            timings = run_benchmark(benchmark, threads, setup.rounds or benchmark.rounds)
            print(*table.lines(benchmark, threads, timings), sep="\n", flush=True)
            results.append({"work": benchmark.title, "threads": threads, "sides": list(map(asdict, timings))})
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

"""One side of a benchmark, in a process of its own: `python -m bench.worker MODULE:FUNCTION ARGUMENTS_AS_JSON`.

The function loads whatever it needs and returns the work to time. Each line of input runs that work once.
Peers' environments run this file too, so it uses the standard library alone.
"""

import json
import os
import pkgutil
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

COMMAND = "bench.worker:command"


def command(threads: int, words: list[str]) -> Callable[[], None]:
    """A whole process, whose memory is then the one that counts."""

    def work() -> None:
        subprocess.run(words, check=True, stdin=subprocess.DEVNULL)

    return work


def peak_bytes() -> int:
    status = Path("/proc/self/status")
    if children := resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (sys.argv[1] == COMMAND):
        return children * (1024 if status.exists() else 1)
    if status.exists():
        # On Linux, getrusage would count the parent's memory at the time of the fork.
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    # Whatever a library prints must not be taken for a reply.
    os.dup2(2, 1)
    work = pkgutil.resolve_name(sys.argv[1])(**json.loads(sys.argv[2]))
    for _ in sys.stdin:
        started = time.perf_counter()
        amount = work()
        seconds = time.perf_counter() - started
        print(json.dumps({"seconds": seconds, "amount": amount, "peak_bytes": peak_bytes()}), file=replies)


if __name__ == "__main__":
    main()

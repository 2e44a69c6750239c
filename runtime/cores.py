"""How many cores this process may really use, and how many threads follow from that."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from voxkiln.runtime.errors import SetupError

# Synthesising one sentence cannot keep more threads busy.
MOST_THREADS = 8
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def usable_cores() -> int:
    """The visible cores, capped by the CPU quota. A container sees all its host's cores, but is throttled."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min([visible, *map(math.ceil, _quotas())]))


def _quotas() -> Iterator[float]:
    """The CPU quotas, in cores, of this process's cgroup and its ancestors, in cgroups v1 or v2."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        for group in (Path(path), *Path(path).parents):
            folder = CGROUPS / ("cpu" if controllers else "") / group.relative_to("/")
            # Without a limit the file is absent, or says `max` or -1.
            with suppress(OSError, ValueError):
                quota, period = (int(word) for file in files for word in (folder / file).read_text().split())
                yield from [quota / period] * (quota > 0)


def stated_threads() -> int | None:
    text = os.environ.get("VOXKILN_THREADS", "").strip() or "0"
    if not text.isdecimal():
        raise SetupError(f"VOXKILN_THREADS={text} is not a whole number. Unset it for one thread a core.")
    return int(text) or None


def thread_count() -> int:
    return stated_threads() or min(usable_cores(), MOST_THREADS)


def limited_threads() -> int | None:
    """A thread limit, or None to let a library choose. Libraries know physical cores, but not affinity or quotas."""
    return stated_threads() or (usable if (usable := usable_cores()) < (os.cpu_count() or 1) else None)

"""Have torch and numpy share the machine. They read these as they load, and what the user has set stands."""

import os


def share_the_machine() -> None:
    # OpenMP's idle threads spin for milliseconds. Beside other work, that is the time which the thread that they wait
    # for needed, and a step takes tens of times as long.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
        os.environ.setdefault("KMP_BLOCKTIME", "0")
    # In cycles, as a power of two.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")

    # Only now, since it loads numpy. Its few threads are left as they are, since they no longer spin.
    from voxkiln.runtime.cores import usable_cores

    if usable_cores() < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(usable_cores()))

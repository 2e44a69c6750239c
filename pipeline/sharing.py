"""Stop torch and numpy from hogging the cores. Call before importing them. Variables that the user set are kept."""

import os


def share_the_machine() -> None:
    # OpenMP's idle threads spin for milliseconds. On a busy machine that takes CPU time from the thread that they
    # are waiting for, and a step takes tens of times as long.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
        os.environ.setdefault("KMP_BLOCKTIME", "0")
    # OpenBLAS's idle threads spin for 2**16 cycles.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")

    # Imported late, since this loads numpy. OpenBLAS keeps its thread count, since its threads no longer spin.
    from voxkiln.runtime.cores import usable_cores

    if usable_cores() < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(usable_cores()))

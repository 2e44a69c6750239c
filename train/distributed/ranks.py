"""The processes that share a run: how they are started and stopped, and how they report errors."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from multiprocessing.process import BaseProcess
from typing import Any, Protocol

from voxkiln.runtime.console import note
from voxkiln.runtime.cores import usable_cores
from voxkiln.runtime.errors import CheckFailed, InputError, VoxkilnError
from voxkiln.train.distributed.orphans import end_with_parent

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
DEFAULT_PORT = 29500


class Flag(Protocol):
    def is_set(self) -> bool: ...
    def set(self) -> None: ...


@dataclass(frozen=True)
class Rank:
    """One process's place among `nodes` machines with `devices` processes each."""

    nodes: int = 1
    devices: int = 1
    node: int = 0
    device: int = 0

    @property
    def number(self) -> int:
        return self.node * self.devices + self.device

    @property
    def count(self) -> int:
        return self.nodes * self.devices


Work = Callable[[Rank, Flag], None]


def node_number(nodes: int) -> int:
    """Which of several machines this is. Only machine 0 writes anything."""
    if nodes == 1:
        return 0
    given = os.environ.get("NODE_RANK") or os.environ.get("SLURM_NODEID") or ""
    if not given.isdecimal() or int(given) >= nodes:
        raise InputError(f"trainer.nodes={nodes} needs NODE_RANK, from 0 to {nodes - 1}, set on each machine.")
    return int(given)


def run_ranks(work: Work, nodes: int, devices: int) -> None:
    """Run `work` once per device of this machine. The flag that `work` is given asks it to save and return."""
    first = Rank(nodes, devices, node_number(nodes))
    if first.count == 1:
        with _stopping_on_signal(stop := threading.Event()):
            work(first, stop)
    else:
        _run_processes(work, first)


@contextmanager
def _stopping_on_signal(stop: Flag) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM lets the step finish and be saved. A second one stops at once."""

    def handle(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()
        note("  stopping after this step")

    numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _run_processes(work: Work, first: Rank) -> None:
    # Lightning's own launcher would run the whole command again in each process, export included.
    context = multiprocessing.get_context("spawn")
    stop, errors, rendezvous = context.Event(), context.SimpleQueue(), _rendezvous(first.nodes)
    processes = [
        context.Process(target=_serve_rank, args=(work, replace(first, device=device), rendezvous, stop, errors))
        for device in range(first.devices)
    ]
    running: dict[Any, BaseProcess] = {}
    try:
        with _stopping_on_signal(stop):
            for started in processes:
                started.start()
                running[started.sentinel] = started
            while running:
                for sentinel in multiprocessing.connection.wait(list(running)):
                    (process := running.pop(sentinel)).join()
                    if not errors.empty():
                        raise errors.get()
                    if process.exitcode:
                        raise CheckFailed(
                            f"A training process ended with status {process.exitcode}. "
                            "Run the same command again to resume from the last checkpoint."
                        )
    finally:
        for process in running.values():
            process.kill()
            process.join()


def _serve_rank(
    work: Work, rank: Rank, rendezvous: dict[str, str], stop: Flag, errors: "multiprocessing.SimpleQueue[BaseException]"
) -> None:
    # A terminal or a scheduler signals every process, and the parent passes that on once.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    # An orphan would go on writing checkpoints under the run that replaces it.
    end_with_parent()
    os.environ.update(rendezvous, NODE_RANK=str(rank.node), LOCAL_RANK=str(rank.device))
    if os.environ.get("OMP_NUM_THREADS") in (None, str(usable_cores())):
        os.environ["OMP_NUM_THREADS"] = str(max(1, usable_cores() // rank.devices))
    try:
        work(rank, stop)
    except (VoxkilnError, OSError, KeyboardInterrupt) as error:
        errors.put(error)


def _rendezvous(nodes: int) -> dict[str, str]:
    if nodes == 1:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    address, port = os.environ.get("MASTER_ADDR"), DEFAULT_PORT
    if not address and (names := os.environ.get("SLURM_JOB_NODELIST")):
        address = subprocess.check_output(["scontrol", "show", "hostnames", names], text=True).split()[0]
        # Two jobs can share a first machine.
        port -= int(os.environ["SLURM_JOB_ID"]) % 10_000
    if not address:
        raise InputError(f"trainer.nodes={nodes} needs MASTER_ADDR, the first machine's address, set on each machine.")
    return {"MASTER_ADDR": address, "MASTER_PORT": os.environ.get("MASTER_PORT", str(port))}

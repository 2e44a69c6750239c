"""A parallel map with one core for each item, since a model's many small operations share cores poorly."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from voxkiln.runtime.cores import thread_count

T = TypeVar("T")
ItemT = TypeVar("ItemT")


@contextmanager
def core_pool() -> Iterator[ThreadPoolExecutor]:
    """A thread pool in which torch, if loaded, is single-threaded. Workers inherit the caller's gradient mode."""
    torch = sys.modules.get("torch")
    before = torch and torch.get_num_threads()

    def start(gradients: bool) -> None:
        assert torch is not None
        torch.set_num_threads(1)
        torch.set_grad_enabled(gradients)

    pool = ThreadPoolExecutor(thread_count(), initializer=partial(start, torch.is_grad_enabled()) if torch else None)
    if torch:
        torch.set_num_threads(1)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        if torch:
            torch.set_num_threads(before)


def side_by_side(work: Callable[[ItemT], T], items: Iterable[ItemT]) -> Iterator[T]:
    """Map `work` over the items in parallel, and yield the results in order."""
    with core_pool() as pool:
        yield from pool.map(work, items)

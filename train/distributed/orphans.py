"""A child process must not outlive a parent that was killed."""

import multiprocessing
import os
import threading


def end_with_parent() -> None:
    """Call this in the child process."""

    def leave() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=leave, daemon=True).start()

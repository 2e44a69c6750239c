"""`voxkiln studio`: serve the page on this machine alone, at an address that only its user knows."""

import gc
import secrets
import signal
from argparse import Namespace
from contextlib import closing, suppress
from pathlib import Path

from voxkiln.pipeline.config.assignments import assignments
from voxkiln.runtime.console import note
from voxkiln.runtime.extras import require_extra

OBJECTS_BETWEEN_COLLECTIONS = 200_000


def run(arguments: Namespace) -> int:
    require_extra("serve", "voxkiln studio")
    # Start-up makes many objects and no garbage, and looking for some would take a fifth of its time.
    gc.disable()
    try:
        return _serve(arguments)
    finally:
        gc.enable()


def _serve(arguments: Namespace) -> int:
    from voxkiln.runtime.serve.server import leave_soon, listen, server_for, url_of
    from voxkiln.train.studio.app import create_app
    from voxkiln.train.studio.studio import Studio

    with listen("127.0.0.1", arguments.port, "--port, or 0 for a free one") as listener:
        with closing(Studio(Path(arguments.corpus).expanduser(), assignments(arguments.words))) as studio:
            token = secrets.token_hex(16)
            server = server_for(create_app(studio, token))
            gc.freeze()
            # A save makes several objects for each row of the corpus, and none of them is in a cycle.
            gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
            gc.enable()
            # uvicorn raises the signal again once it has stopped, and a running build still has to be stopped then.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with suppress(KeyboardInterrupt):
                note("The studio is open at this address. Every change is saved at once, and Ctrl-C closes it.")
                print(f"{url_of(listener)}/{token}/", flush=True)
                server.run([listener])
        leave_soon()
    return 0

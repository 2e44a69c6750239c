"""A batch's record of the files that it has written, so that it resumes, and never replaces anyone else's file."""

import json
from contextlib import suppress
from pathlib import Path

from voxkiln.runtime.storage import remembered_sha256, sha256

JOURNAL = ".voxkiln-batch.jsonl"


class Journal:
    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL
        # For a file's name and content, the digests of the requests that gave it.
        self._requests: dict[tuple[str, str], set[str]] = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            # A kill may have cut a line short. The file that it was about had not been put in place yet.
            with suppress(ValueError, TypeError):
                name, content, request = json.loads(line)
                self._requests.setdefault((name, content), set()).add(request)

    def requests_behind(self, file: Path) -> set[str]:
        """Empty for a file that no batch wrote, or that has been changed since."""
        return self._requests.get((file.name, remembered_sha256(file)), set()) if file.is_file() else set()

    def record(self, name: str, scratch: Path, request: str) -> None:
        """Call this before `scratch` gets its name."""
        with self._path.open("a", encoding="ascii") as file:
            # The first line end closes any line that a kill cut short.
            file.write(f"\n{json.dumps([name, sha256(scratch), request])}\n")

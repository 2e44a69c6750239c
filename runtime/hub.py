"""Downloads from the Hugging Face Hub, pinned to the commit that was really fetched."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from voxkiln.runtime.errors import InputError, first_line


@dataclass(frozen=True)
class Snapshot:
    folder: Path

    @property
    def revision(self) -> str:
        return self.folder.name


@contextmanager
def _explained(what: str, cure: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client raises from several unrelated hierarchies.
        cause = error.__cause__ or error
        raise InputError(f"Could not download {what} ({first_line(cause)}).\n{cure}") from error


def download(repo: str, names: Sequence[str], *, revision: str | None = None, cure: str) -> Snapshot:
    """Fetch the named files, all from one commit. `cure` says what to do when that fails."""
    from huggingface_hub import hf_hub_download

    folder = None
    for name in names:
        with _explained(f"{name} from {repo}", cure):
            path = Path(hf_hub_download(repo, name, revision=folder.name if folder else revision))
        folder = path.parents[name.count("/")]
    if folder is None:
        raise ValueError("nothing to download")
    return Snapshot(folder)


def download_matching(repo: str, patterns: Sequence[str], *, revision: str | None = None, cure: str) -> Snapshot:
    """Fetch every file that matches a glob pattern."""
    from huggingface_hub import snapshot_download

    with _explained(repo, cure):
        return Snapshot(Path(snapshot_download(repo, allow_patterns=list(patterns), revision=revision)))

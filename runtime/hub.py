"""The Hugging Face Hub. Downloads are pinned to the commit that was really fetched."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxkiln.runtime.errors import InputError, first_line

REPO_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
QUIET_SECONDS = 3


@dataclass(frozen=True)
class Snapshot:
    folder: Path

    @property
    def revision(self) -> str:
        return self.folder.name


def location(text: str) -> tuple[str, str | None] | None:
    """The repository and the revision, if `text` is OWNER/NAME[@REVISION].

    Where a folder `out` exists, `out/typo` is a mistyped path, and must not fetch a stranger's model.
    """
    repo, _, revision = text.partition("@")
    return (repo, revision or None) if REPO_ID.fullmatch(repo) and not Path(repo.partition("/")[0]).exists() else None


@contextmanager
def _explained(action: str, cure: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client raises from several unrelated hierarchies.
        # The client writes "None" where the hub gave no reason.
        cause = first_line(error.__cause__ or error).removesuffix(": None")
        raise InputError(f"Could not {action} ({cause}).\n{cure}") from error


def download(repo: str, names: Sequence[str], *, revision: str | None = None, cure: str) -> Snapshot:
    """Fetch the named files, all from one commit. `cure` says what to do when that fails."""
    from huggingface_hub import hf_hub_download

    folder = None
    for name in names:
        with _explained(f"download {name} from {repo}", cure):
            path = Path(hf_hub_download(repo, name, revision=folder.name if folder else revision))
        folder = path.parents[name.count("/")]
    if folder is None:
        raise ValueError("nothing to download")
    return Snapshot(folder)


def download_matching(repo: str, patterns: Sequence[str], *, revision: str | None = None, cure: str) -> Snapshot:
    """Fetch every file that matches a glob pattern."""
    from huggingface_hub import snapshot_download

    with _explained(f"download {repo}", cure):
        folder = snapshot_download(repo, allow_patterns=list(patterns), revision=revision, tqdm_class=_patient_bar())
        return Snapshot(Path(folder))


def _patient_bar() -> Any:
    """The client draws three bars even when every file is cached. These appear only for a real wait."""
    from huggingface_hub.utils.tqdm import tqdm

    class PatientBar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"delay": QUIET_SECONDS})  # type: ignore[no-untyped-call]

        def display(self, *arguments: Any, **options: Any) -> Any:
            return self.format_dict["elapsed"] >= QUIET_SECONDS and super().display(*arguments, **options)

    return PatientBar


def upload(repo: str, files: Mapping[str, Path], message: str, *, private: bool) -> str:
    """Add `files` in one commit, so that a dropped connection publishes nothing. Returns the commit."""
    from huggingface_hub import CommitOperationAdd, HfApi

    with _explained(f"upload to {repo}", "Check the connection, and log in with `hf auth login` or set HF_TOKEN."):
        api = HfApi()
        api.create_repo(repo, private=private or None, exist_ok=True)
        # The hub ignores `private` for a repository that is already there.
        if private and not api.model_info(repo).private:
            raise PermissionError("it exists and is public, so --private cannot hold")
        additions = [CommitOperationAdd(name, path) for name, path in files.items()]
        return str(api.create_commit(repo, additions, commit_message=message).oid)

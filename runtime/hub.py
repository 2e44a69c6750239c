"""The Hugging Face Hub. Downloads are pinned to the commit that was really fetched."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxkiln.runtime.console import note, progress
from voxkiln.runtime.errors import DownloadFailed, InputError, VoxkilnError, first_line
from voxkiln.runtime.storage import UNWRITABLE

REPO_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
QUIET_SECONDS = 3
_FILE_SUFFIXES = (".onnx", ".ckpt", ".pt", ".pth", ".json", ".safetensors")
LOG_IN = "log in with `hf auth login`, or set HF_TOKEN."


@dataclass(frozen=True)
class Snapshot:
    folder: Path

    @property
    def revision(self) -> str:
        return self.folder.name


def location(text: str) -> tuple[str, str | None] | None:
    """The repository and the revision, if `text` is OWNER/NAME[@REVISION].

    `out/typo`, a model's file, or a name under a folder that is here, is a mistyped path. It must not fetch a
    stranger's model.
    """
    repo, _, revision = text.partition("@")
    is_path = _is_output(repo) or repo.lower().endswith(_FILE_SUFFIXES) or Path(repo.partition("/")[0]).exists()
    return (repo, revision or None) if REPO_ID.fullmatch(repo) and not is_path else None


def _is_output(repo: str) -> bool:
    return repo.lower().startswith("out/")


@contextmanager
def explained(action: str, cure: str) -> Iterator[None]:
    try:
        yield
    except VoxkilnError:
        raise
    except Exception as error:  # The client raises from several unrelated hierarchies.
        cause = error.__cause__ or error
        statuses = {getattr(getattr(each, "response", None), "status_code", None) for each in (error, cause)}
        if isinstance(error, OSError) and error.filename and error.errno in UNWRITABLE:
            cure = "Set HF_HOME to a folder that you can write to."
        elif (statuses & {401, 403} or type(error).__name__ == "RepositoryNotFoundError") and LOG_IN not in cure:
            cure = f"If it is private or gated, get access and {LOG_IN} {cure}"
        # The client writes "None" where the hub gave no reason.
        raise DownloadFailed(f"Could not {action} ({first_line(cause).removesuffix(': None')}).\n{cure}") from error


def download(repo: str, names: Sequence[str], *, revision: str | None = None, cure: str) -> Snapshot:
    """Fetch the named files, all from one commit. `cure` says what to do when that fails."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    earlier = _cached_or_announce(repo, names)
    snapshot = None
    for name in progress(names, f"files of {repo}", len(names)):
        with explained(f"download {name} from {repo}", cure):
            try:
                path = Path(hf_hub_download(repo, name, revision=snapshot.revision if snapshot else revision))
            except LocalEntryNotFoundError:
                # Offline, the client looks only in the newest commit that it has heard of.
                if earlier and revision is None:
                    return earlier
                raise
        snapshot = Snapshot(path.parents[name.count("/")])
    if snapshot is None:
        raise ValueError("nothing to download")
    return snapshot


def download_matching(repo: str, patterns: Sequence[str], *, revision: str | None = None, cure: str) -> Snapshot:
    """Fetch every file that matches a glob pattern."""
    from huggingface_hub import snapshot_download

    _cached_or_announce(repo, ())
    with explained(f"download {repo}", cure):
        folder = snapshot_download(repo, allow_patterns=list(patterns), revision=revision, tqdm_class=_delayed_bar())
        return Snapshot(Path(folder))


def _cached_or_announce(repo: str, names: Sequence[str]) -> Snapshot | None:
    """The latest cached snapshot that has these files. If there is none, tells the user that a download starts."""
    from huggingface_hub import constants
    from huggingface_hub.file_download import repo_folder_name

    if _is_output(repo):
        raise InputError(f"{repo} does not exist here. Check the path, and the folder that you are in.")
    snapshots = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=repo, repo_type="model"), "snapshots").glob("*")
    whole = [folder for folder in snapshots if all((folder / name).is_file() for name in names)]
    if whole:
        return Snapshot(max(whole, key=lambda folder: folder.stat().st_mtime))
    what = f"{Path(names[0]).name if len(names) == 1 else f'{len(names)} files'} of {repo}" if names else repo
    note(f"  downloading {what} from the Hugging Face Hub")
    return None


def _delayed_bar() -> Any:
    """A progress bar that appears only after a real wait. The client's own bars appear even for cached files."""
    from huggingface_hub.utils.tqdm import tqdm

    class DelayedBar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"delay": QUIET_SECONDS})  # type: ignore[no-untyped-call]

        def display(self, *arguments: Any, **options: Any) -> Any:
            return self.format_dict["elapsed"] >= QUIET_SECONDS and super().display(*arguments, **options)

    return DelayedBar

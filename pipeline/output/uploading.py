"""Replace the bundle in a hub repository in one commit, and touch nothing there that voxkiln did not write."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, hf_hub_download

from voxkiln.eval.report.card import CARD, is_ours
from voxkiln.runtime import hub
from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError
from voxkiln.train.importing.files import PUBLISHED_CHECKPOINT

README = "README.md"


@dataclass(frozen=True)
class Upload:
    commit: str
    private: bool


def upload(repo: str, files: Mapping[str, Path], card: str, message: str, *, private: bool | None) -> Upload:
    """`private` is what the user asked for, if anything. Only a new repository's visibility is ever set."""
    with hub.explained(f"upload to {repo}", f"Check the connection, and {hub.LOG_IN}"):
        api = HfApi()
        api.create_repo(repo, private=private is not False, exist_ok=True)
        info = api.model_info(repo)
        if private and not info.private:
            raise InputError(f"{repo} exists and is public, so --private cannot hold. Choose another repository.")
        there = _Repository(repo, info.sha, {file.rfilename for file in info.siblings or ()})
        earlier = there.bundle_files()
        if theirs := sorted(there.names & files.keys() - earlier):
            raise InputError(
                f"{repo} has a {theirs[0]} that voxkiln did not upload. Delete it there, or choose another repository."
            )
        if PUBLISHED_CHECKPOINT in earlier - files.keys():
            note(f"The earlier bundle's {PUBLISHED_CHECKPOINT} goes with it. --checkpoint uploads this one's.")
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, path) for name, path in files.items()),
            CommitOperationAdd(there.place_for_card(), card.encode()),
            *(CommitOperationDelete(name) for name in sorted(earlier - files.keys())),
        ]
        commit = api.create_commit(repo, operations, commit_message=message, parent_commit=info.sha)
        return Upload(str(commit.oid), bool(info.private))


@dataclass(frozen=True)
class _Repository:
    repo: str
    commit: str | None
    names: set[str]

    def bundle_files(self) -> set[str]:
        if MANIFEST not in self.names:
            return set()
        folder = self._fetch(MANIFEST).parent
        try:
            return {MANIFEST, PUBLISHED_CHECKPOINT, *Bundle.open(folder).manifest.files} & self.names
        except InputError:
            return set()

    def place_for_card(self) -> str:
        for name in (README, CARD):
            if name not in self.names or is_ours(self._fetch(name).read_text("utf-8", "replace")):
                if name != README:
                    note(f"{README} in {self.repo} is not as voxkiln left it. It stays, and the card is {CARD}.")
                return name
        raise InputError(f"{README} and {CARD} in {self.repo} are not as voxkiln left them. Rename one there.")

    def _fetch(self, name: str) -> Path:
        return Path(hf_hub_download(self.repo, name, revision=self.commit))

"""Replace the bundle in a hub repository in one commit, and touch nothing there that voxkiln did not write."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, hf_hub_download
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.hf_api import RepoFile, RepoSibling

from voxkiln.eval.report.card import CARD, is_ours
from voxkiln.export.release import LICENSE
from voxkiln.runtime import hub
from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import sha256
from voxkiln.runtime.verification.verdict import NOT_RUN
from voxkiln.train.importing.files import PUBLISHED_CHECKPOINT

README = "README.md"
# The title of an upload's commit: the bundle's label, and its verdict.
_OUR_COMMIT = re.compile(rf"\w+ \w+.*: (verified on .+|{NOT_RUN})")


@dataclass(frozen=True)
class Upload:
    commit: str
    private: bool


def upload(repo: str, files: Mapping[str, Path], card: str, message: str, *, private: bool | None) -> Upload:
    """`private` is what the user asked for, if anything. Only a new repository's visibility is ever set."""
    with hub.explained(f"upload to {repo}", f"Check the connection, and {hub.LOG_IN}"):
        api = HfApi()
        api.create_repo(repo, private=private is not False, exist_ok=True)
        info = api.model_info(repo, files_metadata=True)
        if private and not info.private:
            raise InputError(f"{repo} exists and is public, so --private cannot hold. Choose another repository.")
        there = _Repository(api, repo, info.sha, {file.rfilename: file for file in info.siblings or ()})
        earlier = _replaceable(there, files)
        if PUBLISHED_CHECKPOINT in earlier - files.keys():
            note(f"The earlier bundle's {PUBLISHED_CHECKPOINT} is deleted with it. --checkpoint uploads the new one.")
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, path) for name, path in files.items()),
            CommitOperationAdd(there.place_for_card(), card.encode()),
            *(CommitOperationDelete(name) for name in sorted(earlier - files.keys())),
        ]
        commit = api.create_commit(repo, operations, commit_message=message, parent_commit=info.sha)
        return Upload(str(commit.oid), bool(info.private))


def _replaceable(there: "_Repository", files: Mapping[str, Path]) -> set[str]:
    """The earlier bundle's unedited files. Raises InputError if `files` would overwrite any other file."""
    ours, edited = there.bundle_files()
    for name in sorted(there.files.keys() & files.keys() - ours):
        if there.sha256(name) == sha256(files[name]):
            continue
        if name not in edited:
            cure = "Delete it there, or choose another repository."
            raise InputError(f"{there.repo} has a {name} that voxkiln did not upload. {cure}")
        keep = "build again with release.license_file= set to a copy of it" if name == LICENSE else "save a copy of it"
        raise InputError(
            f"{name} in {there.repo} was edited after voxkiln uploaded it, so nothing is published.\n"
            f"To keep the edit, {keep}. To have it replaced, delete it there."
        )
    for name in sorted(edited - files.keys()):
        note(f"{name} in {there.repo} was edited after voxkiln uploaded it, so it stays.")
    return ours


@dataclass(frozen=True)
class _Repository:
    api: HfApi
    repo: str
    commit: str | None
    files: Mapping[str, RepoSibling]

    def bundle_files(self) -> tuple[set[str], set[str]]:
        """The files of the bundle in the repository, as two sets: unchanged since the upload, and edited."""
        if not self.files:
            return set(), set()
        uploaded = self._last_upload()
        if uploaded is None and MANIFEST not in self.files:
            return set(), set()
        folder = self._fetch(MANIFEST, uploaded).parent
        try:
            listed = Bundle.open(folder).manifest.files
        except InputError:
            return set(), set()
        names = {MANIFEST, PUBLISHED_CHECKPOINT, *listed} & self.files.keys()
        if uploaded:
            then, now = self._blobs(uploaded), self._blobs(self.commit)
            names &= then.keys()
            edited = {name for name in names if then[name] != now[name]}
        else:
            # The history was squashed, or the files were copied here. The manifest still has their hashes.
            edited = {name for name in names & listed.keys() if self.sha256(name) != listed[name].sha256}
        return names - edited, edited

    def sha256(self, name: str) -> str:
        """The hub states a large file's hash. A small file is downloaded and hashed."""
        return large.sha256 if (large := self.files[name].lfs) else sha256(self._fetch(name))

    def _last_upload(self) -> str | None:
        """The newest commit that voxkiln made, or None if the repository's history has no such commit."""
        try:
            commits = self.api.list_repo_commits(self.repo)
        except HfHubHTTPError as error:
            if error.response.status_code != HTTPStatus.NOT_FOUND:
                raise
            return None
        return next((commit.commit_id for commit in commits if _OUR_COMMIT.fullmatch(commit.title)), None)

    def _blobs(self, commit: str | None) -> dict[str, str]:
        entries = self.api.list_repo_tree(self.repo, recursive=True, revision=commit)
        return {entry.path: entry.blob_id for entry in entries if isinstance(entry, RepoFile)}

    def place_for_card(self) -> str:
        for name in (README, CARD):
            if name not in self.files or is_ours(self._fetch(name).read_text("utf-8", "replace")):
                if name != README:
                    note(f"{README} in {self.repo} is not voxkiln's unedited card. It stays, and the card is {CARD}.")
                return name
        raise InputError(f"{README} and {CARD} in {self.repo} both hold text that is not voxkiln's. Rename one there.")

    def _fetch(self, name: str, commit: str | None = None) -> Path:
        return Path(hf_hub_download(self.repo, name, revision=commit or self.commit))

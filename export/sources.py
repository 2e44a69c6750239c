"""What `source=` and `revision=` mean for a family that is published as a hub repository."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import model_validator

from voxkiln.runtime import hub
from voxkiln.runtime.bundle.origin import STAND_IN, Origin
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import Options, PathOrName


class SourceOptions(Options):
    # A path, OWNER/NAME[@REVISION] or stand-in.
    source: PathOrName
    revision: str | None = None

    @model_validator(mode="after")
    def _revision_is_of_the_hub(self) -> Self:
        if self.revision and (isinstance(self.source, Path) or self.source == STAND_IN):
            raise ValueError("revision= picks a commit on the hub. Leave it out for a path or the stand-in")
        return self

    def on_the_hub(self, cure: str) -> tuple[str, str | None]:
        """The repository and the revision. Call this only for a source that is neither a path nor the stand-in."""
        if (found := hub.location(str(self.source))) is None:
            owner = str(self.source).partition("/")[0]
            if hub.REPO_ID.match(str(self.source)) and owner != "out" and Path(owner).exists():
                cure = f"The folder {owner} exists here, so this was read as a path. To use the hub, run elsewhere."
            raise InputError(f"source={self.source} does not exist here, and is not a hub id or stand-in.\n{cure}")
        return found[0], self.revision or found[1]


def download(repo: str, revision: str | None, patterns: Sequence[str], cure: str) -> tuple[Path, Origin]:
    snapshot = hub.download_matching(repo, patterns, revision=revision, cure=cure)
    return snapshot.folder, Origin(name=repo, repo=repo, revision=snapshot.revision)

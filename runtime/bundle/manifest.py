"""A bundle is one folder that works when copied alone. `manifest.json` says what is in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from voxkiln.runtime import hub
from voxkiln.runtime.bundle.history import Release, Round
from voxkiln.runtime.errors import InputError, ModelFault, damaged
from voxkiln.runtime.options import first_fault
from voxkiln.runtime.storage import (
    files_under,
    leaves_its_folder,
    read_json,
    remembered_sha256,
    require_utf8,
    sha256,
    write_json,
)

# Version 2 is a VITS voice in two graphs, or under its own name, and 3 has a lexicon or a pace of its own.
# The rest are 1, which older releases read.
FORMAT_VERSION = 3
MANIFEST = "manifest.json"
LEXICON = "lexicon.tsv"
AXMODEL = ".axmodel"
HIGHEST_SAMPLE_RATE = 192_000


def _inside(name: str) -> str:
    if leaves_its_folder(name):
        raise ValueError(f"{name!r} points outside the bundle")
    return name


InnerPath = Annotated[str, AfterValidator(_inside)]


class FileRecord(BaseModel):
    sha256: str
    bytes: int


class Licence(BaseModel):
    covers: str
    terms: str
    file: InnerPath | None = None


class Manifest(BaseModel):
    format_version: int = 1
    family: str
    format: str
    precision: str
    sample_rate: int = Field(gt=0, le=HIGHEST_SAMPLE_RATE)
    weights: Literal["real", "stand-in"]
    source: dict[str, Any]
    licences: list[Licence]
    release: Release = Release()
    # Every round of training that voxkiln knows of, and the published voice that they began from.
    rounds: list[Round] = []
    base_model: str | None = None
    # What a speed of 1 means.
    speed: float = Field(1.0, ge=0.25, le=4)
    # The digest of the entries that its build was given.
    lexicon: str | None = None
    # Whatever else the family's engine needs.
    details: dict[str, Any] = {}
    # What the source said about itself, for `verify` to hold the files to. Bundles of the first release have none.
    source_facts: dict[str, Any] | None = None
    # The stage runner fills these two in.
    recipe: dict[str, Any] = {}
    versions: dict[str, str] = {}
    files: dict[InnerPath, FileRecord] = {}


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: str | Path) -> "Bundle":
        """Open a bundle, the `out=` folder that holds one, or one on the hub as `OWNER/NAME[@REVISION]`."""
        if isinstance(path, str) and (published := hub.location(path)):
            path = download_bundle(*published).folder
        folder = find_bundle(Path(path).expanduser())
        if folder is None:
            problem = f"has no {MANIFEST}" if Path(path).exists() else "does not exist"
            raise InputError(f"{path} {problem}. Give a bundle folder written by `voxkiln build`.")
        require_utf8(folder)
        file = folder / MANIFEST
        content = read_json(file)
        version = content.get("format_version") if isinstance(content, dict) else None
        if not isinstance(version, int):
            raise InputError(f"{file} has no format_version, so voxkiln did not write it.")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{file} has format version {version}; this voxkiln reads up to {FORMAT_VERSION}. Upgrade it."
            )
        try:
            return cls(folder, Manifest.model_validate(content))
        except ValidationError as error:
            raise damaged(file, first_fault(error)) from None

    @classmethod
    def seal(cls, folder: Path, manifest: Manifest) -> "Bundle":
        """Record every file in `folder` and write the manifest. An exporter's last step."""
        files = {
            name: FileRecord(sha256=sha256(path), bytes=path.stat().st_size)
            for name, path in files_under(folder).items()
            if name != MANIFEST
        }
        return cls(folder, manifest).amend(files=files)

    def amend(self, **changes: object) -> "Bundle":
        manifest = self.manifest.model_copy(update=changes)
        write_json(self.folder / MANIFEST, manifest.model_dump(mode="json"))
        return Bundle(self.folder, manifest)

    def file(self, name: str) -> Path:
        """The path of a listed file, which is known to be present and of the right size."""
        record = self.manifest.files.get(name)
        path = self.folder / name
        if record is None:
            raise ModelFault(f"{self.folder / MANIFEST} does not list {name}. Build the bundle again.")
        if not path.is_file():
            raise ModelFault(f"{path} is missing. Copy or build the bundle again.")
        if (size := path.stat().st_size) != record.bytes:
            raise ModelFault(f"{path} has {size} bytes instead of {record.bytes}. Copy or build it again.")
        return path

    def check_hashes(self) -> None:
        """Of all that could change the speech. A file that is absent is told by whatever needs it."""
        exempt = {licence.file for licence in self.manifest.licences}
        for name, record in self.manifest.files.items():
            if name in exempt or name.startswith("probes/") or not (self.folder / name).is_file():
                continue
            if remembered_sha256(self.file(name)) != record.sha256:
                raise damaged(self.folder / name, "its hash is not the one in the manifest")

    @property
    def stand_in(self) -> bool:
        return self.manifest.weights == "stand-in"

    @property
    def compiled(self) -> bool:
        return any(name.endswith(AXMODEL) for name in self.manifest.files)

    @property
    def label(self) -> str:
        """What it is, in a few words that never hide a stand-in."""
        manifest = self.manifest
        precision = "fp32, not compiled" if manifest.format == "pulsar2" and not self.compiled else manifest.precision
        label = f"{manifest.family} {manifest.format} {precision}".strip()
        return f"{label} (stand-in: random weights)" if self.stand_in else label


class Details(BaseModel, allow_inf_nan=False):
    """The part of a manifest's `details` that something needs."""

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        try:
            return cls.model_validate(bundle.manifest.details)
        except ValidationError as error:
            raise damaged(bundle.folder / MANIFEST, f"in details, {first_fault(error)}") from None


def find_bundle(path: Path) -> Path | None:
    return next((folder for folder in (path, path / "bundle") if (folder / MANIFEST).is_file()), None)


def download_bundle(repo: str, revision: str | None) -> hub.Snapshot:
    """The manifest, then the files that it lists, all from one commit."""
    cure = f"{repo} is not a folder here either. Check the name and the connection."
    snapshot = hub.download(repo, [MANIFEST], revision=revision, cure=cure)
    files = Bundle.open(snapshot.folder).manifest.files
    if missing := [name for name in files if not (snapshot.folder / name).is_file()]:
        hub.download(repo, missing, revision=snapshot.revision, cure="Run it again to go on from there.")
    return snapshot

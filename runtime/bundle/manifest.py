"""A bundle is one folder that works when copied alone. `manifest.json` says what is in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from voxkiln.runtime import hub
from voxkiln.runtime.bundle.history import Release, Round
from voxkiln.runtime.errors import InputError, ModelFault, damaged
from voxkiln.runtime.native.layer_plan import LAYER_PLAN, LayerPlan
from voxkiln.runtime.options import first_fault, read_as
from voxkiln.runtime.storage import (
    files_under,
    hard_link,
    leaves_its_folder,
    read_json,
    remembered_sha256,
    require_utf8,
    sha256,
    write_json,
)

# A bundle has the lowest version that can describe it, so that older releases read as many bundles as they can.
# Version 2 has a model that is split in two, or a file named after its voice. Version 3 has a lexicon or a pace.
# Version 4 has a source-filter decoder, a web page whose graphs keep their weights in parts, or a plan of layers for
# weights of reduced precision.
FORMAT_VERSION = 4
MANIFEST = "manifest.json"
LEXICON = "lexicon.tsv"
AXMODEL = ".axmodel"
# The instructions in a bundle whose graphs are meant for a compiler.
COMPILING = "COMPILING.txt"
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
    # Every round of training that voxkiln knows of, and the published voice that the training began from.
    rounds: list[Round] = []
    base_model: str | None = None
    # The voice's own pace, by which every requested speed is multiplied.
    speed: float = Field(1.0, ge=0.25, le=4)
    # The digest of the bundle's lexicon, if it has one.
    lexicon: str | None = None
    # Whatever else the family's engine needs.
    details: dict[str, Any] = {}
    # What the source said about itself, for `verify` to compare the files with. The first release wrote no facts.
    source_facts: dict[str, Any] | None = None
    # The stage runner fills in `recipe` and `versions`.
    recipe: dict[str, Any] = {}
    versions: dict[str, str] = {}
    files: dict[InnerPath, FileRecord] = {}

    @property
    def has_pulses(self) -> bool:
        """Whether the waveform is a filtered pulse train, whose phase drifts a little with rounding."""
        return self.details.get("decoder") == "source-filter"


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

    def linked_into(self, folder: Path) -> "Bundle":
        """The same files in another folder, as hard links. Replace a linked file to change it; never write into it."""
        for name in self.manifest.files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            hard_link(self.folder / name, folder / name)
        return Bundle(folder, self.manifest)

    def resealed(self, **changes: object) -> "Bundle":
        """Record the files that the folder now has, with these changes to the manifest."""
        return Bundle.seal(self.folder, self.manifest.model_copy(update=changes))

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
        """Check each file that could change the speech. A missing file is reported by whatever needs it."""
        exempt = {licence.file for licence in self.manifest.licences}
        for name, record in self.manifest.files.items():
            if name in exempt or name.startswith("probes/") or not (self.folder / name).is_file():
                continue
            if remembered_sha256(self.file(name)) != record.sha256:
                raise damaged(self.folder / name, "its hash is not the one in the manifest")

    def content_hashes(self, *names: str) -> list[str]:
        """A hash for each named file, or else for all. A bare voice's manifest has none, so its files are read."""
        files = self.manifest.files
        return [(name in files and files[name].sha256) or remembered_sha256(self.file(name)) for name in names or files]

    def layer_plan(self) -> LayerPlan | None:
        """How the model runs on the `native` target, if it can."""
        if LAYER_PLAN not in self.manifest.files:
            return None
        return read_as(LayerPlan, self.file(LAYER_PLAN), "a plan of layers for the native target")

    @property
    def stand_in(self) -> bool:
        return self.manifest.weights == "stand-in"

    @property
    def compiled(self) -> bool:
        return any(name.endswith(AXMODEL) for name in self.manifest.files)

    @property
    def label(self) -> str:
        """The family, format and precision in a few words, which always say so if the weights are a stand-in."""
        manifest = self.manifest
        precision = "fp32, not compiled" if COMPILING in manifest.files and not self.compiled else manifest.precision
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
    """Download the manifest and then the files that it lists, all from one commit."""
    cure = f"{repo} is not a folder here either. Check the name and the connection."
    snapshot = hub.download(repo, [MANIFEST], revision=revision, cure=cure)
    files = Bundle.open(snapshot.folder).manifest.files
    if missing := [name for name in files if not (snapshot.folder / name).is_file()]:
        hub.download(repo, missing, revision=snapshot.revision, cure="Run again to resume the download.")
    return snapshot

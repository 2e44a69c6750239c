"""The fetch stage: a checked OmniVoice checkpoint from the hub or from a folder, or a random stand-in."""

from pathlib import Path

from huggingface_hub import constants, try_to_load_from_cache

from voxkiln.export.omnivoice.checkpoint import (
    CODEC,
    CODEC_CONFIG,
    CODEC_WEIGHTS,
    CONFIG,
    MODEL_FILES,
    WEIGHTS,
    Checkpoint,
    require_files,
)
from voxkiln.export.omnivoice.disk import require_space
from voxkiln.export.omnivoice.licences import TEXTS, statement
from voxkiln.export.omnivoice.stand_in import write_stand_in
from voxkiln.export.sources import SourceOptions, download
from voxkiln.runtime import hub
from voxkiln.runtime.bundle.origin import STAND_IN, Origin
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import link

DOWNLOAD_BYTES = 3.3e9
CURE = (
    "Copy the repository to a folder on this machine and add source=FOLDER, or try random weights with source=stand-in."
)
# The makers' trainer saves no codec, and their loader then takes this one.
CODEC_REPO = "eustlb/higgs-audio-v2-tokenizer"
CODEC_CURE = f"The checkpoint has no codec. Copy that repository, or k2-fsa/OmniVoice's {CODEC}/, into it as {CODEC}/."


def fetch(options: SourceOptions, out: Path) -> None:
    source = options.source
    if source == STAND_IN:
        write_stand_in(out)
        folder, origin = out, Origin(name=STAND_IN)
    elif isinstance(source, Path):
        if not source.is_dir():
            raise InputError(f"source={source} is a file. Give the folder that holds {WEIGHTS}.")
        folder, origin = source, Origin(name=source.name)
    else:
        folder, origin = _download(*options.on_the_hub(CURE))

    require_files(folder, MODEL_FILES)
    codec = folder / CODEC
    if not codec.is_dir():
        snapshot = hub.download_matching(CODEC_REPO, [CONFIG, WEIGHTS, "LICENSE"], cure=CODEC_CURE)
        codec, origin.codec = snapshot.folder, f"{CODEC_REPO}@{snapshot.revision}"
    checkpoint = Checkpoint.open(folder, codec)
    if folder != out:
        for name in (*MODEL_FILES, CODEC_CONFIG, CODEC_WEIGHTS, *TEXTS):
            if (path := codec / Path(name).name if name.startswith(CODEC) else folder / name).is_file():
                link(path, out / name)
    origin.seal(out, WEIGHTS)
    for line in statement(stand_in=checkpoint.config.stand_in):
        note(f"  {line}")


def _download(repo: str, revision: str | None) -> tuple[Path, Origin]:
    # The smallest file first: a hub that cannot be reached is a likelier fault than a full disk.
    revision = hub.download(repo, [CONFIG], revision=revision, cure=CURE).revision
    if not isinstance(try_to_load_from_cache(repo, WEIGHTS, revision=revision), str):
        require_space(Path(constants.HF_HUB_CACHE), DOWNLOAD_BYTES, f"Downloading {repo}", "HF_HOME")
    return download(repo, revision, [*MODEL_FILES, CODEC_CONFIG, CODEC_WEIGHTS, *TEXTS], CURE)

"""The checkpoint from which a catalogue voice was exported. It holds the posterior encoder and the discriminators."""

import re
from pathlib import Path

from voxkiln.runtime import hub
from voxkiln.runtime.bundle.origin import Origin
from voxkiln.runtime.console import note
from voxkiln.runtime.engines.vits.catalogue import CATALOGUE, folder_of
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.errors import InputError, first_line
from voxkiln.runtime.storage import sha256
from voxkiln.train.importing.from_checkpoint import read_checkpoint_voice
from voxkiln.train.importing.pretrained import Pretrained

DATASET = "rhasspy/piper-checkpoints"


def published_checkpoint(base: Origin, voice: Voice) -> tuple[Pretrained, Origin] | None:
    """None, with a message, if a catalogue voice has no checkpoint that can be fetched and read."""
    if base.repo != CATALOGUE:
        return None
    try:
        path, origin = _download(base.name)
        source = read_checkpoint_voice(path, voice)
        source.speaking_generator()
    except InputError as error:
        note(f"  starting from the ONNX file of {base.name}, and not from its checkpoint: {first_line(error)}")
        return None
    note(f"  starting from {origin.name} of {DATASET}")
    return source, origin


def _download(name: str) -> tuple[Path, Origin]:
    from huggingface_hub import dataset_info, hf_hub_download

    folder = folder_of(name)
    with hub.explained(f"download a checkpoint from {DATASET}", "Check the connection."):
        info = dataset_info(DATASET)
        files = [file.rfilename for file in info.siblings or () if file.rfilename.startswith(f"{folder}/")]
        if not (checkpoints := [file for file in files if file.endswith(".ckpt")]):
            raise InputError(f"{DATASET} has none for it.")
        # A checkpoint is named after its epoch, as in epoch=2164-step=1355540.ckpt or lj-med_1000.ckpt.
        latest = max(checkpoints, key=lambda file: [int(number) for number in re.findall(r"\d+", file)])
        note(f"  fetching {latest} of {DATASET} from the Hugging Face Hub")
        path = Path(hf_hub_download(DATASET, latest, repo_type="dataset", revision=info.sha))
    return path, Origin(name=latest, repo=DATASET, revision=info.sha, sha256=sha256(path))

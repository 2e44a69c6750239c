"""A folder of audio with no transcript file, as a speech program writes for a list of sentences."""

import re
from collections.abc import Sequence
from pathlib import Path

from voxkiln.runtime.audio.files import READABLE_SUFFIXES, VIDEO_SUFFIXES
from voxkiln.runtime.bundle.manifest import find_bundle
from voxkiln.runtime.errors import InputError
from voxkiln.train.corpus.layouts.locating import find_listing
from voxkiln.train.corpus.options import MetadataOptions


def holds_only_audio(folder: Path, options: MetadataOptions) -> bool:
    if not folder.is_dir() or find_bundle(folder) or any(folder.glob("*.onnx")):
        return False
    # A speech program may write each sentence beside its audio, which does not make its output a corpus.
    return bool(audio_in(folder)) and not find_listing(folder, options.file)


def matched_files(folder: Path, sentences: Sequence[tuple[str | None, str]]) -> list[tuple[str, Path]]:
    """Pair each sentence with a file: by id if the list has ids, and otherwise in order, with 2.wav before 10.wav."""
    files = audio_in(folder)
    by_name = {name: file for file in files for name in (file.stem, file.name)}
    if any(name in by_name for name, _ in sentences):
        if missing := [name for name, _ in sentences if name not in by_name]:
            raise InputError(
                f"{folder} has no audio for {missing[0]}. A sentence that is left out would hide its errors."
            )
        return [(text, by_name[name or ""]) for name, text in sentences]
    if len(files) != len(sentences):
        raise InputError(
            f"{folder} has {len(files)} audio files for {len(sentences)} sentences. Give one for each, "
            "or a list of `id|text` lines whose ids name the files."
        )
    return [(text, file) for (_, text), file in zip(sentences, files, strict=True)]


def audio_in(folder: Path, *, videos: bool = False) -> list[Path]:
    files = (
        path for path in folder.glob("[!.]*") if path.suffix.lower() in READABLE_SUFFIXES + VIDEO_SUFFIXES * videos
    )
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(20), path.name))

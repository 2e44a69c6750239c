"""Write a segmentation as a corpus, with segments.json and review.html. A user's changes are never overwritten."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import soundfile

from voxkiln.runtime.audio.files import write_audio
from voxkiln.runtime.audio.samples import resample
from voxkiln.runtime.console import progress
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import files_under, read_json, sha256, write_json
from voxkiln.train.corpus.metadata import MACHINE_TRANSCRIBED, METADATA
from voxkiln.train.segmenting.cutting import Stretch
from voxkiln.train.segmenting.script import joined
from voxkiln.train.segmenting.segmenting import Segmentation

ACCOUNT, PAGE = "segments.json", "review.html"
# Of a stretch that is left out, the page plays this much.
SECONDS_TO_HEAR, RATE_TO_HEAR = 30, 16_000


def check_replaceable(out: Path) -> None:
    """Refuse to replace `out` unless every file in it is as this command left it."""
    present, written = {name: path for name, path in files_under(out).items() if not _is_incidental(name)}, {}
    with suppress(InputError, LookupError, TypeError):
        written = dict(read_json(out / ACCOUNT)["files"])
    names = sorted({*present, *written} - ({ACCOUNT} if written else set()))
    if changed := next((n for n in names if n not in present or written.get(n) != sha256(present[n])), None):
        how = "has been changed" if changed in written else "is not from voxkiln segment"
        raise InputError(f"{out / changed} {how}, and would be lost. Choose another out=.")


def _is_incidental(name: str) -> bool:
    """Hidden entries at the top, such as .git, are carried over."""
    return name.startswith(".")


def write_corpus(result: Segmentation, out: Path) -> dict[str, Any]:
    """Write the corpus atomically. Returns the content of segments.json."""
    out = out.resolve()
    partial, replaced = (out.with_name(f".{out.name}.{state}") for state in ("partial", "replaced"))
    shutil.rmtree(partial, ignore_errors=True)
    entries = [
        _written(result, n, each, partial)
        for n, each in enumerate(progress(result.stretches, "writing", len(result.stretches)))
    ]
    clips = [entry for entry in entries if "id" in entry]
    (partial / METADATA).write_text("".join(f"{clip['id']}|{clip['text']}\n" for clip in clips), "utf-8", newline="\n")
    account = {
        "method": result.method,
        "seconds": round(sum(track.seconds for track in result.tracks), 2),
        "seconds_kept": round(sum(clip.end - clip.start for clip in result.clips), 2),
        "words": len(result.words),
        "words_kept": sum(len(clip.words) for clip in result.clips),
        "clips": clips,
        "audio_left_out": [entry for entry in entries if "id" not in entry],
        "pauses": list(_pauses(result)),
        "text_left_out": [
            {"lines": [each.words[0].line, each.words[-1].line], "text": joined(each.words), "reason": each.reason}
            for each in result.unused
        ],
    }
    template = jinja2.Environment(autoescape=True).from_string(Path(__file__).with_name(PAGE).read_text("utf-8"))
    (partial / PAGE).write_text(template.render(name=out.name, **account), "utf-8", errors="replace")
    write_json(
        partial / ACCOUNT, account | {"files": {name: sha256(path) for name, path in files_under(partial).items()}}
    )
    # Check again, since hours may have passed.
    check_replaceable(out)
    if out.exists():
        # Clear away what an earlier run left, if it was killed at this point.
        _clear(replaced, out)
        out.rename(replaced)
    partial.rename(out)
    _clear(replaced, out)
    return account


def _clear(replaced: Path, out: Path) -> None:
    for hidden in replaced.glob(".*"):
        hidden.rename(out / hidden.name)
    shutil.rmtree(replaced, ignore_errors=True)


def _written(result: Segmentation, number: int, stretch: Stretch, folder: Path) -> dict[str, Any]:
    track = stretch.track
    entry = {
        "source": track.path.name,
        "start": round(stretch.start, 3),
        "end": round(stretch.end, 3),
        "text": stretch.text,
    }
    if stretch.left_out:
        # A suffix that no corpus reader takes for a clip.
        (file := folder / "left-out" / f"{number + 1:04}.oga").parent.mkdir(parents=True, exist_ok=True)
        audio = track.audio(stretch.start, min(stretch.end, stretch.start + SECONDS_TO_HEAR))
        soundfile.write(file, resample(audio, track.sample_rate, RATE_TO_HEAR).clip(-1, 1), RATE_TO_HEAR, format="OGG")
        return entry | {"reason": stretch.left_out, "file": f"left-out/{file.name}"}
    stem = re.sub(r"[^\w-]+", "_", track.path.stem)[:40]
    name = f"{stem}-{number + 1:04}{MACHINE_TRANSCRIBED * result.machine_transcribed}"
    write_audio(folder / "wavs" / f"{name}.wav", track.audio(stretch.start, stretch.end), track.sample_rate)
    own = {"id": name, "file": f"wavs/{name}.wav", "machine_transcribed": result.machine_transcribed}
    return own | entry | {"doubts": stretch.doubts}


def _pauses(result: Segmentation) -> Iterator[dict[str, Any]]:
    """All that lies between the stretches, and holds no speech."""
    edges = {id(track): [0.0] for track in result.tracks}
    for stretch in result.stretches:
        edges[id(stretch.track)] += [stretch.start, stretch.end]
    for track in result.tracks:
        times = [round(seconds, 3) for seconds in (*edges[id(track)], track.seconds)]
        spans = zip(times[::2], times[1::2], strict=True)
        yield from ({"source": track.path.name, "start": start, "end": end} for start, end in spans if start < end)

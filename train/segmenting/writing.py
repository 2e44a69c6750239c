"""Write a segmentation as a corpus, with segments.json and review.html. A user's changes are never overwritten."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from voxkiln.runtime.audio.files import write_audio
from voxkiln.runtime.console import counted, progress
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import files_under, read_json, sha256, write_json
from voxkiln.train.corpus.metadata import LEFT_OUT, MACHINE_TRANSCRIBED, METADATA
from voxkiln.train.review.page import Page
from voxkiln.train.review.segmented import Account
from voxkiln.train.segmenting.cutting import Stretch
from voxkiln.train.segmenting.script import joined
from voxkiln.train.segmenting.segmenting import Segmentation

ACCOUNT, PAGE = "segments.json", "review.html"
_NOT_IN_A_NAME = re.compile(r"[^\w-]+")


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


def write_corpus(result: Segmentation, out: Path, language: str | None = None) -> dict[str, Any]:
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
    _page(account, out, language).write(partial / PAGE)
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


def _page(account: dict[str, Any], out: Path, language: str | None) -> Page:
    minutes = f"{account['seconds_kept'] / 60:.1f} of {account['seconds'] / 60:.1f} minutes"
    words = f", {account['words_kept']} of {account['words']} words" if account["words"] else ""
    return Page(
        "segment",
        out,
        f"{counted(len(account['clips']), 'clip')}, {minutes}{words}",
        list(Account.model_validate(account).entries(out)),
        lambda entry: entry.audio and quote(Path(entry.audio).relative_to(out).as_posix()),
        language,
        [f"The clips were {account['method']}."],
        text_left_out=account["text_left_out"],
    )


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
        "heard": stretch.heard,
    }
    name = f"{_NOT_IN_A_NAME.sub('_', track.path.stem)[:40]}-{number + 1:04}"
    if stretch.left_out:
        # It is whole and lossless, so that it can be taken back as a clip.
        file = f"{LEFT_OUT}/{name}.flac"
        write_audio(folder / file, track.audio(stretch.start, stretch.end), track.sample_rate)
        return entry | {"reason": stretch.left_out, "file": file}
    name += MACHINE_TRANSCRIBED * result.machine_transcribed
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

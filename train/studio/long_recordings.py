"""Bring the clips that `segment` cut from a dropped recording into the corpus."""

import shutil
from dataclasses import replace
from pathlib import Path

from voxkiln.runtime.console import counted
from voxkiln.runtime.storage import read_json, replacing, unused_name, write_json
from voxkiln.train.review.segmented import Account
from voxkiln.train.studio.editing.editor import Editor

ACCOUNT = "segments.json"


def bring_in(segmented: Path, editor: Editor, speaker: str | None) -> str:
    """Add the clips, and keep the account and the speech that was left out beside them. Returns what was added."""
    folder, account = editor.table.folder, read_json(segmented / ACCOUNT)
    entries = Account.model_validate(account).entries(segmented)
    source = account["clips"][0]["source"]
    added = editor.add_clips([replace(entry, speaker=speaker) for entry in entries if not entry.left_out], source)
    for clip, row in zip(account["clips"], added, strict=True):
        clip |= {"id": row.id, "file": Path(row.audio or "").relative_to(folder).as_posix()}
    for speech in account["audio_left_out"]:
        with replacing(copy := _free(folder / speech["file"])) as scratch:
            shutil.copyfile(segmented / speech["file"], scratch)
        speech["file"] = copy.relative_to(folder).as_posix()
    # Without its list of files, `segment` will never take this folder for one that it may replace.
    del account["files"]
    write_json(_free(folder / ACCOUNT), account)
    left_out = len(account["audio_left_out"])
    summary = f"{counted(len(added), 'clip')} of {source} {'is' if len(added) == 1 else 'are'} now in the corpus."
    return summary + (f" Review has {counted(left_out, 'piece')} of speech that it left out." if left_out else "")


def _free(path: Path) -> Path:
    return unused_name(path) if path.exists() else path

"""`voxkiln voices`: list the public catalogue, or download from it."""

import json
import shutil
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from voxkiln.runtime.console import counted, note, warn
from voxkiln.runtime.engines.phoonnx import index
from voxkiln.runtime.engines.phoonnx.files import SIDE_FILES
from voxkiln.runtime.engines.vits import catalogue
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import replacing, set_aside, sha256
from voxkiln.runtime.text import phoonnx


def run(arguments: Namespace) -> int:
    if not arguments.names:
        if arguments.output:
            raise InputError("Name the voices to download. `voxkiln voices --lang L` lists them.")
        _list(arguments.lang, as_json=arguments.json)
        return 0
    models = {name: _download(name, arguments.output) for name in arguments.names}
    if arguments.json:
        print(json.dumps({"voices": [{"name": name, "path": str(path)} for name, path in models.items()]}, indent=2))
    else:
        print(*models.values(), sep="\n")
    return 0


def _list(language: str | None, *, as_json: bool) -> None:
    others = index.entries(language)
    try:
        found = catalogue.entries(language) + others
    except InputError as error:
        if not others:
            raise
        warn(f"Piper's voices are not listed: {str(error).splitlines()[0]}")
        found = others
    if not found:
        more = "" if phoonnx.installed() else f" MMS adds over 1,000 languages: {phoonnx.INSTALL}"
        raise InputError(f"No public voice speaks {language!r}. `voxkiln voices` lists them all.{more}")
    if as_json:
        print(json.dumps({"voices": [asdict(entry) for entry in found]}, indent=2))
        return
    width = max(len(entry.name) for entry in found)
    print(f"{'name':{width}}  {'language':8}  {'speakers':>8}  {'MB':>4}")
    for entry in found:
        size = round(entry.bytes / 1e6) if entry.bytes else ""
        print(f"{entry.name:{width}}  {entry.language:8}  {entry.speakers or '':>8}  {size:>4}  {entry.language_name}")
    note(f"{counted(len(found), 'voice')}. Each has its own licence. `voxkiln voices NAME` downloads one.")


def _download(name: str, output: str | None) -> Path:
    model = index.download(name) if index.has(name) else catalogue.download(name)[0]
    if output is None:
        return model
    # Each voice gets its own folder, since all voices use the same file names for their card and config.
    folder = Path(output).expanduser() / name.replace("/", "--")
    for file in (model.name, f"{model.name}.json", f"{model.stem}.json", "config.json", "MODEL_CARD", *SIDE_FILES):
        if model.with_name(file).is_file():
            if (folder / file).exists() and sha256(folder / file) != sha256(model.with_name(file)):
                set_aside(folder / file)
            with replacing(folder / file) as scratch:
                shutil.copyfile(model.with_name(file), scratch)
    return folder / model.name

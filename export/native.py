"""Store a family's record for the `native` target."""

from pathlib import Path

from voxkiln.runtime.native.record import RECORD, Record
from voxkiln.runtime.storage import sha256, write_json


def write_record(record: Record, out: Path) -> dict[str, str]:
    """Returns its entry for the manifest's `side_files`."""
    content = record.model_dump(mode="json", exclude_defaults=True)
    for part, written in zip(record.parts, content["parts"], strict=True):
        written["layers"] = {name: {"op": part.layers[name].op, **layer} for name, layer in written["layers"].items()}
    write_json(out / RECORD, content)
    return {RECORD: sha256(out / RECORD)}

"""Every way to damage one file or one field of a bundle. Each mutant is a name, and a change to make to a copy."""

import io
import json
import random
import re
import tarfile

import numpy as np
import onnx

from tests.support.kokoro import rewrite_gguf
from voxkiln.runtime.bundle.gguf_file import Field, GgufFile
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.bundle.probes import read_arrays

# Of a table, or of files of one kind, that has more than this, only a sample is damaged.
LARGE, SAMPLE = 24, 3


def sample(items, label, most=LARGE):
    items = list(items)
    return items if len(items) <= most else random.Random(label).sample(items, SAMPLE)


def mutants(bundle):
    """The file, a name such as `model.onnx.json: audio.sample_rate changed`, and a function of the file's path."""
    kinds = {}
    for name in ("manifest.json", *bundle.manifest.files):
        kinds.setdefault(re.sub(r"^(voice\w*|calibration/\w+)/.*", r"\1", name), []).append(name)
    for name in (name for kind, names in kinds.items() for name in sample(names, kind, SAMPLE)):
        path = bundle.folder / name
        changes = list(_IN_CONTENT.get(path.suffix, _bytes)(path))
        if name != "manifest.json":
            changes += [("removed", lambda path: path.unlink()), ("emptied", lambda path: path.write_bytes(b""))]
        yield from ((name, f"{name}: {label}", change) for label, change in changes)


def changed(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1 if isinstance(value, int) else value * 1.5 + 0.1
    return "x" if value is None else f"{value}x" if isinstance(value, str) else None


def _places(value, label, place=()):
    if place:
        yield place
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    # The manifest's hashes are brought up to date, so damage to them would not last.
    if (label, *place) != ("manifest.json", "files"):
        for key in sample(keys, f"{label}{place}", LARGE if isinstance(value, dict) else SAMPLE):
            yield from _places(value[key], label, (*place, key))


def json_mutants(text, label):
    """Pairs of a name and the damaged text."""
    for place in _places(json.loads(text), label):
        for how in ("changed", "removed"):

            def damaged(place=place, how=how):
                inner = content = json.loads(text)
                for key in place[:-1]:
                    inner = inner[key]
                if how == "removed":
                    del inner[place[-1]]
                else:
                    inner[place[-1]] = changed(inner[place[-1]])
                return json.dumps(content)

            if (label, *place) != ("manifest.json", "files"):
                yield f"{'.'.join(map(str, place))} {how}", damaged


def _json(path):
    for label, damaged in json_mutants(path.read_text("utf-8"), path.name):
        yield label, lambda path, damaged=damaged: path.write_text(damaged(), "utf-8")


def _bytes(path):
    def reverse(path):
        content = path.read_bytes()
        path.write_bytes(
            np.frombuffer(content[: len(content) // 4 * 4], "u4")[::-1].tobytes() + content[len(content) // 4 * 4 :]
        )

    yield "reversed", reverse


def _lines(path):
    for index in sample(range(len(path.read_bytes().splitlines())), path.name, SAMPLE):
        for how, new in (("changed", lambda line: [line + b"1"]), ("removed", lambda _: [])):

            def damage(path, index=index, new=new):
                lines = path.read_bytes().splitlines()
                lines[index : index + 1] = new(lines[index])
                path.write_bytes(b"\n".join(lines) + b"\n")

            yield f"line {index} {how}", damage


def _edited_graph(edit):
    def damage(path):
        edit(model := read_onnx(path))
        path.write_bytes(model.SerializeToString())

    return damage


def _graph(path):
    def negate(model):
        constants = (a.t for node in model.graph.node for a in node.attribute if a.name == "value")
        for tensor in (*model.graph.initializer, *constants):
            if tensor.data_type in (1, 3, 10) and not tensor.external_data and np.prod(tensor.dims) > 8:
                values = onnx.numpy_helper.to_array(tensor)
                tensor.CopyFrom(onnx.numpy_helper.from_array((values / -2).astype(values.dtype), tensor.name))
            # Weights that lie in another file are read from one place on.
            for entry in tensor.external_data:
                entry.value = "0" if entry.key == "offset" else entry.value

    yield "weights changed", _edited_graph(negate)
    for index, entry in enumerate(read_onnx(path).metadata_props):

        def change(model, index=index):
            entry = model.metadata_props[index]
            entry.value = (
                re.sub(r"\d+", lambda number: str(int(number[0]) // 2), entry.value)
                if re.search("[1-9]", entry.value)
                else f"{entry.value}x"
            )

        yield f"metadata {entry.key} changed", _edited_graph(change)
        yield f"metadata {entry.key} removed", _edited_graph(lambda model, i=index: model.metadata_props.pop(i))


def _other_values(array):
    return (
        np.char.add("Well, ", array)
        if array.dtype.kind == "U"
        else array // 2 + 1
        if array.dtype.kind in "iu"
        else array * 3
    )


def _probe(path):
    keys = [key for key in read_arrays(path) if key != "version"]
    for key in sample(keys, path.name, SAMPLE):
        yield (
            f"{key} changed",
            lambda path, key=key: np.savez(path, **(a := read_arrays(path)) | {key: _other_values(a[key])}),
        )
    yield (
        f"{keys[-1]} removed",
        lambda path: np.savez(path, **{k: v for k, v in read_arrays(path).items() if k != keys[-1]}),
    )


def _array(path):
    yield "reversed", lambda path: np.save(path, np.load(path)[::-1])


def _calibration(path):
    def scaled(path, factor):
        with tarfile.open(path) as archive:
            arrays = {member.name: np.load(io.BytesIO(archive.extractfile(member).read())) for member in archive}
        with tarfile.open(path, "w") as archive:
            for name, array in arrays.items():
                np.save(content := io.BytesIO(), array * np.float32(factor))
                (member := tarfile.TarInfo(name)).size = content.tell()
                archive.addfile(member, io.BytesIO(content.getvalue()))

    for factor in (0.01, 100):
        yield f"times {factor}", lambda path, factor=factor: scaled(path, factor)


def _gguf(path):
    def edited(edit):
        return lambda path: rewrite_gguf(path, edit)

    def with_value(key, new):
        return edited(lambda fields, _: fields.update({key: Field(fields[key].type, new(fields[key].value))}))

    def negate(_, tensors):
        for tensor in tensors.values():
            tensor[0] = -tensor[0]

    yield "weights changed", edited(negate)
    fields = GgufFile(path).fields
    shapes = [key for key in fields if key.startswith("kokoro.tensor_shape.")]
    for key in (*(key for key in fields if key not in (*shapes, "general.architecture")), *sample(shapes, "shapes")):
        yield f"{key} removed", edited(lambda fields, _, key=key: fields.pop(key))
        if key.endswith("embedded_files.data"):
            names, offsets = (fields[f"audiocpp.embedded_files.{part}"].value for part in ("names", "offsets"))
            own = [name for name in names if "/lang/" not in name]
            for name in (*own, *sample(sorted(set(names) - set(own)), "lang")):
                at = int(offsets[names.index(name)] + offsets[names.index(name) + 1]) // 2
                yield (
                    f"embedded {name} changed",
                    with_value(key, lambda v, at=at: v[:at] + bytes([v[at] ^ 1]) + v[at + 1 :]),
                )
        elif key.endswith("model_spec.json"):
            for label, damaged in sample(json_mutants(fields[key].value, key), key):
                yield f"{key} {label}", with_value(key, lambda _, damaged=damaged: damaged())
        elif fields[key].type.endswith("[]"):
            yield f"{key} changed", with_value(key, lambda items: [*items[:-1], changed(items[-1])])
        else:
            yield f"{key} changed", with_value(key, changed)


_IN_CONTENT = {
    **{".json": _json, ".txt": _lines, ".onnx": _graph, ".axmodel": _graph, ".gguf": _gguf},
    **{".npz": _probe, ".npy": _array, ".tar": _calibration},
}

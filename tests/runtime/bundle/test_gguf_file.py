"""Our GGUF reader, on a file that the `gguf` package wrote."""

import gguf
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxkiln.runtime.bundle.gguf_file import Field, GgufFile
from voxkiln.runtime.errors import InputError

VALUES = np.random.default_rng(0).normal(size=(3, 2, 32)).astype(np.float32)
TYPES = [gguf.GGMLQuantizationType[name] for name in ("F16", "BF16", "Q8_0", "Q4_0", "F32")]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("gguf") / "sample.gguf"
    writer = gguf.GGUFWriter(path, "sample")
    writer.add_custom_alignment(64)
    writer.add_bool("yes", True)
    writer.add_float32("half", 0.5)
    writer.add_array("words", ["", "ə"])
    writer.add_array("numbers", [-1, 2])
    for kind in TYPES:
        writer.add_tensor(kind.name, gguf.quantize(VALUES, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def test_fields_and_tensors_are_read(written):
    file = GgufFile(written)
    assert [file.fields[key] for key in ("yes", "half", "words")] == [
        Field("bool", True),
        Field("float32", 0.5),
        Field("string[]", ["", "ə"]),
    ]
    assert file.get("numbers", "int32[]").tolist() == [-1, 2]
    for kind in TYPES:
        expected = gguf.dequantize(gguf.quantize(VALUES, kind), kind)
        np.testing.assert_array_equal(file.tensors[kind.name].values(), expected)


def test_a_key_of_another_type_is_named(written):
    with pytest.raises(InputError, match=r"numbers is int32\[\], where int64\[\]"):
        GgufFile(written).get("numbers", "int64[]")


@given(st.floats(0, 1, exclude_max=True))
def test_a_file_cut_anywhere_is_refused_by_name(written, share):
    content, cut = written.read_bytes(), written.with_name("cut.gguf")
    cut.write_bytes(content[: int(len(content) * share)])
    with pytest.raises(InputError, match=r"cut\.gguf is damaged"):
        GgufFile(cut)


@given(st.integers(0, 450), st.integers(1, 255))
def test_a_damaged_header_is_read_or_refused_but_never_crashes(written, position, flip):
    content, damaged = bytearray(written.read_bytes()), written.with_name("flipped.gguf")
    content[position] ^= flip
    damaged.unlink(missing_ok=True)
    damaged.write_bytes(content)
    try:
        assert len(GgufFile(damaged).tensors) <= len(TYPES)
    except InputError as error:
        assert "flipped.gguf" in str(error)

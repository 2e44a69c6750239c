"""The precision rules, and the comparison of a written GGUF with its source."""

import gguf
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxkiln.quantize.blocks import BF16, F16, F32, Q8_0, storage_type, within_rounding
from voxkiln.quantize.gguf_writing import compare_tensors, write_gguf
from voxkiln.runtime.errors import CheckFailed


@pytest.mark.parametrize(
    ("shape", "in_q8", "in_bf16"),
    [
        ((512,), F32, F32),
        ((1, 256, 1), F32, F32),
        ((64, 512, 1), F32, F32),
        ((50, 512), Q8_0, BF16),
        ((512, 50), BF16, BF16),
        ((64, 64, 32), BF16, BF16),
    ],
)
def test_only_matrices_of_whole_blocks_become_q8(shape, in_q8, in_bf16):
    assert (storage_type(shape, "q8_0"), storage_type(shape, "bf16")) == (in_q8, in_bf16)


@given(st.integers(0, 1000), st.integers(-9, 3), st.sampled_from([F32, F16, BF16, Q8_0]))
def test_the_library_rounds_within_the_bound(seed, exponent, kind):
    values = np.random.default_rng(seed).normal(0, 10.0**exponent, (4, 64)).astype(np.float32)
    assert within_rounding(values, gguf.dequantize(gguf.quantize(values, kind), kind), kind)


@pytest.mark.parametrize(("kind", "step"), [(F32, 2**-23), (F16, 2**-10), (BF16, 2**-7), (Q8_0, 1 / 127)])
def test_one_value_a_whole_step_off_is_outside_the_bound(kind, step):
    values = np.ones((2, 32), np.float32)
    stored = values.copy()
    stored[1, 7] += step
    assert not within_rounding(values, stored, kind)


def test_a_changed_byte_is_found_and_its_tensor_named(tmp_path):
    path, values = tmp_path / "a.gguf", np.linspace(-1, 1, 64, dtype=np.float32).reshape(2, 32)
    tensors = {"first": (values, BF16), "second": (values, Q8_0)}
    write_gguf(path, "test", {}, tensors)
    content = bytearray(path.read_bytes())
    content[gguf.GGUFReader(path).tensors[1].data_offset + 5] ^= 4
    path.write_bytes(content)
    with pytest.raises(CheckFailed, match="second"):
        compare_tensors(path, tensors)


def test_a_value_too_large_for_its_type_is_refused(tmp_path):
    with pytest.raises(CheckFailed, match=r"huge.*F16"):
        write_gguf(tmp_path / "a.gguf", "test", {}, {"huge": (np.full((2, 2), 1e6, np.float32), F16)})

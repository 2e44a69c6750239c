"""The C kernels against plain numpy in float64."""

import shutil
import struct
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT, unavailable
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.native import _kernels
from voxkiln.runtime.native.convolving import NOTHING, Convolver, Operands, Shape
from voxkiln.runtime.native.packing import pack

BUILDS = {
    "sanitizers": (["gcc", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"], []),
    "neon": (["aarch64-linux-gnu-gcc", "-O3", "-static"], ["qemu-aarch64"]),
}


def case(seed):
    """Channels, taps, dilations, strides and blocks at random, and lengths from 1 up."""
    rng = np.random.default_rng(seed)
    inputs, outputs = 32 * rng.choice([1, 1, 2, 3, 4, 8], 2)
    taps, length = int(rng.integers(1, 13)), seed + 1 if seed < 12 else int(np.exp(rng.uniform(0, 7.6)))
    stride = int(rng.choice([1, 1, 1, 1, 2, 6]))
    dilation = 1 if stride > 1 else int(rng.choice([1, 1, 2, 3, 5, 12]))
    block = 1 if stride > 1 or taps == 1 else [None, 1, int(rng.integers(2, 26 - taps))][seed % 3]

    def noise(*shape):
        return rng.standard_normal(shape, np.float32)

    rows, alpha = -(-length // stride), rng.uniform(0.1, 3, inputs)
    operands = Operands(
        np.stack([1 + 0.3 * noise(inputs), noise(inputs), alpha / np.pi, 1 / alpha]).astype(np.float32),
        noise(outputs),
        slope=float(rng.choice([1, 0.1, 0])),
        snake=rng.random() < 0.5,
        gain=float(rng.choice([1, -0.5])),
        residual=noise(rows, outputs) if rng.random() < 0.5 else None,
        addend=noise(rows, outputs) if rng.random() < 0.5 else None,
    )
    placing = {"front": int(rng.integers(0, dilation * (taps - 1) // 2 + 1)), "dilation": dilation, "stride": stride}
    return noise(length, inputs), noise(outputs, inputs, taps) / np.float32(inputs**0.5), block, operands, placing


def plain(x, kernel, operands, front, dilation, stride):
    scale, shift, turns, inverse = operands.channels.astype(np.float64)
    x, rows = x * scale + shift, -(-len(x) // stride)
    x = x + np.sin(np.pi * turns * x) ** 2 * inverse if operands.snake else np.where(x > 0, x, x * operands.slope)
    x = np.pad(x, [(front, dilation * kernel.shape[2] + stride), (0, 0)])
    y = sum(x[tap * dilation :: stride][:rows] @ kernel[:, :, tap].T for tap in range(kernel.shape[2]))
    residual, addend = (0 if term is None else term for term in (operands.residual, operands.addend))
    return operands.gain * (y + operands.bias + residual) + addend


def fused(convolve, x, kernel, block, operands, placing):
    y = np.full((-(-len(x) // placing["stride"]), len(kernel)), np.nan, np.float32)
    return y, convolve(x, pack(kernel, convolve.panel, block), operands, y, moments=True, **placing)


def agrees(convolve, seeds):
    for seed in seeds:
        x, kernel, block, operands, placing = case(seed)
        (y, moments), expected = (
            fused(convolve, x, kernel, block, operands, placing),
            plain(x, kernel, operands, **placing),
        )
        assert snr_db(expected.ravel(), y.ravel()) > 100, seed
        assert np.allclose(moments, [expected.mean(0), np.square(expected).mean(0)], rtol=1e-3, atol=1e-3), seed


@pytest.mark.parametrize("vectors", _kernels.panels())
def test_each_vector_width_agrees_with_the_plain_formula(vectors):
    agrees(Convolver(1, vectors), range(120))


def test_a_variance_survives_a_mean_that_dwarfs_it():
    rng = np.random.default_rng(0)
    x, kernel = rng.standard_normal((5000, 32), np.float32), np.eye(32, dtype=np.float32)[:, :, None]
    unchanged = np.repeat(np.float32([[1], [0], [0], [0]]), 32, axis=1)
    operands = Operands(unchanged, np.full(32, 1000, np.float32))
    y, (mean, power) = fused(Convolver(1), x, kernel, 1, operands, {"front": 0, "stride": 1})
    assert np.allclose(power - mean**2, y.var(0, np.float64), rtol=1e-5, atol=0)


def test_the_samples_do_not_depend_on_the_threads():
    for seed in range(20, 50):
        with closing(Convolver(1)) as one, closing(Convolver(3)) as three:
            (alone, moments), (shared, others) = fused(one, *case(seed)), fused(three, *case(seed))
        assert np.array_equal(alone, shared) and np.array_equal(moments, others)


class Driver:
    """driver.c, in place of the extension."""

    def __init__(self, process):
        self.process = process
        self._panels = {k: int(v) for k, v in (w.split("=") for w in process.stdout.readline().decode().split())}

    def panels(self):
        return self._panels

    def ask(self, request, size):
        self.process.stdin.write(request)
        self.process.stdin.flush()
        reply = self.process.stdout.read(size)
        assert len(reply) == size, self.process.stderr.read().decode()
        return reply

    def sizes(self, shape):
        return struct.unpack("2q", self.ask(np.array([*shape, 0], np.int64).tobytes(), 16))

    def convolve(self, vectors, shape, slope, gain, arrays, first, last):
        *given, y, sums, _ = arrays
        head = np.array([*shape, 1, list(self._panels).index(vectors)], np.int64).tobytes() + struct.pack(
            "2f", slope, gain
        )
        body = b"".join(struct.pack("q", array.size) + array.tobytes() for array in given)
        reply = np.frombuffer(self.ask(head + body + struct.pack("2q", y.size, sums.size), y.nbytes + sums.nbytes), "f")
        y.flat, sums.flat = np.split(reply, [y.size])


@pytest.mark.real
@pytest.mark.parametrize("build", BUILDS)
def test_the_same_cases_in_another_build(build, tmp_path):
    (compiler, emulator), source = BUILDS[build], ROOT / "runtime" / "native"
    if absent := [program for program in (compiler[0], *emulator) if not shutil.which(program)]:
        unavailable(f"{absent[0]} is not installed")
    files = [Path(__file__).with_name("driver.c"), source / "convolution.c"]
    subprocess.run([*compiler, "-Wall", "-Werror", f"-I{source}", *files, "-o", tmp_path / "driver"], check=True)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*emulator, tmp_path / "driver"], env={"ASAN_OPTIONS": "detect_leaks=0"}, **pipes) as process:
        driver = Driver(process)
        assert list(driver.panels()) == (["neon"] if emulator else list(_kernels.panels()))
        for vectors in driver.panels():
            agrees(Convolver(1, vectors, driver), range(60))


def call(shape=None, jobs=(0, 1), **replaced):
    shape = Shape(8, 8, 32, 32, 1, 1, 1, 0, 1, 0, 12, 1, 0)._replace(**shape or {})
    floats = {"x": 256, "channels": 128, "spread": 0, "combine": 0, "weights": 1024, "bias": 32, "residual": 0}
    floats |= {"addend": 0, "y": 256, "sums": 0, "scratch": 10_000}
    arrays = {name: np.zeros(count, np.float32) for name, count in floats.items()} | replaced
    _kernels.convolve(next(iter(_kernels.panels())), shape, 1.0, 1.0, tuple(arrays.values()), *jobs)


def test_sizes_are_checked_before_a_pointer_is_used():
    call()
    one, same = np.zeros(1, np.float32), np.zeros(256, np.float32)
    faults = [
        *({name: one} for name in ("x", "channels", "spread", "weights", "bias", "residual", "addend", "y", "sums")),
        *({"shape": {name: value}} for name in Shape._fields[:-1] for value in (-1, 1 << 40)),
        {"shape": {"inputs": 16}},
        {"scratch": NOTHING},
        {"x": np.zeros(256, np.int32)},
        {"x": np.zeros(512, np.float32)[::2]},
        {"y": np.frombuffer(bytes(1024), np.float32)},
        {"x": same, "y": same},
        {"jobs": (0, 2)},
        {"jobs": (-1, 1)},
    ]
    for fault in faults:
        with pytest.raises(ValueError, match=r"size|range|vectors|float32|contiguous|read-only|overlap|jobs"):
            call(**fault)

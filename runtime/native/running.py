"""Run one block of a layer plan on the native kernels, behind the `Graph` interface."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxkiln.runtime.bundle.probes import Tensors
from voxkiln.runtime.errors import damaged
from voxkiln.runtime.native.convolving import Convolver, Operands, aligned
from voxkiln.runtime.native.layer_plan import (
    LAYER_PLAN,
    Activation,
    Conv,
    DepthwiseUpsample,
    Join,
    Layer,
    LayerBlock,
    Linear,
    linears_of,
    signals_of,
)
from voxkiln.runtime.native.packing import CHANNEL_MULTIPLE, Floats, Packed, padded
from voxkiln.runtime.targets import Graph

EPSILON = 1e-5
# The largest buffer, in floats, that is kept between runs. Larger buffers come in huge pages, which are cheap.
LARGEST_KEPT = 1 << 20


@dataclass(frozen=True)
class Kernel:
    packed: Packed
    # The sizes of the stored tensor, before packing.
    outputs: int
    taps: int


@dataclass
class Signal:
    # [time, padded channels]. The padding is 0.
    data: Floats
    channels: int
    # The mean of each channel, and of its squares.
    moments: NDArray[np.float64] | None = None
    # The allocation that holds `data`, if this run may reuse it.
    buffer: Floats | None = None

    @classmethod
    def of(cls, *columns: Floats) -> "Signal":
        channels, length = sum(part.shape[1] for part in columns), len(columns[0])
        if len(columns) == 1 and columns[0].flags.c_contiguous and channels == padded(channels):
            return cls(columns[0], channels)
        data = aligned(length * padded(channels)).reshape(length, -1)
        np.concatenate(columns, axis=1, out=data[:, :channels])
        data[:, channels:] = 0
        return cls(data, channels)

    @property
    def values(self) -> Floats:
        return self.data[:, : self.channels]


class Layers(Graph):
    def __init__(
        self, part: LayerBlock, kernels: Mapping[str, Kernel], tensors: Mapping[str, Floats], convolve: Convolver
    ):
        """`kernels` are by layer, and the small `tensors` by their stored names."""
        self.layers, self.kernels, self.tensors, self.convolve = part.layers, kernels, tensors, convolve
        self.last_reader = {name: reader for reader, layer in part.layers.items() for name in signals_of(layer)}
        # For each layer, the signals that no later layer reads.
        self.spent = {name: [read for read, last in self.last_reader.items() if last == name] for name in part.layers}
        readers = (layer for layer in part.layers.values() if isinstance(layer, Conv | DepthwiseUpsample))
        self.normalised = {layer.input for layer in readers if layer.activation.norm}
        # A new buffer's pages cost as much to touch as a small layer does to compute.
        self.spare: list[list[Floats]] = []
        # Each layer's channel parameters and bias, cached if they do not depend on the inputs.
        self.constants: dict[str, tuple[Floats, Floats]] = {}

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        try:
            return _Run(self, inputs).result()
        except (ValueError, LookupError) as error:
            raise damaged(LAYER_PLAN, f"its layers do not fit the graph ({error})") from None


class _Run:
    def __init__(self, graph: Layers, inputs: Tensors) -> None:
        self._graph, self._inputs, self._tensors = graph, inputs, graph.tensors
        self._signals = {name: Signal.of(inputs[name][0].T) for name in graph.last_reader if name in inputs}
        self._spare: list[Floats] = []
        with suppress(IndexError):
            self._spare = graph.spare.pop()

    def result(self) -> dict[str, NDArray[Any]]:
        for name, layer in self._graph.layers.items():
            self._signals[name] = made = self._layer(name, layer)
            for read in self._graph.spent[name]:
                if (buffer := self._signals.pop(read).buffer) is not None and buffer is not made.buffer:
                    self._spare.append(buffer)
        self._graph.spare.append([buffer for buffer in self._spare if len(buffer) <= LARGEST_KEPT])
        return {name: self._signals[name].values.T[None]}

    def _layer(self, name: str, layer: Layer) -> Signal:
        if isinstance(layer, Conv):
            return self._conv(name, layer)
        if isinstance(layer, DepthwiseUpsample):
            return self._upsample(layer)
        if isinstance(layer, Join):
            return Signal.of(*(self._signals[source].values[:, slice(*span)].copy() for source, *span in layer.slices))
        values = self._signals[layer.input].values
        if layer.op == "gate":
            half = values.shape[1] // 2
            return Signal.of(np.tanh(values[:, :half]) * (np.tanh(values[:, half:] * 0.5) * 0.5 + 0.5))
        if layer.op == "tanh":
            # Only the caller reads this result, so it needs no padding.
            return Signal(np.tanh(values), values.shape[1])
        return Signal.of(values.repeat(2, axis=0) if layer.op == "repeat" else np.concatenate([values[1:2], values]))

    def _conv(self, name: str, layer: Conv) -> Signal:
        x, kernel = self._signals[layer.input], self._graph.kernels[name]
        packed, length, stride, width = kernel.packed, len(x.data), layer.stride, padded(kernel.outputs)
        usual = (kernel.taps - stride) // 2 if layer.transposed else layer.dilation * (kernel.taps - 1) // 2
        front = padding = usual if layer.padding is None else layer.padding
        if layer.transposed:
            steps, skipped = (length - 1) * stride + kernel.taps - 2 * padding, padding
            rows, front, stride = math.ceil((steps + skipped) / stride), packed.taps - 1, 1
        else:
            steps, skipped = (length + 2 * padding - layer.dilation * (kernel.taps - 1) - 1) // stride + 1, 0
            rows = steps
        if packed.taps > kernel.taps:
            # The layer has one output channel, and was packed with `by_step`.
            rows, stride, width = math.ceil(steps / CHANNEL_MULTIPLE), CHANNEL_MULTIPLE, 1

        residual, addend = (self._signals[each] if each else None for each in (layer.residual, layer.addend))
        # A term that nothing else needs is overwritten as it is read.
        spent = (each for each in (layer.addend, layer.residual) if each and self._graph.last_reader[each] == name)
        own = next(
            (signal for each in spent if (signal := self._signals[each]) is not x and signal.buffer is not None), None
        )
        buffer = own.buffer if own and own.buffer is not None else self._buffer(rows * packed.outputs)
        y = own.data if own else buffer[: rows * packed.outputs].reshape(rows, -1)
        activation = layer.activation
        operands = Operands(
            *self._graph.constants.get(name) or self._channels_and_bias(name, layer, x),
            activation.slope,
            activation.alpha is not None,
            layer.gain,
            residual.data if residual else None,
            addend.data if addend else None,
        )
        wanted = name in self._graph.normalised and not layer.transposed
        moments = self._graph.convolve(
            x.data, packed, operands, y, front=front, dilation=layer.dilation, stride=stride, moments=wanted
        )
        return Signal(y.reshape(-1, width)[skipped : skipped + steps], kernel.outputs, moments, buffer)

    def _channels_and_bias(self, name: str, layer: Conv, x: Signal) -> tuple[Floats, Floats]:
        kernel = self._graph.kernels[name]
        bias = np.zeros(padded(kernel.outputs), np.float32)
        bias[: kernel.outputs] = self._tensors[layer.bias][slice(*layer.rows or [None])] if layer.bias else 0
        bias[: kernel.outputs] += self._linear(layer.condition) if layer.condition else 0
        found = self._channels(x, layer.activation), np.tile(bias, kernel.packed.outputs // len(bias))
        if not linears_of(layer):
            self._graph.constants[name] = found
        return found

    def _upsample(self, layer: DepthwiseUpsample) -> Signal:
        x = self._signals[layer.input]
        scale, shift = self._channels(x, layer.activation)[:2, : x.channels]
        values = x.values * scale + shift
        values = np.maximum(values, values * np.float32(layer.activation.slope))
        before, middle, after = self._tensors[layer.weight][:, 0].T
        even, odd = values * middle, values * after
        odd[:-1] += values[1:] * before
        return Signal.of(np.stack([even, odd], axis=1).reshape(-1, x.channels) + self._tensors[layer.bias])

    def _buffer(self, floats: int) -> Floats:
        # Signals only grow longer, so one that is too small is of no more use.
        self._spare = [buffer for buffer in self._spare if len(buffer) >= floats]
        return self._spare.pop() if self._spare else aligned(floats + floats // 64)

    def _channels(self, x: Signal, activation: Activation) -> Floats:
        """Each channel's scale, shift and Snake parameters, in the layout that convolution.h describes."""
        rows = np.zeros((4, x.data.shape[1]), np.float32)
        each = rows[:, : x.channels]
        each[0] = 1
        if activation.norm:
            if x.moments is None:
                x.moments = np.stack([x.data.mean(0, np.float64), np.square(x.data, dtype=np.float64).mean(0)])
            (mean, power), (gain, shift) = x.moments[:, : x.channels], self._linear(activation.norm).reshape(2, -1)
            scale = (1 + gain) / np.sqrt(np.maximum(power - mean * mean, 0) + EPSILON)
            each[:2] = scale, shift - mean * scale
        if activation.alpha:
            alpha = self._tensors[activation.alpha].ravel()
            each[2:] = alpha.astype(np.float64) / np.pi, 1 / alpha
        return rows

    def _linear(self, linear: Linear) -> Floats:
        given, rows = self._inputs[linear.input].ravel(), slice(*linear.rows or [None])
        vector = self._tensors[linear.table][given[0]] if linear.table else given[slice(*linear.columns or [None])]
        weight = self._tensors[linear.weight][rows]
        # Not BLAS, whose threads would spin beside ours.
        return np.asarray(
            np.einsum("oi,i->o", weight.reshape(len(weight), -1), vector) + self._tensors[linear.bias][rows]
        )

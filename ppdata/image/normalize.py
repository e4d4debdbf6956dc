"""The last pass: uint8 HWC pixels to normalised CHW floats, written once, where they belong."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types

from ppdata.errors import DataError
from ppdata.geometry import Box, Size
from ppdata.image.jit import array, kernel
from ppdata.image.steps import Step

_CACHE_LINE = 64
_BLOCK_PIXELS = 4096  # Long runs into one plane at a time stream twice as fast as short ones.
_MIN_STREAMED_PIXELS = 96 * 96


class Normalize(Step):
    """`(pixel * scale - mean) / std` in float32. Channels beyond those of `mean` are zero."""

    makes_floats = True

    def __init__(
        self,
        scale: float,
        mean: Sequence[float],
        std: Sequence[float],
        dtype: Any = np.float32,
        channels: int | None = None,
    ) -> None:
        self.scale = np.float32(scale)
        self.mean = np.array(mean, np.float32)
        self.std = np.array(std, np.float32)
        self.dtype = np.dtype(dtype)
        self.channels = channels or len(mean)
        self._terms = np.array([scale, *mean, *std], np.float32)
        self._half_table = None
        if self.dtype == np.float16:  # Numba has no float16, so its bits are looked up.
            table = self._formula(np.arange(256, dtype=np.uint8)[:, None])
            self._half_table = np.ascontiguousarray(table.T, np.float16).view(np.uint16)

    def needs(self, window: Box, size: Size) -> Box:
        return window

    def run(self, pixels: np.ndarray) -> np.ndarray:
        out = np.empty((*pixels.shape[:2], self.channels), self.dtype)
        self._write_plainly(pixels, out)
        return out

    def write_planes(self, pixels: np.ndarray, out: np.ndarray) -> None:
        """Like `run`, into a contiguous CHW array."""
        if pixels.dtype.char != "B" or not pixels.shape[2] == len(self.mean) == 3:
            self._write_plainly(pixels, out.transpose(1, 2, 0))
            return
        if self._half_table is None:
            _write_floats(pixels.ravel(), self._terms, out.ravel())
        else:
            _write_looked_up(pixels.ravel(), self._half_table, out.ravel().view(np.uint16))
        if self.channels > 3:
            out[3:] = 0

    def _formula(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels.astype(np.float32) * self.scale - self.mean) / self.std

    def _write_plainly(self, pixels: np.ndarray, out: np.ndarray) -> None:
        height, width, channels = pixels.shape
        count = len(self.mean)
        if channels not in (1, count):
            raise DataError(f"cannot normalise {channels} channels with {count} means")
        # Whole rows at a time: NumPy is several times slower over a last axis of 3.
        values = np.broadcast_to(pixels, (height, width, count)).astype(np.float32, order="C")
        rows = values.reshape(height, -1)
        rows *= self.scale
        rows -= np.tile(self.mean, width)
        rows /= np.tile(self.std, width)
        out[..., :count] = values
        out[..., count:] = 0


@extending.intrinsic
def _stream_line(_: Any, target: Any, source: Any) -> Any:
    """Copy one cache line to an aligned address without first reading that line from memory."""

    def generate(_context: Any, builder: Any, _signature: Any, addresses: Any) -> None:
        line = ir.VectorType(ir.IntType(32), _CACHE_LINE // 4).as_pointer()
        value = builder.load(builder.inttoptr(addresses[1], line), align=1)
        store = builder.store(value, builder.inttoptr(addresses[0], line), align=_CACHE_LINE)
        store.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))

    return types.void(types.intp, types.intp), generate


@extending.intrinsic
def _finish_streaming(_: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), generate


@njit(error_model="numpy")
def _split(pixels: np.ndarray, terms: np.ndarray, out: np.ndarray, plane: int) -> None:
    scale, mean0, mean1, mean2 = terms[0], terms[1], terms[2], terms[3]
    std0, std1, std2 = terms[4], terms[5], terms[6]
    out1, out2 = out[plane:], out[2 * plane :]
    for i in range(len(pixels) // 3):
        out[i] = (np.float32(pixels[3 * i]) * scale - mean0) / std0
        out1[i] = (np.float32(pixels[3 * i + 1]) * scale - mean1) / std1
        out2[i] = (np.float32(pixels[3 * i + 2]) * scale - mean2) / std2


_FLOATS = array(types.float32, 1, writable=True)


@kernel((array(types.uint8, 1), array(types.float32, 1), _FLOATS))
def _write_floats(pixels: np.ndarray, terms: np.ndarray, out: np.ndarray) -> None:
    count = len(pixels) // 3
    address = np.intp(out.ctypes.data)
    if count < _MIN_STREAMED_PIXELS or address % _CACHE_LINE or 4 * count % _CACHE_LINE:
        _split(pixels, terms, out, count)
        return
    # A batch is far larger than the CPU's caches, so streaming halves the memory traffic.
    block = np.empty(3 * _BLOCK_PIXELS, np.float32)
    for start in range(0, count, _BLOCK_PIXELS):
        stop = min(start + _BLOCK_PIXELS, count)
        _split(pixels[3 * start : 3 * stop], terms, block, _BLOCK_PIXELS)
        for channel in range(3):
            target = address + 4 * (channel * count + start)
            source = np.intp(block.ctypes.data) + 4 * channel * _BLOCK_PIXELS
            for offset in range(0, 4 * (stop - start), _CACHE_LINE):
                _stream_line(target + offset, source + offset)
    _finish_streaming()
    block[0] = 0  # Numba frees an array after its last use, which an address does not count as.


@kernel((array(types.uint8, 1), array(types.uint16, 2), array(types.uint16, 1, writable=True)))
def _write_looked_up(pixels: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    count = len(pixels) // 3
    out1, out2 = out[count:], out[2 * count :]
    for i in range(count):
        out[i] = table[0, pixels[3 * i]]
        out1[i] = table[1, pixels[3 * i + 1]]
        out2[i] = table[2, pixels[3 * i + 2]]

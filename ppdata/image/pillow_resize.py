"""Pillow's resize of RGB pixels, bit for bit: the same fixed-point weights, in vector registers.

Both passes are one loop, which makes each output row from a few input rows. For the horizontal
pass, strips of the image are transposed on the way in and on the way out.
"""

import math

import numpy as np
import PIL
from numba import types
from numba.extending import register_jitable

from ppdata.geometry import Box, Size
from ppdata.image.jit import array, kernel
from ppdata.image.simd import TILE, full, load, store, transpose_tile

_SUPPORTS = {
    "box": 0.5,
    "bilinear": 1.0,
    "hamming": 1.0,
    "bicubic": 2.0,
    "lanczos": 3.0,
    "mks2013": 2.5,
    "mks2021": 4.5,
}
"""How far each filter reaches, in pixels."""
_CODES = {name: code for code, name in enumerate(_SUPPORTS)}
_BOX, _BILINEAR, _HAMMING, _BICUBIC, _LANCZOS, _MKS2013, _MKS2021 = _CODES.values()

_FRACTION_BITS = 22
_HALF = 1 << _FRACTION_BITS - 1
_LANES = 3 * TILE

# Each pass rounds and clips, so their order shows. Pillow 13 chooses it from the sizes.
_MAY_START_DOWN = int(PIL.__version__.partition(".")[0]) >= 13
_TALLEST = 100  # Pillow 12.2 has an order of its own for images this many times as high as wide.

_ROWS = array(types.uint8, 2, "A")
_NEW_ROWS = array(types.uint8, 2, writable=True)
_TAPS = array(types.int32, 2)


def can_resize(pixels: np.ndarray, size: Size, interpolation: str) -> bool:
    """The kernels take 8-bit RGB images that fill a vector both ways."""
    height, width, channels = pixels.shape
    is_rgb = channels == 3 and pixels.dtype == np.uint8
    return is_rgb and can_resize_rgb(Size(width, height), size, interpolation)


def can_resize_rgb(size: Size, new_size: Size, interpolation: str) -> bool:
    fits = min(*size, *new_size) >= TILE and size.height <= _TALLEST * size.width
    return fits and interpolation in _SUPPORTS


def resize(
    pixels: np.ndarray, size: Size, interpolation: str, part: tuple[Size, Box, Box] | None = None
) -> np.ndarray:
    """With `part`, (whole input size, window that `pixels` is, window to make), make only that."""
    whole = Size(pixels.shape[1], len(pixels))
    (width, height), given, wanted = part or (whole, Box(0, 0, *whole), Box(0, 0, *size))
    if pixels.strides[1:] != (3, 1):
        pixels = np.ascontiguousarray(pixels)
    rows = pixels.reshape(len(pixels), -1)
    method = _CODES[interpolation], _SUPPORTS[interpolation]

    def taps(length: int, new_length: int, axis: int) -> np.ndarray:
        chosen = _taps(length, new_length, *method)
        if part:
            chosen = chosen[wanted[axis] : wanted[axis] + wanted.size[axis]]
            chosen[:, 0] -= given[axis]
        return chosen

    def across(rows: np.ndarray) -> np.ndarray:
        if width == size.width and not part:
            return rows
        out = np.empty((len(rows), 3 * wanted.width), np.uint8)
        _resize_across(rows, taps(width, size.width, 0), out)
        return out

    def down(rows: np.ndarray) -> np.ndarray:
        if height == size.height and not part:
            return rows
        out = np.empty((wanted.height, rows.shape[1]), np.uint8)
        _resize_down(rows, taps(height, size.height, 1), out)
        return out

    start_down = _MAY_START_DOWN and height - size.height > 2 * max(width - size.width, 0)
    rows = across(down(rows)) if start_down else down(across(rows))
    return rows.reshape(wanted.height, wanted.width, 3)


@register_jitable
def _sinc(x: float) -> float:
    return math.sin(x * math.pi) / (x * math.pi) if x else 1.0


@register_jitable
def _weight(code: int, offset: float) -> float:
    x = abs(offset)
    if code == _BICUBIC:
        if x < 1:
            return (1.5 * x - 2.5) * x * x + 1
        return (((x - 5) * x + 8) * x - 4) * -0.5 if x < 2 else 0.0
    if code == _BILINEAR:
        return max(1 - x, 0.0)
    if code == _BOX:
        return 1.0 if -0.5 < offset <= 0.5 else 0.0
    if code == _HAMMING:
        window = float(np.float32(0.54)) + float(np.float32(0.46)) * math.cos(x * math.pi)
        return (_sinc(x) * window if x else 1.0) if x < 1 else 0.0
    if code == _LANCZOS:
        return _sinc(x) * _sinc(x / 3) if x < 3 else 0.0
    if code == _MKS2013:
        if x < 1.5:
            return 17 / 16 - 7 / 4 * x * x if x < 0.5 else (1 - x) * (7 / 4 - x)
        return -(min(x - 2.5, 0.0) ** 2) / 8
    if x < 1.5:
        return 577 / 576 - 239 / 144 * x * x if x < 0.5 else 35 / 36 * (x - 1) * (x - 239 / 140)
    if x < 3.5:
        return (x - 2) * (65 / 24 - x) / 6 if x < 2.5 else (x - 3) * (x - 15 / 4) / 36
    return -(min(x - 4.5, 0.0) ** 2) / 288


@kernel((types.intp, types.intp, types.intp, types.float64))
def _taps(length: int, new_length: int, code: int, support: float) -> np.ndarray:
    """For each output pixel: its first input pixel, how many it reads, and their weights."""
    scale = length / new_length
    stretch = max(scale, 1.0)
    reach, squeeze = support * stretch, 1 / stretch
    weights = np.empty(2 * math.ceil(reach) + 1, np.float64)
    taps = np.empty((new_length, 2 + len(weights)), np.int32)
    for i in range(new_length):
        centre = (i + 0.5) * scale
        first = max(int(centre - reach + 0.5), 0)
        count = min(int(centre + reach + 0.5), length) - first
        taps[i, 0], taps[i, 1] = first, count
        total = 0.0
        for tap in range(count):
            weights[tap] = _weight(code, (tap + first - centre + 0.5) * squeeze)
            total += weights[tap]
        for tap in range(count):
            weight = weights[tap] / (total or 1.0) * (1 << _FRACTION_BITS)
            taps[i, 2 + tap] = int(weight + math.copysign(0.5, weight))
    return taps


@register_jitable(_nrt=False)
def _filter_rows(rows: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    length = rows.shape[1]
    for y in range(len(taps)):
        first, count = taps[y, 0], taps[y, 1]
        for start in range(0, length, _LANES):
            x = min(start, length - _LANES)  # The last vector overlaps the one before it.
            # Three vectors, because LLVM takes one of 48 lanes apart.
            left = middle = right = full(_HALF, TILE, np.int32)
            for tap in range(count):
                row, weight = first + tap, taps[y, 2 + tap]
                left += load(rows, row, x, TILE, np.int32) * weight
                middle += load(rows, row, x + TILE, TILE, np.int32) * weight
                right += load(rows, row, x + 2 * TILE, TILE, np.int32) * weight
            store(out, y, x, left >> _FRACTION_BITS)
            store(out, y, x + TILE, middle >> _FRACTION_BITS)
            store(out, y, x + 2 * TILE, right >> _FRACTION_BITS)


@kernel((_ROWS, _TAPS, _NEW_ROWS))
def _resize_down(rows: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    _filter_rows(rows, taps, out)


@kernel((_ROWS, _TAPS, _NEW_ROWS))
def _resize_across(rows: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    length, new_length = rows.shape[1], out.shape[1]
    # One row for each pixel of a strip's width: its column of reds, then greens, then blues.
    strip = np.empty((length // 3, _LANES), np.uint8)
    new_strip = np.empty((new_length // 3, _LANES), np.uint8)
    columns, new_columns = strip.reshape(length, TILE), new_strip.reshape(new_length, TILE)
    for top in range(0, len(rows), TILE):
        y = min(top, len(rows) - TILE)
        for start in range(0, length, TILE):
            x = min(start, length - TILE)
            transpose_tile(rows, y, x, columns, x, 0)
        _filter_rows(strip, taps, new_strip)
        for start in range(0, new_length, TILE):
            x = min(start, new_length - TILE)
            transpose_tile(new_columns, x, 0, out, y, x)

"""Pillow's affine transform of RGB pixels.

Nearest gives the same pixels. Bilinear and bicubic sum in float32 where Pillow sums in float64,
which moves a few values by one level.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numba import types
from numba.extending import register_jitable

from ppdata.geometry import Size
from ppdata.image.jit import array, kernel
from ppdata.image.simd import load, part, store

_FRACTION_BITS = 16
_MAX_COORDINATE = 1 << 15
_BORDER = 2
_LANES = 16
_SPARE_PIXELS = 6  # Room for the last vector of a row to run over.
_NUDGE = 2**-12  # Pillow truncates, so a flat area must not come out a rounding error too low.

_SIX = types.UniTuple(types.float64, 6)
_COLOR = types.UniTuple(types.uint8, 3)
_ROWS = array(types.uint8, 2)
_NEW_ROWS = array(types.uint8, 2, writable=True)

f32 = np.float32


def can_warp(pixels: np.ndarray, matrix: Sequence[float], size: Size) -> bool:
    """The kernels take 8-bit RGB, within the range of Pillow's fixed-point coordinates."""
    a, b, c, d, e, f = map(abs, matrix)
    x, y = a * size.width + b * size.height + c, d * size.width + e * size.height + f
    in_range = x < _MAX_COORDINATE and y < _MAX_COORDINATE
    return pixels.shape[2] == 3 and pixels.dtype == np.uint8 and in_range


def warp(
    pixels: np.ndarray, matrix: Sequence[float], size: Size, interpolation: str, fill: Sequence[int]
) -> np.ndarray:
    matrix, fill = tuple(map(float, matrix)), tuple(fill)
    a, b, c, d, e, f = matrix
    cubic = interpolation == "bicubic"
    width, height = size
    # Rows are written in order, and each may spill a vector into what follows it.
    room = np.empty(3 * (width * height + _SPARE_PIXELS), np.uint8)
    out = room[: 3 * width * height].reshape(height, -1)
    if interpolation == "nearest":
        _pick(np.ascontiguousarray(pixels).reshape(len(pixels), -1), matrix, fill, out)
    elif (a, d, e, f) == (1, 0, 1, 0) and height <= len(pixels):
        _slide(_padded(pixels), b, c, cubic, fill, out)
    elif (a, b, c, e) == (1, 0, 0, 1) and width <= pixels.shape[1]:
        turned = cv2.transpose(pixels), (1, d, f, 0, 1, 0), Size(height, width)
        return cv2.transpose(warp(*turned, interpolation, fill))
    else:
        _interpolate(_padded(pixels), matrix, cubic, fill, out)
    return out.reshape(height, width, 3)


def _padded(pixels: np.ndarray) -> np.ndarray:
    borders = _BORDER, _BORDER, _BORDER, _BORDER + _SPARE_PIXELS
    padded = cv2.copyMakeBorder(pixels, *borders, cv2.BORDER_REPLICATE)
    return padded.reshape(len(padded), -1)


@register_jitable
def _fixed(value: float) -> int:
    return int(np.floor(value * (1 << _FRACTION_BITS) + 0.5))


@register_jitable
def _places(start: float, step: float, count: int, fixed: bool) -> np.ndarray:
    """`start + step * i` in fixed point, with the rounding errors that Pillow's loops gather."""
    places = np.empty(count, np.int64)
    place = start
    for i in range(count):
        if fixed:
            places[i] = _fixed(start) + _fixed(step) * i
        else:
            places[i] = int(np.floor(place)) << _FRACTION_BITS
            place += step
    return places


@kernel((_ROWS, _SIX, _COLOR, _NEW_ROWS))
def _pick(rows: np.ndarray, matrix: Sequence[float], fill: Sequence[int], out: np.ndarray) -> None:
    a, b, c, d, e, f = matrix
    height, width = np.uint64(len(rows)), np.uint64(rows.shape[1] // 3)
    turned = b != 0 or d != 0
    xs = _places(c + a * 0.5 + b * 0.5, a, out.shape[1] // 3, turned)
    ys = _places(f + d * 0.5 + e * 0.5, e, len(out), turned)
    x_per_row, y_per_column = _fixed(b), _fixed(d)
    for y in range(len(ys)):
        for x in range(len(xs)):
            # Unsigned, so that a negative place is too large, and no index is checked for one.
            column = np.uint64((xs[x] + x_per_row * y) >> _FRACTION_BITS)
            row = np.uint64((ys[y] + y_per_column * x) >> _FRACTION_BITS)
            red, green, blue = fill
            if column < width and row < height:
                pixel = rows[row, column * np.uint64(3) :]
                red, green, blue = pixel[0], pixel[1], pixel[2]
            out[y, 3 * x], out[y, 3 * x + 1], out[y, 3 * x + 2] = red, green, blue


@register_jitable
def _weights(t: f32, cubic: bool) -> tuple[f32, f32, f32, f32]:
    """Of four pixels, for a point `t` past the second. Pillow's cubic for warps has a = -1."""
    u = f32(1) - t
    bend = t * u if cubic else f32(0)
    return -bend * u, u + bend * u, t + bend * t, -bend * t


@register_jitable
def _first_past(edge: int, row_term: float, offset: float, count: int) -> int:
    """The first of `count` pixels to be at or past `edge`. Pillow's order of sums decides a tie."""
    x = math.floor(edge - row_term - offset) - 1
    while x + 0.5 + row_term + offset < edge:
        x += 1
    return min(max(x, 0), count)


@kernel((_ROWS, types.float64, types.float64, types.boolean, _COLOR, _NEW_ROWS))
def _slide(
    padded: np.ndarray,
    shear: float,
    offset: float,
    cubic: bool,
    fill: Sequence[int],
    out: np.ndarray,
) -> None:
    """Move each row sideways. All its pixels have the same weights."""
    width, count = padded.shape[1] // 3 - 2 * _BORDER - _SPARE_PIXELS, out.shape[1] // 3
    for y in range(len(out)):
        shift = shear * (y + 0.5) + offset
        whole = math.floor(shift)
        w0, w1, w2, w3 = _weights(f32(shift - whole), cubic)
        start = _first_past(0, shear * (y + 0.5), offset, count)
        stop = _first_past(width, shear * (y + 0.5), offset, count)
        for i in range(3 * start, 3 * stop, _LANES):
            left = i + 3 * (whole + _BORDER - 1)
            values = (
                load(padded, y + _BORDER, left, _LANES, f32) * w0
                + load(padded, y + _BORDER, left + 3, _LANES, f32) * w1
                + load(padded, y + _BORDER, left + 6, _LANES, f32) * w2
                + load(padded, y + _BORDER, left + 9, _LANES, f32) * w3
            )
            store(out, y, i, values + _NUDGE)
        for blank in out[y, : 3 * start], out[y, 3 * stop :]:
            for x in range(len(blank) // 3):
                blank[3 * x], blank[3 * x + 1], blank[3 * x + 2] = fill


@register_jitable(_nrt=False)
def _weigh(
    step: float,
    row_term: float,
    shift: float,
    length: int,
    cubic: bool,
    first: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Along one axis, for a row of output: the first of four padded pixels, or -1 if outside."""
    for x in range(len(first)):
        place = step * (np.int32(x) + 0.5) + row_term + shift
        whole = np.floor(place - 0.5)
        first[x] = np.int32(whole + (_BORDER - 1) if 0 <= place < length else -1.0)
        four = _weights(f32(place - 0.5 - whole), cubic)
        weights[0, x], weights[1, x], weights[2, x], weights[3, x] = four


@kernel((_ROWS, _SIX, types.boolean, _COLOR, _NEW_ROWS))
def _interpolate(
    padded: np.ndarray, matrix: Sequence[float], cubic: bool, fill: Sequence[int], out: np.ndarray
) -> None:
    a, b, c, d, e, f = matrix
    height, width = len(padded) - 2 * _BORDER, padded.shape[1] // 3 - 2 * _BORDER - _SPARE_PIXELS
    count = out.shape[1] // 3
    lefts, tops = np.empty(count, np.int32), np.empty(count, np.int32)
    across, down = np.empty((4, count), f32), np.empty((4, count), f32)
    for y in range(len(out)):
        _weigh(a, b * (y + 0.5), c, width, cubic, lefts, across)
        _weigh(d, e * (y + 0.5), f, height, cubic, tops, down)
        for x in range(count):
            left, top = 3 * lefts[x], tops[x]
            if left | top < 0:
                out[y, 3 * x], out[y, 3 * x + 1], out[y, 3 * x + 2] = fill
                continue
            pixels = (
                load(padded, top, left, _LANES, f32) * down[0, x]
                + load(padded, top + 1, left, _LANES, f32) * down[1, x]
                + load(padded, top + 2, left, _LANES, f32) * down[2, x]
                + load(padded, top + 3, left, _LANES, f32) * down[3, x]
            )
            pixel = (
                part(pixels, 0, 4) * across[0, x]
                + part(pixels, 3, 7) * across[1, x]
                + part(pixels, 6, 10) * across[2, x]
                + part(pixels, 9, 13) * across[3, x]
            )
            store(out, y, 3 * x, pixel + _NUDGE)

"""Pillow's colour arithmetic, on contiguous uint8 HWC pixels with one channel or three.

A vectorised formula is several times faster than a look-up table, so only the steps that depend
on a histogram use one.
"""

import numpy as np
from numba import types
from numba.extending import register_jitable

from ppdata.image.jit import array, kernel

_BYTES = array(types.uint8, 1)
_NEW_BYTES = array(types.uint8, 1, writable=True)
_ROWS = array(types.uint8, 2)
_NEW_ROWS = array(types.uint8, 2, writable=True)

# Numba widens every integer result to 64 bits, and mixed arithmetic to float64. The casts below
# undo that, which lets LLVM put two to eight times as many values in a vector.
f32 = np.float32
i32 = np.int32
u8 = np.uint8


def fade(pixels: np.ndarray, level: int, factor: float) -> np.ndarray:
    """`level` everywhere at factor 0, and `pixels` at 1."""
    out = np.empty_like(pixels)
    _fade(pixels.ravel(), level, factor, out.ravel())
    return out


def mean_luma(pixels: np.ndarray) -> float:
    if pixels.shape[2] == 1:
        return float(pixels.mean())
    return _sum_luma(pixels.ravel()) * 3 / pixels.size


def saturate(pixels: np.ndarray, factor: float) -> np.ndarray:
    out = np.empty_like(pixels)
    _saturate(pixels.ravel(), factor, out.ravel())
    return out


def sharpen(pixels: np.ndarray, factor: float) -> np.ndarray:
    out = pixels.copy()
    height, _, channels = pixels.shape
    _sharpen(pixels.reshape(height, -1), channels, factor, out.reshape(height, -1))
    return out


def shift_hue(pixels: np.ndarray, shift: int) -> np.ndarray:
    out = np.empty_like(pixels)
    _shift_hue(pixels.ravel(), shift, out.ravel())
    return out


def autocontrast(pixels: np.ndarray) -> np.ndarray:
    return _level_channels(pixels, equalize=False)


def equalize(pixels: np.ndarray) -> np.ndarray:
    return _level_channels(pixels, equalize=True)


def _level_channels(pixels: np.ndarray, equalize: bool) -> np.ndarray:
    if pixels.shape[2] == 1:
        return _level_channels(pixels.repeat(3, axis=2), equalize)[..., :1]
    out = np.empty_like(pixels)
    _level(pixels.ravel(), equalize, out.ravel())
    return out


@register_jitable
def _luma(red: u8, green: u8, blue: u8) -> i32:
    return i32(i32(red * 19595 + green * 38470 + blue * 7471 + 0x8000) >> 16)


@register_jitable
def _blend(base: i32, value: u8, factor: f32) -> u8:
    return u8(min(max(i32(f32(base) + factor * (f32(value) - f32(base))), i32(0)), i32(255)))


@kernel((_BYTES, types.int32, types.float32, _NEW_BYTES))
def _fade(pixels: np.ndarray, level: i32, factor: f32, out: np.ndarray) -> None:
    for i in range(len(pixels)):
        out[i] = _blend(level, pixels[i], factor)


@kernel((_BYTES,))
def _sum_luma(pixels: np.ndarray) -> int:
    total = 0
    for i in range(len(pixels) // 3):
        total += int(_luma(pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2]))
    return total


@kernel((_BYTES, types.float32, _NEW_BYTES))
def _saturate(pixels: np.ndarray, factor: f32, out: np.ndarray) -> None:
    for i in range(len(pixels) // 3):
        red, green, blue = pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2]
        luma = _luma(red, green, blue)
        out[3 * i] = _blend(luma, red, factor)
        out[3 * i + 1] = _blend(luma, green, factor)
        out[3 * i + 2] = _blend(luma, blue, factor)


@kernel((_ROWS, types.uint32, types.float32, _NEW_ROWS))
def _sharpen(rows: np.ndarray, channels: int, factor: f32, out: np.ndarray) -> None:
    columns = np.empty(rows.shape[1], np.uint16)
    for y in range(1, len(rows) - 1):
        for i in range(len(columns)):
            columns[i] = rows[y - 1, i] + rows[y, i] + rows[y + 1, i]
        middle, right = columns[channels:], columns[2 * channels :]
        row, target = rows[y, channels:], out[y, channels:]
        for i in range(len(right)):
            total = i32(columns[i] + middle[i] + right[i]) + 4 * i32(row[i])
            target[i] = _blend(i32(f32(i32(total)) * f32(1 / 13) + f32(0.5)), row[i], factor)


@kernel((_BYTES, types.int32, _NEW_BYTES))
def _shift_hue(pixels: np.ndarray, shift: int, out: np.ndarray) -> None:
    for i in range(len(pixels) // 3):
        red, green, blue = f32(pixels[3 * i]), f32(pixels[3 * i + 1]), f32(pixels[3 * i + 2])
        value = max(red, green, blue)
        spread = value - min(red, green, blue)
        # Pillow truncates the hue to 8 bits, so each rounding on the way must be the same.
        divisor = max(spread, f32(1))
        r, g, b = (value - red) / divisor, (value - green) / divisor, (value - blue) / divisor
        sixths = b - g if red == value else f32(2.0 + r - b if green == value else 4.0 + g - r)
        turns = sixths / 6.0 + 1.0
        hue = (i32(f32(turns - np.floor(turns)) * 255.0) + shift) & 255
        saturation = f32(i32(spread / max(value, f32(1)) * 255.0)) * f32(1 / 255)
        sixths = f32(i32(hue)) * f32(6 / 255)
        out[3 * i] = _from_hsv(f32(5), sixths, saturation, value)
        out[3 * i + 1] = _from_hsv(f32(3), sixths, saturation, value)
        out[3 * i + 2] = _from_hsv(f32(1), sixths, saturation, value)


@register_jitable
def _from_hsv(phase: f32, sixths: f32, saturation: f32, value: f32) -> u8:
    place = phase + sixths
    place = place - f32(6) if place >= f32(6) else place
    fade = max(min(place, f32(4) - place, f32(1)), f32(0))
    return u8(i32(value - value * saturation * fade + f32(0.5)))


@kernel((_BYTES, types.boolean, _NEW_BYTES))
def _level(pixels: np.ndarray, equalize: bool, out: np.ndarray) -> None:
    """Map each channel through a table that is made from its histogram."""
    count = len(pixels) // 3
    counts = np.zeros((3, 256), np.uint32)
    for i in range(count):
        for channel in range(3):
            counts[channel, pixels[3 * i + channel]] += 1
    tables = np.empty((3, 256), u8)
    for channel in range(3):
        low, high = 255, 0
        for level in range(256):
            if counts[channel, level]:
                low, high = min(low, level), level
        step = (count - counts[channel, high]) // 255
        below = step // 2
        for level in range(256):
            if equalize:
                mapped = below // step if step else level
                below += counts[channel, level]
            else:
                mapped = (level - low) * 255 // (high - low) if low < high else level
            tables[channel, level] = min(max(mapped, 0), 255)
    for i in range(count):
        for channel in range(3):
            out[3 * i + channel] = tables[channel, pixels[3 * i + channel]]

"""Decoding label images into class numbers."""

import io
import re
import struct
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps

from ppdata.errors import BadSampleError, ConfigError, DataError
from ppdata.image import png
from ppdata.image.decode import MAX_PIXELS
from ppdata.zlib_repair import require_system_zlib

_FORMATS = ("PNG", "TIFF", "BMP", "GIF", "PPM", "WEBP", "JPEG")
_MAX_VALUE = 0xFFFF
_MATLAB_COMPRESSED = 15
_GREY_AS_COLOUR = 0x010101


class ValueMap:
    """Turns stored values or RGB colours into class numbers. Anything unlisted is an error.

    A key is an integer, `(r, g, b)`, `"r,g,b"` or `"#rrggbb"`. A list gives keys by position.
    """

    def __init__(self, entries: Mapping[Any, int] | Sequence[Any]) -> None:
        if not isinstance(entries, Mapping):
            pairs = [(_key(key), position) for position, key in enumerate(entries)]
        else:
            pairs = [(_key(key), label) for key, label in entries.items()]
        self.by_colour = any(isinstance(key, tuple) for key, _ in pairs)
        labels = {self._code(key): label for key, label in pairs}
        if not labels or len(labels) < len(pairs):
            raise ConfigError("expected values or colours, each given once", "value_map")
        if not all(0 <= label <= _MAX_VALUE for label in labels.values()):
            raise ConfigError(f"class numbers must be from 0 to {_MAX_VALUE:,}", "value_map")
        self._keys = np.array(sorted(labels), np.int64)
        self.labels = np.array([labels[key] for key in sorted(labels)])
        self.labels = self.labels.astype(np.min_scalar_type(self.labels.max()))
        self._byte_table = None
        if not self.by_colour and self.labels.max() < 255:
            self._byte_table = np.full(256, 255, np.uint8)
            self._byte_table[self._keys[self._keys < 256]] = self.labels[self._keys < 256]

    def _code(self, key: int | tuple[int, ...]) -> int:
        if isinstance(key, tuple):
            return int.from_bytes(bytes(key), "big")
        return key * _GREY_AS_COLOUR if self.by_colour else key

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """`values` are colours as 0xRRGGBB, if `by_colour`."""
        if values.dtype == np.uint8 and self._byte_table is not None:
            labels = cv2.LUT(values, self._byte_table)
            if labels.max() < 255:
                return labels
        positions = self._keys.searchsorted(values).clip(max=len(self._keys) - 1)
        for value in values[self._keys[positions] != values][:1].tolist():
            shown = f"colour #{value:06x}" if self.by_colour else f"value {value}"
            raise DataError(f"the mask holds the {shown}, which stands for no class")
        return self.labels[positions]


def _key(key: Any) -> int | tuple[int, ...]:
    numbers = key
    if isinstance(key, str) and re.fullmatch("#[0-9a-fA-F]{6}", key):
        numbers = tuple(bytes.fromhex(key[1:]))
    elif isinstance(key, str) and re.fullmatch(r"[(\[]?[0-9, ]{1,20}[)\]]?", key):
        numbers = tuple(map(int, re.findall("[0-9]+", key)))
    numbers = tuple(numbers) if isinstance(numbers, list | tuple | np.ndarray) else (numbers,)
    limit = 255 if len(numbers) == 3 else _MAX_VALUE
    if len(numbers) in (1, 3) and all(
        isinstance(number, int | np.integer) and 0 <= number <= limit for number in numbers
    ):
        return tuple(map(int, numbers)) if len(numbers) == 3 else int(numbers[0])
    raise ConfigError(f"expected a value, [r, g, b] or '#rrggbb', got {key!r:.50}", "value_map")


def decode_mask(data: bytes, value_map: ValueMap | None = None) -> np.ndarray:
    """The (height, width) class numbers of a label image or of one of SBD's MATLAB files.

    A palette image gives its indices, unless `value_map` is by colour.
    """
    by_colour = value_map is not None and value_map.by_colour
    try:
        values = _read_matlab(data) if data.startswith(b"MATLAB") else _read_image(data, by_colour)
    except (MemoryError, ImportError):
        raise
    except Exception as error:  # Both libraries raise all kinds for a broken file.
        raise BadSampleError(f"the mask cannot be decoded: {error}") from error
    if values.dtype.kind == "f":
        if not ((values == values.round()) & (np.abs(values) <= _MAX_VALUE)).all():
            raise DataError("the mask holds numbers that are no class numbers, such as fractions")
        values = values.astype(np.int32)
    if values.ndim == 3:
        values = _one_channel(values, by_colour)
    return values if value_map is None else value_map(values)


def _read_image(data: bytes, by_colour: bool) -> np.ndarray:
    if not by_colour and (grey := _read_grey_png(data)) is not None:
        return grey
    image: Any = PIL.Image.open(io.BytesIO(data), formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
    is_deep = any(";16" in str(decoder_arguments) for *_, decoder_arguments in image.tile)
    if is_deep and not by_colour and image.mode in ("RGB", "RGBA"):
        # Pillow would keep only the high byte of each channel.
        require_system_zlib()
        return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED), "u2")
    PIL.ImageOps.exif_transpose(image, in_place=True)
    if by_colour and image.mode != "RGBA":
        image.info.pop("transparency", None)
        image = image.convert("RGB")
    return np.asarray(image, np.uint8 if image.mode == "1" else None)


def _read_grey_png(data: bytes) -> np.ndarray | None:
    """The usual kind of mask, in half of Pillow's time."""
    if not data.startswith(png.SIGNATURE) or data[24:26] != b"\x08\x00":
        return None
    file = png.parse_png(data)
    if not file.is_plain or not 0 < file.size.width * file.size.height <= MAX_PIXELS:
        return None
    pixels = file.decode_if_ordinary(None)
    return None if pixels is None else cv2.extractChannel(pixels, 0)


def _read_matlab(data: bytes) -> np.ndarray:
    from scipy.io import loadmat

    if _unpacked_bytes(data) > MAX_PIXELS:
        raise ValueError(f"it holds more than the limit of {MAX_PIXELS:,} bytes")
    record = loadmat(io.BytesIO(data), variable_names=["GTcls"])["GTcls"]
    return np.ascontiguousarray(record["Segmentation"][0, 0])


def _unpacked_bytes(data: bytes) -> int:
    """What the variables of a MATLAB file say that they hold. Each starts with type and length."""
    tag = struct.Struct("<II" if data[126:128] == b"IM" else ">II")
    total, position = 0, 128
    while position + tag.size <= len(data):
        kind, length = tag.unpack_from(data, position)
        content = memoryview(data)[position + tag.size :][:length]
        position += tag.size + length
        if kind == _MATLAB_COMPRESSED:
            _, length = tag.unpack(zlib.decompressobj().decompress(content, tag.size))
        total += length
    return total


def _one_channel(pixels: np.ndarray, by_colour: bool) -> np.ndarray:
    colours = pixels[..., : 1 if pixels.shape[2] == 2 else 3]
    if (
        colours.shape != pixels.shape
        and np.ptp(pixels[..., -1])
        and (colours == colours[0, 0]).all()
    ):
        raise DataError("the mask is drawn in its alpha channel only; save it as a grey image")
    if by_colour:
        red, green, blue = (colours[..., channel].astype(np.int32) for channel in range(3))
        return red << 16 | green << 8 | blue
    first = np.ascontiguousarray(colours[..., 0])
    if any((colours[..., channel] != first).any() for channel in range(1, colours.shape[2])):
        raise DataError("the mask is in colour; give a value_map from colours to classes")
    return first

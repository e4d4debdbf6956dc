"""Image files to RGB pixels: the size at once, and any window of the pixels on demand."""

import contextlib
import io
from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np
import PIL.Image

from ppdata.errors import BadSampleError
from ppdata.geometry import Box, Size
from ppdata.image import jpeg, png
from ppdata.image.headers import declared_size
from ppdata.image.opencv import decode_with_opencv

MAX_PIXELS = 1 << 28
"""More than a 200-megapixel camera gives. A few bytes of header can ask for gigabytes."""

# Named, because Pillow would also hand PostScript to an interpreter.
_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "JPEG2000", "PPM", "TGA")


class Encoded:
    """An image file in memory. Raises BadSampleError if `data` is no image.

    `size` is that of the decoded image: upright for the cv2 backend, and as stored for pil.
    `reducible` says whether `decode` can scale it down on the way. Only formats other than JPEG
    and PNG are decoded here already, since their size is not certain before.
    """

    __slots__ = ("_decode_whole", "_jpeg", "_png", "data", "reducible", "size")

    def __init__(self, data: bytes, backend: Literal["cv2", "pil"] = "cv2") -> None:
        self.data = data
        self.reducible = False
        self._jpeg: jpeg.JpegFile | None = None
        self._png: png.PngFile | None = None
        self._decode_whole: Callable[[], np.ndarray]
        if data.startswith(jpeg.SIGNATURE):
            self._open_jpeg(backend)
        elif data.startswith(png.SIGNATURE):
            self._open_png(backend)
        else:
            self._open_other(backend)

    def decode(
        self, window: Box | None = None, *, index: np.ndarray | None = None, reduction: int = 1
    ) -> np.ndarray:
        """`window` of the image as uint8 HWC RGB, possibly a view. The caller may write to it.

        `index`, from `build_index` of the same bytes, only makes this faster. With a `reduction`
        of 2, 4 or 8, the image has ceil(size / reduction) pixels and `window` refers to those.
        Raises BadSampleError if the file cannot be decoded, whatever the arguments.
        """
        if reduction != 1 and not (self.reducible and reduction in (2, 4, 8)):
            raise ValueError(f"this image cannot be reduced by {reduction}")
        if self._jpeg is not None:
            return self._jpeg.decode(window, index, reduction)
        if self._png is not None and (pixels := self._png.decode_if_ordinary(window)) is not None:
            return pixels
        pixels = self._decode_whole()
        return pixels if window is None else window.of(pixels)

    @property
    def as_jpeg(self) -> jpeg.JpegFile | None:
        """The file with its header read, if libjpeg is what decodes it."""
        return self._jpeg

    def build_index(self) -> np.ndarray | None:
        """A seek index as flat bytes, or None if this file cannot have or does not need one."""
        return None if self._jpeg is None else self._jpeg.build_index()

    def _open_jpeg(self, backend: str) -> None:
        file = jpeg.JpegFile(self.data, upright=backend == "cv2")
        self.size = within_limit(file.size)
        if backend == "pil" and file.is_cmyk:  # The one kind of JPEG on which the two differ.
            self._decode_whole = lambda: _decode_with_pillow(file.completed())
        else:
            self._jpeg = file
            self.reducible = file.reducible

    def _open_png(self, backend: str) -> None:
        file = png.parse_png(self.data)
        self.size = within_limit(file.size)
        if file.is_plain or backend == "pil":
            self._png = file
            self._decode_whole = lambda: _decode_with_either(file.without_metadata())
        else:
            self._keep(_decode_with_either(self.data))

    def _open_other(self, backend: str) -> None:
        try:
            stored = _open_with_pillow(self.data).size
        except PIL.Image.DecompressionBombError as error:
            raise BadSampleError(str(error)) from None
        except Exception:
            if self.data[4:8] != b"ftyp":  # AVIF, for an old Pillow. libavif has the same limit.
                within_limit(declared_size(self.data))
            self._keep(decode_with_opencv(self.data, cv2.IMREAD_COLOR))
        else:
            within_limit(Size(*stored))
            self._keep(
                (_decode_with_pillow if backend == "pil" else _decode_with_either)(self.data)
            )

    def _keep(self, pixels: np.ndarray) -> None:
        self.size = within_limit(Size(pixels.shape[1], pixels.shape[0]))
        self._decode_whole = pixels.copy


def within_limit(size: Size) -> Size:
    if not 0 < size.width * size.height <= MAX_PIXELS:
        raise BadSampleError(f"the image is {size}; it must have 1 to {MAX_PIXELS:,} pixels")
    return size


def _decode_with_either(data: bytes) -> np.ndarray:
    with contextlib.suppress(BadSampleError):
        return decode_with_opencv(data, cv2.IMREAD_COLOR)
    return _decode_with_pillow(data)


def _open_with_pillow(data: bytes) -> PIL.Image.Image:
    PIL.Image.init()
    formats = [name for name in _PILLOW_FORMATS if name in PIL.Image.OPEN]
    return PIL.Image.open(io.BytesIO(data), formats=formats)


def _decode_with_pillow(data: bytes) -> np.ndarray:
    try:
        image = _open_with_pillow(data)
        if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey to white.
            grey = (np.asarray(image) >> 8).clip(0, 255).astype(np.uint8)
            return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
        image.info.pop("transparency", None)  # Dropped anyway, but with a warning.
        return np.array(image.convert("RGB"))
    except MemoryError:
        raise
    except Exception as error:  # Pillow's readers raise all kinds for a broken file.
        raise BadSampleError(f"the image cannot be decoded: {error}") from error

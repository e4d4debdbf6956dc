"""Decoding by OpenCV, with RGB results and this package's errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np

from ppdata.errors import BadSampleError
from ppdata.zlib_repair import require_system_zlib

_log = getattr(cv2.utils, "logging", cv2)  # Early releases of OpenCV 4 have only the latter.
_SILENT = 0
_PNG_OR_TIFF = (b"\x89P", b"II", b"MM")


@contextmanager
def _silenced_log() -> Iterator[None]:
    """OpenCV logs a good TIFF's unknown tags, and errors for files that Pillow then reads."""
    level = _log.getLogLevel()
    if level == _SILENT:  # Perhaps by another thread, which then restores the user's level.
        yield
        return
    _log.setLogLevel(_SILENT)
    try:
        yield
    finally:
        _log.setLogLevel(level)


def decode_with_opencv(data: bytes | bytearray | memoryview, flags: int) -> np.ndarray:
    if bytes(data[:2]) in _PNG_OR_TIFF:
        require_system_zlib()
    try:
        with _silenced_log():
            pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:  # No fault of the file.
            raise MemoryError(error.err) from error
        pixels = None
    if pixels is None:
        raise BadSampleError("the image cannot be decoded")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)

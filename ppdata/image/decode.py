"""Image files to RGB pixels."""

from typing import Literal

import cv2
import numpy as np

from ppdata.errors import BadSampleError
from ppdata.geometry import Box, Size


class Encoded:
    """An image file in memory."""

    def __init__(self, data: bytes, backend: Literal["cv2", "pil"] = "cv2") -> None:
        self.data = data
        self.reducible = False
        flags = cv2.IMREAD_COLOR | (cv2.IMREAD_IGNORE_ORIENTATION if backend == "pil" else 0)
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags) if data else None
        if pixels is None:
            raise BadSampleError("not an image")
        self._pixels: np.ndarray = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
        self.size = Size(pixels.shape[1], pixels.shape[0])

    def decode(
        self, window: Box | None = None, *, index: np.ndarray | None = None, reduction: int = 1
    ) -> np.ndarray:
        return (window.of(self._pixels) if window else self._pixels).copy()

    def build_index(self) -> np.ndarray | None:
        return None

"""Mixing the images of a batch with each other, in place."""

from dataclasses import dataclass

import numpy as np
from numba import types

from ppdata.geometry import Box
from ppdata.image.jit import array, kernel

_BLOCK_LENGTH = 1024


@dataclass(slots=True)
class Mix:
    """How each row of a batch is mixed with its partner, with every random choice made."""

    partners: np.ndarray
    weights: np.ndarray
    """Each row's own share of its label and, without `boxes`, of its pixels."""
    box: Box | None = None
    """The window that comes from the partner."""

    def images(self, images: np.ndarray) -> np.ndarray:
        """Mix an NCHW batch. Floats keep their type, and float32 is mixed in place."""
        dtype = images.dtype if images.dtype.kind == "f" else np.dtype(np.float32)
        if self.box is not None:
            images = images.astype(dtype, copy=False)
            window = images[:, :, self.box.y : self.box.bottom, self.box.x : self.box.right]
            window[...] = window[self.partners]
            return images
        floats = np.ascontiguousarray(images, np.float32)
        _blend(floats.reshape(len(floats), -1), self.partners, self.weights.astype(np.float32))
        return floats.astype(dtype, copy=False)


@kernel((array(types.float32, 2, writable=True), array(types.int64, 1), array(types.float32, 1)))
def _blend(rows: np.ndarray, partners: np.ndarray, weights: np.ndarray) -> None:
    # A block of every row fits the CPU's cache, so the batch is read and written once.
    count, length = rows.shape
    before = np.empty((count, _BLOCK_LENGTH), np.float32)
    for start in range(0, length, _BLOCK_LENGTH):
        for row in range(count):
            block, saved = rows[row, start : start + _BLOCK_LENGTH], before[row]
            for i in range(len(block)):
                saved[i] = block[i]
        for row in range(count):
            block = rows[row, start : start + _BLOCK_LENGTH]
            own, other = before[row], before[partners[row]]
            weight, rest = weights[row], np.float32(1) - weights[row]
            for i in range(len(block)):
                block[i] = weight * own[i] + rest * other[i]

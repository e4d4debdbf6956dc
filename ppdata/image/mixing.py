"""Mixing the images of a batch with each other, in place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import cv2
import numpy as np

from ppdata.geometry import Box

# Up to here, copying the whole batch is faster than going through its rows in Python.
_SMALL_BATCH_BYTES = 4 << 20


@dataclass(slots=True)
class Mix:
    """How each row of a batch is mixed with its partner, with every random choice made.

    A row takes a window from its partner if it has one. Otherwise it is blended: by `mask`, or
    else by its weight.
    """

    partners: np.ndarray
    """A permutation of the rows."""
    weights: np.ndarray
    """Each row's own share of its label."""
    box: Box | None = None
    """The window, where it is the same for all rows."""
    boxes: Sequence[Box | None] | None = None
    """Each row's window, where they differ."""
    mask: np.ndarray | None = None
    """A float32 HW array: each pixel's own share, in all rows."""
    smoothing: float = 0
    """The share of each label that is spread evenly over all classes."""

    def images(self, images: np.ndarray) -> np.ndarray:
        """Mix an NCHW batch. Floats keep their type, and contiguous ones are mixed in place."""
        dtype = images.dtype if images.dtype.kind == "f" else np.dtype(np.float32)
        images = np.require(images, dtype, ["C_CONTIGUOUS", "WRITEABLE"])
        weights = self.weights.tolist()
        if images.nbytes <= _SMALL_BATCH_BYTES and not self.boxes and len(set(weights)) == 1:
            window = _window(self.box)
            self._take(images[window], images[window][self.partners], self.box, weights[0])
            return images
        boxes = self.boxes or [self.box] * len(images)
        # Along a cycle each partner is still unchanged, so only the first row needs a copy.
        for cycle in _cycles(self.partners.tolist()):
            if self.mask is None and all(weights[row] == 1 and not boxes[row] for row in cycle):
                continue
            first = images[cycle[0]][_window(boxes[cycle[-1]])].copy()
            for row, partner in zip_longest(cycle, cycle[1:]):
                window = _window(boxes[row])
                other = first if partner is None else images[partner][window]
                self._take(images[row][window], other, boxes[row], weights[row])
        return images

    def _take(self, own: np.ndarray, other: np.ndarray, box: Box | None, weight: float) -> None:
        if box is not None:
            own[...] = other
        elif self.mask is not None:
            own *= self.mask
            own += other * (1 - self.mask)
        elif weight != 1:
            _blend(own.reshape(len(own), -1), other.reshape(len(own), -1), weight)


def _blend(own: np.ndarray, other: np.ndarray, weight: float) -> None:
    if own.dtype == np.float16:  # OpenCV 4 has no arithmetic for it.
        own[...] = cv2.addWeighted(np.float32(own), weight, np.float32(other), 1 - weight, 0)
    else:
        cv2.addWeighted(own, weight, other, 1 - weight, 0, own)


def _window(box: Box | None) -> Any:
    return ... if box is None else np.s_[..., box.y : box.bottom, box.x : box.right]


def _cycles(permutation: list[int]) -> Iterator[list[int]]:
    """The cycles of two or more rows; a row that is its own partner does not change."""
    seen = set()
    for row in permutation:
        cycle = []
        while row not in seen:
            seen.add(row)
            cycle.append(row)
            row = permutation[row]
        if len(cycle) > 1:
            yield cycle

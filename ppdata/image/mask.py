"""A lazy label mask. It follows its image by nearest neighbours, so no new label appears."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ppdata.geometry import Size
from ppdata.image.steps import Matrix
from ppdata.image.warp import Affine

_OUTSIDE = -1


@dataclass(frozen=True, slots=True)
class Mask:
    """Shows `array[rows][:, columns]`, so a crop, flip, resize or pad only edits those two."""

    array: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    outside: int = 0
    """The value where a row or column is -1."""

    @classmethod
    def of(cls, array: np.ndarray) -> Mask:
        return cls(array, np.arange(array.shape[0]), np.arange(array.shape[1]))

    @classmethod
    def constant(cls, value: int, size: Size) -> Mask:
        rows, columns = np.zeros(size.height, np.intp), np.zeros(size.width, np.intp)
        return cls(np.full((1, 1), value, _dtype_for(value)), rows, columns, value)

    def moved(self, matrix: Matrix, size: Size, fill: int) -> Mask:
        """After a step with this mapping and output size. What it uncovers is `fill`."""
        if self.array.size == 1 and self.array[0, 0] == self.outside == fill:
            return Mask.constant(fill, size)
        a, b, c, d, e, f = matrix
        if b or d:
            warp = Affine(matrix, size, "nearest", fill)
            return Mask.of(warp.run(_holding(self.pixels(), fill)[..., None])[..., 0])
        rows, columns = _nearest(e, f, size.height), _nearest(a, c, size.width)
        picks = (rows, self.rows), (columns, self.columns)
        uncovers = any(new.min() < 0 or new.max() >= len(old) for new, old in picks)
        if uncovers and fill != self.outside and min(self.rows.min(), self.columns.min()) < 0:
            return Mask.of(self.pixels()).moved(matrix, size, fill)
        rows, columns = (
            np.append(old, _OUTSIDE)[new.clip(_OUTSIDE, len(old))] for new, old in picks
        )
        return Mask(self.array, rows, columns, fill if uncovers else self.outside)

    def pixels(self) -> np.ndarray:
        """The (height, width) values."""
        rows, columns = self.rows == _OUTSIDE, self.columns == _OUTSIDE
        if self.array.size == 1:
            out = np.full((len(rows), len(columns)), self.array[0, 0])
        else:
            # Picking columns is the slow part, so each row that is shown has it done once.
            shown, repeats = np.unique(self.rows, return_inverse=True)
            out = self.array[shown].take(self.columns, axis=1, mode="clip")[repeats]
        if rows.any() or columns.any():
            out = _holding(out, self.outside)
            out[rows] = out[:, columns] = self.outside
        return out


def _nearest(step: float, start: float, count: int) -> np.ndarray:
    """The input pixel under each output pixel's centre. Summed up, so ties fall as in Pillow."""
    steps = np.full(count, step, np.float64)
    steps[0] = start + step / 2
    return np.floor(steps.cumsum()).astype(np.intp)


def _dtype_for(value: int) -> np.dtype:
    return np.dtype(np.uint8 if 0 <= value <= 255 else np.int32)


def _holding(array: np.ndarray, value: int) -> np.ndarray:
    return array.astype(np.promote_types(array.dtype, _dtype_for(value)), copy=False)

"""The objects of one image, as records hold them and as a mapper gives them."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from types import SimpleNamespace
from typing import Any

import numpy as np

from ppdata.errors import DataError


class BoxMode(IntEnum):
    """What a record's `bbox` holds. The relative modes are not supported."""

    XYXY_ABS = 0
    XYWH_ABS = 1
    XYXY_REL = 2
    XYWH_REL = 3
    XYWHA_ABS = 4
    """Centre, size and degrees counter-clockwise."""


def corners_of(boxes: Any, mode: Any) -> np.ndarray:
    """(n, 4) left, top, right and bottom, from one box or many. Turned boxes give their bounds."""
    if mode not in (BoxMode.XYXY_ABS, BoxMode.XYWH_ABS, BoxMode.XYWHA_ABS):
        raise DataError(f"a box mode must be XYXY_ABS, XYWH_ABS or XYWHA_ABS, got {mode!r}")
    count = 5 if mode == BoxMode.XYWHA_ABS else 4
    rows = np.array(boxes, np.float64, ndmin=2) if len(boxes) else np.empty((0, count))
    if rows.shape[1:] != (count,) or not np.isfinite(rows).all():
        raise DataError(f"a box in {BoxMode(mode).name} is {count} numbers, got {boxes!r:.100}")
    if mode == BoxMode.XYWHA_ABS:
        angles = np.radians(rows[:, 4:])
        reach = (rows[:, 2:4] * abs(np.cos(angles)) + rows[:, 3:1:-1] * abs(np.sin(angles))) / 2
        return np.hstack([rows[:, :2] - reach, rows[:, :2] + reach])
    if mode == BoxMode.XYWH_ABS:
        rows[:, 2:] += rows[:, :2]
    return rows


class PolygonMasks(list[Sequence[np.ndarray]]):
    """For each object, its polygons as flat arrays `x0, y0, x1, y1, ...`. They stay in NumPy."""

    @property
    def polygons(self) -> PolygonMasks:
        return self


class Instances(SimpleNamespace):
    """Fields with one row for each object, and the (height, width) of their image."""

    def __init__(self, image_size: tuple[int, int] = (0, 0), **fields: Any) -> None:
        super().__init__(image_size=image_size, **fields)

    def get_fields(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "image_size"}

    def has(self, name: str) -> bool:
        return name in self.get_fields()

    def __len__(self) -> int:
        return len(next(iter(self.get_fields().values()), ()))

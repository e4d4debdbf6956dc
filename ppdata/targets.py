"""What is annotated on an image, and how it moves with the pixels.

Boxes and polygons are measured from the image's top-left corner, so the first pixel spans 0 to 1.
Keypoints are pixel indices, as in COCO, so the first pixel's centre is 0.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ppdata.errors import DataError

if TYPE_CHECKING:
    from ppdata.geometry import Size
    from ppdata.image.mask import Mask
    from ppdata.image.steps import Matrix

_CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])
_COLUMNS = ("boxes", "classes", "crowd", "areas", "keypoints")

Outline = Sequence[np.ndarray]
"""An object's polygons, each (k, 2) points."""


@dataclass(frozen=True, slots=True)
class Objects:
    """The objects in one image, one row each."""

    boxes: np.ndarray
    """(n, 4): left, top, right, bottom."""
    classes: np.ndarray
    crowd: np.ndarray
    """Whether the box is a region to ignore, such as a crowd or a difficult object."""
    areas: np.ndarray
    """As annotated. They scale with the image, and cropping leaves them as they are."""
    keypoints: np.ndarray
    """(n, joints, 3): x, y and visibility. A joint of visibility 0 has no position."""
    polygons: Sequence[Outline] | None = None
    flip_index: Sequence[int] | None = None
    """For each joint, its counterpart in a mirror."""

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def extents(self) -> np.ndarray:
        """(n, 2): the boxes' widths and heights."""
        return self.boxes[:, 2:] - self.boxes[:, :2]

    def where(self, keep: np.ndarray) -> Objects:
        if keep.all():
            return self
        polygons = self.polygons and [self.polygons[row] for row in np.flatnonzero(keep).tolist()]
        columns: list[Any] = [getattr(self, name)[keep] for name in _COLUMNS]
        return Objects(*columns, polygons, self.flip_index)  # type: ignore[call-arg]

    def joined(self, other: Objects) -> Objects:
        pairs = ([getattr(self, name), getattr(other, name)] for name in _COLUMNS)
        columns: list[Any] = list(map(np.concatenate, pairs))
        polygons = None if self.polygons is None else [*self.polygons, *(other.polygons or ())]
        return Objects(*columns, polygons, self.flip_index)  # type: ignore[call-arg]

    def moved(self, matrix: Matrix, size: Size) -> Objects:
        """After a step with this mapping, clipped to its output of `size`. Every row stays."""
        if not len(self):
            return self
        a, b, c, d, e, f = matrix
        determinant = a * e - b * d
        linear = np.array([[e, -d], [-b, a]]) / determinant

        def move(points: np.ndarray) -> np.ndarray:
            return (points - (c, f)) @ linear

        if b or d or a < 0 or e < 0:
            corners = move(self.boxes[:, _CORNERS])
            boxes = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
        else:  # Most steps leave the corners in their order.
            boxes = move(self.boxes.reshape(-1, 2)).reshape(-1, 4)
        clipped = np.minimum(np.maximum(boxes, 0), (*size, *size))
        polygons = None if self.polygons is None else [[*map(move, own)] for own in self.polygons]
        for row, outline in enumerate(polygons or ()):
            if outline and (b or d or (clipped[row] != boxes[row]).any()):
                outline[:] = filter(len, (_clip_polygon(part, size) for part in outline))
                points = np.concatenate(outline or [np.zeros((1, 2))])
                clipped[row] = (*points.min(axis=0), *points.max(axis=0))
        keypoints = self.keypoints
        if keypoints.size:
            keypoints = keypoints[:, self._mirrored_joints()] if determinant < 0 else keypoints
            centres = move(keypoints[..., :2] + 0.5)
            is_seen = (keypoints[..., 2] > 0) & ((centres >= 0) & (centres < size)).all(axis=2)
            keypoints = np.where(
                is_seen[..., None], np.dstack([centres - 0.5, keypoints[..., 2]]), 0
            )
        areas = self.areas / abs(determinant)
        return Objects(
            clipped, self.classes, self.crowd, areas, keypoints, polygons, self.flip_index
        )

    def visible(self) -> Objects:
        """Without the objects of which nothing is left."""
        is_left: Any = (self.extents > 0).all(axis=1)
        if self.keypoints.size:
            is_left |= self.keypoints[..., 2].any(axis=1)
        return self.where(is_left)

    def _mirrored_joints(self) -> list[int]:
        count = self.keypoints.shape[1]
        if self.flip_index is None or len(self.flip_index) != count:
            raise DataError(
                f"mirroring needs a 'flip_index' that gives the counterpart of each of the {count} "
                "joints; set it on the data set, or as a DatasetMapper's keypoint_hflip_indices"
            )
        return list(self.flip_index)


def _clip_polygon(points: np.ndarray, size: Size) -> np.ndarray:
    """Cut away what lies beyond each edge of the image in turn."""
    for axis, edge, inward in (0, 0, 1), (1, 0, 1), (0, size.width, -1), (1, size.height, -1):
        depth = inward * (points[:, axis] - edge)
        is_inside = depth >= 0
        if not is_inside.all():
            crosses = is_inside != np.roll(is_inside, -1)
            share = depth / np.where(crosses, depth - np.roll(depth, -1), 1)
            crossings = points + share[:, None] * (np.roll(points, -1, axis=0) - points)
            points = np.stack([points, crossings], axis=1)[np.stack([is_inside, crosses], axis=1)]
    return points.clip(0, size)


@dataclass(frozen=True, slots=True)
class Targets:
    objects: Objects | None = None
    mask: Mask | None = None
    mask_fill: int = 0
    """The mask's value where a step uncovers something, unless its op gives another."""
    box_format: str = "XYXY_LABEL"
    """How the data set will write the boxes, once all ops have run."""

    def moved(self, matrix: Matrix, size: Size, mask_fill: int | None = None) -> Targets:
        objects = self.objects and self.objects.moved(matrix, size).visible()
        fill = self.mask_fill if mask_fill is None else mask_fill
        mask = self.mask and self.mask.moved(matrix, size, fill)
        return Targets(objects, mask, self.mask_fill, self.box_format)

    def joined(self, other: Targets) -> Targets:
        """With the objects of both."""
        if self.objects is None or other.objects is None:
            return self
        return replace(self, objects=self.objects.joined(other.objects))


BOX_FORMATS = tuple(
    pattern.format(prefix + layout)
    for pattern in ("LABEL_{}", "{}_LABEL")
    for prefix in ("", "NORMALIZED_")
    for layout in ("XYXY", "XYWH", "CXCYWH")
)


def box_rows(objects: Objects, box_format: str, size: Size) -> np.ndarray:
    """Float32 (n, 5): each box and its class, in one of BOX_FORMATS."""
    boxes = objects.boxes
    if "WH" in box_format:
        extents = objects.extents
        anchors = boxes[:, :2] + extents / 2 if "CXCY" in box_format else boxes[:, :2]
        boxes = np.hstack([anchors, extents])
    if "NORMALIZED" in box_format:
        boxes = boxes / (*size, *size)
    columns = [objects.classes[:, None], boxes]
    return np.hstack(columns if box_format.startswith("LABEL") else columns[::-1], dtype=np.float32)


@dataclass(frozen=True, slots=True)
class Unstacked:
    """A field whose length differs between samples. A batch holds a list of the arrays."""

    array: np.ndarray

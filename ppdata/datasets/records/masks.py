"""Moving a record's instance masks as its image was moved."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from ppdata.datasets.annotations import Polygons, Ragged
from ppdata.datasets.coco_shapes import MAX_COORDINATE, CocoShapes
from ppdata.datasets.records.instances import PolygonMasks
from ppdata.errors import DataError
from ppdata.geometry import Size
from ppdata.image.mask import Mask
from ppdata.image.steps import Matrix
from ppdata.targets import Objects, Outline

Moves = Sequence[tuple[Matrix, Size]]
"""Each step's mapping and output size. The first is the image as it is."""


def boxes_only(boxes: np.ndarray, polygons: Sequence[Outline] | None = None) -> Objects:
    """Objects whose classes are their row numbers."""
    count = len(boxes)
    columns = np.arange(count), np.zeros(count, bool), np.zeros(count), np.empty((count, 0, 3))
    return Objects(boxes, *columns, polygons)


def follow(objects: Objects, moves: Moves) -> Objects:
    for matrix, size in moves:
        objects = objects.moved(matrix, size)
    return objects


def polygon_masks(segmentations: Sequence[Any], moves: Moves) -> tuple[PolygonMasks, np.ndarray]:
    """The moved polygons, and the boxes around them."""
    if not all(isinstance(one, list | tuple) for one in segmentations):
        raise DataError("a mask that is no list of polygons needs the mask format 'bitmask'")
    outlines = _moved_outlines(segmentations, moves)
    masks = PolygonMasks([part.ravel() for part in outline] for outline in outlines)
    return masks, _bounds(outlines)


def bit_masks(segmentations: Sequence[Any], moves: Moves) -> tuple[np.ndarray, np.ndarray]:
    """Bool (n, height, width) masks, and the boxes around them. Polygons are drawn last."""
    width, height = moves[-1][1]
    masks = np.zeros((len(segmentations), height, width), bool)
    boxes = np.zeros((len(masks), 4))
    for mask, box, given in zip(masks, boxes, segmentations, strict=True):
        if not isinstance(given, list | tuple):
            moved = Mask.of(_pixels(given, moves[0][1]).view(np.uint8))
            for matrix, size in moves[1:]:
                moved = moved.moved(matrix, size, 0)
            mask[...] = moved.pixels()
        elif parts := _moved_outlines([given], moves)[0]:
            points = Ragged.from_lengths(np.concatenate(parts), list(map(len, parts)))
            mask[...] = Polygons(points, np.zeros(len(parts), int)).mask(0, width, height)
        columns, rows = (np.flatnonzero(mask.any(axis=axis)) for axis in (0, 1))
        if len(rows):
            box[:] = columns[0], rows[0], columns[-1] + 1, rows[-1] + 1
    return masks, boxes


def _pixels(given: Any, size: Size) -> np.ndarray:
    if isinstance(given, Mapping):
        text = msgspec.json.encode(
            {key: _plain(given.get(key)) for key in ("size", "counts")}, enc_hook=_plain
        )
        return CocoShapes(Ragged.from_bytes([text])).mask(0, *size)
    if np.shape(given) != size[::-1]:
        raise DataError(f"a segmentation must be polygons, RLE, or an array of shape {size[::-1]}")
    return np.asarray(given, bool)


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode("ascii")
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _moved_outlines(segmentations: Sequence[Any], moves: Moves) -> list[Outline]:
    outlines = [list(map(_points, parts)) for parts in segmentations]
    moved = follow(boxes_only(_bounds(outlines), outlines), moves).polygons or ()
    return [list(filter(_has_area, outline)) for outline in moved]


def _points(part: Any) -> np.ndarray:
    points = np.asarray(part, np.float64)
    if points.size % 2 or points.size < 6 or not np.abs(points).max() < MAX_COORDINATE:
        raise DataError(f"a polygon is x and y of three or more points, got {part!r:.100}")
    return points.reshape(-1, 2)


def _has_area(points: np.ndarray) -> bool:
    """Clipping leaves a line along the border of a polygon that only reaches around the image."""
    x, y = (points - points[0]).T
    twice_the_area = x[:-1] @ y[1:] - x[1:] @ y[:-1]
    return bool(abs(twice_the_area) > 1e-6)


def _bounds(outlines: Sequence[Outline]) -> np.ndarray:
    boxes = np.zeros((len(outlines), 4))
    for box, outline in zip(boxes, outlines, strict=True):
        if outline:
            points = np.concatenate(outline)
            box[:2], box[2:] = points.min(axis=0), points.max(axis=0)
    return boxes

"""The annotations of a whole data set, packed: forked workers would copy Python objects."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ppdata.errors import DataError


@dataclass(frozen=True)
class Ragged:
    """Many arrays in one: number `i` is `values[starts[i] : starts[i + 1]]`."""

    values: np.ndarray
    starts: np.ndarray

    @classmethod
    def from_lengths(cls, values: np.ndarray, lengths: Any) -> Ragged:
        return cls(values, np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))

    @classmethod
    def from_bytes(cls, items: Iterable[Any]) -> Ragged:
        """Pack byte strings, or anything else with a buffer of bytes."""
        items = list(items)
        lengths = np.fromiter(map(len, items), np.int64, len(items))
        return cls.from_lengths(np.frombuffer(b"".join(items), np.uint8), lengths)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, number: int) -> np.ndarray:
        return self.values[self.starts[number] : self.starts[number + 1]]


class Shapes:
    """The objects' outlines, by the objects' numbers in their reader's order.

    A reader may subclass this to keep them as its file has them, and parse one when it is asked.
    """

    def polygons(self, number: int) -> list[np.ndarray]:
        """The object's parts, each (k, 2) points with k >= 3, in the units of the boxes."""
        raise NotImplementedError

    def runs(self, number: int) -> dict[str, Any] | None:
        """The object's COCO run-length code, `{size, counts}` in either form, if it has one."""
        return None

    def mask(self, number: int, width: int, height: int) -> np.ndarray:
        """The object's pixels as a bool (height, width) array, as pycocotools draws them."""
        return self.union([number], width, height)

    def union(self, numbers: Iterable[int], width: int, height: int) -> np.ndarray:
        """Like `mask`, for several objects together."""
        from pycocotools import mask as coco_mask

        codes: list[Any] = []
        for number in numbers:
            code: Any = self.runs(number)
            if code is None:
                parts: Any = [part.ravel().tolist() for part in self.polygons(number)]
                codes += coco_mask.frPyObjects(parts, height, width) if parts else []
            elif list(code["size"]) != [height, width]:
                raise DataError(
                    f"a run-length mask is {code['size']}, and its image [{height}, {width}]"
                )
            else:
                is_plain = isinstance(code["counts"], list)
                codes.append(coco_mask.frPyObjects(code, height, width) if is_plain else code)
        if not codes:
            return np.zeros((height, width), bool)
        return coco_mask.decode(coco_mask.merge(codes)).view(bool)


@dataclass(frozen=True)
class Polygons(Shapes):
    points: Ragged
    """For each polygon, its (k, 2) points."""
    owners: np.ndarray
    """For each polygon, its object's number; ascending."""

    def polygons(self, number: int) -> list[np.ndarray]:
        parts = range(*self.owners.searchsorted([number, number + 1]))
        return [self.points[part] for part in parts]


_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["images", "classes", "numbers"], np.int64),
    **dict.fromkeys(["boxes", "areas", "keypoints"], np.float32),
    **dict.fromkeys(["crowd", "difficult"], bool),
}
"""The fields that have one row for each object, and their types."""
_ABSENT: Any = None


@dataclass(frozen=True)
class Annotations:
    """One row for each object. Give the rows in any order; they are grouped by image, stably.

    Coordinates are pixels from the top-left corner of the image, or, with `relative`, shares of
    its width and height. Boxes may overshoot: they are clipped when a sample is made.
    """

    image_count: int
    class_names: Sequence[str]
    images: np.ndarray
    """Each object's image, as a position in the data set's file list."""
    boxes: np.ndarray
    """Left, top, right, bottom."""
    classes: np.ndarray
    """Positions in `class_names`."""
    crowd: np.ndarray = _ABSENT
    difficult: np.ndarray = _ABSENT
    areas: np.ndarray = _ABSENT
    """In pixels. Where this is not given, or NaN, the box's area counts."""
    keypoints: np.ndarray = _ABSENT
    """(objects, joints, 3): x, y and 0 unlabelled, 1 hidden or 2 visible."""
    numbers: np.ndarray = _ABSENT
    """Each object's number in `shapes`; by default, its position as given."""
    shapes: Shapes | None = None
    image_ids: np.ndarray | None = None
    """For each image, the file's own id: an array of integers or of strings."""
    sizes: np.ndarray | None = None
    """For each image, the stated (width, height), or zeros. It is checked against the pixels."""
    relative: bool = False
    starts: np.ndarray = field(init=False)
    """The objects of image `i` are the rows from `starts[i]` to `starts[i + 1]`."""

    def __post_init__(self) -> None:
        count = len(self.images)
        defaults = {
            "crowd": np.zeros(count, bool),
            "difficult": np.zeros(count, bool),
            "areas": np.full(count, np.nan, np.float32),
            "keypoints": np.empty((count, 0, 3), np.float32),
            "numbers": np.arange(count),
        }
        images = np.asarray(self.images, np.int64)
        is_grouped = (images[1:] >= images[:-1]).all()
        order = slice(None) if is_grouped else images.argsort(kind="stable")
        for name, dtype in _COLUMNS.items():
            given = getattr(self, name)
            column = np.asarray(defaults[name] if given is None else given, dtype)
            column = (column.reshape(count, 4) if name == "boxes" else column)[order]
            column.flags.writeable = False
            object.__setattr__(self, name, column)
        object.__setattr__(self, "class_names", tuple(self.class_names))
        starts = self.images.searchsorted(np.arange(self.image_count + 1))
        object.__setattr__(self, "starts", starts)

    def rows(self, image: int) -> slice:
        return slice(self.starts[image], self.starts[image + 1])

    def counts(self, where: Any = slice(None)) -> np.ndarray:
        """For each image, how many of its objects `where` picks."""
        return np.bincount(self.images[where], minlength=self.image_count)

    def extents(self) -> np.ndarray:
        """(objects, 2): the boxes' widths and heights, inside their images where that is known."""
        limits: Any = 1 if self.relative else np.inf
        if self.sizes is not None and not self.relative:
            limits = np.where(self.sizes > 0, self.sizes, np.inf).astype(np.float32)[self.images]
        return np.maximum(np.minimum(self.boxes[:, 2:], limits) - self.boxes[:, :2].clip(0), 0)

    def with_objects(self, keep: np.ndarray) -> Annotations:
        """Only the objects that a bool array picks."""
        if keep.all():
            return self
        return replace(self, **{name: getattr(self, name)[keep] for name in _COLUMNS})

    def with_images(self, keep: np.ndarray) -> Annotations:
        """Only the images that a bool array picks, renumbered."""
        kept = self.with_objects(keep[self.images])
        return replace(
            kept,
            image_count=int(keep.sum()),
            images=(np.cumsum(keep) - 1)[kept.images],
            image_ids=None if self.image_ids is None else self.image_ids[keep],
            sizes=None if self.sizes is None else self.sizes[keep],
        )

    def with_classes(self, names: Sequence[str]) -> Annotations:
        """Only the objects of these classes, numbered by their position in `names`."""
        positions = {name: position for position, name in enumerate(names)}
        return self.renumbered([positions.get(name, -1) for name in self.class_names], names)

    def renumbered(self, positions: Sequence[int], names: Sequence[str]) -> Annotations:
        """With each class at its new position in `names`, or left out where that is -1."""
        classes = np.array(positions, np.int64)[self.classes]
        return replace(self, class_names=names, classes=classes).with_objects(classes >= 0)

    def digest(self) -> bytes:
        digest = hashlib.sha256()
        for column in (self.starts, self.boxes, self.classes, self.crowd, self.keypoints):
            digest.update(column.tobytes())
        return digest.digest()

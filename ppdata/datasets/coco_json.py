"""Parsing COCO annotation files."""

import gc
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from ppdata.datasets.annotations import Annotations, Ragged
from ppdata.datasets.coco_shapes import MAX_COORDINATE, CocoShapes
from ppdata.datasets.jsonfile import read_json
from ppdata.datasets.tolerance import is_tolerating, refuse
from ppdata.errors import DataError

_Id = int | float | str
_Side = Annotated[float, msgspec.Meta(ge=0, lt=1 << 31)]
_ABSENT = msgspec.Raw(b"null")
_NO_BOX = (math.nan,) * 4


class Category(msgspec.Struct):
    id: int
    name: str | int | None = None
    supercategory: Any = None
    keypoints: list[str | int] | None = None

    @property
    def title(self) -> str:
        return str(self.id if self.name is None else self.name)


class _Image(msgspec.Struct):
    id: _Id
    file_name: str | None = None
    width: _Side | None = None
    height: _Side | None = None


class _Object(msgspec.Struct, gc=False):
    image_id: _Id
    category_id: int
    bbox: tuple[float | None, ...] | None = None
    area: float | None = None
    iscrowd: bool | Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    # Nine tenths of a file. They stay text until somebody needs them.
    segmentation: msgspec.Raw = _ABSENT
    keypoints: msgspec.Raw = _ABSENT


class _Content(msgspec.Struct):
    images: list[_Image]
    categories: list[Category]
    annotations: list[_Object] | None = None


class CocoFile(NamedTuple):
    file_names: list[str]
    categories: list[Category]
    """Sorted by id; the table's classes are positions here."""
    annotations: Annotations
    """Its `numbers` are positions in the file's `annotations`."""
    removed: dict[str, int]
    """What was left out, by description."""

    def with_categories(self, ids: Sequence[int]) -> "CocoFile":
        """Only the objects of these categories, in this order. An unknown id has no objects."""
        known = {category.id: category for category in self.categories}
        categories = [known.get(id_, Category(id_)) for id_ in ids]
        positions = {id_: position for position, id_ in enumerate(ids)}
        names = [category.title for category in categories]
        table = self.annotations.renumbered([positions.get(id_, -1) for id_ in known], names)
        others = {"objects of other categories": len(self.annotations.boxes) - len(table.boxes)}
        return CocoFile(self.file_names, categories, table, self.removed | others)


def read_coco(path: str, *, shapes: bool = True, keypoints: bool = False) -> CocoFile:
    """The images in the file's order, and their objects. `shapes` keeps polygons and RLE."""
    with no_garbage_collection():
        content = read_json(path, _Content)
        if is_tolerating():
            content.annotations = _good_objects(content, keypoints, path)
        try:
            return _packed(content, shapes, keypoints)
        except ValueError as error:
            raise DataError(f"{path}: {error}") from None


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """The collector would walk the same million records again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _good_objects(content: _Content, with_keypoints: bool, path: str) -> list[_Object]:
    """Finds the bad ones by halving, since the checks work on many objects at once."""

    def good(objects: list[_Object], first: int) -> list[_Object]:
        try:
            _boxes(objects)
            _classes(objects, content.categories)
            if with_keypoints and any(category.keypoints for category in content.categories):
                _keypoints(objects, content.categories)
        except ValueError as error:
            if half := len(objects) // 2:
                return good(objects[:half], first) + good(objects[half:], first + half)
            refuse(DataError(f"{path}: {str(error).replace('[0]', f'[{first}]', 1)}"))
            return []
        return objects

    return good(content.annotations or [], 0)


def _packed(content: _Content, with_shapes: bool, with_keypoints: bool) -> CocoFile:
    objects = content.annotations or []
    categories = _sorted_categories(content.categories)
    ids = [_plain_id(image.id) for image in content.images]
    images = _image_positions(objects, ids)
    if objects and (images < 0).all():
        raise ValueError(f"no image has the id {objects[0].image_id!r}, or any other image_id")
    joints = _keypoints(objects, categories) if with_keypoints else None
    boxes = _boxes(objects)
    areas = np.array([item.area for item in objects], np.float64)
    are_integers = all(isinstance(id_, int) and abs(id_) < 1 << 63 for id_ in ids)
    table = Annotations(
        image_count=len(ids),
        class_names=[category.title for category in categories],
        images=np.maximum(images, 0),
        boxes=boxes,
        classes=_classes(objects, categories),
        crowd=np.array([item.iscrowd for item in objects], bool),
        areas=np.where((areas > 0) & (areas < MAX_COORDINATE**2), areas, np.nan),
        keypoints=joints,  # type: ignore[arg-type]
        shapes=_shapes(objects) if with_shapes else None,
        image_ids=np.array(ids, np.int64 if are_integers else str),
        sizes=np.array([_size(image) for image in content.images], np.int64).reshape(-1, 2),
    )
    removed = {"objects of images that are not listed": int((images < 0).sum())}
    names = list(map(_file_name, content.images, ids))
    return CocoFile(names, categories, table.with_objects(images[table.numbers] >= 0), removed)


def _plain_id(id_: _Id) -> int | str:
    if isinstance(id_, float):
        return int(id_) if id_.is_integer() else str(id_)
    return id_


def _file_name(image: _Image, id_: int | str) -> str:
    return image.file_name.replace("\\", "/") if image.file_name else f"{id_:0>12}.jpg"


def _size(image: _Image) -> tuple[int, int]:
    return (round(image.width), round(image.height)) if image.width and image.height else (0, 0)


def _sorted_categories(categories: list[Category]) -> list[Category]:
    by_id: dict[int, Category] = {}
    for category in categories:
        if (first := by_id.setdefault(category.id, category)).title != category.title:
            raise ValueError(f"category {first.id} is both {first.title!r} and {category.title!r}")
    return [by_id[id_] for id_ in sorted(by_id)]


def _image_positions(objects: list[_Object], ids: list[int | str]) -> np.ndarray:
    """For each object, its image's position, or -1. The ids 7 and "7" are the same."""
    by_text = {str(id_): position for position, id_ in enumerate(ids)}
    if len(by_text) < len(ids):
        repeated = Counter(map(str, ids)).most_common(1)[0][0]
        raise ValueError(f"several images have the id {repeated}")
    wanted = [item.image_id for item in objects]
    positions = {id_: by_text.get(str(_plain_id(id_)), -1) for id_ in set(wanted)}
    return np.fromiter(map(positions.__getitem__, wanted), np.int64, len(wanted))


def _classes(objects: list[_Object], categories: list[Category]) -> np.ndarray:
    positions = {category.id: position for position, category in enumerate(categories)}
    classes = np.array([positions.get(item.category_id, -1) for item in objects], np.int64)
    for number in np.flatnonzero(classes < 0):
        id_ = objects[number].category_id
        raise ValueError(f"annotations[{number}] has category_id {id_}, which 'categories' lacks")
    return classes


def _shapes(objects: list[_Object]) -> CocoShapes:
    return CocoShapes(Ragged.from_bytes([item.segmentation for item in objects]))


def _boxes(objects: list[_Object]) -> np.ndarray:
    given = [item.bbox or _NO_BOX for item in objects]
    for number in np.flatnonzero(np.fromiter(map(len, given), np.int64, len(given)) != 4).tolist():
        raise ValueError(f"annotations[{number}]: expected [x, y, w, h], got {given[number]!s:.99}")
    boxes = np.fromiter(chain.from_iterable(given), np.float64, 4 * len(given)).reshape(-1, 4)
    for number in np.flatnonzero(~(np.abs(boxes) < MAX_COORDINATE).all(axis=1)).tolist():
        boxes[number] = _box_from_outline(objects[number], number)
    boxes[:, 2:] += boxes[:, :2]
    # Some tools write a negative width for a box that was dragged to the left.
    return np.hstack(
        [np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])]
    )


def _box_from_outline(item: _Object, number: int) -> np.ndarray:
    with suppress(DataError):
        if (box := _shapes([item]).bounds(0)) is not None:
            return box
    with suppress(ValueError, msgspec.DecodeError):
        joints = np.reshape(_decode_numbers(item.keypoints) or [], (-1, 3))
        if (np.abs(joints) < MAX_COORDINATE).all() and len(seen := joints[joints[:, 2] > 0, :2]):
            return np.concatenate([seen.min(axis=0), np.ptp(seen, axis=0)])
    raise ValueError(f"annotations[{number}] has no usable bbox, and no outline to take one from")


_decode_numbers = msgspec.json.Decoder(list[float] | None, strict=False).decode


def _keypoints(objects: list[_Object], categories: list[Category]) -> np.ndarray:
    count = max((len(category.keypoints or ()) for category in categories), default=0)
    if not count:
        raise ValueError("no category has a list of 'keypoints'")
    joints = np.zeros((len(objects), 3 * count))
    for number, item in enumerate(objects):
        try:
            if values := _decode_numbers(item.keypoints):
                joints[number] = np.reshape(values, 3 * count)
        except (ValueError, msgspec.DecodeError):
            problem = f"expected x, y and v for each of {count} keypoints"
            raise ValueError(f"annotations[{number}]: {problem}") from None
    for number in np.flatnonzero(~(np.abs(joints) < MAX_COORDINATE).all(axis=1)).tolist():
        raise ValueError(f"annotations[{number}] has a keypoint past {MAX_COORDINATE:,}")
    return joints.reshape(len(objects), count, 3)

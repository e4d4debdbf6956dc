"""From a record to a model's input: the work of detectron2's default mapper."""

from __future__ import annotations

import operator
import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Literal

import numpy as np
import PIL.Image
from pydantic import NonNegativeInt, PositiveInt

from ppdata.datasets.mask_files import decode_mask
from ppdata.datasets.records.instances import Instances, corners_of
from ppdata.datasets.records.masks import Moves, bit_masks, boxes_only, follow, polygon_masks
from ppdata.errors import ConfigError, DataError, annotate
from ppdata.geometry import Size
from ppdata.image.lazy import Form, Image
from ppdata.image.mask import Mask
from ppdata.image.sources import File, Pixels
from ppdata.image.steps import Matrix, with_channel_axis
from ppdata.ops.chain import Chain
from ppdata.ops.context import Context, context_alone
from ppdata.params import checked
from ppdata.sample import Sample
from ppdata.targets import Objects, Targets

ImageFormat = Literal["BGR", "RGB", "L", "HSV", "YCbCr", "YUV-BT.601"]
MaskFormat = Literal["polygon", "bitmask"]

_RGB_TO_YUV = np.array(
    [[0.299, 0.587, 0.114], [-0.14713, -0.28886, 0.436], [0.615, -0.51499, -0.10001]]
)
_UNMOVED = (1, 0, 0, 0, 1, 0)
_CENTRE = (0.5, 0.5, 0)
"""A record has a keypoint at its pixel's centre, and `Objects` at the index."""
_IGNORE_LABEL = 255
_LEAST_SIDE = 1e-5


class SizeMismatchError(DataError):
    """An image has another size than its record or its label image."""


@dataclass(frozen=True, slots=True)
class _Trail(Targets):
    """Also notes each move, for the instance masks and proposals to follow afterwards."""

    moves: Moves = ()

    def moved(self, matrix: Matrix, size: Size, mask_fill: int | None = None) -> _Trail:
        moved = Targets.moved(self, matrix, size, mask_fill)
        moves = (*self.moves, (matrix, size))
        return replace(self, objects=moved.objects, mask=moved.mask, moves=moves)


class RecordMapper:
    """Reads a record's image, and applies ops to it and to all that is annotated on it."""

    @checked
    def __init__(
        self,
        is_train: bool,
        *,
        augmentations: Any,
        image_format: ImageFormat,
        use_instance_mask: bool = False,
        use_keypoint: bool = False,
        instance_mask_format: MaskFormat = "polygon",
        keypoint_hflip_indices: list[NonNegativeInt] | None = None,
        precomputed_proposal_topk: PositiveInt | None = None,
        recompute_boxes: bool = False,
    ) -> None:
        if recompute_boxes and not use_instance_mask:
            raise ConfigError("it needs use_instance_mask", "recompute_boxes")
        if (joints := keypoint_hflip_indices) and sorted(joints) != list(range(len(joints))):
            raise ConfigError("expected each joint's number once", "keypoint_hflip_indices")
        self.is_train, self.image_format = is_train, image_format
        self.chain = Chain(augmentations, "augmentations")
        self.use_instance_mask, self.instance_mask_format = use_instance_mask, instance_mask_format
        self.use_keypoint, self.keypoint_hflip_indices = use_keypoint, keypoint_hflip_indices
        self.proposal_topk, self.recompute_boxes = precomputed_proposal_topk, recompute_boxes
        # Cached pixels depend on the format too.
        self.chain.recipe = zlib.crc32(image_format.encode(), self.chain.recipe)

    def __call__(self, dataset_dict: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return self.apply(dataset_dict, context_alone())
        except DataError as error:
            annotate(error, f"while mapping {dataset_dict.get('file_name')}")
            raise

    def apply(self, given: Any, context: Context, image: Any = None) -> dict[str, Any]:
        """`image` is the record's file, if the caller has opened it."""
        if not isinstance(given, Mapping) or not given.get("file_name"):
            raise DataError(f"expected a record with a 'file_name', got {given!r:.100}")
        record = dict(given)
        image = self._decoded(
            image or Image(File(os.fspath(given["file_name"])), Form.BYTES), record
        )
        annotations = record.pop("annotations", None)
        wanted = [one for one in annotations or () if self.is_train and not one.get("iscrowd")]
        mask = _label_image(record.pop("sem_seg_file_name", None), image.size)
        start = _Trail(self._objects(wanted), mask, _IGNORE_LABEL).moved(_UNMOVED, image.size)
        sample = self.chain(Sample(image, targets=start), context)
        trail = sample.targets
        if not isinstance(trail, _Trail) or trail.objects is None:
            raise DataError("an augmentation replaced the targets rather than moving them")
        record["image"] = sample.image.write_planes()
        if trail.mask is not None:
            record["sem_seg"] = trail.mask.pixels().astype(np.int64)
        if self.proposal_topk and "proposal_boxes" in record:
            record["proposals"] = _proposals(record, trail.moves, self.proposal_topk)
        if self.is_train and annotations is not None:
            record["instances"] = self._instances(wanted, trail.objects, trail.moves)
        return record

    def _decoded(self, image: Image, record: dict[str, Any]) -> Image:
        """Also checks the record's size, and fills it in."""
        file, (width, height) = image.source, map(record.get, ("width", "height"))
        assert isinstance(file, File)
        file.recipe = self.chain.recipe
        file.stated_size = Size(int(width), int(height)) if width and height else None
        image = image.decode("cv2", bgr=self.image_format == "BGR")
        size = image.size
        if (stated := Size(int(width or size.width), int(height or size.height))) != size:
            raise SizeMismatchError(f"{file.origin!s} is {size}, but its record says {stated}")
        record["width"], record["height"] = size
        if self.image_format in ("BGR", "RGB"):
            return image
        if self.image_format == "YUV-BT.601":
            pixels = (image.pixels() @ (_RGB_TO_YUV.T / 255)).astype(np.float32)
        else:
            pixels = np.asarray(PIL.Image.fromarray(image.pixels()).convert(self.image_format))
        return Image(Pixels(with_channel_axis(pixels)), Form.HWC)

    def _objects(self, annotations: Sequence[Mapping[str, Any]]) -> Objects:
        for key in ("bbox", "bbox_mode", "category_id"):
            if not all(key in one for one in annotations):
                raise DataError(f"an annotation has no {key!r}")
        boxes = [corners_of([one["bbox"]], one["bbox_mode"]) for one in annotations]
        objects = boxes_only(np.concatenate(boxes or [np.empty((0, 4))]))
        if self.use_keypoint:
            flip_index = self.keypoint_hflip_indices
            keypoints = _keypoints(annotations, len(flip_index or ()))
            objects = replace(objects, keypoints=keypoints, flip_index=flip_index)
        # Moving would turn a box with swapped corners into a proper one.
        return objects.where(_is_proper(objects.boxes))

    def _instances(self, annotations: Sequence[Any], objects: Objects, moves: Moves) -> Instances:
        left = [annotations[row] for row in objects.classes.tolist()]
        boxes, keep = objects.boxes, np.ones(len(left), bool)
        fields: dict[str, Any] = {}
        has_masks = not annotations or any("segmentation" in one for one in annotations)
        if self.use_instance_mask and has_masks:
            move = polygon_masks if self.instance_mask_format == "polygon" else bit_masks
            given = [one.get("segmentation") for one in left]
            fields["gt_masks"], bounds = move([[] if s is None else s for s in given], moves)
            boxes, keep = bounds if self.recompute_boxes else boxes, _is_proper(bounds)
        if objects.keypoints.shape[1]:
            joints = objects.keypoints
            fields["gt_keypoints"] = (joints + (joints[..., 2:] > 0) * _CENTRE).astype(np.float32)
        classes = np.array([operator.index(one["category_id"]) for one in left], np.int64)
        fields = {"gt_boxes": boxes.astype(np.float32), "gt_classes": classes, **fields}
        keep &= _is_proper(boxes)
        if not keep.all():
            fields = {name: _rows(value, keep) for name, value in fields.items()}
        return Instances(moves[-1][1][::-1], **fields)


def _is_proper(boxes: np.ndarray) -> Any:
    return (boxes[:, 2:] - boxes[:, :2] > _LEAST_SIDE).all(axis=1)


def _rows(values: Any, keep: np.ndarray) -> Any:
    return values[keep] if isinstance(values, np.ndarray) else type(values)(compress(values, keep))


def _keypoints(annotations: Sequence[Mapping[str, Any]], count: int) -> np.ndarray:
    given = [np.asarray(one.get("keypoints", ()), np.float64) for one in annotations]
    count = count or max((values.size // 3 for values in given), default=0)
    joints = np.zeros((len(given), count, 3))
    for row, values in zip(joints, given, strict=True):
        if values.size not in (0, row.size):
            raise DataError(f"expected x, y and v of {count} keypoints, got {values.size} numbers")
        if values.size:
            row[...] = values.reshape(count, 3) - _CENTRE
    return joints


def _label_image(path: Any, size: Size) -> Mask | None:
    if path is None:
        return None
    try:
        labels = decode_mask(File(os.fspath(path)).read())
    except DataError as error:
        annotate(error, os.fspath(path))
        raise
    if (own := Size(*labels.T.shape)) != size:
        raise SizeMismatchError(f"{path} is {own}, but its image is {size}")
    return Mask.of(labels)


def _proposals(record: dict[str, Any], moves: Moves, count: int) -> Instances:
    boxes = corners_of(record.pop("proposal_boxes"), record.pop("proposal_bbox_mode", 0))
    scores = np.asarray(record.pop("proposal_objectness_logits"), np.float32)
    if scores.shape != (len(boxes),):
        raise DataError(f"{len(boxes):,} proposal boxes have scores of shape {scores.shape}")
    moved = follow(boxes_only(boxes), moves).boxes
    rows = np.flatnonzero(_is_proper(boxes) & _is_proper(moved))[:count]
    fields = {"proposal_boxes": moved[rows].astype(np.float32), "objectness_logits": scores[rows]}
    return Instances(moves[-1][1][::-1], **fields)

"""Batch ops that give batches with targets their final shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Literal

import cv2
import numpy as np
from pydantic import PositiveInt

from ppdata.errors import ConfigError, DataError, config_path
from ppdata.geometry import Size, random_int
from ppdata.image.lazy import Image
from ppdata.image.normalize import Normalize
from ppdata.image.steps import Resize
from ppdata.ops.batch import BatchOp, Fields, as_batch_op
from ppdata.ops.chain import build_ops
from ppdata.ops.context import BatchResize, Context, context_alone
from ppdata.ops.interpolation import interpolation_name
from ppdata.ops.switches import Switches, nested_ops
from ppdata.ops.tasks.shared import Side
from ppdata.registry import BATCH_OPS, register_batch_op
from ppdata.sample import Sample


class Collate(BatchOp):
    def __call__(self, samples: Sequence[Any]) -> Any:
        """Work alone, from a list of samples to a batch."""
        fields = [_gather(column) for column in zip(*samples, strict=True)]
        return self.apply(fields, context_alone(switched_off=Switches([self]).off))


def _gather(column: Sequence[Any]) -> Any:
    """What the loader makes of one field. Two axes may be boxes, which it never stacks."""
    first = column[0]
    if isinstance(first, dict):
        return {key: [value[key] for value in column] for key in first}
    if isinstance(first, tuple | list):
        return [np.stack(parts) for parts in zip(*column, strict=True)]
    is_boxes = np.ndim(first) == 2 and first.shape[1] == 5
    return list(column) if is_boxes or isinstance(first, str) else np.stack(column)


class BatchResizer(Collate):
    """Chooses one size for a batch's images. The data set makes them in that size at once."""

    change_frequency: int = 1

    def draw(self, rng: np.random.Generator) -> BatchResize | None:
        raise NotImplementedError


def find_resizer(batch_ops: BatchOp | None) -> BatchResizer | None:
    return next((op for op in nested_ops([batch_ops]) if isinstance(op, BatchResizer)), None)


def resize_for_batch(sample: Sample, chosen: BatchResize) -> Sample:
    """Resizes before a final normalisation, where the pixels are still bytes."""
    image, size = sample.image, chosen.size_for(sample.size)
    if size == sample.size:
        return sample
    count = len(image.steps)
    while count and isinstance(image.steps[count - 1], Normalize):
        count -= 1
    sample = sample.with_image(Image(image.source, image.form, image.steps[:count], image.size))
    sample = sample.then(Resize(size, chosen.interpolation, "cv2"))
    return reduce(Sample.then, image.steps[count:], sample)


def _pick(options: Sequence[Any], rng: np.random.Generator) -> Any:
    return options[random_int(rng, 0, len(options) - 1)]


def _is_box_lists(field: Any) -> bool:
    return type(field) is list and np.ndim(field[0]) == 2


def _numbered(boxes: Any) -> np.ndarray:
    """Every image's rows in one array, each behind its image's position in the batch."""
    if isinstance(boxes, np.ndarray) and boxes.ndim == 3:  # A user's data set pads with zeros.
        boxes = [rows[rows.any(axis=1)] for rows in boxes]
    if not _is_box_lists(boxes):
        raise DataError("expected samples of an image and an (objects, 5) array of boxes")
    positions = np.repeat(np.arange(len(boxes)), list(map(len, boxes)))
    return np.hstack([positions[:, None], np.concatenate(boxes)], dtype=np.float32)


@register_batch_op
@dataclass(frozen=True)
class DetectionCollateFN(Collate):
    """Gives float32 images, and float32 (M, 6) rows: the image's position, then its five columns.

    M may be 0. Crowd boxes are left out, and the data set's other `output_fields` follow.
    """

    def apply(self, fields: Fields, context: Context) -> Fields:
        if len(fields) < 2:
            raise DataError("expected samples of an image and its boxes")
        images, boxes, *others = fields
        crowds = next(filter(_is_box_lists, others), [np.empty((0, 5))])
        others = [field for field in others if not _is_box_lists(field)]
        images = images if images.dtype.kind == "f" else images.astype(np.float32)
        return [images, _numbered(boxes), *self._crowd_fields(crowds), *others]

    def _crowd_fields(self, crowds: list[np.ndarray]) -> Fields:
        return []


@register_batch_op
class CrowdDetectionCollateFN(DetectionCollateFN):
    """DetectionCollateFN, with `{"crowd_targets": (K, 6)}` as the third field."""

    def _crowd_fields(self, crowds: list[np.ndarray]) -> Fields:
        return [{"crowd_targets": _numbered(crowds)}]


@register_batch_op
@dataclass(frozen=True)
class PPYoloECollateFN(DetectionCollateFN, BatchResizer):
    """DetectionCollateFN, after stretching a batch's images and boxes to one random square.

    Its side is one of `random_resize_sizes`. `random_resize_modes` are OpenCV's codes: 0 nearest,
    1 bilinear, 2 bicubic, 3 area and 4 Lanczos.
    """

    random_resize_sizes: tuple[Side, ...] | None = None
    random_resize_modes: tuple[Literal[0, 1, 2, 3, 4], ...] | None = None

    def draw(self, rng: np.random.Generator) -> BatchResize | None:
        if not self.random_resize_sizes:
            return None
        side, mode = (
            _pick(self.random_resize_sizes, rng),
            _pick(self.random_resize_modes or [1], rng),
        )
        return BatchResize(side, interpolation_name(mode, "cv2"))

    def apply(self, fields: Fields, context: Context) -> Fields:
        chosen = context.batch_resize
        if self.random_resize_sizes and not (chosen and fields[0].shape[2:] == (chosen.side,) * 2):
            raise DataError("'random_resize_sizes' needs ppdata's loader and detection data sets")
        return super().apply(fields, context)


@register_batch_op
class CrowdDetectionPPYoloECollateFN(PPYoloECollateFN, CrowdDetectionCollateFN):
    """PPYoloECollateFN, with `{"crowd_targets": (K, 6)}` as the third field."""


@register_batch_op
@dataclass(frozen=True)
class KeypointsCollate(Collate):
    """Gives stacked images and targets, and a mapping of lists with one array for each image.

    The loader does so anyway.
    """

    def apply(self, fields: Fields, context: Context) -> Fields:
        return fields


@register_batch_op
@dataclass(frozen=True)
class ComposedCollateFunction(Collate):
    """Run the batch ops `functions` in order."""

    functions: Any

    def check(self) -> None:
        _ = self.ops

    @cached_property
    def ops(self) -> tuple[BatchOp, ...]:
        with config_path("functions"):
            return tuple(map(as_batch_op, build_ops(self.functions, (BATCH_OPS,))))

    @property
    def runs_user_code(self) -> bool:
        return any(op.runs_user_code for op in self.ops)

    def apply(self, fields: Fields, context: Context) -> Fields:
        for op in self.ops:
            fields = op.apply(fields, context)
        return fields


@register_batch_op
@dataclass(frozen=True)
class MultiScaleCollateFunction(BatchResizer):
    """Resize a batch, with its targets, to a long side that changes every `change_frequency` steps.

    Both sides become multiples of `image_size_steps`. The long one lies between `min_image_size`
    and `max_image_size`, by default two thirds and three halves of `target_size`.
    """

    target_size: Side | None = None
    min_image_size: Side | None = None
    max_image_size: Side | None = None
    image_size_steps: PositiveInt = 32
    change_frequency: PositiveInt = 10

    def check(self) -> None:
        if not (self.target_size or (self.min_image_size and self.max_image_size)):
            raise ConfigError("give 'target_size', or 'min_image_size' and 'max_image_size'")
        if not self._sides:
            raise ConfigError(f"no multiple of {self.image_size_steps} lies between the limits")

    @cached_property
    def _sides(self) -> range:
        target, step = self.target_size or 0, self.image_size_steps
        low, high = (
            self.min_image_size or target * 2 // 3 or 1,
            self.max_image_size or target * 3 // 2,
        )
        return range(low + -low % step, high + 1, step)

    def draw(self, rng: np.random.Generator) -> BatchResize:
        return BatchResize(_pick(self._sides, rng), multiple=self.image_size_steps)

    def apply(self, fields: Fields, context: Context) -> Fields:
        images, *others = fields
        count, channels, height, width = images.shape
        size = (context.batch_resize or self.draw(context.rng)).size_for(Size(width, height))
        if size == (width, height):
            return fields
        if not all(_is_labels(field, count) for field in others):
            raise DataError("only ppdata's loader and data sets can resize targets with a batch")
        planes = [cv2.resize(plane, size) for plane in images.reshape(-1, height, width)]
        return [np.reshape(planes, (count, channels, size.height, size.width)), *others]


def _is_labels(field: Any, count: int) -> bool:
    """Whether a field holds a class or a row of weights for each image, and so no places."""
    return isinstance(field, np.ndarray) and field.ndim <= 2 and len(field) == count

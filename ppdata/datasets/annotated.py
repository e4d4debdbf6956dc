"""The bases of the detection, segmentation and keypoint data sets.

A reader takes its own parameters and `**options`, and hands the options on unread, with a
FileList and an annotation table or a way to load masks.
"""

from __future__ import annotations

import hashlib
import logging
import operator
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np

from ppdata.datasets.annotated_options import (
    DetectionOptions,
    KeypointsOptions,
    Options,
    SegmentationOptions,
)
from ppdata.datasets.annotations import Annotations
from ppdata.datasets.base import Dataset
from ppdata.datasets.files import FileList
from ppdata.errors import BadSampleError, ConfigError, DataError, config_path, unknown_name
from ppdata.geometry import Size
from ppdata.image.floats import to_floats
from ppdata.image.lazy import Form, Image
from ppdata.image.mask import Mask
from ppdata.image.sources import File, Pixels
from ppdata.ops.base import Op
from ppdata.ops.chain import Chain, build_op
from ppdata.ops.collates import resize_for_batch
from ppdata.ops.context import Context, context_alone
from ppdata.ops.decoding import DecodeImage
from ppdata.ops.heatmaps import TARGET_GENERATORS, DEKRTargetsGenerator
from ppdata.ops.normalize import NormalizeImage
from ppdata.ops.switches import Switches
from ppdata.ops.tasks.detection import FitWithin
from ppdata.registry import construct
from ppdata.sample import Sample
from ppdata.targets import Objects, Targets, Unstacked, box_rows

logger = logging.getLogger("ppdata")

_IMAGENET_STATISTICS = NormalizeImage()
_OTHER_SIDE = {"left": "right", "right": "left"}


class AnnotatedFiles(Dataset):
    """Images with targets. A DecodeImage that comes first among the ops replaces `decode`."""

    def __init__(self, images: FileList, options: Options, decode: DecodeImage, *later: Op) -> None:
        self.images = images
        self.chain = chain = options.chain()
        self.transforms = chain.ops
        if chain.ops and isinstance(chain.ops[0], DecodeImage):
            decode = chain.ops[0]
        self.loading = Chain([decode, *later], "loading")
        """What a partner gets too."""
        chain.follow(self.loading)

    def __len__(self) -> int:
        return len(self.images)

    def describe(self, index: int) -> str:
        return self.images[index]

    def candidates(self, with_objects: bool) -> Any:
        return range(len(self))

    def sample(self, index: int, context: Context) -> Sample:
        """An image and its targets, before the ops."""
        image = self.images.open(index, context)
        file = image.source
        assert isinstance(file, File)
        file.recipe = self.chain.recipe
        decode, *later = self.loading.ops
        sample = decode.apply(Sample(image), context)
        sample.targets = self._targets(index, file, context)
        for op in later:
            sample = op.apply(sample, context)
        if isinstance(sample.image.source, File):
            sample.image.source.settled = sample.image.steps
        return sample

    def item(self, index: int, context: Context) -> Any:
        context.pool = self
        sample = self.chain(self.sample(index, context), context)
        if context.batch_resize:
            sample = resize_for_batch(sample, context.batch_resize)
        assert sample.targets is not None
        return self._fields(index, sample.image, sample.targets, context)

    def __getitem__(self, index: int) -> Any:
        context = context_alone(switched_off=Switches([self.chain]).off)
        return rendered(self.item(range(len(self))[operator.index(index)], context))

    def _targets(self, index: int, file: File, context: Context) -> Targets:
        raise NotImplementedError

    def _fields(self, index: int, image: Image, targets: Targets, context: Context) -> Any:
        raise NotImplementedError

    def _report(self, removed: Mapping[str, int]) -> None:
        if counts := [f"{count:,} {what}" for what, count in removed.items() if count]:
            logger.warning("%s left out %s", type(self).__name__, ", ".join(counts))


def rendered(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(rendered, value))
    if isinstance(value, dict):
        return {key: rendered(field) for key, field in value.items()}
    if isinstance(value, Unstacked):
        return value.array
    return value.write_planes() if isinstance(value, Image) else value


def _size_of(file: File, stated: Size, source: str) -> Size:
    """The image's size, upright or as stored: whichever `source` refers to."""
    file.stated_size = stated if all(stated) else None
    if file.stated_size not in (None, file.size):
        raise DataError(
            f"{file.origin!s} is {file.size}, but {source} is {stated}, with or without the "
            "EXIF orientation; was the image resized or turned after it was annotated?"
        )
    return file.size


def _as_floats(image: Image) -> Image:
    return image.then(to_floats(1, image.channels)) if image.is_8_bit else image


class ObjectFiles(AnnotatedFiles):
    """BGR images, with the objects of an annotation table."""

    def __init__(
        self,
        images: FileList,
        annotations: Annotations,
        options: Options,
        drop_empty: bool,
        removed: Mapping[str, int],
        *loading: Op,
    ) -> None:
        keep = annotations.counts() > 0 if drop_empty else np.ones(len(images), bool)
        removed = {**removed, "images without objects": int((~keep).sum())}
        surplus = np.flatnonzero(keep)[options.max_num_samples or len(keep) :]
        keep[surplus] = False
        self._report({**removed, "images beyond max_num_samples": len(surplus)})
        if not keep.any():
            raise DataError(f"no usable images in {images.root}")
        if not keep.all():
            images = FileList(images.root, map(images.name, np.flatnonzero(keep).tolist()))
            annotations = annotations.with_images(keep)
        super().__init__(images, options, DecodeImage(to_rgb=False), *loading)
        self.annotations = annotations
        self.classes = annotations.class_names
        self._with_objects = np.flatnonzero(annotations.counts(~annotations.crowd))

    def candidates(self, with_objects: bool) -> Any:
        return self._with_objects if with_objects and len(self._with_objects) else range(len(self))

    def fingerprint(self) -> str:
        digest = hashlib.sha256(super().fingerprint().encode() + self.annotations.digest())
        return digest.hexdigest()[:32]

    def _objects(self, index: int, file: File, with_polygons: bool = False) -> Objects:
        table = self.annotations
        stated = Size(0, 0) if table.sizes is None else Size(*map(int, table.sizes[index]))
        size = _size_of(file, stated, "its annotation's size")
        rows, unit = table.rows(index), np.array(size if table.relative else (1, 1), np.float64)
        boxes = np.clip(table.boxes[rows] * np.tile(unit, 2), 0, (*size, *size))
        areas = table.areas[rows]
        areas = np.where(np.isnan(areas), (boxes[:, 2:] - boxes[:, :2]).prod(axis=1), areas)
        polygons = None
        if with_polygons and table.shapes is not None:
            outlines = map(table.shapes.polygons, table.numbers[rows].tolist())
            polygons = [[part * unit for part in outline] for outline in outlines]
        keypoints = table.keypoints[rows] * (*unit, 1)
        return Objects(boxes, table.classes[rows], table.crowd[rows], areas, keypoints, polygons)


class DetectionFiles(ObjectFiles):
    """Gives a float32 CHW image, float32 (n, 5) boxes, and any further `output_fields`.

    `removed` counts what the reader left out, by description.
    """

    def __init__(
        self,
        images: FileList,
        annotations: Annotations,
        removed: Mapping[str, int] | None = None,
        /,
        **options: Any,
    ) -> None:
        self.options = given = construct(DetectionOptions, options)
        table = _with_chosen_classes(annotations, given)
        counts = {"objects of other classes": len(annotations.boxes) - len(table.boxes)}
        if not given.keep_difficult:
            table = replace(table, crowd=table.crowd | table.difficult)
        if "crowd_target" not in given.fields:
            counts["crowd or difficult objects"] = int(table.crowd.sum())
            table = table.with_objects(~table.crowd)
        loading = [FitWithin(given.input_dim)] if given.input_dim else []
        counts = {**(removed or {}), **counts}
        super().__init__(images, table, given, given.ignore_empty_annotations, counts, *loading)

    def check_labels(self, class_num: int) -> None:
        if (highest := self.annotations.classes.max(initial=0)) >= class_num:
            raise DataError(
                f"class {highest} ({self.classes[highest]!r}) is outside 0 to {class_num - 1} "
                f"(class_num is {class_num})"
            )

    def _targets(self, index: int, file: File, context: Context) -> Targets:
        return Targets(self._objects(index, file, self.options.tight_box_rotation).visible())

    def _fields(self, index: int, image: Image, targets: Targets, context: Context) -> Any:
        assert targets.objects is not None
        rows = box_rows(targets.objects, targets.box_format, image.size)
        crowd, ids = targets.objects.crowd, self.annotations.image_ids
        makers: dict[str, Any] = {
            "image": lambda: _as_floats(image),
            "target": lambda: Unstacked(rows[~crowd]),
            "crowd_target": lambda: Unstacked(rows[crowd]),
            "id": lambda: index if ids is None else ids[index].item(),
            "img_path": lambda: self.images[index],
            "initial_img_shape": lambda: np.array(self._original_size(index, context)[::-1]),
        }
        return tuple(makers[name]() for name in self.options.fields)

    def _original_size(self, index: int, context: Context) -> Size:
        file = self.sample(index, context).image.source
        assert isinstance(file, File)
        return file.stated_size or file.reduced(1).size


def _with_chosen_classes(table: Annotations, options: DetectionOptions) -> Annotations:
    if names := options.all_classes_list:
        if len(names) != len(table.class_names):
            problem = f"it has {len(names)} names, and the data {len(table.class_names)} classes"
            raise ConfigError(problem, "all_classes_list")
        table = replace(table, class_names=names)
    for name in options.class_inclusion_list or ():
        if name not in table.class_names:
            raise ConfigError(
                unknown_name("class", name, table.class_names), "class_inclusion_list"
            )
    return table.with_classes(names) if (names := options.class_inclusion_list) else table


class KeypointsFiles(ObjectFiles):
    """Gives a float32 CHW image, the targets or else the loss mask, and the people.

    The table has `keypoints` and `shapes`, and holds crowds and people without joints too.
    """

    def __init__(
        self,
        images: FileList,
        annotations: Annotations,
        joint_names: Sequence[str],
        removed: Mapping[str, int] | None = None,
        /,
        **options: Any,
    ) -> None:
        self.options = given = construct(KeypointsOptions, options)
        self.joints = tuple(joint_names)
        self.flip_index = given.flip_index or counterparts(self.joints)
        if self.flip_index and len(self.flip_index) != len(self.joints):
            raise ConfigError(
                f"expected {len(self.joints)} entries, one for each joint", "flip_index"
            )
        generator = given.target_generator
        if generator is not None and not callable(generator):
            with config_path("target_generator"):
                generator = build_op(generator, (TARGET_GENERATORS,))
        self.target_generator = generator
        super().__init__(images, annotations, given, not given.include_empty_samples, removed or {})

    @property
    def runs_user_code(self) -> bool:
        is_ours = type(self.target_generator) in (type(None), DEKRTargetsGenerator)
        return super().runs_user_code or not is_ours

    def _targets(self, index: int, file: File, context: Context) -> Targets:
        objects = replace(self._objects(index, file), flip_index=self.flip_index)
        table, size = self.annotations, file.size
        is_ignored = objects.crowd | ~objects.keypoints[..., 2].any(axis=1)
        mask = Mask.constant(1, size)
        if table.shapes is not None and is_ignored.any():
            numbers = table.numbers[table.rows(index)][is_ignored].tolist()
            columns = ~table.shapes.union(numbers, *size).T  # pycocotools draws column by column.
            mask = Mask.of(cv2.transpose(columns.view(np.uint8)))
        return Targets(objects, mask, mask_fill=1).moved((1, 0, 0, 0, 1, 0), size)

    def _fields(self, index: int, image: Image, targets: Targets, context: Context) -> Any:
        assert targets.objects is not None
        assert targets.mask is not None
        people, image, mask = targets.objects, _as_floats(image), targets.mask.pixels()
        is_large = people.areas > self.options.min_instance_area
        people = people.where(is_large & people.keypoints[..., 2].any(axis=1))
        joints = people.keypoints.clip(min=0).astype(np.float32)
        extras = {
            "gt_joints": Unstacked(joints),
            "gt_bboxes": Unstacked(box_rows(people, "XYWH_LABEL", image.size)[:, :4].copy()),
            "gt_iscrowd": Unstacked(people.crowd.copy()),
        }
        generator = self.target_generator
        if generator is None:
            return image, mask.astype(np.float32), extras
        if type(generator) is DEKRTargetsGenerator:
            return image, tuple(generator.lazy_maps(joints, mask)), extras
        context.before_user_code()
        planes = image.write_planes()
        return planes, generator(planes, joints, mask.astype(np.float32)), extras


def counterparts(joints: Sequence[str]) -> tuple[int, ...] | None:
    """None unless the names tell: some have a side, and each of those has its other side."""
    names = [name.lower() for name in joints]
    others = [re.sub("left|right", lambda side: _OTHER_SIDE[side[0]], name) for name in names]
    if others == names or set(others) != set(names) or len(set(names)) < len(names):
        return None
    return tuple(map(names.index, others))


class SegmentationFiles(AnnotatedFiles):
    """Gives a float32 CHW RGB image and an int64 mask. A reader implements `load_mask`.

    `masks` are the mask files, in the order of `images`, or None where masks are drawn. A mask's
    values are positions in `classes`, or `ignore_label`. An image that the ops leave in 8 bits is
    normalised with ImageNet's statistics.
    """

    def __init__(
        self,
        images: FileList,
        masks: FileList | None,
        classes: Sequence[str],
        ignore_label: int | None = None,
        removed: Mapping[str, int] | None = None,
        /,
        **options: Any,
    ) -> None:
        self.options = given = construct(SegmentationOptions, options)
        count = min(given.max_num_samples or len(images), len(images))
        self._report({**(removed or {}), "images beyond max_num_samples": len(images) - count})
        if count < len(images):
            images = FileList(images.root, map(images.name, range(count)))
            masks = masks and FileList(masks.root, map(masks.name, range(count)))
        super().__init__(images, given, DecodeImage())
        self.masks = masks
        self.classes = tuple(classes)
        self.ignore_label = ignore_label
        self._mask_recipe = zlib.crc32(repr((type(self), self.classes, ignore_label)).encode())

    def load_mask(self, index: int, data: bytes | None) -> np.ndarray:
        """The (height, width) integer mask of an image, from the bytes of its mask file.

        Raise BadSampleError if those cannot be decoded. The base checks the size and the values,
        names the file in errors, and caches the result.
        """
        raise NotImplementedError

    def _targets(self, index: int, file: File, context: Context) -> Targets:
        name = "its mask" if self.masks is None else f"its mask {self.masks[index]}"
        load = partial(self._checked_mask, index)
        try:
            if self.masks is None:
                mask = load(None)
            else:
                mask_file = context.open_file(self.masks[index], self.masks, index)
                mask_file.recipe = self._mask_recipe
                mask = mask_file.as_mask(load)
        except DataError as error:
            kind = BadSampleError if isinstance(error, BadSampleError) else DataError
            raise kind(f"{name}: {error}") from None
        _size_of(file, Size(*mask.T.shape), name)
        return Targets(mask=Mask.of(mask), mask_fill=self.ignore_label or 0)

    def _checked_mask(self, index: int, data: bytes | None) -> np.ndarray:
        mask, count, ignored = self.load_mask(index, data), len(self.classes), self.ignore_label
        low, high = int(mask.min()), int(mask.max())
        if low < 0 or high >= count + (ignored == count):
            strays = mask[(mask < 0) | (mask >= count)]
            if (wrong := strays if ignored is None else strays[strays != ignored]).size:
                raise DataError(
                    f"the value {wrong[0]} is neither one of the {count} classes nor "
                    f"the ignore label ({ignored})"
                )
        return mask.astype(np.uint8 if low >= 0 and high < 256 else np.int32, copy=False)

    def _fields(self, index: int, image: Image, targets: Targets, context: Context) -> Any:
        assert targets.mask is not None
        if image.is_8_bit:
            image = _IMAGENET_STATISTICS.apply(Sample(image), context).image
        return image, Image(Pixels(targets.mask.pixels()[..., None]), Form.MASK)

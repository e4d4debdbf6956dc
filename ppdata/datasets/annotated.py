"""The bases of the detection, segmentation and keypoint data sets.

A reader takes its own parameters and `**options`, and hands the options on unread, with a
FileList and an annotation table or a way to load masks.
"""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import PositiveInt

from ppdata.datasets.annotations import Annotations
from ppdata.datasets.base import Dataset
from ppdata.datasets.files import FileList
from ppdata.errors import ConfigError, DataError, unknown_name
from ppdata.ops.chain import Chain
from ppdata.params import Checked, Real
from ppdata.registry import construct

logger = logging.getLogger("ppdata")


@dataclass(frozen=True)
class Options(Checked):
    transform_ops: Any = None
    transforms: Any = None
    """Another name for `transform_ops`."""
    max_num_samples: PositiveInt | None = None
    """Keep the first images that the filters leave."""

    def chain(self) -> Chain:
        if self.transforms and self.transform_ops:
            raise ConfigError("give 'transform_ops' or 'transforms', not both")
        if self.transforms:
            return Chain(self.transforms, "transforms")
        return Chain(self.transform_ops)


@dataclass(frozen=True)
class DetectionOptions(Options):
    input_dim: Any = None
    all_classes_list: Sequence[str] | None = None
    """Names for the classes, by position."""
    class_inclusion_list: Sequence[str] | None = None
    """Keep only these classes, numbered by their position here."""
    ignore_empty_annotations: bool = False
    with_crowd: bool = False
    """Give the crowd and difficult boxes as a third field. Otherwise they are left out."""
    keep_difficult: bool = False
    """Treat difficult objects like all others."""
    tight_box_rotation: bool = False
    cache: Any = None
    cache_dir: Any = None
    verbose: Any = None
    show_all_warnings: Any = None


@dataclass(frozen=True)
class KeypointsOptions(Options):
    include_empty_samples: bool = True
    min_instance_area: Real = 0
    target_generator: Any = None


@dataclass(frozen=True)
class SegmentationOptions(Options):
    cache_images: Any = None
    cache_labels: Any = None


class AnnotatedFiles(Dataset):
    def __init__(self, images: FileList, options: Options) -> None:
        self.images = images
        self.chain = options.chain()

    def __len__(self) -> int:
        return len(self.images)

    def describe(self, index: int) -> str:
        return self.images[index]


class ObjectFiles(AnnotatedFiles):
    def __init__(
        self,
        images: FileList,
        annotations: Annotations,
        options: Options,
        drop_empty: bool,
        removed: Mapping[str, int],
    ) -> None:
        keep = annotations.counts() > 0 if drop_empty else np.ones(len(images), bool)
        removed = {**removed, "images without objects": int((~keep).sum())}
        keep[np.flatnonzero(keep)[options.max_num_samples or len(keep) :]] = False
        if not keep.any():
            raise DataError(f"no usable images in {images.root}")
        if counts := [f"{count:,} {what}" for what, count in removed.items() if count]:
            logger.warning("%s left out %s", type(self).__name__, ", ".join(counts))
        super().__init__(FileList(images.root, map(images.name, np.flatnonzero(keep))), options)
        self.annotations = annotations.with_images(keep)
        self.classes = annotations.class_names

    def fingerprint(self) -> str:
        digest = hashlib.sha256(super().fingerprint().encode() + self.annotations.digest())
        return digest.hexdigest()[:32]


class DetectionFiles(ObjectFiles):
    """Gives (CHW image, boxes). `removed` counts what the reader left out, by description."""

    def __init__(
        self,
        images: FileList,
        annotations: Annotations,
        removed: Mapping[str, int] | None = None,
        /,
        **options: Any,
    ) -> None:
        self.options = given = construct(DetectionOptions, options)
        if (names := given.class_inclusion_list) is not None:
            for name in set(names) - set(annotations.class_names):
                raise ConfigError(unknown_name("class", name, annotations.class_names))
            annotations = annotations.with_classes(names)
        super().__init__(images, annotations, given, given.ignore_empty_annotations, removed or {})


class KeypointsFiles(ObjectFiles):
    """The table has `keypoints` and `shapes`, and holds crowds and people without joints too."""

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
        super().__init__(images, annotations, given, not given.include_empty_samples, removed or {})


class SegmentationFiles(AnnotatedFiles):
    """Gives (CHW image, int64 mask). A reader implements `load_mask`.

    `masks` are the mask files, in the order of `images`, or None where masks are drawn. A mask's
    values are positions in `classes`, or `ignore_label`.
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
        super().__init__(images, construct(SegmentationOptions, options))
        self.masks = masks
        self.classes = tuple(classes)
        self.ignore_label = ignore_label

    def load_mask(self, index: int, data: bytes | None) -> np.ndarray:
        """The (height, width) integer mask of an image, from the bytes of its mask file.

        Raise BadSampleError if those cannot be decoded. The base checks the size and the values,
        names the file in errors, and caches the result.
        """
        raise NotImplementedError

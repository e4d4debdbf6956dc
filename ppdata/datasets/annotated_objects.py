"""The base of the data sets whose targets are rows of an annotation table."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ppdata.datasets.annotated import AnnotatedFiles, checked_size
from ppdata.datasets.annotated_options import (
    Options,
)
from ppdata.datasets.annotations import Annotations
from ppdata.datasets.files import FileList
from ppdata.errors import DataError
from ppdata.geometry import Size
from ppdata.image.sources import File
from ppdata.ops.base import Op
from ppdata.ops.decoding import DecodeImage
from ppdata.targets import Objects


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
        boxes = annotations.boxes
        if not annotations.relative and boxes.max(initial=0) < 1.5 and (boxes % 1).any():
            raise DataError(
                f"all boxes of the images in {images.root} lie within one pixel; expected pixels, "
                "not fractions of the image's size"
            )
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
        size = checked_size(file, stated, "its annotation's size")
        rows, unit = table.rows(index), tuple(map(float, size if table.relative else (1, 1)))
        boxes = np.minimum(np.maximum(table.boxes[rows] * (*unit, *unit), 0), (*size, *size))
        areas, extents = table.areas[rows], boxes[:, 2:] - boxes[:, :2]
        areas = np.where(np.isnan(areas), extents[:, 0] * extents[:, 1], areas)
        polygons = None
        if with_polygons and table.shapes is not None:
            outlines = map(table.shapes.polygons, table.numbers[rows].tolist())
            polygons = [[part * unit for part in outline] for outline in outlines]
        keypoints = table.keypoints[rows] * (*unit, 1)
        return Objects(boxes, table.classes[rows], table.crowd[rows], areas, keypoints, polygons)

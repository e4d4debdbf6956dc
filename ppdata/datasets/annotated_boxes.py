"""The base of the detection data sets."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ppdata.datasets.annotated import as_floats
from ppdata.datasets.annotated_objects import ObjectFiles
from ppdata.datasets.annotated_options import (
    DetectionOptions,
)
from ppdata.datasets.annotations import Annotations
from ppdata.datasets.files import FileList
from ppdata.errors import ConfigError, DataError, unknown_name
from ppdata.geometry import Size
from ppdata.image.lazy import Image
from ppdata.image.sources import File
from ppdata.ops.context import Context
from ppdata.ops.tasks.detection import FitWithin
from ppdata.registry import construct
from ppdata.targets import Targets, Unstacked, box_rows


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
        # They stay in the table, where `ppdata check` finds them, and never reach a sample.
        counts["boxes without area in their image"] = int((table.extents().min(axis=1) == 0).sum())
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
            "image": lambda: as_floats(image),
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

"""The base of the pose data sets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from ppdata.datasets.annotated import as_floats
from ppdata.datasets.annotated_objects import ObjectFiles
from ppdata.datasets.annotated_options import (
    KeypointsOptions,
)
from ppdata.datasets.annotations import Annotations
from ppdata.datasets.files import FileList
from ppdata.errors import ConfigError, config_path
from ppdata.image.lazy import Image
from ppdata.image.mask import Mask
from ppdata.image.sources import File
from ppdata.ops.chain import build_op
from ppdata.ops.context import Context
from ppdata.ops.heatmaps import TARGET_GENERATORS, DEKRTargetsGenerator
from ppdata.registry import construct
from ppdata.targets import Targets, Unstacked, box_rows

_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}
_SIDE = re.compile(r"left|right|(?<![a-z])[lr](?![a-z])")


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
        has_joints = annotations.keypoints[..., 2].any(axis=1)
        is_listed = has_joints | given.with_crowd
        areas = annotations.areas
        areas = np.where(np.isnan(areas), annotations.extents().prod(axis=1), areas)
        is_small = is_listed & ~self._is_large(areas)
        small = f"people of {given.min_instance_area:g} pixels or less (counted before the ops)"
        counts = {
            **(removed or {}),
            "crowds or people without joints": int((~is_listed).sum()),
            small: int(is_small.sum()),
        }
        super().__init__(images, annotations, given, not given.include_empty_samples, counts)

    def _is_large(self, areas: np.ndarray) -> np.ndarray:
        return areas > (self.options.min_instance_area or -1)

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
        people, image, mask = targets.objects, as_floats(image), targets.mask.pixels()
        has_joints = people.keypoints[..., 2].any(axis=1)
        people = people.where(self._is_large(people.areas) & (has_joints | self.options.with_crowd))
        joints = people.keypoints.clip(min=0).astype(np.float32)
        extras = {
            "gt_joints": Unstacked(joints),
            "gt_bboxes": Unstacked(box_rows(people, "XYWH_LABEL", image.size)[:, :4].copy()),
            "gt_iscrowd": Unstacked(people.crowd.copy()),
            "gt_areas": Unstacked(people.areas.astype(np.float32)),
        }
        joints = joints[joints[..., 2].any(axis=1)]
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
    others = [_SIDE.sub(lambda side: _OTHER_SIDE[side[0]], name) for name in names]
    if others == names or set(others) != set(names) or len(set(names)) < len(names):
        return None
    return tuple(map(names.index, others))

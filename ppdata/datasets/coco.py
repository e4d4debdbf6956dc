"""Data sets in COCO's format: boxes, keypoints and semantic masks."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import NonNegativeInt

from ppdata.datasets.annotated_boxes import DetectionFiles
from ppdata.datasets.annotated_keypoints import KeypointsFiles
from ppdata.datasets.annotated_masks import SegmentationFiles
from ppdata.datasets.annotations import Annotations
from ppdata.datasets.coco_json import CocoFile, read_coco
from ppdata.datasets.coco_shapes import CocoShapes
from ppdata.datasets.files import FileList
from ppdata.datasets.layout import examples, locate
from ppdata.errors import ConfigError, DataError, annotate
from ppdata.image.decode import MAX_PIXELS
from ppdata.image.sources import File
from ppdata.params import PathName, checked
from ppdata.registry import register_dataset


def find_coco(root: str, json_file: str, images_dir: str) -> tuple[str, str]:
    """The annotation file and the image folder. COCO's own archives have no `images/`."""
    layout = f"{json_file}\n{os.path.join(images_dir, '<file_name>')}"
    locate(root, layout)
    as_unpacked = images_dir.removeprefix("images/") or images_dir
    return locate(root, layout, json_file), locate(root, layout, images_dir, as_unpacked)


def _named(table: Annotations, names: Sequence[str]) -> Annotations:
    """Number the classes by a list that several files share, or else rename them in order."""
    own = table.class_names
    if len(set(names)) < len(names):
        raise ConfigError("a name is repeated", "all_classes_list")
    used = [own[number] for number in np.unique(table.classes)]
    if set(own) & set(names) and set(used) <= set(names):
        return table.with_classes(names)
    if len(names) == len(own) and all(
        a == b or a not in names for a, b in zip(own, names, strict=True)
    ):
        return replace(table, class_names=names)
    unknown = examples([name for name in own if name not in names])
    raise ConfigError(
        f"it lacks some of the file's categories {unknown}. List them all, in any order, or give "
        f"{len(own)} new names in the order of the category ids",
        "all_classes_list",
    )


@register_dataset
class COCOFormatDetectionDataset(DetectionFiles):
    """Boxes from a COCO JSON file. Both paths are relative to `data_dir`.

    Classes are the categories in the order of their ids, without `class_ids_to_ignore`. To number
    two files alike, give both the same names as `all_classes_list`. A list of as many other names
    renames the categories instead.
    """

    @checked
    def __init__(
        self,
        data_dir: PathName,
        json_annotation_file: PathName,
        images_dir: PathName,
        *,
        with_crowd: bool = True,
        class_ids_to_ignore: Sequence[int] | None = None,
        all_classes_list: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        path, folder = find_coco(data_dir, json_annotation_file, images_dir)
        file = read_coco(path, shapes=bool(options.get("tight_box_rotation")))
        ignored = {*(class_ids_to_ignore or ()), *self._placeholders(file)}
        file = file.with_categories([c.id for c in file.categories if c.id not in ignored])
        table = _named(file.annotations, all_classes_list) if all_classes_list else file.annotations
        images = FileList(folder, file.file_names)
        super().__init__(images, table, file.removed, with_crowd=with_crowd, **options)

    def _placeholders(self, file: CocoFile) -> Sequence[int]:
        return ()


@register_dataset
class COCODetectionDataset(COCOFormatDetectionDataset):
    """COCO's own layout: `annotations/<json_file>`, and the images in `subdir`."""

    @checked
    def __init__(
        self,
        data_dir: PathName,
        json_file: PathName = "instances_train2017.json",
        subdir: PathName = "images/train2017",
        **options: Any,
    ) -> None:
        super().__init__(data_dir, os.path.join("annotations", json_file), subdir, **options)


@register_dataset
class RoboflowDetectionDataset(COCOFormatDetectionDataset):
    """A Roboflow export in COCO's format: `<dataset_name>/<split>/_annotations.coco.json`.

    `split` is train, valid or test. Category 0, Roboflow's placeholder, is no class.
    """

    @checked
    def __init__(
        self, data_dir: PathName, dataset_name: PathName, split: str, **options: Any
    ) -> None:
        folder = os.path.join(dataset_name, "valid" if split == "val" else split)
        self.dataset_name = dataset_name
        super().__init__(
            data_dir, os.path.join(folder, "_annotations.coco.json"), folder, **options
        )

    def _placeholders(self, file: CocoFile) -> Sequence[int]:
        for position, category in enumerate(file.categories):
            is_class = position in file.annotations.classes and category.supercategory != "none"
            if category.id == 0 and (is_class or len(file.categories) == 1):
                raise DataError(
                    f"category 0 of {self.dataset_name}, {category.title!r}, is a class and not "
                    "Roboflow's placeholder; use COCOFormatDetectionDataset"
                )
        return (0,)


@register_dataset
class COCOKeypointsDataset(KeypointsFiles):
    """Keypoints from a COCO JSON file, in which one category lists its `keypoints`.

    Both paths are relative to `data_dir`. Objects of other categories are left out.
    """

    @checked
    def __init__(
        self, data_dir: PathName, images_dir: PathName, json_file: PathName, **options: Any
    ) -> None:
        path, folder = find_coco(data_dir, json_file, images_dir)
        file = read_coco(path, keypoints=True)
        category, *others = (category for category in file.categories if category.keypoints)
        if others:
            names = examples([found.title for found in (category, *others)])
            raise DataError(f"{path}: only one category may have keypoints, and several do {names}")
        file = file.with_categories([category.id])
        joints = [str(name) for name in category.keypoints or ()]
        images = FileList(folder, file.file_names)
        super().__init__(images, file.annotations, joints, file.removed, **options)


@register_dataset
class CoCoSegmentationDataSet(SegmentationFiles):
    """Semantic masks, drawn from the polygons and RLE of `<targets_sub_directory>/<list_file>`.

    `dataset_classes_inclusion_tuples_list` holds (category id, name) pairs, the background first,
    and a pair's position is its value in the mask. Without it, the values are the category ids
    (plus 1, if they start at 0). Where objects overlap, the earlier one wins. Images with fewer
    than `min_foreground_pixels` are left out.
    """

    @checked
    def __init__(
        self,
        root_dir: PathName,
        list_file: PathName = "instances_train2017.json",
        samples_sub_directory: PathName = "images/train2017",
        targets_sub_directory: PathName = "annotations",
        dataset_classes_inclusion_tuples_list: Sequence[tuple[int, str]] | None = None,
        min_foreground_pixels: NonNegativeInt = 0,
        **options: Any,
    ) -> None:
        json_file = os.path.join(targets_sub_directory, list_file)
        self._path, folder = find_coco(root_dir, json_file, samples_sub_directory)
        file = read_coco(self._path)
        pairs = dataset_classes_inclusion_tuples_list or self._pairs_by_id(file)
        ids = [id_ for id_, _ in pairs[1:]]
        if len(set(ids)) < len(ids) or pairs[0][0] > 0:
            problem = "expected (0, 'background') first, and then each category id once"
            raise ConfigError(problem, "dataset_classes_inclusion_tuples_list")
        file = file.with_categories(ids)
        assert isinstance(file.annotations.shapes, CocoShapes)
        self._shapes = file.annotations.shapes
        blank = self._shapes.blank()[file.annotations.numbers]
        if blank.size and blank.all():
            raise DataError(f"{self._path} has boxes only: no object has a polygon or a mask")
        self.images, self.annotations = FileList(folder, file.file_names), file.annotations
        keep = np.array([self._covers(i, min_foreground_pixels) for i in range(len(self.images))])
        if not keep.any():
            raise DataError(f"{self._path} lists no image with enough foreground")
        too_bare = f"images with under {min_foreground_pixels:,} pixels of foreground"
        removed = file.removed | {too_bare: int((~keep).sum())}
        removed["objects without an outline"] = int(blank.sum())
        self.annotations = self.annotations.with_images(keep)
        images = FileList(folder, map(self.images.name, np.flatnonzero(keep).tolist()))
        super().__init__(images, None, [name for _, name in pairs], None, removed, **options)

    def _pairs_by_id(self, file: CocoFile) -> list[tuple[int, str]]:
        names = {category.id: category.title for category in file.categories}
        if not names or min(names) < 0 or max(names) >= 0xFFFF:
            problem = f"needed, since the category ids of {self._path} cannot be mask values"
            raise ConfigError(problem, "dataset_classes_inclusion_tuples_list")
        ids = range(min(*names, 1), max(names) + 1)
        return [(0, "background"), *((id_, names.get(id_, f"unused {id_}")) for id_ in ids)]

    def load_mask(self, index: int, data: bytes | None) -> np.ndarray:
        table, size = self.annotations, self._size(index)
        # In columns, like the masks that pycocotools gives.
        mask = np.zeros(size[::-1], np.min_scalar_type(len(table.class_names)), order="F")
        for row in reversed(range(table.starts[index], table.starts[index + 1])):
            mask[self._pixels(row, size)] = table.classes[row] + 1
        return np.ascontiguousarray(mask)

    def _size(self, index: int) -> tuple[int, int]:
        assert self.annotations.sizes is not None
        width, height = self.annotations.sizes[index].tolist()
        if width * height > MAX_PIXELS:
            raise DataError(f"{self._path}: no image may have more than {MAX_PIXELS:,} pixels")
        return (width, height) if width else File(self.images[index]).size

    def _pixels(self, row: int, size: tuple[int, int]) -> np.ndarray:
        number = self.annotations.numbers[row]
        try:
            return self._shapes.mask(number, *size)
        except DataError as error:
            annotate(error, f"{self._path}, annotations[{number}]")
            raise

    def _covers(self, index: int, pixels: int) -> bool:
        """Whether the objects of an image together have this many pixels."""
        if not pixels:
            return True
        table, size = self.annotations, self._size(index)
        rows = range(table.starts[index], table.starts[index + 1])
        boxes = table.boxes[table.rows(index)]
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        # The largest object nearly always settles it.
        if rows and self._shapes.largest_part(table.numbers[rows[areas.argmax()]], *size) >= pixels:
            return True
        return bool(rows) and int(np.count_nonzero(self.load_mask(index, None))) >= pixels

"""Segmentation data sets that have a label image for each image."""

import os
from collections.abc import Mapping
from itertools import compress
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt

from ppdata.datasets.annotated_masks import SegmentationFiles
from ppdata.datasets.files import FileList
from ppdata.datasets.layout import FilesByStem, examples, layout_error, list_images, locate, stem
from ppdata.datasets.lines import END_OF_NAME, SEPARATORS
from ppdata.datasets.listfile import ListFile
from ppdata.datasets.mask_files import ValueMap, decode_mask
from ppdata.params import PathName, checked
from ppdata.registry import register_dataset

_AROUND_NAMES = f"{SEPARATORS}\"' \t"


class MaskFiles(SegmentationFiles):
    """`value_map` turns what the mask files store into class numbers."""

    value_map: ValueMap | None = None

    def load_mask(self, index: int, data: bytes | None) -> np.ndarray:
        assert data is not None
        return decode_mask(data, self.value_map)


def numbered(count: int) -> list[str]:
    return list(map(str, range(count)))


def _image_and_mask(line: str) -> tuple[str, str]:
    line = line.replace("\\", "/")
    first = END_OF_NAME.search(line)
    rest = line[first.end() :] if first else ""
    second = END_OF_NAME.search(rest)
    if not first or not second:
        raise ValueError("expected the paths of an image and of its mask")
    return line[: first.end()].strip(_AROUND_NAMES), rest[: second.end()].strip(_AROUND_NAMES)


def read_pairs(path: str, images_root: str, masks_root: str) -> tuple[FileList, FileList]:
    """The files of a list that has an image and its mask on each line."""
    pairs = [pair for _, pair in ListFile(path, images_root, _image_and_mask, None).rows()]
    images, masks = zip(*pairs, strict=True)
    return FileList(images_root, images), FileList(masks_root, masks)


def pair_folders(
    root: str, images_dir: str, masks_dir: str, mask_suffix: str, layout: str
) -> tuple[FileList, FileList, dict[str, int]]:
    """The images and masks that share a stem, and the counts of those that do not."""
    folder = locate(root, layout, images_dir)
    masks = FilesByStem(locate(root, layout, masks_dir), [mask_suffix])
    images = list_images(root, layout, folder)
    if os.path.samefile(folder, masks.root):
        images = [name for name in images if not name.lower().endswith(mask_suffix.lower())]
    found = masks.find(list(map(stem, images)))
    if not any(found):
        problem = f"no file in {masks.root} is named like an image {examples(images)}"
        raise layout_error(problem, root, layout)
    bare = [image for image, mask in zip(images, found, strict=True) if not mask]
    unused = masks.unused()
    removed = {
        f"images without a mask {examples(bare)}": len(bare),
        f"masks without an image {examples(unused)}": len(unused),
    }
    paired = FileList(folder, compress(images, found))
    return paired, FileList(masks.root, filter(None, found)), removed


@register_dataset
class SegmentationDataSet(MaskFiles):
    """Images and label images: paired by stem in two folders, or by the lines of `list_file`.

    A mask is named `<stem><target_extension>`, so that may be `_mask.png` too. `classes` is their
    names or their count, and any mask value but those and `ignore_label` is an error.
    `value_map` turns stored values or colours into classes: `{0: 0, 255: 1}`,
    `{"#000000": 0, "#800000": 1}`, or a list of colours in the order of the classes.
    """

    @checked
    def __init__(
        self,
        root: PathName,
        list_file: PathName | None = None,
        samples_sub_directory: PathName | None = None,
        targets_sub_directory: PathName | None = None,
        *,
        target_extension: Annotated[str, Field(min_length=1)] = ".png",
        classes: list[str] | Annotated[int, Field(gt=0, le=1 << 16)] | None = None,
        ignore_label: NonNegativeInt | None = None,
        value_map: Mapping[Any, int] | list[Any] | None = None,
        **options: Any,
    ) -> None:
        if value_map is not None:
            self.value_map = ValueMap(value_map)
        if classes is None:
            labels = range(256) if self.value_map is None else self.value_map.labels.tolist()
            classes = max(set(labels) - {ignore_label}, default=0) + 1
        if list_file is None:
            images_dir = "images" if samples_sub_directory is None else samples_sub_directory
            masks_dir = "masks" if targets_sub_directory is None else targets_sub_directory
            suffix = target_extension if "." in target_extension else f".{target_extension}"
            layout = f"{images_dir}/<name>.jpg\n{masks_dir}/<name>{suffix}"
            images, masks, removed = pair_folders(root, images_dir, masks_dir, suffix, layout)
        else:
            path = locate(root, f"{list_file}    lines of: <image> <mask>", list_file)
            folders = (
                os.path.join(root, n or "") for n in (samples_sub_directory, targets_sub_directory)
            )
            (images, masks), removed = read_pairs(path, *folders), {}
        names = numbered(classes) if isinstance(classes, int) else classes
        super().__init__(images, masks, names, ignore_label, removed, **options)


@register_dataset
class SuperviselyPersonsDataset(MaskFiles):
    """Supervisely Persons: `list_file` has rows of `image,mask`; 1 and 255 mark a person."""

    value_map = ValueMap({0: 0, 1: 1, 255: 1})

    @checked
    def __init__(
        self, root_dir: PathName, list_file: PathName = "train.csv", **options: Any
    ) -> None:
        layout = f"{list_file}    rows of: <image>,<mask>\nimages/<name>.png\nmasks/<name>.png"
        images, masks = read_pairs(locate(root_dir, layout, list_file), root_dir, root_dir)
        super().__init__(images, masks, ("background", "person"), **options)

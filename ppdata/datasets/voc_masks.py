"""Pascal VOC's class masks, and those that SBD adds."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ppdata.datasets.files import IMAGE_SUFFIXES, FileList
from ppdata.datasets.layout import FilesByStem, examples, layout_error, locate
from ppdata.datasets.mask_files import ValueMap
from ppdata.datasets.mask_folders import MaskFiles
from ppdata.datasets.voc_xml import VOC_CLASSES, read_voc_ids
from ppdata.params import PathName, checked
from ppdata.registry import register_dataset

IGNORE_LABEL = 21

_SPELLINGS = {"pottedplant": "potted-plant", "tvmonitor": "tv/monitor"}
_CLASSES = ("background", *(_SPELLINGS.get(name, name) for name in VOC_CLASSES))
_VOC = "VOCdevkit/VOC2012/"
_SBD = "VOCaug/dataset/"

logger = logging.getLogger("ppdata")


class _Part(NamedTuple):
    """Where a list of ids, their images and their masks are, under a root folder."""

    list_file: str
    images: str
    masks: str
    mask_suffix: str
    image_suffix: str = ".jpg"

    def layout(self) -> str:
        images, masks = (
            f"{self.images}/<id>{self.image_suffix}",
            f"{self.masks}/<id>{self.mask_suffix}",
        )
        return f"{self.list_file}\n{images}\n{masks}"

    def locate(self, root: str, name: str) -> str:
        return locate(root, self.layout(), *_aliases(name))

    def ids(self, root: str) -> list[str]:
        # SBD's own archive has no aug.txt; that list is made of its train.txt and val.txt.
        is_there = any(os.path.exists(os.path.join(root, n)) for n in _aliases(self.list_file))
        if is_there or os.path.basename(self.list_file) != "aug.txt":
            return read_voc_ids(self.locate(root, self.list_file))
        lists = (self.list_file.removesuffix("aug.txt") + name for name in ("train.txt", "val.txt"))
        return list(dict.fromkeys(id_ for n in lists for id_ in read_voc_ids(self.locate(root, n))))

    def pairs(self, root: str, ids: Sequence[str]) -> dict[str, tuple[str, str]]:
        """The image and the mask of each id that has both."""
        images = FilesByStem(self.locate(root, self.images), [self.image_suffix, *IMAGE_SUFFIXES])
        masks = FilesByStem(self.locate(root, self.masks), [self.mask_suffix])
        pairs = {
            id_: (os.path.join(images.root, image), os.path.join(masks.root, mask))
            for id_, image, mask in zip(ids, images.find(ids), masks.find(ids), strict=True)
            if image and mask
        }
        if ids and not pairs:
            problem = f"no id in {self.list_file} {examples(ids)} has an image and a mask"
            raise layout_error(problem, root, self.layout())
        return pairs


def _aliases(name: str) -> list[str]:
    """The root may also be a folder further in, and SBD unpacks as `benchmark_RELEASE`."""
    inner = [name.removeprefix(above) for above in ("VOCdevkit/", _VOC, "VOCaug/", _SBD)]
    return [name, name.replace("VOCaug/", "benchmark_RELEASE/", 1), *inner]


_VOC_TRAIN = _Part(
    f"{_VOC}ImageSets/Segmentation/train.txt",
    f"{_VOC}JPEGImages",
    f"{_VOC}SegmentationClass",
    ".png",
)
_SBD_ALL = _Part(f"{_SBD}aug.txt", f"{_SBD}img", f"{_SBD}cls", ".mat")


class VocMasks(MaskFiles):
    value_map = ValueMap({value: value for value in range(IGNORE_LABEL)} | {255: IGNORE_LABEL})

    def __init__(
        self, root: str, parts: Mapping[_Part, Sequence[str]], held_out: int = 0, /, **options: Any
    ) -> None:
        pairs: dict[str, tuple[str, str]] = {}
        for part, ids in parts.items():
            pairs |= part.pairs(root, [id_ for id_ in ids if id_ not in pairs])
        lacking = sorted({id_ for ids in parts.values() for id_ in ids} - pairs.keys())
        removed = {
            f"ids without an image or a mask {examples(lacking)}": len(lacking),
            "SBD images that are in VOC's validation list": held_out,
        }
        root = os.path.join(os.path.abspath(root), "")
        images, masks = (
            FileList(root, (path.removeprefix(root) for path in paths))
            for paths in zip(*pairs.values(), strict=True)
        )
        super().__init__(images, masks, _CLASSES, IGNORE_LABEL, removed, **options)

    def decode_segmentation_mask(self, label_mask: np.ndarray) -> np.ndarray:
        """A mask in VOC's colours, as RGB from 0 to 1. Ignored pixels are black."""
        labels = np.asarray(label_mask, np.int64)[..., None]
        labels = np.where(labels < IGNORE_LABEL, labels, 0)
        # A class number's bits go to red, green and blue in turn, from the highest bit down.
        channels = np.arange(3)
        return ((labels >> channels & 1) * 128 + (labels >> channels + 3 & 1) * 64) / 255


@register_dataset
class PascalVOC2012SegmentationDataSet(VocMasks):
    """VOC's class masks for the ids in `list_file`: 0 is background; 255 becomes 21, ignored."""

    @checked
    def __init__(
        self,
        root: PathName,
        list_file: PathName = _VOC_TRAIN.list_file,
        samples_sub_directory: PathName = _VOC_TRAIN.images,
        targets_sub_directory: PathName = _VOC_TRAIN.masks,
        sample_suffix: str = ".jpg",
        target_suffix: str = ".png",
        **options: Any,
    ) -> None:
        part = _Part(
            list_file, samples_sub_directory, targets_sub_directory, target_suffix, sample_suffix
        )
        super().__init__(root, {part: part.ids(root)}, **options)


@register_dataset
class PascalAUG2012SegmentationDataSet(PascalVOC2012SegmentationDataSet):
    """SBD, whose masks are MATLAB files. Without `aug.txt`, its `train.txt` and `val.txt` count."""

    def __init__(
        self,
        root: PathName,
        list_file: PathName = _SBD_ALL.list_file,
        samples_sub_directory: PathName = _SBD_ALL.images,
        targets_sub_directory: PathName = _SBD_ALL.masks,
        sample_suffix: str = ".jpg",
        target_suffix: str = ".mat",
        **options: Any,
    ) -> None:
        folders = samples_sub_directory, targets_sub_directory
        super().__init__(root, list_file, *folders, sample_suffix, target_suffix, **options)


@register_dataset
class PascalVOCAndAUGUnifiedDataset(VocMasks):
    """VOC 2012's training masks, then those of SBD's images that are in neither of VOC's lists.

    `root` holds `VOCdevkit`, and `VOCaug` or `benchmark_RELEASE`. The other paths have no effect.
    """

    @checked
    def __init__(
        self,
        root: PathName,
        list_file: PathName | None = None,
        samples_sub_directory: PathName | None = None,
        targets_sub_directory: PathName | None = None,
        **options: Any,
    ) -> None:
        if list_file or samples_sub_directory or targets_sub_directory:
            logger.warning("%s reads fixed folders under its root", type(self).__name__)
        train, added = _VOC_TRAIN.ids(root), _SBD_ALL.ids(root)
        val = set(_VOC_TRAIN._replace(list_file=f"{_VOC}ImageSets/Segmentation/val.txt").ids(root))
        parts = {_VOC_TRAIN: train, _SBD_ALL: [id_ for id_ in added if id_ not in val]}
        super().__init__(root, parts, len(val.intersection(added)), **options)

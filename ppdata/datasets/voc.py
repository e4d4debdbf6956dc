"""Pascal VOC's boxes, read where the archives were unpacked."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from pydantic import PositiveInt

from ppdata.datasets.annotated_boxes import DetectionFiles
from ppdata.datasets.annotations import Annotations
from ppdata.datasets.files import IMAGE_SUFFIXES, FileList
from ppdata.datasets.layout import FilesByStem, examples, list_images, locate, stem
from ppdata.datasets.tolerance import refuse
from ppdata.datasets.voc_download import fetch_voc
from ppdata.datasets.voc_xml import (
    MAX_XML_BYTES,
    VOC_CLASSES,
    VocAnnotation,
    VocObject,
    read_voc_ids,
    read_voc_xml,
)
from ppdata.errors import ConfigError, DataError
from ppdata.params import PathName, checked
from ppdata.registry import register_dataset
from ppdata.text import read_lines

_Records = Iterator[tuple[str, VocAnnotation | None]]
"""Each image's path, and its annotation if it has one."""

_INSIDE = "{0}Annotations/<id>.xml\n{0}ImageSets/Main/{1}.txt\n{0}JPEGImages/<id>.jpg"


class VocFiles(DetectionFiles):
    def __init__(
        self,
        data_dir: str,
        records: Iterable[tuple[str, VocAnnotation | None]],
        names: Sequence[str],
        /,
        **options: Any,
    ) -> None:
        if len(set(names)) < len(names):
            raise ConfigError("a name is repeated", "all_classes_list")
        positions = {name.lower(): position for position, name in enumerate(names)}
        positions |= {name: position for position, name in enumerate(names)}
        root = os.path.join(os.path.abspath(data_dir), "")
        paths: list[str] = []
        sizes, rows, bare = [], [], []
        unknown: Counter[str] = Counter()
        for path, annotation in records:
            if annotation is None:
                bare.append(os.path.basename(path))
                continue
            for name, box, difficult in annotation.objects:
                if (label := positions.get(name, positions.get(name.lower()))) is None:
                    unknown[name] += 1
                else:
                    rows.append((len(paths), label, difficult, *box))
            paths.append(path.removeprefix(root))
            sizes.append(annotation.size or (0, 0))
        if unknown and not rows:
            problem = f"it has none of the names in the files {examples(sorted(unknown))}"
            raise ConfigError(problem, "all_classes_list")
        columns = np.array(rows, np.float64).reshape(-1, 7)
        table = Annotations(
            image_count=len(paths),
            class_names=names,
            images=columns[:, 0],
            classes=columns[:, 1],
            difficult=columns[:, 2],
            boxes=columns[:, 3:],
            image_ids=np.array([stem(os.path.basename(path)) for path in paths], str),
            sizes=np.array(sizes, np.int64).reshape(-1, 2),
        )
        removed = {
            f"objects that all_classes_list lacks {examples(sorted(unknown))}": unknown.total(),
            f"images without an annotation file {examples(bare)}": len(bare),
        }
        super().__init__(FileList(root, paths), table, removed, **options)


@register_dataset
class PascalVOCDetectionDataset(VocFiles):
    """Boxes from VOC's XML files, with their `difficult` flags.

    `images_sub_directory`, such as `images/test2007`, names a split and a year of
    `data_dir/VOCdevkit`; `download` fetches it if it is missing. For other data, `data_dir` holds
    `Annotations` and `JPEGImages`, `split` names a list in `ImageSets/Main` (by default, every
    image that has an XML file), and `all_classes_list` gives the classes.
    """

    @checked
    def __init__(
        self,
        data_dir: PathName,
        images_sub_directory: PathName | None = None,
        *,
        split: str | None = None,
        download: bool = False,
        all_classes_list: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        names = all_classes_list or VOC_CLASSES
        if images_sub_directory is None:
            records = own_records(data_dir, split)
        elif split is not None:
            raise ConfigError("give 'images_sub_directory' or 'split', not both")
        else:
            records = _official_records(data_dir, images_sub_directory, names, download)
        super().__init__(data_dir, records, names, **options)


@register_dataset
class PascalVOCUnifiedDetectionTrainDataset(VocFiles):
    """VOC 07+12: train2007, val2007, train2012 and val2012 from `data_dir/VOCdevkit`.

    `max_num_samples` is shared evenly among the four.
    """

    @checked
    def __init__(
        self,
        data_dir: PathName,
        *,
        download: bool = False,
        max_num_samples: PositiveInt | None = None,
        all_classes_list: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        names = all_classes_list or VOC_CLASSES

        def records() -> _Records:
            for number, part in enumerate(("train2007", "val2007", "train2012", "val2012")):
                share = max_num_samples and (max_num_samples + 3 - number) // 4
                yield from islice(
                    _official_records(data_dir, f"images/{part}", names, download), share
                )

        super().__init__(data_dir, records(), names, **options)


def own_records(data_dir: str, split: str | None) -> _Records:
    layout = _INSIDE.format("", split or "<split>")
    images = locate(data_dir, layout, "JPEGImages", "images")
    return _xml_records(data_dir, layout, "", split, images)


def _official_records(data_dir: str, part: str, names: Sequence[str], download: bool) -> _Records:
    match = re.fullmatch(r"(\D+)(\d{4})", os.path.basename(os.path.normpath(part)))
    converted = os.path.abspath(os.path.join(data_dir, part))
    if match is None:
        return _converted_records(data_dir, part, names)
    split, year = match.groups()
    id_list = f"ImageSets/Main/{split}.txt"
    folders = [f"{above}VOC{year}" for above in ("VOCdevkit/", "images/VOCdevkit/", "")]
    found = [name for name in folders if os.path.isfile(os.path.join(data_dir, name, id_list))]
    if not found and os.path.isdir(converted):
        return _converted_records(data_dir, part, names)
    if not found and os.path.isdir(os.path.join(data_dir, "Annotations")):
        raise ConfigError(  # A download would put VOC's images in place of the user's.
            f"{os.path.abspath(data_dir)} has its own Annotations. For Pascal VOC, give the folder "
            "that holds VOCdevkit; for other data, use PascalVOCDetectionDataset with `split` and "
            "without `images_sub_directory`",
            "data_dir",
        )
    if not found and download:
        fetch_voc(data_dir, year, split)
    folder = (found or folders)[0]
    layout = _INSIDE.format(f"{folders[0]}/", split)
    # super-gradients moves the images out of VOCdevkit, and leaves the XML files there.
    images = locate(data_dir, layout, f"{folder}/JPEGImages", part)
    return _xml_records(
        data_dir, layout, folder, split, converted if os.path.isdir(converted) else images
    )


def _xml_records(root: str, layout: str, folder: str, split: str | None, images: str) -> _Records:
    annotations = locate(
        root, layout, *(os.path.join(folder, n) for n in ("Annotations", "annotations"))
    )
    files = FilesByStem(annotations, [".xml"])
    if split is None:
        names = list_images(root, layout, images)
        found: Sequence[str | None] = files.find(list(map(stem, names)))
    else:
        ids = read_voc_ids(
            locate(root, layout, os.path.join(folder, f"ImageSets/Main/{split}.txt"))
        )
        names = FilesByStem(images, IMAGE_SUFFIXES).require(ids, "images")
        found = files.require(ids, "XML files")
    for name, xml in zip(names, found, strict=True):
        try:
            annotation = read_voc_xml(os.path.join(annotations, xml)) if xml else None
        except DataError as error:
            refuse(error)
        else:
            yield os.path.join(images, name), annotation


def _converted_records(root: str, part: str, names: Sequence[str]) -> _Records:
    """The layout into which super-gradients converts VOC."""
    part = os.path.normpath(part).replace("\\", "/")
    labels_part = re.sub(r"^(.*/)?images(?=/|$)", r"\1labels", part)
    layout = f"{part}/<id>.jpg\n{labels_part}/<id>.txt    lines of: xmin ymin xmax ymax class"
    folder, labels = locate(root, layout, part), locate(root, layout, labels_part)
    images = list_images(root, layout, folder)
    for image, name in zip(
        images, FilesByStem(labels, [".txt"]).find(list(map(stem, images))), strict=True
    ):
        annotation = _read_converted(os.path.join(labels, name), names) if name else None
        yield os.path.join(folder, image), annotation


def _read_converted(path: str, names: Sequence[str]) -> VocAnnotation:
    objects = []
    for number, line in read_lines(path, MAX_XML_BYTES):
        try:
            left, top, right, bottom, label = map(float, line.split())
        except ValueError:
            left = top = right = bottom = label = math.nan
        is_box = left <= right < 1 << 31 and top <= bottom < 1 << 31 and max(right, bottom) > 1
        if not is_box or not math.isfinite(left + top) or label not in range(len(names)):
            expected = f"xmin ymin xmax ymax in pixels, and a class from 0 to {len(names) - 1}"
            refuse(DataError(f"{path}, line {number}: expected {expected}; got {line!r:.100}"))
            continue
        objects.append(VocObject(names[int(label)], (left, top, right, bottom), False))
    return VocAnnotation(None, objects)

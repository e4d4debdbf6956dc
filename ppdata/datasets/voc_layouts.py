"""Finding VOC's images and boxes: as the archives unpack, in a user's folder, or converted."""

import math
import os
import re
from collections.abc import Iterator, Sequence

from ppdata.datasets.files import IMAGE_SUFFIXES
from ppdata.datasets.layout import FilesByStem, list_images, locate, stem
from ppdata.datasets.tolerance import refuse
from ppdata.datasets.voc_download import fetch_voc
from ppdata.datasets.voc_xml import (
    MAX_XML_BYTES,
    VocAnnotation,
    VocObject,
    read_voc_ids,
    read_voc_xml,
)
from ppdata.errors import ConfigError, DataError
from ppdata.text import read_lines

Records = Iterator[tuple[str, VocAnnotation | None]]
"""Each image's path, and its annotation if it has one."""

_INSIDE = "{0}Annotations/<id>.xml\n{0}ImageSets/Main/{1}.txt\n{0}JPEGImages/<id>.jpg"


def own_records(data_dir: str, split: str | None) -> Records:
    layout = _INSIDE.format("", split or "<split>")
    images = locate(data_dir, layout, "JPEGImages", "images")
    return _xml_records(data_dir, layout, "", split, images)


def official_records(data_dir: str, part: str, names: Sequence[str], download: bool) -> Records:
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


def _xml_records(root: str, layout: str, folder: str, split: str | None, images: str) -> Records:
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


def _converted_records(root: str, part: str, names: Sequence[str]) -> Records:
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

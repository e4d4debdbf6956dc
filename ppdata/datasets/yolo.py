"""Data sets in YOLO's format: a text file of boxes or polygons for each image."""

import logging
import os
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from ppdata.datasets.annotated_boxes import DetectionFiles
from ppdata.datasets.annotations import Annotations, Polygons, Ragged
from ppdata.datasets.files import IMAGE_SUFFIXES, FileList
from ppdata.datasets.layout import FilesByStem, examples, layout_error, list_images, locate, stem
from ppdata.datasets.tolerance import is_tolerating, refuse
from ppdata.datasets.yolo_labels import POSE_ADVICE, read_class_names, read_yolo_labels
from ppdata.datasets.yolo_pose import are_poses
from ppdata.errors import ConfigError, DataError
from ppdata.params import PathName, checked
from ppdata.registry import register_dataset

_CLASS_FILES = ("_darknet.labels", "classes.txt", "obj.names", "data.yaml", "dataset.yaml")
_LABEL_SUFFIXES = (".txt", *(f"{suffix}.txt" for suffix in IMAGE_SUFFIXES))

logger = logging.getLogger("ppdata")


@register_dataset
class YoloDarknetFormatDetectionDataset(DetectionFiles):
    """Images in `images_dir`, each with `<stem>.txt` in `labels_dir`, which may be the same folder.

    A line is `class cx cy w h` or a polygon, `class x1 y1 x2 y2 x3 y3 ...`, in fractions of the
    image's size. An image with an empty label file, or none, is background. A bad line is an
    error, or with `ignore_invalid_labels` is logged and left out. Lines that look like a box and
    its keypoints are an error too, unless `has_polygons` says that they are polygons.

    `classes` is a list of names or a file of them. By default it is the `_darknet.labels`,
    `classes.txt`, `obj.names`, `data.yaml` or `dataset.yaml` in `labels_dir` or `data_dir`.
    The classes that `class_ids_to_ignore` leaves are renumbered.
    """

    @checked
    def __init__(
        self,
        data_dir: PathName,
        images_dir: PathName,
        labels_dir: PathName,
        classes: list[str | int] | PathName | None = None,
        class_ids_to_ignore: Sequence[int] | None = None,
        ignore_invalid_labels: bool = False,
        has_polygons: bool = False,
        **options: Any,
    ) -> None:
        layout = f"{images_dir}/<name>.jpg\n{labels_dir}/<name>.txt    lines of: class cx cy w h"
        locate(data_dir, layout)
        folder = locate(data_dir, layout, images_dir)
        labels = FilesByStem(locate(data_dir, layout, labels_dir), _LABEL_SUFFIXES)
        names = _class_names(classes, data_dir, labels.root)
        images = list_images(data_dir, layout, folder)
        files = _label_files(labels, images)
        unpaired = [name for name in labels.unused() if name not in _CLASS_FILES]
        if not any(files) and _holds_annotations(labels.root):
            problem = f"no file in {labels.root} is named like an image {examples(images)}"
            raise layout_error(problem, data_dir, layout)
        if missing := files.count(None):
            share = f"{missing:,} of {len(files):,} images in {folder}"
            logger.warning("%s have no label file, and count as background", share)

        table, problems = _read_labels(labels.root, files, names, ignore_invalid_labels)
        if not has_polygons:
            _refuse_poses(table, labels.root, files)
        removed = {
            f"label files without an image {examples(unpaired)}": len(unpaired),
            f"bad lines {examples(problems)}": len(problems),
        }
        if class_ids_to_ignore:
            ids = [id_ for id_ in range(len(names)) if id_ not in class_ids_to_ignore]
            positions = [ids.index(id_) if id_ in ids else -1 for id_ in range(len(names))]
            kept = table.renumbered(positions, [names[id_] for id_ in ids])
            removed["objects of ignored classes"] = len(table.classes) - len(kept.classes)
            table = kept
        super().__init__(FileList(folder, images), table, removed, **options)


def _label_files(labels: FilesByStem, images: Sequence[str]) -> list[str | None]:
    """`a.png.txt` belongs to `a.png`, if there is one, and then not to `a.jpg` as well."""
    by_name = labels.find(images)
    taken = set(by_name)
    stems = [stem(image) for image, own in zip(images, by_name, strict=True) if not own]
    by_stem = (None if name in taken else name for name in labels.find(stems))
    return [own or next(by_stem) for own in by_name]


def _holds_annotations(folder: str) -> bool:
    """Tells a set of background images from labels that are misplaced or in another format."""
    return any(
        name.lower().endswith((".txt", ".xml", ".json")) and name not in _CLASS_FILES
        for _, _, names in os.walk(folder)
        for name in names
    )


def _refuse_poses(table: Annotations, folder: str, files: Sequence[str | None]) -> None:
    assert isinstance(table.shapes, Polygons)
    if are_poses(table.shapes.points):
        first = os.path.join(folder, files[table.images[table.shapes.owners[0]]] or "")
        raise DataError(
            f"the lines of {first} and the other label files look like boxes with keypoints. "
            f"{POSE_ADVICE}. If they are polygons, set has_polygons"
        )


def _class_names(classes: list[str | int] | str | None, data_dir: str, labels: str) -> list[str]:
    if classes is None:
        paths = (os.path.join(path, name) for path in (labels, data_dir) for name in _CLASS_FILES)
        if (classes := next(filter(os.path.isfile, paths), None)) is None:
            raise ConfigError(f"give the names, or one of {', '.join(_CLASS_FILES)}", "classes")
        classes = os.path.abspath(classes)
    if isinstance(classes, str):
        return read_class_names(os.path.join(data_dir, classes))
    if not classes or len(set(classes)) < len(classes):
        raise ConfigError("expected the class names, each once", "classes")
    return list(map(str, classes))


def _read_labels(
    folder: str, files: Sequence[str | None], names: Sequence[str], ignore_invalid: bool
) -> tuple[Annotations, list[str]]:
    images, classes, owners, lengths = (array("q") for _ in range(4))
    boxes, points, problems = array("f"), array("f"), []
    for image, name in enumerate(files):
        if name is None:
            continue
        try:
            labels = read_yolo_labels(os.path.join(folder, name), len(names))
        except DataError as error:
            refuse(error)
            continue
        if is_tolerating():
            for problem in labels.problems:
                refuse(DataError(problem))
        elif labels.problems and not ignore_invalid:
            raise DataError(f"{labels.problems[0]}. To skip such lines, set ignore_invalid_labels")
        problems += labels.problems
        for label, box, polygon in labels.objects:
            if polygon:
                owners.append(len(classes))
                lengths.append(len(polygon) // 2)
                points.extend(polygon)
            images.append(image)
            classes.append(label)
            boxes.extend(box)
    if problems and not classes:
        raise DataError(f"all {len(problems):,} label lines are bad; the first is {problems[0]}")
    outlines = Ragged.from_lengths(np.asarray(points).reshape(-1, 2), lengths)
    table = Annotations(
        image_count=len(files),
        class_names=names,
        images=np.asarray(images),
        boxes=np.asarray(boxes),
        classes=np.asarray(classes),
        shapes=Polygons(outlines, np.asarray(owners)),
        relative=True,
    )
    return table, problems

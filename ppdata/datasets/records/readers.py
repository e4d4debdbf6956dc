"""COCO, VOC and folders of label images as lists of records, and their registration."""

import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import msgspec
import numpy as np

from ppdata.datasets.coco_json import CocoFile, no_garbage_collection, read_coco
from ppdata.datasets.coco_shapes import CocoShapes
from ppdata.datasets.jsonfile import read_json
from ppdata.datasets.layout import stem
from ppdata.datasets.mask_folders import pair_folders
from ppdata.datasets.records.catalog import DatasetCatalog, MetadataCatalog
from ppdata.datasets.records.instances import BoxMode
from ppdata.datasets.voc_layouts import own_records
from ppdata.datasets.voc_xml import VOC_CLASSES
from ppdata.errors import DataError, annotate, unknown_name
from ppdata.params import PathName, checked

logger = logging.getLogger("ppdata")

Record = dict[str, Any]

_DECIMALS = 3  # The table's boxes are float32, which turns 10.1 into 10.100000381.


def _report(source: str, removed: Mapping[str, int]) -> None:
    if counts := [f"{count:,} {what}" for what, count in removed.items() if count]:
        logger.warning("%s: left out %s", source, ", ".join(counts))


@checked
def load_coco_json(
    json_file: PathName,
    image_root: PathName,
    dataset_name: str | None = None,
    extra_annotation_keys: Sequence[str] | None = None,
) -> list[Record]:
    """The images, sorted by id. Categories are numbered from 0 in the order of their ids.

    With `dataset_name`, the classes and their ids go into that name's metadata.
    """
    file = read_coco(json_file)
    _report(json_file, file.removed)
    if dataset_name is not None:
        _describe_coco(dataset_name, file)
    table, records = file.annotations, []
    assert table.image_ids is not None
    assert table.sizes is not None
    with no_garbage_collection():
        objects = _coco_objects(json_file, file, extra_annotation_keys or ())
        for index in table.image_ids.argsort().tolist():
            width, height = table.sizes[index].tolist()
            records.append(
                {
                    "file_name": os.path.join(image_root, file.file_names[index]),
                    **({"height": height, "width": width} if width else {}),
                    "image_id": table.image_ids[index].item(),
                    "annotations": objects[table.rows(index)],
                }
            )
    return records


def _describe_coco(name: str, file: CocoFile) -> None:
    metadata = MetadataCatalog.get(name).set(
        thing_classes=list(file.annotations.class_names),
        thing_dataset_id_to_contiguous_id={c.id: n for n, c in enumerate(file.categories)},
    )
    skeletons = {tuple(map(str, c.keypoints)) for c in file.categories if c.keypoints}
    if len(skeletons) == 1 and not metadata.get("keypoint_names"):
        metadata.set(keypoint_names=skeletons.pop())


def _coco_objects(path: str, file: CocoFile, extra_keys: Sequence[str]) -> list[Record]:
    table = file.annotations
    shapes, others = table.shapes, _other_keys(path, extra_keys)
    assert isinstance(shapes, CocoShapes)
    has_outlines = not shapes.blank().all()
    corners = table.boxes.astype(np.float64)
    boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).round(_DECIMALS)
    columns = table.numbers, boxes, table.classes, table.crowd.astype(int)
    objects = []
    for number, box, category, crowd in zip(*(column.tolist() for column in columns), strict=True):
        own = others[number]
        entry = {key: own[key] for key in extra_keys if key in own}
        entry.update(bbox=box, bbox_mode=BoxMode.XYWH_ABS, category_id=category, iscrowd=crowd)
        try:
            if own.get("ignore"):
                raise DataError("'ignore' is not supported; mark it with 'iscrowd' instead")
            if has_outlines:
                entry["segmentation"] = _segmentation(shapes, number)
            if joints := own.get("keypoints"):
                if len(joints) % 3:
                    raise DataError("expected x, y and v for each keypoint")
                # COCO gives the pixel's index, and a record its centre.
                entry["keypoints"] = [v if n % 3 == 2 else v + 0.5 for n, v in enumerate(joints)]
        except DataError as error:
            annotate(error, f"{path}, annotations[{number}]")
            raise
        objects.append(entry)
    return objects


def _other_keys(path: str, extra_keys: Sequence[str]) -> list[Record]:
    """For each annotation, those of its keys that the annotation table has no column for."""
    kinds = dict.fromkeys(["id", "ignore", *extra_keys], Any) | {"keypoints": list[float] | None}
    entry: Any = TypedDict("entry", kinds, total=False)  # type: ignore[misc]
    content = msgspec.defstruct("content", [("annotations", list[entry] | None, None)])
    entries = read_json(path, content).annotations or []  # type: ignore[attr-defined]
    ids = Counter(str(own["id"]) for own in entries if own.get("id") is not None)
    for id_, count in ids.most_common(1):
        if count > 1:
            raise DataError(f"{path}: {count:,} annotations have the id {id_}")
    return entries


def _segmentation(shapes: CocoShapes, number: int) -> Any:
    if parts := shapes.polygons(number):
        return [part.ravel().tolist() for part in parts]
    from pycocotools import mask as coco_mask

    code: Any = shapes.runs(number)
    return coco_mask.frPyObjects(code, *code["size"]) if code else []


@checked
def register_coco_instances(
    name: str, metadata: Mapping[str, Any], json_file: PathName, image_root: PathName
) -> None:
    """Name a COCO file. It is read when the name is used."""
    DatasetCatalog.register(name, lambda: load_coco_json(json_file, image_root, name))
    known = {"json_file": json_file, "image_root": image_root, "evaluator_type": "coco"}
    MetadataCatalog.get(name).set(**{**known, **metadata})


@checked
def load_voc_instances(
    dirname: PathName, split: str, class_names: Sequence[str] = VOC_CLASSES
) -> list[Record]:
    """The images of `ImageSets/Main/<split>.txt`. Difficult objects are kept, and marked.

    VOC counts pixels from 1, so 1 is taken off `xmin` and `ymin`.
    """
    positions = {name.lower(): position for position, name in enumerate(class_names)}
    positions |= {name: position for position, name in enumerate(class_names)}
    records = []
    for path, annotation in own_records(dirname, split):
        assert annotation is not None
        objects = []
        for name, (left, top, right, bottom), difficult in annotation.objects:
            if (category := positions.get(name, positions.get(name.lower()))) is None:
                problem = unknown_name("class", name, class_names)
                raise DataError(f"the XML file of {path}: {problem}")
            box = {"bbox": [left - 1, top - 1, right, bottom], "bbox_mode": BoxMode.XYXY_ABS}
            objects.append(box | {"category_id": category, "difficult": int(difficult)})
        size = dict(zip(("width", "height"), annotation.size or (), strict=False))
        image_id = stem(os.path.basename(path))
        records.append({"file_name": path, "image_id": image_id, **size, "annotations": objects})
    return records


@checked
def register_pascal_voc(
    name: str,
    dirname: PathName,
    split: str,
    year: int | None = None,
    class_names: Sequence[str] = VOC_CLASSES,
) -> None:
    """Name a split of a folder in VOC's layout. It is read when the name is used."""
    DatasetCatalog.register(name, lambda: load_voc_instances(dirname, split, class_names))
    known = {"dirname": dirname, "year": year, "split": split}
    MetadataCatalog.get(name).set(thing_classes=list(class_names), **known)


@checked
def load_sem_seg(
    gt_root: PathName, image_root: PathName, gt_ext: str = "png", image_ext: str = "jpg"
) -> list[Record]:
    """The images that have a label image of the same stem, sorted by it."""
    gt_suffix, suffix = (ext if "." in ext else f".{ext}" for ext in (gt_ext, image_ext.lower()))
    layout = f"{image_root}/<name>{suffix}\n{gt_root}/<name>{gt_suffix}"
    images, masks, removed = pair_folders("", image_root, gt_root, gt_suffix, layout)
    pairs = [pair for pair in zip(images, masks, strict=True) if pair[0].lower().endswith(suffix)]
    if not pairs:
        raise DataError(f"no image in {image_root} ends in {suffix}; set image_ext")
    _report(image_root, removed | {f"images that are not {suffix}": len(images) - len(pairs)})
    pairs.sort(key=lambda pair: stem(pair[0]))
    return [{"file_name": image, "sem_seg_file_name": mask} for image, mask in pairs]


@checked
def register_sem_seg(
    name: str,
    metadata: Mapping[str, Any],
    gt_root: PathName,
    image_root: PathName,
    gt_ext: str = "png",
    image_ext: str = "jpg",
) -> None:
    """Name a folder of images and one of label images. They are listed when the name is used."""
    DatasetCatalog.register(name, lambda: load_sem_seg(gt_root, image_root, gt_ext, image_ext))
    known = {"sem_seg_root": gt_root, "image_root": image_root, "evaluator_type": "sem_seg"}
    MetadataCatalog.get(name).set(**{**known, **metadata})

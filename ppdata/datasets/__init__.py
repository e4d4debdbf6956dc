"""Data sets, by file format. Importing a module registers its names."""

from ppdata.datasets import (
    cifar,
    cityscapes,
    coco,
    faces,
    folders,
    lists,
    mapillary,
    mask_folders,
    mixed,
    persons,
    retrieval,
    vision,
    voc,
    voc_masks,
    yolo,
)

__all__ = [
    "cifar",
    "cityscapes",
    "coco",
    "faces",
    "folders",
    "lists",
    "mapillary",
    "mask_folders",
    "mixed",
    "persons",
    "retrieval",
    "vision",
    "voc",
    "voc_masks",
    "yolo",
]

"""detectron2's data loading, under its names."""

from ppdata.build.detection.builders import (
    build_batch_data_loader,
    build_detection_test_loader,
    build_detection_train_loader,
)
from ppdata.build.detection.mapper import DatasetMapper
from ppdata.datasets.records.catalog import DatasetCatalog, MetadataCatalog
from ppdata.datasets.records.instances import BoxMode, Instances, PolygonMasks
from ppdata.datasets.records.mapped import MapDataset
from ppdata.datasets.records.mapper import SizeMismatchError
from ppdata.datasets.records.packed import DatasetFromList
from ppdata.datasets.records.proposals import load_proposals_into_dataset
from ppdata.datasets.records.readers import (
    load_coco_json,
    load_sem_seg,
    load_voc_instances,
    register_coco_instances,
    register_pascal_voc,
    register_sem_seg,
)
from ppdata.datasets.records.selection import get_detection_dataset_dicts
from ppdata.ops.detectron import RandomCrop, RandomFlip, ResizeShortestEdge

__all__ = [
    "BoxMode",
    "DatasetCatalog",
    "DatasetFromList",
    "DatasetMapper",
    "Instances",
    "MapDataset",
    "MetadataCatalog",
    "PolygonMasks",
    "RandomCrop",
    "RandomFlip",
    "ResizeShortestEdge",
    "SizeMismatchError",
    "build_batch_data_loader",
    "build_detection_test_loader",
    "build_detection_train_loader",
    "get_detection_dataset_dicts",
    "load_coco_json",
    "load_proposals_into_dataset",
    "load_sem_seg",
    "load_voc_instances",
    "register_coco_instances",
    "register_pascal_voc",
    "register_sem_seg",
]

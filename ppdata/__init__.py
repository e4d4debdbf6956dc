"""A fast, reproducible data pipeline for PaddlePaddle that runs PaddleClas configs."""

from ppdata.extras import explain_missing_extra
from ppdata.zlib_repair import repair_zlib

repair_zlib()

with explain_missing_extra():
    from ppdata.build.nncore import from_config
    from ppdata.build.paddleclas import build_dataloader
    from ppdata.build.patch import patch_paddleclas
    from ppdata.build.recipes.merging import UNSET
    from ppdata.build.recipes.named import (
        get,
        get_data_loader,
        list_recipes,
        recipe_config,
        register_recipe,
    )
    from ppdata.build.recipes.synthetic import (
        classification_test_dataloader,
        detection_test_dataloader,
        segmentation_test_dataloader,
    )
    from ppdata.build.shortcuts import dataset_to_dataloader, get_data_labels, get_train_val_dls
    from ppdata.build.splitting import split
    from ppdata.build.torch_style import DataLoader
    from ppdata.config import load_config
    from ppdata.datasets.common import CommonDataset
    from ppdata.datasets.folders import ImageFolderDataset, get_image_list
    from ppdata.datasets.lists import ImageNetDataset
    from ppdata.datasets.seeding import worker_init_fn
    from ppdata.datasets.views import ConcatDataset, RepeatDataset, Subset
    from ppdata.detection import (
        DatasetCatalog,
        DatasetMapper,
        MetadataCatalog,
        build_batch_data_loader,
        build_detection_test_loader,
        build_detection_train_loader,
    )
    from ppdata.errors import (
        BadSampleError,
        ConfigError,
        DataError,
        PpdataError,
        StateError,
        WorkerError,
    )
    from ppdata.geometry import Box, Size
    from ppdata.loader.loader import Loader
    from ppdata.loader.stacking import Collate, DataContainer, collate, default_collate
    from ppdata.loader.worker_info import get_worker_info
    from ppdata.ops.base import Op, transform
    from ppdata.ops.batch import BatchOp
    from ppdata.ops.chain import create_operators
    from ppdata.ops.context import Context
    from ppdata.registry import register_batch_op, register_dataset, register_op, register_sampler
    from ppdata.sample import Sample
    from ppdata.samplers.batching import GroupedBatchSampler
    from ppdata.samplers.detection import (
        EpochTrainingSampler,
        InferenceSampler,
        RandomSubsetEpochTrainingSampler,
        RandomSubsetInferenceSampler,
        RandomSubsetTrainingSampler,
        RepeatFactorTrainingSampler,
        TrainingSampler,
        WeightedCategoryTrainingSampler,
        WeightedTrainingSampler,
        repeat_factors_from_category_frequency,
    )
    from ppdata.samplers.standard import (
        DistributedSampler,
        InfiniteSampler,
        RandomSampler,
        RepeatAugSampler,
        SequentialSampler,
        SubsetRandomSampler,
        WeightedRandomSampler,
    )
    from ppdata.train import Hook, build_hook, register_hook, register_model

__all__ = [
    "UNSET",
    "BadSampleError",
    "BatchOp",
    "Box",
    "Collate",
    "CommonDataset",
    "ConcatDataset",
    "ConfigError",
    "Context",
    "DataContainer",
    "DataError",
    "DataLoader",
    "DatasetCatalog",
    "DatasetMapper",
    "DistributedSampler",
    "EpochTrainingSampler",
    "GroupedBatchSampler",
    "Hook",
    "ImageFolderDataset",
    "ImageNetDataset",
    "InferenceSampler",
    "InfiniteSampler",
    "Loader",
    "MetadataCatalog",
    "Op",
    "PpdataError",
    "RandomSampler",
    "RandomSubsetEpochTrainingSampler",
    "RandomSubsetInferenceSampler",
    "RandomSubsetTrainingSampler",
    "RepeatAugSampler",
    "RepeatDataset",
    "RepeatFactorTrainingSampler",
    "Sample",
    "SequentialSampler",
    "Size",
    "StateError",
    "Subset",
    "SubsetRandomSampler",
    "TrainingSampler",
    "WeightedCategoryTrainingSampler",
    "WeightedRandomSampler",
    "WeightedTrainingSampler",
    "WorkerError",
    "build_batch_data_loader",
    "build_dataloader",
    "build_detection_test_loader",
    "build_detection_train_loader",
    "build_hook",
    "classification_test_dataloader",
    "collate",
    "create_operators",
    "dataset_to_dataloader",
    "default_collate",
    "detection_test_dataloader",
    "from_config",
    "get",
    "get_data_labels",
    "get_data_loader",
    "get_image_list",
    "get_train_val_dls",
    "get_worker_info",
    "list_recipes",
    "load_config",
    "patch_paddleclas",
    "recipe_config",
    "register_batch_op",
    "register_dataset",
    "register_hook",
    "register_model",
    "register_op",
    "register_recipe",
    "register_sampler",
    "repeat_factors_from_category_frequency",
    "segmentation_test_dataloader",
    "split",
    "transform",
    "worker_init_fn",
]

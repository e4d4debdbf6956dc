"""A fast, reproducible data pipeline for PaddlePaddle that runs PaddleClas configs."""

from ppdata.extras import explain_missing_extra

with explain_missing_extra():
    from ppdata.build.paddleclas import build_dataloader
    from ppdata.build.patch import patch_paddleclas
    from ppdata.config import load_config
    from ppdata.datasets.common import CommonDataset
    from ppdata.datasets.folders import ImageFolderDataset, get_image_list
    from ppdata.datasets.lists import ImageNetDataset
    from ppdata.datasets.seeding import worker_init_fn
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
    from ppdata.ops.base import Op, transform
    from ppdata.ops.batch import BatchOp
    from ppdata.ops.chain import create_operators
    from ppdata.ops.context import Context
    from ppdata.registry import register_batch_op, register_dataset, register_op, register_sampler
    from ppdata.sample import Sample
    from ppdata.train import register_model

__all__ = [
    "BadSampleError",
    "BatchOp",
    "Box",
    "CommonDataset",
    "ConfigError",
    "Context",
    "DataError",
    "ImageFolderDataset",
    "ImageNetDataset",
    "Loader",
    "Op",
    "PpdataError",
    "Sample",
    "Size",
    "StateError",
    "WorkerError",
    "build_dataloader",
    "create_operators",
    "get_image_list",
    "load_config",
    "patch_paddleclas",
    "register_batch_op",
    "register_dataset",
    "register_model",
    "register_op",
    "register_sampler",
    "transform",
    "worker_init_fn",
]

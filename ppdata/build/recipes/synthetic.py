"""Loaders of zeros, for testing a training loop without data."""

from typing import Any

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from ppdata.build.recipes.building import RecipeLoader, make_loader
from ppdata.datasets.base import Rows
from ppdata.ops.tasks.shared import Side
from ppdata.params import checked


@checked
def _zeros(
    batch_size: PositiveInt,
    image_size: Side,
    dataset_size: NonNegativeInt | None,
    device: Any,
    target_shape: Any,
    target_type: Any,
) -> RecipeLoader:
    def item(index: int) -> tuple[np.ndarray, np.ndarray]:
        image = np.zeros((3, image_size, image_size), np.float32)
        return image, np.zeros(target_shape, target_type)

    params = {"batch_size": batch_size, "device": device, "distributed": False}
    return make_loader(Rows(dataset_size or batch_size, item), params)


def classification_test_dataloader(
    batch_size: int = 5,
    image_size: int = 32,
    dataset_size: int | None = None,
    *,
    device: Any = None,
) -> RecipeLoader:
    """Float32 (B, 3, S, S) images and int64 (B,) labels, all zero. By default, one batch."""
    return _zeros(batch_size, image_size, dataset_size, device, (), np.int64)


def detection_test_dataloader(
    batch_size: int = 5,
    image_size: int = 320,
    dataset_size: int | None = None,
    *,
    device: Any = None,
) -> RecipeLoader:
    """Float32 (B, 3, S, S) images and float32 (B, 6) targets, all zero. By default, one batch."""
    return _zeros(batch_size, image_size, dataset_size, device, (6,), np.float32)


def segmentation_test_dataloader(
    batch_size: int = 5,
    image_size: int = 512,
    dataset_size: int | None = None,
    *,
    device: Any = None,
) -> RecipeLoader:
    """Float32 (B, 3, S, S) images and int64 (B, S, S) masks, all zero. By default, one batch."""
    return _zeros(batch_size, image_size, dataset_size, device, (image_size,) * 2, np.int64)

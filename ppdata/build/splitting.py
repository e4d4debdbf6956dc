"""`split`: one data set as parts to train, validate and test on."""

import copy
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt

from ppdata.datasets.base import Dataset, OpList, as_classes, as_dataset
from ppdata.datasets.views import ConcatDataset, Subset, View
from ppdata.errors import ConfigError, config_path
from ppdata.loader.collate import as_numpy
from ppdata.ops.base import transform
from ppdata.ops.chain import Chain, create_operators
from ppdata.params import Real, checked

Share = Annotated[Real, Field(ge=0, lt=1)]


@checked
def split(
    dataset: Any,
    val: Share = 0.2,
    test: Share = 0.0,
    seed: NonNegativeInt = 0,
    stratify: Any = False,
    *,
    val_ops: Any = None,
) -> tuple[Subset, ...]:
    """Disjoint subsets that cover `dataset`: (train, val), or (train, val, test) if `test` is set.

    They depend only on the arguments, so they are the same on every rank.

    Args:
        val: The share of the samples to validate on, rounded to the nearest count.
        stratify: True keeps each class's share in each part. It may also be each sample's class.
        val_ops: An op list or a callable that val and test use in place of the data set's own.
    """
    total = len(Subset(dataset, []).dataset)
    sizes = {"val": round(total * val)} | ({"test": round(total * test)} if test else {})
    sizes = {"train": total - sum(sizes.values())} | sizes
    for name, size in sizes.items():
        if size < 1:
            raise ConfigError(f"val={val} and test={test} of {total:,} samples leave {name} empty")
    # Unlike a Generator's, this stream is the same in every NumPy: held-out data must stay so.
    left = np.random.RandomState(divmod(seed % 2**64, 2**32)).permutation(total)
    if stratify is not False and stratify is not None:
        left = left[np.argsort(_classes(dataset, stratify)[left], kind="stable")]
    with config_path("val_ops"):
        held_out = dataset if val_ops is None else _with_ops(dataset, val_ops)
    parts = []
    for name, size in sizes.items():
        # Evenly spaced places, so a class that lies together gets its share to within one sample.
        places = (2 * np.arange(size) + 1) * len(left) // (2 * size)
        parts.append(Subset(dataset if name == "train" else held_out, np.sort(left[places])))
        left = np.delete(left, places)
    return tuple(parts)


def _classes(dataset: Any, stratify: Any) -> np.ndarray:
    labels = as_dataset(dataset).class_labels() if stratify is True else stratify
    for name in ("labels", "targets"):
        if labels is None:
            labels = as_classes(getattr(dataset, name, ()), len(dataset))
    if labels is None:
        labels = [_label_of(dataset[index]) for index in range(len(dataset))]
    if np.shape(labels) != (len(dataset),):
        raise ConfigError(f"expected one class for each of {len(dataset):,} samples", "stratify")
    return np.asarray(labels)


def _label_of(item: Any) -> Any:
    if not isinstance(item, tuple | list) or len(item) < 2 or np.size(as_numpy(item[1])) != 1:
        raise ConfigError("the items are not (x, class); pass each sample's class", "stratify")
    return np.asarray(as_numpy(item[1])).item()


def _with_ops(dataset: Any, ops: Any) -> Any:
    """A copy that shares the samples."""
    other = copy.copy(dataset)
    # torchvision's data sets may call `transforms`, which holds `transform` a second time.
    joint: Any = getattr(dataset, "transforms", None)
    is_joint = hasattr(joint, "transform") and hasattr(joint, "target_transform")
    if isinstance(dataset, ConcatDataset):
        other.datasets = tuple(_with_ops(part, ops) for part in dataset.datasets)
    elif isinstance(dataset, View):
        other.dataset = _with_ops(dataset.dataset, ops)
    elif isinstance(getattr(type(dataset), "transform_ops", None), OpList):
        other.transform_ops = ops
    elif isinstance(dataset, Dataset) and isinstance(getattr(dataset, "chain", None), Chain):
        other.chain = Chain(ops)
    elif hasattr(dataset, "transform") and (is_joint or not callable(joint)):
        built = create_operators(ops)
        other.transform = ops if callable(ops) else lambda image: transform(image, built)
        if is_joint:
            other.transforms = copy.copy(joint)
            other.transforms.transform = other.transform
    else:
        raise ConfigError(
            f"a {type(dataset).__name__} has no single `transform` to replace; build a second one "
            "with the other ops, and split both with the same arguments"
        )
    return other

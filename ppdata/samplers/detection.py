"""detectron2's samplers. The training ones never end; in a config they are cut into epochs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveInt

from ppdata.errors import ConfigError
from ppdata.params import Real, checked
from ppdata.samplers.orderings import Ordering, Seed, Weights, arrange

Ratio = Annotated[Real, Field(gt=0, le=1)]
Threshold = Annotated[Real, Field(ge=0)]


class _Passes(Ordering):
    """Passes over `total` samples, or over a subset of `kept` that stays the same for good."""

    is_distributed = is_endless = True

    def __init__(
        self,
        total: int,
        shuffle: bool,
        seed: int | None,
        kept: int | None = None,
        multiple_of: int = 1,
    ) -> None:
        super().__init__(seed)
        self.total, self.shuffle, self.kept = total, shuffle, kept or total
        self._multiple_of = multiple_of

    @property
    def size(self) -> int:
        return -(-self.kept // self._multiple_of) * self._multiple_of

    padded_size = size

    @property
    def has_exact_passes(self) -> bool:
        return self._multiple_of > 1

    def subset(self, seed: int) -> np.ndarray:
        is_drawn = self.shuffle and self.kept < self.total
        return arrange(self.total, is_drawn, np.random.default_rng(seed))[: self.kept]

    def order(self, rng: np.random.Generator, seed: int) -> np.ndarray:
        return np.resize(self.subset(seed)[arrange(self.kept, self.shuffle, rng)], self.size)


def _subset_size(total: int, ratio: float | None, size: int | None) -> int:
    if size is not None and ratio is None:
        return min(size, total)
    if ratio is None or size is not None:
        raise ConfigError("give exactly one of 'subset_ratio' and 'subset_size'")
    if not int(total * ratio):
        raise ConfigError(f"{ratio} of {total:,} samples leaves none", "subset_ratio")
    return int(total * ratio)


class TrainingSampler(_Passes):
    """One permutation after another, without end and without padding."""

    @checked
    def __init__(self, size: PositiveInt, shuffle: bool = True, seed: Seed = None) -> None:
        super().__init__(size, shuffle, seed)


class RandomSubsetTrainingSampler(_Passes):
    """TrainingSampler on a random share of the samples, which is drawn once."""

    @checked
    def __init__(
        self,
        size: PositiveInt,
        subset_ratio: Ratio,
        shuffle: bool = True,
        seed_shuffle: Seed = None,
        seed_subset: Seed = None,
    ) -> None:
        super().__init__(size, shuffle, None, _subset_size(size, subset_ratio, None))
        self.seed_shuffle, self.seed_subset = seed_shuffle, seed_subset

    def orders(self, epoch: int, loader_seed: int) -> Iterator[np.ndarray]:
        seed = loader_seed if self.seed_subset is None else self.seed_subset
        subset = np.random.default_rng(seed % 2**64).permutation(self.total)[: self.kept]
        passes = TrainingSampler(self.kept, self.shuffle, self.seed_shuffle)
        return (subset[order] for order in passes.orders(epoch, loader_seed))


class EpochTrainingSampler(_Passes):
    """TrainingSampler whose passes end with a batch: with `round_up`, each repeats its start."""

    @checked
    def __init__(
        self,
        dataset_size: PositiveInt,
        total_batch_size: PositiveInt,
        shuffle: bool = True,
        seed: Seed = None,
        round_up: bool = True,
    ) -> None:
        super().__init__(dataset_size, shuffle, seed, None, total_batch_size if round_up else 1)


class RandomSubsetEpochTrainingSampler(_Passes):
    """EpochTrainingSampler on a subset that is drawn once; without `shuffle`, the first samples."""

    @checked
    def __init__(
        self,
        dataset_size: PositiveInt,
        total_batch_size: PositiveInt,
        subset_ratio: Ratio | None = None,
        subset_size: PositiveInt | None = None,
        shuffle: bool = True,
        seed: Seed = None,
        round_up: bool = True,
    ) -> None:
        kept = _subset_size(dataset_size, subset_ratio, subset_size)
        super().__init__(dataset_size, shuffle, seed, kept, total_batch_size if round_up else 1)


class RandomSubsetInferenceSampler(_Passes):
    """InferenceSampler on a subset that is drawn once; without `shuffle`, the first samples."""

    is_endless, in_blocks = False, True

    @checked
    def __init__(
        self,
        size: PositiveInt,
        subset_ratio: Ratio | None = None,
        subset_size: PositiveInt | None = None,
        shuffle: bool = True,
        seed: Seed = 0,
    ) -> None:
        super().__init__(size, shuffle, seed, _subset_size(size, subset_ratio, subset_size))

    def order(self, rng: np.random.Generator, seed: int) -> np.ndarray:
        return self.subset(seed)


class InferenceSampler(RandomSubsetInferenceSampler):
    """Each sample exactly once, in order, one stretch for each rank.

    Nothing is padded, so ranks may differ by a step and must not wait for each other in one.
    """

    @checked
    def __init__(self, size: PositiveInt) -> None:
        super().__init__(size, subset_size=size, shuffle=False)


@checked
def repeat_factors_from_category_frequency(
    dataset_dicts: Any, repeat_thresh: Threshold, sqrt: bool = True
) -> np.ndarray:
    """For each image, how often to repeat it for the sake of its rarest category.

    A category that a share p of the images has gets max(1, sqrt(repeat_thresh / p)).

    Args:
        dataset_dicts: Records whose `annotations` have a `category_id`, or one of ppdata's data
            sets with boxes or class labels.
    """
    images, categories, total = _category_pairs(dataset_dicts)
    names, categories = np.unique(categories, return_inverse=True)
    pairs = np.sort(images * len(names) + categories)  # `unique` hashes, which is slower here.
    images, categories = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], len(names) or 1)
    rarity = repeat_thresh * total / np.bincount(categories, minlength=len(names))
    factors = np.ones(total)
    np.maximum.at(factors, images, (np.sqrt(rarity) if sqrt else rarity)[categories])
    return factors.astype(np.float32)


def _category_pairs(dataset: Any) -> tuple[np.ndarray, np.ndarray, int]:
    """For each object, its image and its category; and the number of images."""
    if hasattr(table := getattr(dataset, "annotations", None), "counts"):
        counts, categories = table.counts(), table.classes  # type: ignore[union-attr]
    elif hasattr(dataset, "class_labels"):
        if (categories := dataset.class_labels()) is None:
            raise ConfigError(f"a {type(dataset).__name__} has no categories to count")
        counts = np.ones(len(categories), np.int64)
    else:
        objects = [record.get("annotations") or () for record in dataset]
        counts = np.array(list(map(len, objects)), np.int64)
        categories = np.array([one["category_id"] for image in objects for one in image])
    return np.repeat(np.arange(len(counts)), counts), categories, len(counts)


class RepeatFactorTrainingSampler(Ordering):
    """Endless passes in which image i comes `repeat_factors[i]` times on average.

    In a config, `repeat_thresh` (and `sqrt`) can stand for the factors, which then come from how
    rare each image's categories are.
    """

    is_distributed = is_endless = True
    repeat_factors_from_category_frequency = staticmethod(repeat_factors_from_category_frequency)

    @checked
    def __init__(self, repeat_factors: Weights, *, shuffle: bool = True, seed: Seed = None) -> None:
        super().__init__(seed)
        self.repeat_factors, self.shuffle = repeat_factors, shuffle

    @property
    def size(self) -> int:
        return math.ceil(self.repeat_factors.sum())

    def order(self, rng: np.random.Generator, seed: int) -> np.ndarray:
        fractions, whole = np.modf(self.repeat_factors)
        repeats = whole.astype(np.int64) + (rng.random(len(whole)) < fractions)
        indices = np.repeat(np.arange(len(repeats)), repeats)
        return rng.permutation(indices) if self.shuffle else indices


def _check_one_each(datasets: Sequence[Any], factors: np.ndarray) -> None:
    if len(datasets) != len(factors):
        raise ConfigError(f"has {len(factors)} entries for {len(datasets)} data sets", "factors")


class WeightedTrainingSampler(RepeatFactorTrainingSampler):
    """For `datasets` joined in order: the images of each come `factors[i]` times on average."""

    @checked
    def __init__(
        self, datasets: list[Any], factors: Weights, *, shuffle: bool = True, seed: Seed = None
    ) -> None:
        _check_one_each(datasets, factors)
        super().__init__(np.repeat(factors, list(map(len, datasets))), shuffle=shuffle, seed=seed)


class WeightedCategoryTrainingSampler(RepeatFactorTrainingSampler):
    """WeightedTrainingSampler times the category factors within each data set.

    All are then divided by the smallest that is not 0.
    """

    @checked
    def __init__(
        self,
        datasets: list[Any],
        factors: Weights,
        repeat_thresh: Threshold = 0,
        sqrt: bool = True,
        *,
        shuffle: bool = True,
        seed: Seed = None,
    ) -> None:
        _check_one_each(datasets, factors)
        within = [repeat_factors_from_category_frequency(d, repeat_thresh, sqrt) for d in datasets]
        joined = np.repeat(factors, list(map(len, within))) * np.concatenate(within)
        super().__init__(joined / joined[joined > 0].min(), shuffle=shuffle, seed=seed)

"""PyTorch's samplers, and those that the recipes add to them."""

from collections.abc import Sized
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from ppdata.errors import ConfigError
from ppdata.params import Real, checked
from ppdata.samplers.orderings import Indices, Ordering, Seed, Weights, arrange


class SequentialSampler(Ordering):
    """Each sample once, in order."""

    @checked
    def __init__(self, data_source: Sized) -> None:
        super().__init__()
        self.data_source = data_source

    @property
    def size(self) -> int:
        return len(self.data_source)

    def order(self, rng: np.random.Generator, seed: int) -> np.ndarray:
        return np.arange(self.size)


class RandomSampler(Ordering):
    """`num_samples` random samples, by default as many as there are.

    Without `replacement`, none comes again before all have come. `generator` is a seed, or a
    generator to take one from.
    """

    @checked
    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: PositiveInt | None = None,
        generator: Seed = None,
    ) -> None:
        super().__init__(generator)
        if not len(data_source):
            raise ConfigError("there are no samples to draw from")
        self.data_source, self.replacement, self._wanted = data_source, replacement, num_samples

    @property
    def size(self) -> int:
        return self._wanted or len(self.data_source)

    def order(self, rng: np.random.Generator, seed: int) -> np.ndarray:
        available = len(self.data_source)
        if self.replacement:
            return rng.integers(available, size=self.size)
        rounds = [rng.permutation(available) for _ in range(-(-self.size // available))]
        return np.concatenate(rounds)[: self.size]


class SubsetRandomSampler(Ordering):
    """The given `indices`, in a new order each epoch."""

    @checked
    def __init__(self, indices: Indices, generator: Seed = None) -> None:
        super().__init__(generator)
        self.indices = indices

    @property
    def size(self) -> int:
        return len(self.indices)

    def order(self, rng: np.random.Generator, seed: int) -> np.ndarray:
        return rng.permutation(self.indices)


class WeightedRandomSampler(Ordering):
    """`num_samples` draws, in which sample i comes in proportion to `weights[i]`."""

    @checked
    def __init__(
        self,
        weights: Weights,
        num_samples: PositiveInt,
        replacement: bool = True,
        generator: Seed = None,
    ) -> None:
        super().__init__(generator)
        if not replacement and num_samples > (drawable := np.count_nonzero(weights)):
            problem = f"only {drawable:,} samples can be drawn without replacement"
            raise ConfigError(f"{problem}, got {num_samples:,}", "num_samples")
        self.weights, self.num_samples, self.replacement = weights, num_samples, replacement

    @property
    def size(self) -> int:
        return self.num_samples

    def order(self, rng: np.random.Generator, seed: int) -> np.ndarray:
        shares = self.weights / self.weights.sum()
        return rng.choice(len(shares), self.size, self.replacement, shares)


class DistributedSampler(Ordering):
    """Each sample once an epoch; rank r takes positions r, r + ranks, and so on.

    The first samples are repeated at the end until every rank has equally many. With `drop_last`,
    the last ones are left out instead.
    """

    is_distributed = True

    @checked
    def __init__(
        self,
        dataset: Sized,
        num_replicas: PositiveInt | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: Seed = None,
        drop_last: bool = False,
    ) -> None:
        super().__init__(seed, num_replicas, rank)
        self.dataset, self.shuffle, self.drop_last = dataset, shuffle, drop_last

    @property
    def size(self) -> int:
        return len(self.dataset) - (len(self.dataset) % self.num_replicas if self.drop_last else 0)

    def order(self, rng: np.random.Generator, seed: int) -> np.ndarray:
        return arrange(len(self.dataset), self.shuffle, rng)[: self.size]


class RepeatAugSampler(Ordering):
    """Repeated augmentation: each drawn sample comes `num_repeats` times, on different ranks.

    A rank's epoch is the data set's length, rounded down to a multiple of `selected_round` if it
    has that many, divided by `selected_ratio` (0 means the number of ranks).
    """

    is_distributed = True

    @checked
    def __init__(
        self,
        dataset: Sized,
        num_replicas: PositiveInt | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        num_repeats: Annotated[Real, Field(ge=1)] = 3,
        selected_round: NonNegativeInt = 256,
        selected_ratio: Annotated[Real, Field(ge=0)] = 0,
    ) -> None:
        super().__init__(None, num_replicas, rank)
        self.dataset, self.shuffle, self.num_repeats = dataset, shuffle, num_repeats
        self.selected_round, self.selected_ratio = selected_round, selected_ratio

    @property
    def _repeated(self) -> int:
        return int(np.ceil(self.num_repeats * len(self.dataset)))

    @property
    def size(self) -> int:
        total, step = len(self.dataset), self.selected_round
        ratio = self.selected_ratio or self.num_replicas
        kept = (total // step * step or total) // ratio if step else np.ceil(total / ratio)
        return min(max(1, int(kept)), -(-self._repeated // self.num_replicas)) * self.num_replicas

    def order(self, rng: np.random.Generator, seed: int) -> np.ndarray:
        places = np.arange(self.size) % self._repeated / self.num_repeats
        return arrange(len(self.dataset), self.shuffle, rng)[places.astype(np.int64)]


class InfiniteSampler(Ordering):
    """One permutation after another, without end. Its length is a rank's share of one."""

    is_distributed = is_endless = True

    @checked
    def __init__(
        self,
        dataset: Sized,
        shuffle: bool = True,
        seed: Seed = None,
        rank: int | None = None,
        world_size: PositiveInt | None = None,
    ) -> None:
        super().__init__(seed, world_size, rank)
        if not len(dataset):
            raise ConfigError("there are no samples to draw from")
        self.dataset, self.shuffle = dataset, shuffle

    @property
    def size(self) -> int:
        return len(self.dataset)

    def __len__(self) -> int:
        return self.size // self.num_replicas

    def order(self, rng: np.random.Generator, seed: int) -> np.ndarray:
        return arrange(self.size, self.shuffle, rng)

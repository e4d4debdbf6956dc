"""Orderings: which samples an epoch holds, and in what order. `batching` does the rest."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from itertools import count
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, NonNegativeInt

from ppdata.errors import ConfigError
from ppdata.ops.context import Stream
from ppdata.params import checked
from ppdata.ranks import current_ranks


def seed_of(generator: Any) -> Any:
    """A seed from one of NumPy's, Paddle's or PyTorch's generators. Anything else is returned."""
    if isinstance(generator, np.random.Generator | np.random.RandomState):
        return int.from_bytes(generator.bytes(7), "little")
    return generator.initial_seed() if hasattr(generator, "initial_seed") else generator


def _as_weights(values: Any) -> np.ndarray:
    weights = np.array(values, np.float64)
    if weights.ndim != 1 or not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("expected one finite number, not below 0, for each sample")
    if not weights.any():
        raise ValueError("expected at least one number above 0")
    return weights


def _as_indices(values: Any) -> np.ndarray:
    indices = np.array(values)
    if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
        raise ValueError("expected a list of whole numbers")
    return indices.astype(np.int64)


Seed = Annotated[int | None, BeforeValidator(seed_of)]
Weights = Annotated[Any, BeforeValidator(_as_weights)]
Indices = Annotated[Any, BeforeValidator(_as_indices)]


def block_of(total: int, rank: int, ranks: int) -> range:
    """A rank's part of `total` positions. The first ranks get one more where they do not divide."""
    size, extra = divmod(total, ranks)
    return range(rank * size + min(rank, extra), (rank + 1) * size + min(rank + 1, extra))


class Ordering:
    """A sampler in PyTorch's sense: iterating gives one epoch of this rank's indices.

    A subclass gives `size` and `order`. Without a `seed` it follows its loader's.
    """

    is_distributed: ClassVar[bool] = False
    """Whether it shards without being asked to."""
    is_endless: ClassVar[bool] = False
    """Whether one order follows another, with batches that straddle them."""
    in_blocks: ClassVar[bool] = False
    """Whether each rank takes one stretch, unpadded. Otherwise ranks take positions in turn."""

    def __init__(
        self, seed: int | None = None, num_replicas: int | None = None, rank: int | None = None
    ) -> None:
        job = current_ranks()
        own_rank, ranks = (job.rank, job.world_size) if self.is_distributed else (0, 1)
        self.num_replicas = ranks if num_replicas is None else num_replicas
        self.rank = own_rank if rank is None else rank
        if not 0 <= self.rank < self.num_replicas:
            raise ConfigError(f"rank {self.rank} is not one of {self.num_replicas} ranks")
        self.seed = seed
        self.epoch = 0
        """The epoch that the next pass will be."""
        self._seed_alone: int | None = None

    @property
    def size(self) -> int:
        """The length of an order, on all ranks together; its mean if it varies."""
        raise NotImplementedError

    @property
    def has_exact_passes(self) -> bool:
        """Whether an endless ordering's batches must not straddle its orders."""
        return False

    def order(self, rng: np.random.Generator, seed: int) -> np.ndarray:
        """One pass. `rng` is new for each; `seed` is for what must stay the same in all."""
        raise NotImplementedError

    def orders(self, epoch: int, loader_seed: int) -> Iterator[np.ndarray]:
        seed = (loader_seed if self.seed is None else self.seed) % 2**64
        for number in count() if self.is_endless else [0]:
            key = np.random.SeedSequence(seed, spawn_key=(Stream.SAMPLER, epoch, number))
            yield self.order(np.random.default_rng(key), seed)

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch of the next pass. Without this call, each pass takes the next one."""
        if operator.index(epoch) < 0:
            raise ValueError(f"epochs count from 0, got {epoch}")
        self.epoch = operator.index(epoch)

    def __len__(self) -> int:
        if self.is_endless:
            raise TypeError(f"a {type(self).__name__} never ends, so it has no length")
        if self.in_blocks:
            return len(block_of(self.size, self.rank, self.num_replicas))
        return -(-self.size // self.num_replicas)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[int]:
        from ppdata.samplers.batching import OrderedBatches  # It imports this module.

        if self._seed_alone is None:  # Ranks must agree without talking.
            draws = self.seed is None and self.num_replicas == 1
            self._seed_alone = int(np.random.randint(2**31 - 1)) if draws else 0
        batches = OrderedBatches(None, self, batch_size=256)
        batches.seed = self._seed_alone
        return (index for batch in iter(batches) for index in batch)


class _Lengthened(Ordering):
    """`size` uniform draws, with replacement, from each order of a shorter ordering."""

    def __init__(self, shorter: Ordering, size: int) -> None:
        super().__init__(shorter.seed, shorter.num_replicas, shorter.rank)
        self._shorter, self._size = shorter, size

    @property
    def size(self) -> int:
        return self._size

    def order(self, rng: np.random.Generator, seed: int) -> np.ndarray:
        return rng.choice(self._shorter.order(rng, seed), self._size)


@checked
def at_least(ordering: Ordering, min_samples: NonNegativeInt | None) -> Ordering:
    """The ordering, drawn with replacement if its epochs have fewer than `min_samples`."""
    if min_samples and not ordering.is_endless and 0 < ordering.size < min_samples:
        return _Lengthened(ordering, min_samples)
    return ordering


def arrange(size: int, shuffle: bool, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(size) if shuffle else np.arange(size)

"""Batches whose image size changes from step to step."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from ppdata.errors import ConfigError
from ppdata.geometry import Size
from ppdata.params import checked
from ppdata.registry import register_sampler
from ppdata.samplers.base import GlobalBatch, Sampler


@register_sampler
class MultiScaleSampler(Sampler):
    """Each step takes one of `scales`, rounded down to a multiple of `divided_factor`.

    A batch has as many pixels as `first_bs` images of the first scale. The scales are equally
    frequent, come in a new order each epoch, and are the same on all ranks. The last batch is
    filled up with the epoch's first samples. Without `is_training` only the first scale is used,
    as it is written. `seed` varies the order on top of the loader's seed.
    """

    @checked
    def __init__(
        self,
        data_source: Any,
        scales: Annotated[list[Size], Field(min_length=1)],
        first_bs: PositiveInt,
        divided_factor: PositiveInt = 32,
        is_training: bool = True,
        shuffle: bool = True,
        seed: NonNegativeInt | None = None,
    ) -> None:
        super().__init__(data_source, first_bs)
        self.shuffle = shuffle
        self._purpose = 0 if seed is None else 2 * seed + 2
        self._sizes = scales[:1]
        if is_training:
            if min(map(min, scales)) < divided_factor:
                raise ConfigError(f"a side is below divided_factor, {divided_factor}", "scales")
            self._sizes = [Size(*(side - side % divided_factor for side in s)) for s in scales]
        pixels = scales[0].width * scales[0].height * first_bs
        self._rows = np.array([max(1, pixels // (w * h)) for w, h in self._sizes])

    def __len__(self) -> int:
        """The scales take turns until they cover the samples, so no draw decides the length."""
        rounds, rest = divmod(-(-len(self.dataset) // self.nranks), int(self._rows.sum()))
        return rounds * len(self._rows) + (rest and int(self._rows.cumsum().searchsorted(rest)) + 1)

    def _plan(self, epoch: int) -> np.ndarray:
        """Each step's scale. The last one stays last, so that only its batch is padded."""
        plan = np.arange(len(self)) % len(self._sizes)
        self.generator(epoch, self._purpose + 1).shuffle(plan[:-1])
        return plan

    def global_batches(self, epoch: int) -> Iterator[GlobalBatch]:
        plan, count = self._plan(epoch), len(self.dataset)
        ends = (self._rows[plan] * self.nranks).cumsum().tolist()
        rng = self.generator(epoch, self._purpose)
        order = rng.permutation(count) if self.shuffle else np.arange(count)
        order = np.resize(order, max(ends, default=0))
        for scale, start, end in zip(plan.tolist(), [0, *ends], ends, strict=False):
            yield GlobalBatch(order[start:end], self._sizes[scale])

    def valid_count(self, step: int) -> int:
        """In the pass that was started last."""
        rows = self._rows[self._plan(max(self.epoch - 1, 0))]
        first = rows[:step].sum() * self.nranks + rows[step] * self.local_rank
        return int(np.clip(len(self.dataset) - first, 0, rows[step]))

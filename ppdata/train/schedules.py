"""Learning-rate schedules, as pure functions of the update count: there is no state to save."""

import logging
import math
from abc import abstractmethod
from bisect import bisect_right
from typing import Any, Literal

from pydantic import model_validator

from ppdata.errors import unknown_name
from ppdata.params import NonNegative
from ppdata.train.section import Section

logger = logging.getLogger(__name__)


class Schedule(Section):
    """A linear warm-up, then a decay whose clock starts when the warm-up ends."""

    warmup_epoch: NonNegative = 0
    warmup_start_lr: NonNegative = 0
    by_epoch: bool = False
    last_epoch: Literal[-1] = -1

    def rate(self, update: int, updates_per_epoch: int, epochs: int) -> float:
        """The learning rate of the run's `update`-th optimiser step, counted from 0."""
        if self.by_epoch:
            tick, ticks_per_epoch = update // updates_per_epoch, 1
        else:
            tick, ticks_per_epoch = update, updates_per_epoch
        warmup_ticks = round(min(self.warmup_epoch, epochs) * ticks_per_epoch)
        if tick >= warmup_ticks:
            return self._decayed((tick - warmup_ticks) / ticks_per_epoch, epochs)
        peak = self._decayed(0, epochs)
        return self.warmup_start_lr + (peak - self.warmup_start_lr) * tick / warmup_ticks

    @abstractmethod
    def _decayed(self, elapsed: float, epochs: int) -> float:
        """The rate `elapsed` epochs after the warm-up, in a run of `epochs`."""


class Constant(Schedule):
    learning_rate: NonNegative

    def _decayed(self, elapsed: float, epochs: int) -> float:
        return self.learning_rate


class Cosine(Schedule):
    learning_rate: NonNegative
    eta_min: NonNegative = 0

    def _decayed(self, elapsed: float, epochs: int) -> float:
        progress = elapsed / (epochs - self.warmup_epoch) if elapsed else 0
        remaining = (1 + math.cos(math.pi * progress)) / 2
        return self.eta_min + (self.learning_rate - self.eta_min) * remaining


class Piecewise(Schedule):
    """`values[i]` until `decay_epochs[i]`.

    With `learning_rate`, PaddleClas sets both lists aside and divides that rate by ten every 30
    epochs. Its recipes were trained so, and `-o Optimizer.lr.learning_rate=...` relies on it.
    """

    decay_epochs: list[NonNegative]
    values: list[NonNegative]
    learning_rate: NonNegative | None = None

    @model_validator(mode="after")
    def _check_steps(self) -> "Piecewise":
        starts = [0, *self.decay_epochs]
        if self.learning_rate:
            steps = zip(starts, self.values, strict=False)
            if not all(math.isclose(self._decayed(start, 0), value) for start, value in steps):
                logger.warning(
                    "Optimizer.lr: as in PaddleClas, Piecewise divides 'learning_rate' by ten "
                    "every 30 epochs; set it to None to follow 'decay_epochs' and 'values'"
                )
        elif len(self.values) != len(starts):
            raise ValueError("'values' needs one entry more than 'decay_epochs'")
        elif starts != sorted(starts):
            raise ValueError("'decay_epochs' must ascend")
        return self

    def _decayed(self, elapsed: float, epochs: int) -> float:
        if self.learning_rate:
            return self.learning_rate * 0.1 ** (elapsed // 30)
        return self.values[bisect_right(self.decay_epochs, elapsed)]


_SCHEDULES = {kind.__name__: kind for kind in (Constant, Cosine, Piecewise)}


def read_schedule(section: Any) -> Schedule:
    """The schedule that an `Optimizer.lr` section names; without a name, a constant rate."""
    if not isinstance(section, dict):
        raise ValueError(f"expected a mapping such as {{learning_rate: 0.1}}, got {section!r}")
    params = dict(section)
    name = str(params.pop("name", "Constant"))
    if name not in _SCHEDULES:
        raise ValueError(unknown_name("schedule", name, _SCHEDULES))
    return _SCHEDULES[name].model_validate(params)

"""Random changes of colour."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from ppdata.errors import ConfigError
from ppdata.geometry import random_real
from ppdata.image.color import AddColor, Brightness, Contrast, Hue, Saturation
from ppdata.image.steps import Step
from ppdata.ops.base import Op
from ppdata.ops.context import Context
from ppdata.ops.vision import Keys
from ppdata.params import NonNegative, Probability, Real
from ppdata.registry import register_op
from ppdata.sample import Sample

_Turn = Annotated[Real, Field(ge=-0.5, le=0.5)]
Jitter = NonNegative | tuple[NonNegative, NonNegative] | None
HueJitter = Annotated[Real, Field(ge=0, le=0.5)] | tuple[_Turn, _Turn] | None

_JITTERS: dict[str, tuple[Callable[[float], Step], float]] = {
    "brightness": (Brightness, 1),
    "contrast": (Contrast, 1),
    "saturation": (Saturation, 1),
    "hue": (lambda turn: Hue(int(255 * turn)), 0),
}
"""Each parameter's step, and the value that changes nothing."""


class _Jittering(Op):
    def check(self) -> None:
        for name, (low, high) in self._ranges.items():
            if low > high:
                raise ConfigError(f"expected [low, high], got [{low}, {high}]", name)

    @cached_property
    def _ranges(self) -> dict[str, tuple[float, float]]:
        ranges = {}
        for name, (_, neutral) in _JITTERS.items():
            value = getattr(self, name) or 0
            if not isinstance(value, tuple):
                value = max(1 - value, 0) if neutral else -value, neutral + value
            if value != (neutral, neutral):
                ranges[name] = value
        return ranges

    def _jitter(self, sample: Sample, rng: np.random.Generator) -> Sample:
        for name in sorted(self._ranges, key=lambda _: rng.random()):
            make_step, _ = _JITTERS[name]
            sample = sample.then(make_step(random_real(rng, *self._ranges[name])))
        return sample


@register_op
@dataclass(frozen=True)
class RawColorJitter(_Jittering):
    """ColorJitter without `prob`. A PIL image stays one."""

    brightness: Jitter = 0
    contrast: Jitter = 0
    saturation: Jitter = 0
    hue: HueJitter = 0
    keys: Keys = None

    def apply(self, sample: Sample, context: Context) -> Sample:
        return self._jitter(sample, context.rng)


@register_op
@dataclass(frozen=True)
class ColorJitter(_Jittering):
    """With probability `prob`, change brightness, contrast, saturation and hue, in random order.

    A number v draws a factor from 1 - v (at least 0) to 1 + v; for `hue`, a share of the colour
    circle from -v to v, with v at most 0.5. A pair is the range itself, and 0 turns a change off.
    The pixels are Pillow's. A `prob` of 1 or more means always.
    """

    prob: NonNegative = 2
    brightness: Jitter = 0
    contrast: Jitter = 0
    saturation: Jitter = 0
    hue: HueJitter = 0
    keys: Keys = None

    def apply(self, sample: Sample, context: Context) -> Sample:
        if context.rng.random() >= self.prob:
            return sample
        sample = self._jitter(sample, context.rng)
        return sample.with_image(sample.image.as_array())


@register_op
@dataclass(frozen=True)
class RandomGrayscale(Op):
    """With probability `p`, put each pixel's luma in all its colour channels."""

    p: Probability = 0.1

    def apply(self, sample: Sample, context: Context) -> Sample:
        return sample.then(Saturation(0)) if context.rng.random() < self.p else sample


@register_op
@dataclass(frozen=True)
class PCALighting(Op):
    """AlexNet's lighting noise: add one random colour, along ImageNet's principal components.

    The result is float32. The noise suits values from 0 to 1, and is not scaled to the data.
    """

    _COMPONENTS: ClassVar[np.ndarray] = np.array(
        [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]
    ) * [0.2175, 0.0188, 0.0045]

    def apply(self, sample: Sample, context: Context) -> Sample:
        color = self._COMPONENTS @ context.rng.normal(0, 0.1, 3)
        return sample.then(AddColor(tuple(color.tolist())))

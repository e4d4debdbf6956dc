"""Ops that hide parts of an image. After NormalizeImage they write straight into the batch."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import PIL.Image
from pydantic import BeforeValidator, NonNegativeInt, PositiveInt

from ppdata.errors import ConfigError
from ppdata.geometry import Box, Size, random_int, random_real
from ppdata.image.erase import Erase, Noise
from ppdata.image.steps import Fill
from ppdata.ops.base import Op
from ppdata.ops.context import Context
from ppdata.ops.fields import Colour
from ppdata.ops.geometry import draw_aspect
from ppdata.params import IgnoringCase, Positive, Probability
from ppdata.registry import register_op
from ppdata.sample import Sample

_CELL_SIDES = (0, 16, 32, 44, 56)
_GRID_MASK_RAMP_EPOCHS = 240


@register_op
@dataclass(frozen=True)
class RandomErasing(Op):
    """With probability `EPSILON`, overwrite a window that has a share `sl` to `sh` of the area.

    Its aspect is between `r1` and 1/`r1`; after `attempt` windows that do not fit, nothing is
    erased. `mode` chooses the fill: `const` is `mean`, `rand` is one standard normal value for
    each channel, and `pixel` one for each channel of each pixel.
    """

    EPSILON: Probability = 0.5
    sl: Probability = 0.02
    sh: Probability = 0.4
    r1: Positive = 0.3
    mean: Colour = (0.0, 0.0, 0.0)
    attempt: NonNegativeInt = 100
    use_log_aspect: bool = False
    mode: Annotated[Literal["const", "rand", "pixel"], IgnoringCase] = "const"

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        if rng.random() < self.EPSILON and (box := self.draw_box(sample.size, rng)):
            return sample.then(Erase((box,), self._draw_fill(rng)))
        return sample

    def draw_box(self, within: Size, rng: np.random.Generator) -> Box | None:
        for _ in range(self.attempt):
            area = within.width * within.height * random_real(rng, self.sl, self.sh)
            tallness = draw_aspect(self.r1, 1 / self.r1, self.use_log_aspect, rng)
            width, height = round(math.sqrt(area / tallness)), round(math.sqrt(area * tallness))
            if width < within.width and height < within.height:
                return Box.random(Size(width, height), within, rng)
        return None

    def _draw_fill(self, rng: np.random.Generator) -> Fill | Noise:
        if self.mode == "pixel":
            return Noise(random_int(rng, 0, 2**53 - 1))
        return tuple(rng.standard_normal(3).tolist()) if self.mode == "rand" else self.mean


def _none_by_name(value: Any) -> Any:
    return None if isinstance(value, str) and value.lower() == "none" else value


@register_op
@dataclass(frozen=True)
class Cutout(Op):
    """Fill `n_holes` squares of side `length` around random pixels; they may cross the edge.

    With `fill_value: none` each gets a random 8-bit colour, and is one pixel wider and higher.
    """

    n_holes: NonNegativeInt = 1
    length: NonNegativeInt = 112
    fill_value: Annotated[Colour | None, BeforeValidator(_none_by_name)] = (0, 0, 0)

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng, size = context.rng, sample.size
        before = self.length // 2
        after = before if self.fill_value else before + 1
        for _ in range(self.n_holes):
            x, y = random_int(rng, 0, size.width - 1), random_int(rng, 0, size.height - 1)
            box = Box.clipped(x - before, y - before, x + after, y + after, size)
            fill = self.fill_value or tuple(random_int(rng, 0, 255) for _ in range(3))
            sample = sample.then(Erase((box,), fill))
        return sample


@register_op
@dataclass(frozen=True)
class HideAndSeek(Op):
    """Lay a grid over the image and set each cell to zero with probability 0.5.

    Cells are 16, 32, 44 or 56 pixels wide. One image in five stays as it is.
    """

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        side = _CELL_SIDES[random_int(rng, 0, len(_CELL_SIDES) - 1)]
        if not side:
            return sample
        width, height = size = sample.size
        columns, rows = size.reduced(side)
        corners = (np.argwhere(rng.random((columns, rows)) < 0.5) * side).tolist()
        cells = [Box(x, y, min(side, width - x), min(side, height - y)) for x, y in corners]
        return sample.then(Erase(cells))


@register_op
@dataclass(frozen=True)
class GridMask(Op):
    """Set a grid of stripes to zero or, with `mode: 1`, the squares between them.

    The stripes repeat every `d1` to below `d2` pixels, take a share `ratio` of that, and are
    turned by less than `rotate` degrees. The probability grows from 0 in the first epoch to
    `prob` after 240 epochs.
    """

    d1: PositiveInt = 96
    d2: PositiveInt = 224
    rotate: PositiveInt = 1
    ratio: Probability = 0.5
    mode: Literal[0, 1] = 0
    prob: Probability = 1.0

    def check(self) -> None:
        if self.d1 >= self.d2:
            raise ConfigError(f"d1 ({self.d1}) must be less than d2 ({self.d2})")

    def apply(self, sample: Sample, context: Context) -> Sample:
        if context.rng.random() >= self.prob * min(1, context.epoch / _GRID_MASK_RAMP_EPOCHS):
            return sample
        stripes = self._draw_stripes(sample.size, context.rng)
        return sample.then(Erase((), mask=~stripes if self.mode else stripes))

    def _draw_stripes(self, size: Size, rng: np.random.Generator) -> np.ndarray:
        period = random_int(rng, self.d1, self.d2 - 1)
        thickness = int(period * self.ratio + 0.5)
        # Larger than the image, so that turning it leaves the corners covered.
        canvas = Size(size.width * 3 // 2, size.height * 3 // 2)
        columns, rows = (
            (np.arange(side) - random_int(rng, 0, period - 1)) % period < thickness
            for side in canvas
        )
        stripes = rows[:, None] | columns
        if degrees := random_int(rng, 0, self.rotate - 1):
            turned = PIL.Image.fromarray(stripes.view(np.uint8)).rotate(degrees, fillcolor=1)
            stripes = np.asarray(turned).view(bool)
        return Box.centred(size, within=canvas).of(stripes)

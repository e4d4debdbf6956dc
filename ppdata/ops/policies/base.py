"""What the policies share: the primitives that need more than a magnitude, and drawing."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field

from ppdata.geometry import Box, Size, random_int
from ppdata.image.erase import Erase
from ppdata.image.lazy import Form
from ppdata.image.steps import Fill, Step
from ppdata.image.warp import Affine, Matrix, rotation
from ppdata.ops.base import Op
from ppdata.ops.context import Context
from ppdata.ops.interpolation import draw_interpolation
from ppdata.sample import Sample

MAX_STEPS = 100
"""The most layers, branches or steps in a branch that a config may ask for."""

Count = Annotated[int, Field(ge=0, le=MAX_STEPS)]

_Item = TypeVar("_Item")


def warp_method(name: Any) -> str:
    name = str(name).lower()
    if name in ("lanczos", "hamming"):
        raise ValueError("Pillow's warps are bilinear or bicubic")
    if name not in ("bilinear", "bicubic"):
        logging.getLogger("ppdata").warning("using bilinear for %r, as PaddleClas does", name)
        return "bilinear"
    return name


WarpMethod = Annotated[str, BeforeValidator(warp_method)]


@dataclass(slots=True)
class Canvas:
    """The image that a policy draws steps for. Warps are Pillow's, and keep the size."""

    size: Size
    context: Context
    interpolation: str
    fill: Fill

    @property
    def rng(self) -> np.random.Generator:
        return self.context.rng

    def pick(self, items: Sequence[_Item]) -> _Item:
        return items[random_int(self.rng, 0, len(items) - 1)]

    def signed(self, value: float) -> float:
        return value if self.rng.random() < 0.5 else -value

    def using(self, interpolation: str, fill: Fill | None = None) -> "Canvas":
        return Canvas(self.size, self.context, interpolation, fill or self.fill)

    def shear(self, x: float = 0, y: float = 0) -> Step:
        """About the top-left corner, either way."""
        sign = self.signed(1)
        return self._warp((1, sign * x, 0, sign * y, 1, 0))

    def translate(self, x: float = 0, y: float = 0) -> Step:
        """By pixels, either way."""
        sign = self.signed(1)
        return self._warp((1, 0, sign * x, 0, 1, sign * y))

    def rotate(self, degrees: float) -> Step:
        """Counter-clockwise about the centre."""
        return self._warp(rotation(degrees, (self.size.width / 2, self.size.height / 2)))

    def cutout(self, reach: int, level: float) -> Step:
        """Fill `reach` pixels each way around a random point."""
        x, y = (random_int(self.rng, 0, side) for side in self.size)
        box = Box.clipped(x - reach, y - reach, x + reach, y + reach, within=self.size)
        return Erase([box], (level,))

    def _warp(self, matrix: Matrix) -> Step:
        interpolation = draw_interpolation(self.interpolation, self.context)
        return Affine(matrix, self.size, interpolation, self.fill, "pil")


Primitive = Callable[[float, Canvas], Step]
"""Makes a step from a strength, which runs from 0 to about 1."""
Table = Mapping[str, Primitive]


class Policy(Op):
    """An op that draws a list of steps. It takes 8-bit pixels."""

    returns_array: ClassVar[bool] = False
    """Whether a PIL image becomes an array, which is all that the Raw names differ in."""

    def draw(self, size: Size, context: Context) -> list[Step]:
        raise NotImplementedError

    def apply(self, sample: Sample, context: Context) -> Sample:
        for step in self.draw(sample.size, context):
            sample = sample.then(step)
        form = sample.image.form
        if form is Form.BYTES or (form is Form.PIL and self.returns_array):
            return sample.with_image(sample.image.as_form(Form.HWC))
        return sample

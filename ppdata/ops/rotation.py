"""Rotation by a random angle."""

from dataclasses import dataclass
from typing import Annotated, Literal

import cv2

from ppdata.errors import ConfigError, DataError
from ppdata.geometry import Size, random_real
from ppdata.image.lazy import Form
from ppdata.image.warp import WARP_INTERPOLATIONS, Affine, expanded, rotation
from ppdata.ops.base import Op
from ppdata.ops.context import Context
from ppdata.ops.fields import Colour
from ppdata.ops.vision import Keys
from ppdata.params import IgnoringCase, NonNegative, Probability, Real
from ppdata.registry import register_op
from ppdata.sample import Sample


@register_op
@dataclass(frozen=True)
class RandomRotation(Op):
    """With probability `prob`, turn counter-clockwise by a uniform angle.

    `degrees` is required: a range, or one number d for -d to d. The image turns about `center`
    (x, y), by default its middle. `expand` grows it to hold the corners, and `fill` is the colour
    of what is uncovered. Pillow turns PIL images, and OpenCV all others.
    """

    prob: Probability = 0.5
    degrees: NonNegative | tuple[Real, Real] | None = None
    interpolation: Annotated[
        Literal["nearest", "bilinear", "bicubic", "area", "lanczos"], IgnoringCase
    ] = "nearest"
    expand: bool = False
    center: tuple[Real, Real] | None = None
    fill: Colour = (0,)
    keys: Keys = None

    def check(self) -> None:
        if self.degrees is None:
            raise ConfigError("missing 'degrees'")

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng, degrees = context.rng, self.degrees or 0
        if rng.random() >= self.prob:
            return sample
        angle = random_real(rng, *(degrees if isinstance(degrees, tuple) else (-degrees, degrees)))
        return sample.then(self._turn(angle, sample.size, sample.image.form is Form.PIL))

    def _turn(self, angle: float, size: Size, by_pillow: bool) -> Affine:
        centre = self.center or (size.width / 2, size.height / 2)
        matrix, new_size = rotation(angle, centre), size
        if self.expand:
            matrix, new_size = expanded(matrix, size)
        if by_pillow:
            if self.interpolation not in WARP_INTERPOLATIONS["pil"]:
                raise DataError(f"Pillow cannot turn a PIL image with {self.interpolation!r}")
            return Affine(matrix, new_size, self.interpolation, self.fill, "pil")
        # Paddle gives OpenCV the same centre, which there lies half a pixel further on.
        forward = cv2.getRotationMatrix2D(centre, angle, 1)
        forward[:, 2] += (new_size.width - size.width) / 2, (new_size.height - size.height) / 2
        return Affine.from_opencv(forward, new_size, self.interpolation, self.fill)

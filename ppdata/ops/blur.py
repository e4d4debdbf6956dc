"""Ops that take detail out of an image."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, NonNegativeInt

from ppdata.geometry import Size, random_int, random_real
from ppdata.image.blur import GaussianBlur, MotionBlur
from ppdata.ops.base import Op
from ppdata.ops.context import Context
from ppdata.params import Probability
from ppdata.registry import register_op
from ppdata.sample import Sample

_SMALLEST_KERNEL = 5
_INTERPOLATIONS = ("nearest", "bilinear", "area", "bicubic", "lanczos")

KernelLimit = Annotated[int, Field(gt=_SMALLEST_KERNEL, le=1000)]


@register_op
@dataclass(frozen=True)
class BlurImage(Op):
    """With probability `ratio`, apply Gaussian blur or motion blur, at even odds.

    Kernel sides are odd, from 5 to below their maximum. Motion blur also stretches the values
    to the range 0 to 255. A mapping gains the key `blur_image`: 1 if blurred, otherwise 0.
    """

    ratio: Probability = 0.5
    motion_max_ksize: KernelLimit = 12
    motion_max_angle: NonNegativeInt = 45
    gaussian_max_ksize: KernelLimit = 12

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        if rng.random() >= self.ratio:
            return sample.noting(blur_image=0)

        def side(limit: int) -> int:
            return 2 * random_int(rng, _SMALLEST_KERNEL // 2, limit // 2 - 1) + 1

        if rng.random() < 0.5:
            kernel = Size(side(self.gaussian_max_ksize), side(self.gaussian_max_ksize))
            return sample.then(GaussianBlur(kernel)).noting(blur_image=1)
        degrees = random_int(rng, -self.motion_max_angle, self.motion_max_angle - 1)
        return sample.then(MotionBlur(side(self.motion_max_ksize), degrees)).noting(blur_image=1)


@register_op
@dataclass(frozen=True)
class RandomInterpolationAugment(Op):
    """With probability `prob`, shrink to a square of 20% to 100% of the height, and enlarge back.

    Each of the two resizes picks one of OpenCV's five interpolations.
    """

    prob: Probability

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        if rng.random() >= self.prob:
            return sample
        side = int(sample.size.height * random_real(rng, 0.2, 1)) or 1
        for size in (Size(side, side), sample.size):
            method = _INTERPOLATIONS[random_int(rng, 0, len(_INTERPOLATIONS) - 1)]
            sample = sample.resize(size, method)
        return sample

"""The classification ops, with the pixels of torchvision on PIL images."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from ppdata.image.color import AddColor
from ppdata.ops.base import Alias, Op
from ppdata.ops.color import PCALighting
from ppdata.ops.composition import RandomApply
from ppdata.ops.context import Context
from ppdata.ops.erasing import RandomErasing
from ppdata.ops.fields import Colour, Range
from ppdata.ops.geometry import draw_box_by_retries
from ppdata.ops.interpolation import draw_interpolation
from ppdata.ops.policies.timm import RawTimmAutoAugment
from ppdata.ops.tasks.shared import Dims, resized, size_of
from ppdata.ops.vision import Normalize
from ppdata.params import IgnoringCase, NonNegative, Positive, Probability, Real
from ppdata.registry import register_op
from ppdata.sample import Sample

_Method = Literal[
    "default", "random", "bilinear", "bicubic", "lanczos", "hamming", "nearest", "box"
]


@register_op
@dataclass(frozen=True)
class RandomResizedCropAndInterpolation(Op):
    """RandomResizedCrop with Pillow's resize. `default` is bilinear; `random` adds bicubic."""

    size: Dims
    scale: Range = (0.08, 1.0)
    ratio: Range = (3 / 4, 4 / 3)
    interpolation: Annotated[_Method, IgnoringCase] = "default"

    def apply(self, sample: Sample, context: Context) -> Sample:
        box = draw_box_by_retries(sample.size, self.scale, self.ratio, context.rng)
        method = draw_interpolation(self.interpolation.replace("default", "bilinear"), context)
        return resized(sample.crop(box), context.size or size_of(self.size), method, "pil")


@register_op
@dataclass(frozen=True)
class RandomErase(Alias):
    """With `probability`, fill a window with `value` or, for `random`, standard normal noise."""

    probability: Probability
    value: Literal["random"] | Real

    def meaning(self) -> Op:
        fill: Any = {"mode": "pixel"} if self.value == "random" else {"mean": self.value}
        return RandomErasing(self.probability, sh=0.33, attempt=10, use_log_aspect=True, **fill)


@register_op
@dataclass(frozen=True)
class RandAugmentTransform(Alias):
    """TimmAutoAugment with bilinear warps that fill with `img_mean`. `crop_size` has no effect."""

    config_str: str
    crop_size: Any
    img_mean: Colour

    def meaning(self) -> Op:
        config_str = re.sub(r"-\s*inc0\s*(?=-|$)", "", self.config_str, flags=re.IGNORECASE)
        return RawTimmAutoAugment(config_str, "bilinear", mean=self.img_mean)


@register_op
@dataclass(frozen=True)
class Standardize(Alias):
    """Divide by `max_val`, in float32."""

    max_val: Positive = 255

    def meaning(self) -> Op:
        return Normalize(std=(self.max_val,))


@register_op
@dataclass(frozen=True)
class Lighting(PCALighting):
    """PCALighting, with weights of the standard deviation `alphastd`."""

    alphastd: NonNegative

    def apply(self, sample: Sample, context: Context) -> Sample:
        color = self._COMPONENTS @ context.rng.normal(0, self.alphastd, 3)
        return sample.then(AddColor(tuple(color.tolist())))


@register_op
@dataclass(frozen=True)
class Compose(RandomApply):
    """Run the op list `transforms`."""

    p: Probability = field(default=1, init=False)

    def apply(self, sample: Sample, context: Context) -> Sample:
        for op in self.ops:
            sample = op.apply(sample, context)
        return sample

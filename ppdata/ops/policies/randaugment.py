"""RandAugment (Cubuk et al., 2020), in PaddleClas' four variants."""

from dataclasses import dataclass
from typing import Any, ClassVar

from ppdata.geometry import Size, random_int
from ppdata.image.steps import Step
from ppdata.ops.context import Context
from ppdata.ops.fields import Colour
from ppdata.ops.policies import tables
from ppdata.ops.policies.base import Canvas, Count, Policy, Table, WarpMethod
from ppdata.params import NonNegative
from ppdata.registry import register_op


def _draw_layers(table: Table, layers: int, magnitude: float, on: Canvas) -> list[Step]:
    primitives = list(table.values())
    return [on.pick(primitives)(magnitude / 10, on) for _ in range(layers)]


@register_op
@dataclass(frozen=True)
class RawRandAugment(Policy):
    """RandAugment, except that a PIL image stays one."""

    num_layers: Count = 2
    magnitude: NonNegative = 5
    fillcolor: Colour = (128, 128, 128)

    def draw(self, size: Size, context: Context) -> list[Step]:
        canvas = Canvas(size, context, "bicubic", self.fillcolor)
        return _draw_layers(tables.RAND_AUGMENT, self.num_layers, self.magnitude, canvas)


@register_op
class RandAugment(RawRandAugment):
    """Apply `num_layers` changes, each one of 14, at a `magnitude` whose full strength is 10.

    Shears and translations fill with `fillcolor`. Rotation is counter-clockwise only, and fills
    with 128. Posterize and solarize get weaker as the magnitude grows.
    """

    returns_array: ClassVar[bool] = True


@register_op
@dataclass(frozen=True)
class RawRandAugmentV2(Policy):
    """RandAugmentV2, except that a PIL image stays one."""

    num_layers: Count = 2
    magnitude: NonNegative = 5
    progress_magnitude: Any = None
    fillcolor: Colour = (128, 128, 128)

    def draw(self, size: Size, context: Context) -> list[Step]:
        canvas = Canvas(size, context, "nearest", self.fillcolor)
        return _draw_layers(tables.RAND_AUGMENT_V2, self.num_layers, self.magnitude, canvas)


@register_op
class RandAugmentV2(RawRandAugmentV2):
    """EfficientNetV2's RandAugment: 16 changes, with cutout, and warps that do not interpolate.

    `progress_magnitude` is read only by PaddleClas' progressive training loop.
    """

    returns_array: ClassVar[bool] = True


@register_op
@dataclass(frozen=True)
class RawRandAugmentV3(Policy):
    """RandAugmentV3, except that a PIL image stays one."""

    num_layers: Count = 2
    magnitude: NonNegative = 3
    fillcolor: Colour = (0, 0, 0)
    interpolation: WarpMethod = "bicubic"

    def draw(self, size: Size, context: Context) -> list[Step]:
        canvas = Canvas(size, context, self.interpolation, self.fillcolor)
        return _draw_layers(tables.RAND_AUGMENT_V3, self.num_layers, self.magnitude, canvas)


@register_op
class RandAugmentV3(RawRandAugmentV3):
    """MobileViTV2's RandAugment: 14 changes, none of which gets weaker as `magnitude` grows.

    All warps go either way, fill with `fillcolor`, and are `bicubic` or `bilinear`.
    """

    returns_array: ClassVar[bool] = True


@register_op
@dataclass(frozen=True)
class RawRandAugmentV4(Policy):
    """RandAugmentV4, except that a PIL image stays one."""

    def draw(self, size: Size, context: Context) -> list[Step]:
        on = Canvas(size, context, "bicubic", (128,))
        primitives = list(tables.RAND_AUGMENT_V4.values())
        return [
            on.pick(primitives)(random_int(on.rng, 1, 9) / 9, on)
            for _ in range(2)
            if on.rng.random() < 0.5
        ]


@register_op
class RandAugmentV4(RawRandAugmentV4):
    """ML-Decoder's RandAugment: two changes, each with probability 0.5 and at a random level.

    They are AutoAugment's 14, and cutout.
    """

    returns_array: ClassVar[bool] = True

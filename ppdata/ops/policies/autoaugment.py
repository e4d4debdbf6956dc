"""AutoAugment (Cubuk et al., 2019), with the policy that its authors learned on ImageNet."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from ppdata.geometry import Size
from ppdata.image.steps import Step
from ppdata.ops.context import Context
from ppdata.ops.fields import Colour
from ppdata.ops.policies.base import Canvas, Policy, Table
from ppdata.ops.policies.tables import AUTO_AUGMENT
from ppdata.registry import register_op

_IMAGENET_POLICY = (
    (("posterize", 0.4, 8), ("rotate", 0.6, 9)),
    (("solarize", 0.6, 5), ("autocontrast", 0.6, 5)),
    (("equalize", 0.8, 8), ("equalize", 0.6, 3)),
    (("posterize", 0.6, 7), ("posterize", 0.6, 6)),
    (("equalize", 0.4, 7), ("solarize", 0.2, 4)),
    (("equalize", 0.4, 4), ("rotate", 0.8, 8)),
    (("solarize", 0.6, 3), ("equalize", 0.6, 7)),
    (("posterize", 0.8, 5), ("equalize", 1.0, 2)),
    (("rotate", 0.2, 3), ("solarize", 0.6, 8)),
    (("equalize", 0.6, 8), ("posterize", 0.4, 6)),
    (("rotate", 0.8, 8), ("color", 0.4, 0)),
    (("rotate", 0.4, 9), ("equalize", 0.6, 2)),
    (("equalize", 0.0, 7), ("equalize", 0.8, 8)),
    (("invert", 0.6, 4), ("equalize", 1.0, 8)),
    (("color", 0.6, 4), ("contrast", 1.0, 8)),
    (("rotate", 0.8, 8), ("color", 1.0, 2)),
    (("color", 0.8, 8), ("solarize", 0.8, 7)),
    (("sharpness", 0.4, 7), ("invert", 0.6, 8)),
    (("shear_x", 0.6, 5), ("equalize", 1.0, 9)),
    (("color", 0.4, 0), ("equalize", 0.6, 3)),
    (("equalize", 0.4, 7), ("solarize", 0.2, 4)),
    (("solarize", 0.6, 5), ("autocontrast", 0.6, 5)),
    (("invert", 0.6, 4), ("equalize", 1.0, 8)),
    (("color", 0.6, 4), ("contrast", 1.0, 8)),
    (("equalize", 0.8, 8), ("equalize", 0.6, 3)),
)
"""Pairs of a primitive, its probability and its level."""


def draw_imagenet_pair(table: Table, strength: Callable[[int], float], on: Canvas) -> list[Step]:
    return [
        table[name](strength(level), on)
        for name, probability, level in on.pick(_IMAGENET_POLICY)
        if on.rng.random() < probability
    ]


@register_op
@dataclass(frozen=True)
class RawImageNetPolicy(Policy):
    """AutoAugment, except that a PIL image stays one."""

    fillcolor: Colour = (128, 128, 128)

    def draw(self, size: Size, context: Context) -> list[Step]:
        canvas = Canvas(size, context, "bicubic", self.fillcolor)
        return draw_imagenet_pair(AUTO_AUGMENT, lambda level: level / 9, canvas)


@register_op
class AutoAugment(RawImageNetPolicy):
    """Pick one of the ImageNet policy's 25 pairs of changes. Each has its own probability.

    `fillcolor` is what a shear uncovers. Rotation is counter-clockwise only, and fills with 128.
    """

    returns_array: ClassVar[bool] = True

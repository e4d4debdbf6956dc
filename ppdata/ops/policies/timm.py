"""timm's policy augmentations, as PaddleClas names them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator

from ppdata.errors import config_path
from ppdata.geometry import Size
from ppdata.image.steps import Fill, Step
from ppdata.ops.context import Context
from ppdata.ops.fields import Colour
from ppdata.ops.policies.base import Canvas, Policy, warp_method
from ppdata.ops.policies.timm_config import Family, parse_config_str
from ppdata.params import Probability
from ppdata.registry import register_op

_RECIPE = "rand-m9-mstd0.5-inc1"
_IMAGENET_MEAN = (0.485, 0.456, 0.406)


def _method_or_random(name: Any) -> str:
    return "random" if str(name or "random").lower() == "random" else warp_method(name)


_Method = Annotated[str, BeforeValidator(_method_or_random)]


class _Timm(Policy):
    config_str: str | None
    interpolation: str
    mean: Fill

    def check(self) -> None:
        with config_path("config_str"):
            parse_config_str(self.config_str)

    @cached_property
    def _family(self) -> Family | None:
        return parse_config_str(self.config_str)

    @cached_property
    def _fill(self) -> Fill:
        return tuple(min(round(255 * value), 255) for value in self.mean)

    def draw(self, size: Size, context: Context) -> list[Step]:
        if self._family is None:
            return []
        return self._family.draw(Canvas(size, context, self.interpolation, self._fill))


@register_op
@dataclass(frozen=True)
class RawTimmAutoAugment(_Timm):
    """TimmAutoAugment without `prob`. A PIL image stays one."""

    config_str: str | None = _RECIPE
    interpolation: _Method = "bicubic"
    img_size: Size = Size(224, 224)  # noqa: RUF009
    mean: Colour = _IMAGENET_MEAN


@register_op
@dataclass(frozen=True)
class TimmAutoAugment(_Timm):
    """With probability `prob`, run the policy that `config_str` describes. Null turns it off.

    `config_str` is a family and then tokens, joined by `-`. All families take `mstd`, the
    standard deviation of noise on the magnitude, which is then clipped to the range 0 to 10.

    - `rand`: `n` (2) changes out of 15, each with probability 0.5, at magnitude `m` (10). With
      `inc1` every change grows with the magnitude. `w0` favours the warps, and repeats none.
    - `augmix`: blend with `w` (3) versions that have `d` (1 to 3) changes at magnitude `m` (3).
      `a` (1) is the concentration of the weights.
    - `auto`: AutoAugment's ImageNet policy, with timm's magnitudes.

    Warps are `bicubic`, `bilinear` or, with `random`, either. They fill with the colour `mean`,
    on a scale of 0 to 1. `img_size` has no effect: translations are a share of the actual size.
    """

    returns_array: ClassVar[bool] = True

    prob: Probability = 1.0
    config_str: str | None = _RECIPE
    interpolation: _Method = "bicubic"
    img_size: Size = Size(224, 224)  # noqa: RUF009
    mean: Colour = _IMAGENET_MEAN

    def draw(self, size: Size, context: Context) -> list[Step]:
        # An op that is off draws nothing, so the cache can keep what later ops make.
        if self._family and self.prob and context.rng.random() < self.prob:
            return super().draw(size, context)
        return []

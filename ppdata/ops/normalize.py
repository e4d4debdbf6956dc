"""Ops that turn pixels into floats."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ppdata.image import normalize
from ppdata.ops.base import Op
from ppdata.ops.context import Context
from ppdata.params import Positive, Real
from ppdata.registry import register_op
from ppdata.sample import Sample

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


@register_op
@dataclass(frozen=True)
class NormalizeImage(Op):
    """`(pixel * scale - mean) / std`; by default 1/255 and ImageNet's statistics.

    `channel_num: 4` appends a channel of zeros. `order` has no effect: the layout is known.
    """

    scale: Real | None = None
    mean: tuple[Real, Real, Real] | None = None
    std: tuple[Positive, Positive, Positive] | None = None
    order: str | None = "chw"
    output_fp16: bool = False
    channel_num: Literal[3, 4] = 3

    @cached_property
    def _step(self) -> normalize.Normalize:
        return normalize.Normalize(
            1 / 255 if self.scale is None else self.scale,
            self.mean or IMAGENET_MEAN,
            self.std or IMAGENET_STD,
            np.float16 if self.output_fp16 else np.float32,
            self.channel_num,
        )

    def apply(self, sample: Sample, context: Context) -> Sample:
        return sample.with_image(sample.image.normalize(self._step))

"""Batch ops that mix samples. They give images and float32 soft labels, and drop other fields."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import PositiveInt

from ppdata.errors import ConfigError, DataError, config_path
from ppdata.geometry import Box, Size, random_int
from ppdata.image.mixing import Mix
from ppdata.ops.batch import BatchOp, Fields, as_batch_op
from ppdata.ops.chain import build_op
from ppdata.ops.context import Context
from ppdata.params import Positive, Probability, checked
from ppdata.registry import BATCH_OPS, register_batch_op


def soft_labels(labels: Any, class_num: int, mix: Mix | None = None) -> np.ndarray:
    """Class numbers, or rows of weights, as mixed float32 rows of `class_num` weights."""
    labels = np.asarray(labels)
    count = len(labels)
    rows = np.arange(count)
    partners, weights = (mix.partners, mix.weights) if mix else (rows, np.ones(count))
    if labels.shape == (count, class_num) and (class_num > 1 or labels.dtype.kind == "f"):
        own = weights[:, None].astype(np.float32)
        return (own * labels + (1 - own) * labels[partners]).astype(np.float32, copy=False)
    if labels.size != count or labels.dtype.kind not in "iu":
        raise DataError(f"cannot mix {labels.dtype} labels of shape {labels.shape}")
    labels = labels.ravel()
    outside = labels[(labels < 0) | (labels >= class_num)]
    if outside.size:
        raise DataError(f"label {outside[0]} is outside 0 to {class_num - 1} (class_num)")
    targets = np.zeros((count, class_num), np.float32)
    targets[rows, labels] = weights
    targets[rows, labels[partners]] += 1 - weights
    return targets


def cutmix_box(own_share: float, within: Size, rng: np.random.Generator) -> Box:
    """A window around a random pixel that would leave `own_share` of the image, if not clipped."""
    reach_x, reach_y = (int(side * math.sqrt(1 - own_share)) // 2 for side in within)
    x, y = (random_int(rng, 0, side - 1) for side in within)
    return Box.clipped(x - reach_x, y - reach_y, x + reach_x, y + reach_y, within)


class Mixing(BatchOp):
    class_num: int

    def draw(self, count: int, size: Size, rng: np.random.Generator) -> Mix:
        raise NotImplementedError

    def apply(self, fields: Fields, context: Context) -> Fields:
        if len(fields) < 2 or len(getattr(fields[0], "shape", ())) != 4:
            raise DataError("mixing needs samples of a CHW image and a label")
        images, labels = fields[:2]
        count, _, height, width = images.shape
        mix = self.draw(count, Size(width, height), context.rng)
        return [mix.images(images), soft_labels(labels, self.class_num, mix)]


@register_batch_op
@dataclass(frozen=True)
class MixupOperator(Mixing):
    """Blend each sample with a random partner, by one weight from Beta(alpha, alpha)."""

    class_num: PositiveInt
    alpha: Positive = 1.0

    def draw(self, count: int, size: Size, rng: np.random.Generator) -> Mix:
        return Mix(rng.permutation(count), np.full(count, rng.beta(self.alpha, self.alpha)))


@register_batch_op
@dataclass(frozen=True)
class CutmixOperator(Mixing):
    """Copy one window into each sample from a random partner, and mix the labels by area."""

    class_num: PositiveInt
    alpha: Positive = 0.2

    def draw(self, count: int, size: Size, rng: np.random.Generator) -> Mix:
        box = cutmix_box(rng.beta(self.alpha, self.alpha), size, rng)
        own_share = 1 - box.width * box.height / (size.width * size.height)
        return Mix(rng.permutation(count), np.full(count, own_share), box)


@register_batch_op
class OpSampler(BatchOp):
    """Pick one of the listed batch ops for each batch, by its `prob`.

    With the probability that is left no op runs, and the labels are one-hot.
    """

    @checked
    def __init__(self, class_num: PositiveInt, **ops: Any) -> None:
        self.class_num = class_num
        self.choices = [self._choice(name, params) for name, params in ops.items()]
        total = sum(probability for probability, _ in self.choices)
        if total > 1 + 1e-9:
            raise ConfigError(f"the probabilities add up to {total:g}, which is more than 1")

    def _choice(self, name: str, params: Any) -> tuple[float, BatchOp]:
        params = dict(params) if isinstance(params, Mapping) else {}
        if "prob" not in params:
            logging.getLogger("ppdata").warning("OpSampler never picks %s: it has no prob", name)
        with config_path(name):
            probability = _probability(prob=params.pop("prob", 0))
        return probability, as_batch_op(build_op({name: params}, (BATCH_OPS,), self.class_num))

    @property
    def runs_user_code(self) -> bool:
        return any(op.runs_user_code for _, op in self.choices)

    def apply(self, fields: Fields, context: Context) -> Fields:
        draw = context.rng.random()
        for probability, op in self.choices:
            draw -= probability
            if draw < 0:
                return op.apply(fields, context)
        return [fields[0], soft_labels(fields[1], self.class_num)]


@checked
def _probability(prob: Probability) -> float:
    return prob

"""Batch ops that mix samples. They give images and float32 soft labels, and drop other fields."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import PositiveInt

from ppdata.errors import ConfigError, DataError, config_path
from ppdata.geometry import Box, Size, random_int
from ppdata.image.mixing import Mix
from ppdata.ops.batch import BatchOp, Fields, as_batch_op
from ppdata.ops.chain import build_op
from ppdata.ops.context import Context
from ppdata.params import IgnoringCase, NonNegative, Positive, Probability, checked
from ppdata.registry import BATCH_OPS, register_batch_op


def soft_labels(labels: Any, class_num: int, mix: Mix | None = None) -> np.ndarray:
    """Class numbers, or rows of weights, as mixed float32 rows of `class_num` weights."""
    labels = np.asarray(labels)
    count = len(labels)
    rows = np.arange(count)
    partners, weights = (mix.partners, mix.weights) if mix else (rows, np.ones(count))
    smoothing = mix.smoothing if mix else 0
    own, other = (1 - smoothing) * weights, (1 - smoothing) * (1 - weights)
    if labels.shape == (count, class_num) and (class_num > 1 or labels.dtype.kind == "f"):
        labels = labels.astype(np.float32, copy=False)
        targets = own[:, None].astype(np.float32) * labels
        targets += other[:, None].astype(np.float32) * labels[partners]
        targets += np.float32(smoothing / class_num)
        return targets
    if labels.size != count or labels.dtype.kind not in "iu":
        raise DataError(f"cannot mix {labels.dtype} labels of shape {labels.shape}")
    labels = labels.ravel()
    outside = labels[(labels < 0) | (labels >= class_num)]
    if outside.size:
        raise DataError(f"label {outside[0]} is outside 0 to {class_num - 1} (class_num)")
    targets = np.zeros((count, class_num), np.float32)
    if smoothing:
        targets.fill(smoothing / class_num)
    targets[rows, labels] += own
    targets[rows, labels[partners]] += other
    return targets


def cutmix_box(own_share: float, within: Size, rng: np.random.Generator) -> Box:
    """A window around a random pixel that would leave `own_share` of the image, if not clipped."""
    reach_x, reach_y = (int(side * math.sqrt(1 - own_share)) // 2 for side in within)
    x, y = (random_int(rng, 0, side - 1) for side in within)
    return Box.clipped(x - reach_x, y - reach_y, x + reach_x, y + reach_y, within)


def share_outside(box: Box, size: Size) -> float:
    return 1 - box.width * box.height / (size.width * size.height)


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
        return Mix(rng.permutation(count), np.full(count, share_outside(box, size)), box)


@register_batch_op
@dataclass(frozen=True)
class FmixOperator(Mixing):
    """Copy one smooth, random shape into each sample from a random partner.

    A sample keeps a share from Beta(alpha, alpha), or Beta(alpha + 1, alpha) with `reformulate`.
    A higher `decay_power` gives smoother shapes. Up to a share `max_soft` of the pixels on each
    side of the outline is blended.
    """

    class_num: PositiveInt
    alpha: Positive = 1
    decay_power: NonNegative = 3
    max_soft: Probability = 0.0
    reformulate: bool = False

    def draw(self, count: int, size: Size, rng: np.random.Generator) -> Mix:
        own_share = rng.beta(self.alpha + self.reformulate, self.alpha)
        ranking = self._draw_field(size, rng).argsort(axis=None)
        total = len(ranking)
        own = (math.ceil if rng.random() < 0.5 else math.floor)(own_share * total)
        soft = min(int(total * self.max_soft), own, total - own)
        mask = np.zeros(total, np.float32)
        mask[ranking[:own]] = 1
        mask[ranking[own - soft : own + soft]] = np.linspace(1, 0, 2 * soft)
        weights = np.full(count, own_share)
        return Mix(rng.permutation(count), weights, mask=mask.reshape(size.height, size.width))

    def _draw_field(self, size: Size, rng: np.random.Generator) -> np.ndarray:
        """Gaussian noise whose amplitude falls with the frequency."""
        width, height = size
        frequencies = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
        amplitudes = np.maximum(frequencies * max(size), 1) ** -self.decay_power
        spectrum = np.fft.rfft2(rng.standard_normal((height, width)))
        return np.fft.irfft2(spectrum * amplitudes, (height, width))


@register_batch_op
@dataclass(frozen=True)
class MixupCutmixHybrid(Mixing):
    """With probability `prob`, mix each sample with its counterpart in the reversed batch.

    An alpha of 0 turns Mixup or CutMix off; if both are on, CutMix has the probability
    `switch_prob`. `mode` says whether these choices are made once for the `batch`, for each
    `pair` or for each sample (`elem`). `cutmix_minmax` draws the window's sides between two
    shares of the image's instead. `correct_lam` weighs labels by the window that is left after
    clipping. The middle sample of an odd batch stays as it is. `num_classes` counts only where
    the config has no `class_num`.
    """

    mixup_alpha: NonNegative = 1.0
    cutmix_alpha: NonNegative = 0.0
    cutmix_minmax: tuple[Probability, Probability] | None = None
    prob: Probability = 1.0
    switch_prob: Probability = 0.5
    mode: Annotated[Literal["batch", "pair", "elem"], IgnoringCase] = "batch"
    correct_lam: bool = True
    label_smoothing: Probability = 0.1
    num_classes: PositiveInt | None = None
    class_num: PositiveInt | None = None  # type: ignore[assignment]

    def check(self) -> None:
        if not (self.mixup_alpha or self.cutmix_alpha or self.cutmix_minmax):
            raise ConfigError("give a positive 'mixup_alpha' or 'cutmix_alpha', or 'cutmix_minmax'")
        if self.cutmix_minmax and self.cutmix_minmax[0] > self.cutmix_minmax[1]:
            raise ConfigError("expected the lower limit first", "cutmix_minmax")
        if not (self.class_num or self.num_classes):
            raise ConfigError("missing 'class_num' or 'num_classes'")
        object.__setattr__(self, "class_num", self.class_num or self.num_classes)

    def draw(self, count: int, size: Size, rng: np.random.Generator) -> Mix:
        rows = np.arange(count)
        partners, smoothing = rows[::-1].copy(), self.label_smoothing
        if self.mode == "batch":
            weight, box = self._draw_one(size, rng)
            return Mix(partners, np.full(count, weight), box, smoothing=smoothing)
        groups = np.minimum(rows, partners) if self.mode == "pair" else rows
        draws = [self._draw_one(size, rng) for _ in range(groups.max() + 1)]
        weights, boxes = zip(*(draws[group] for group in groups), strict=True)
        return Mix(partners, np.array(weights), boxes=boxes, smoothing=smoothing)

    def _draw_one(self, size: Size, rng: np.random.Generator) -> tuple[float, Box | None]:
        if rng.random() >= self.prob:
            return 1.0, None
        can_cut = self.cutmix_alpha or self.cutmix_minmax
        if self.mixup_alpha and not (can_cut and rng.random() < self.switch_prob):
            return rng.beta(self.mixup_alpha, self.mixup_alpha), None
        if self.cutmix_minmax:
            low, high = self.cutmix_minmax
            extents = [_below(rng, int(side * low), int(side * high)) for side in size]
            x, y = (_below(rng, 0, size[axis] - extents[axis]) for axis in (0, 1))
            box = Box(x, y, *extents)
            return share_outside(box, size), box
        own_share = rng.beta(self.cutmix_alpha, self.cutmix_alpha)
        box = cutmix_box(own_share, size, rng)
        return share_outside(box, size) if self.correct_lam else own_share, box


def _below(rng: np.random.Generator, low: int, limit: int) -> int:
    """A uniform integer from `low` to below `limit`; `low` if there is none."""
    return random_int(rng, low, max(limit - 1, low))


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

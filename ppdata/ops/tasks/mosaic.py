"""The detection ops that put several samples into one image."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ppdata.errors import DataError
from ppdata.geometry import Box, Size, random_int, random_real
from ppdata.image.collage import Average, Collage, overlap, require_8_bit_colour
from ppdata.image.lazy import Form, Image
from ppdata.image.mask import Mask
from ppdata.image.steps import Fill
from ppdata.ops.base import Op
from ppdata.ops.context import Context
from ppdata.ops.fields import Range
from ppdata.ops.switches import Switchable
from ppdata.ops.tasks.shared import Dims, Level, fitted, padded, resized, size_of
from ppdata.params import Probability
from ppdata.registry import register_op
from ppdata.sample import Sample
from ppdata.targets import Targets


def arrange(tiles: list[tuple[Box, Sample]], canvas: Size, fill: Fill) -> Sample:
    """Put samples in their places, which may reach beyond the canvas but do not overlap."""
    first = tiles[0][1]
    for _, tile in tiles:
        require_8_bit_colour(tile.image)
    image = Image(Collage(canvas, [(place, tile.image) for place, tile in tiles], fill), Form.HWC)
    targets = [
        replace(tile.targets, mask=None).moved((1, 0, -place.x, 0, 1, -place.y), canvas)
        for place, tile in tiles
        if tile.targets is not None
    ]
    sample = replace(first, image=image, targets=reduce(Targets.joined, targets))
    if first.targets is None or first.targets.mask is None:
        return sample
    whole = Box(0, 0, *canvas)
    masks = [(place, t.targets.mask.pixels()) for place, t in tiles if t.targets and t.targets.mask]
    mask = np.full(canvas[::-1], first.targets.mask_fill, np.int32)
    for place, pixels in masks:
        if (target := overlap(place, whole)) and (seen := overlap(whole, place)):
            target.of(mask)[...] = seen.of(pixels)
    return sample.with_targets(mask=Mask.of(mask))


@register_op
@dataclass(frozen=True)
class DetectionMosaic(Op, Switchable):
    """With probability `prob`, join the sample and three random others at a random point.

    Each is first fitted within `input_dim` (height, width), and the result is twice that size.
    Only what later ops show of it is decoded and painted. The switch is `mosaic`.
    """

    switch = "mosaic"

    input_dim: Dims
    prob: Probability = 1
    enable_mosaic: bool = True
    border_value: Level = 114

    def apply(self, sample: Sample, context: Context) -> Sample:
        if not (self.enable_mosaic and context.is_on(self.switch)):
            return sample
        if context.rng.random() >= self.prob:
            return sample
        cell = size_of(self.input_dim)
        x, y = (int(random_real(context.rng, 0.5, 1.5) * side) for side in cell)
        tiles = []
        for corner, tile in enumerate([sample, *(context.draw_sample() for _ in range(3))]):
            size = fitted(tile.size, cell)
            left, top = x if corner % 2 else x - size.width, y if corner > 1 else y - size.height
            tiles.append((Box(left, top, *size), resized(tile, size)))
        return arrange(tiles, Size(2 * cell.width, 2 * cell.height), (self.border_value,))


@register_op
@dataclass(frozen=True)
class DetectionMixup(Op, Switchable):
    """With probability `prob`, average with a random sample that has objects, and add its boxes.

    The partner is mirrored with probability `flip_prob` and letterboxed to `input_dim` (height,
    width; null for the sample's size). That is scaled by a factor from `mixup_scale`, and cut at
    a random place or padded with black to the sample's size. The switch is `mixup`.
    """

    switch = "mixup"

    input_dim: Dims | None
    mixup_scale: Range
    prob: Probability = 1
    enable_mixup: bool = True
    flip_prob: Probability = 0.5
    border_value: Level = 114

    def apply(self, sample: Sample, context: Context) -> Sample:
        if not (self.enable_mixup and context.is_on(self.switch)):
            return sample
        if context.rng.random() >= self.prob:
            return sample
        partner = self._draw_partner(sample.size, context)
        if sample.targets is None or sample.targets.mask is not None or partner.targets is None:
            raise DataError("mixup is for boxes: the masks of two images cannot be averaged")
        require_8_bit_colour(sample.image)
        mixed = sample.then(Average(partner.image))
        return replace(mixed, targets=sample.targets.joined(partner.targets))

    def _draw_partner(self, size: Size, context: Context) -> Sample:
        """Cuts the window first and resizes once, to the nearest whole pixel of the partner."""
        partner, rng = context.draw_sample(with_objects=True), context.rng
        mirrors, factor = rng.random() < self.flip_prob, random_real(rng, *self.mixup_scale)
        letterbox = size_of(self.input_dim) if self.input_dim else size
        canvas = Size(*(int(side * factor) or 1 for side in letterbox))
        x, y = (random_int(rng, 0, max(canvas[axis] - size[axis], 0)) for axis in (0, 1))
        whole, scaled = partner.size, fitted(partner.size, canvas)
        covered = Size(min(canvas.width, size.width), min(canvas.height, size.height))
        seen = overlap(Box(x, y, *size), Box(0, 0, *scaled))
        if seen is None:
            beside = Box(covered.width, 0, *whole)
            return padded(arrange([(beside, partner)], covered, (self.border_value,)), size, (0,))
        left, right = _span(seen.x, seen.right, scaled.width, whole.width)
        top, bottom = _span(seen.y, seen.bottom, scaled.height, whole.height)
        window = Box(whole.width - right if mirrors else left, top, right - left, bottom - top)
        partner = resized(partner.crop(window).flip(mirrors), seen.size)
        return padded(padded(partner, covered, (self.border_value,)), size, (0,))


def _span(start: int, stop: int, length: int, new_length: int) -> tuple[int, int]:
    """The same part of a side of another length. It is never empty."""
    first = min(round(start * new_length / length), new_length - 1)
    return first, max(round(stop * new_length / length), first + 1)

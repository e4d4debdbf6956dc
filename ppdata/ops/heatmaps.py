"""Training targets that are made from joints, once all ops have run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

import cv2
import numpy as np
from pydantic import Field, PositiveInt

from ppdata.errors import DataError
from ppdata.geometry import Box, Size
from ppdata.image.lazy import Form, Image
from ppdata.image.sources import Pixels
from ppdata.image.steps import Step
from ppdata.params import Checked, NonNegative, Positive
from ppdata.registry import Registry

TARGET_GENERATORS = Registry("target generator")

_Sigma = Annotated[Positive, Field(le=100)]
_Patch = tuple[Any, Box, np.ndarray]
"""Channels, a window, and the CHW or HW values for it."""


@dataclass(slots=True)
class _Stamp(Step):
    in_place: ClassVar[bool] = True

    patches: Sequence[_Patch]
    keeps_maximum: bool

    def run(self, pixels: np.ndarray) -> np.ndarray:
        planes = pixels.transpose(2, 0, 1)
        for channels, box, values in self.patches:
            window = channels, slice(box.y, box.bottom), slice(box.x, box.right)
            planes[window] = np.maximum(planes[window], values) if self.keeps_maximum else values
        return pixels


def _maps(ground: np.ndarray, channels: int, patches: list[_Patch], maximum: bool = False) -> Image:
    """Planes that start as `ground`, as a lazy image: they are written once, into the batch."""
    pixels = np.broadcast_to(ground[..., None], (*ground.shape, channels))
    return Image(Pixels(pixels), Form.CHW).then(_Stamp(patches, maximum))


@TARGET_GENERATORS.register
@dataclass(frozen=True)
class DEKRTargetsGenerator(Checked):
    """Gives DEKR's four float32 maps, at 1 / `output_stride` of the image's size.

    They are heatmaps (J + 1, h, w), of which the last marks each person's centre; their weights,
    `bg_weight` away from the peaks and 0 under the loss mask; offsets (2J, h, w) from the joints
    to the cells within `offset_radius` of the centre; and their weights, which are 1 over the
    root of the area that the person's joints span. Where people overlap, the smaller one counts.
    """

    output_stride: PositiveInt = 4
    sigma: _Sigma = 2
    center_sigma: _Sigma = 4
    bg_weight: NonNegative = 0.1
    offset_radius: PositiveInt = 4

    def __call__(self, image: Any, joints: np.ndarray, mask: np.ndarray) -> list[np.ndarray]:
        """From (people, J, 3) joints and the HW loss mask, which has the image's size."""
        return [maps.write_planes() for maps in self.lazy_maps(joints, mask)]

    def lazy_maps(self, joints: np.ndarray, mask: np.ndarray) -> list[Image]:
        stride, count = self.output_stride, joints.shape[1]
        if len(mask) % stride or mask.shape[1] % stride:
            raise DataError(f"output_stride {stride} does not divide {Size(*mask.shape[::-1])}")
        size = Size(*mask.shape[::-1]).reduced(stride)
        counts = (cv2.resize((mask > 0) * np.uint8(255), size) > 0).astype(np.float32)
        peaks: list[_Patch] = []
        offsets: list[_Patch] = []
        offset_weights: list[_Patch] = []
        for area, person in sorted(_people(joints), key=lambda pair: -pair[0]):
            is_labelled = person[:, 2] > 0
            points = np.vstack([person[:, :2], person[is_labelled, :2].mean(axis=0)]) / stride
            is_on_map = np.append(is_labelled, True) & ((points >= 0) & (points < size)).all(axis=1)
            shown = np.flatnonzero(is_on_map)
            for joint, (x, y) in zip(shown.tolist(), points[shown].tolist(), strict=True):
                sigma = self.sigma if joint < count else self.center_sigma
                peaks.append((joint, *self._peak(x, y, sigma, size)))
            if is_on_map[count]:
                channels, box, values = self._offsets(points, shown[:-1], size)
                offsets.append((channels, box, values))
                offset_weights.append((channels, box, np.array(area**-0.5)))
        zeros = np.broadcast_to(np.float32(0), counts.shape)
        near_peaks = [(joint, box, box.of(counts)) for joint, box, _ in peaks]
        return [
            _maps(zeros, count + 1, peaks, maximum=True),
            _maps(counts * np.float32(self.bg_weight), count + 1, near_peaks),
            _maps(zeros, 2 * count, offsets),
            _maps(zeros, 2 * count, offset_weights),
        ]

    @cached_property
    def _bells(self) -> dict[float, np.ndarray]:
        bells = {}
        for sigma in (self.sigma, self.center_sigma):
            reach = math.ceil(3 * sigma) + 2
            squares = np.arange(-reach, reach + 1) ** 2
            bells[sigma] = np.exp(-(squares[:, None] + squares) / (2 * sigma**2)).astype(np.float32)
        return bells

    def _peak(self, x: float, y: float, sigma: float, size: Size) -> tuple[Box, np.ndarray]:
        reach, bell = 3 * sigma + 1, self._bells[sigma]
        left, top = math.floor(x - reach), math.floor(y - reach)
        box = Box.clipped(left, top, math.ceil(x + reach), math.ceil(y + reach), size)
        middle = len(bell) // 2
        return box, Box(box.x - int(x) + middle, box.y - int(y) + middle, *box.size).of(bell)

    def _offsets(self, points: np.ndarray, joints: np.ndarray, size: Size) -> _Patch:
        (x, y), radius = map(int, points[-1]), self.offset_radius
        box = Box.clipped(x - radius, y - radius, x + radius, y + radius, size)
        cells = np.indices((box.height, box.width))[::-1] + np.reshape([box.x, box.y], (2, 1, 1))
        values = cells - points[joints, :, None, None]
        channels = (2 * joints[:, None] + (0, 1)).ravel()
        return channels, box, values.reshape(-1, box.height, box.width)


def _people(joints: np.ndarray) -> list[tuple[float, np.ndarray]]:
    """Each person with a labelled joint, and the area that those span, which is at least 1."""
    labelled = ((person[person[:, 2] > 0, :2], person) for person in joints.astype(np.float64))
    return [(max(np.ptp(xy, axis=0).prod(), 1), person) for xy, person in labelled if len(xy)]

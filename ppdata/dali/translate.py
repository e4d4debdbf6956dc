"""From a lazy image to the stages that it passes through, with its own inputs for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from nvidia.dali import types

from ppdata.dali import stages
from ppdata.dali.errors import UnsupportedError
from ppdata.dali.files import blank_jpeg, region_of
from ppdata.geometry import Box, Size
from ppdata.image import color, steps
from ppdata.image.erase import Erase, Noise
from ppdata.image.floats import Standardize, ToFloats
from ppdata.image.jpeg.orientation import AS_STORED, Orientation
from ppdata.image.lazy import Image
from ppdata.image.normalize import Normalize
from ppdata.image.sources import File
from ppdata.image.warp import Affine, fill_per_channel

Stage = tuple[Any, ...]
"""A function of `stages`, and its options."""
Inputs = tuple[Any, ...]
"""Numbers and tuples stay on the host, as arguments. Arrays go where the pixels are."""

_BYTES: np.dtype = np.dtype(np.uint8)
_FLOATS: np.dtype = np.dtype(np.float32)
# OpenCV's other filters, its cubic among them, have no counterpart.
_FILTERS = {
    ("cv2", "bilinear"): types.INTERP_LINEAR,
    ("cv2", "bilinear_exact"): types.INTERP_LINEAR,
    ("pil", "bilinear"): types.INTERP_LINEAR,
    ("pil", "bicubic"): types.INTERP_CUBIC,
    ("pil", "lanczos"): types.INTERP_LANCZOS3,
}
_WARP_FILTERS = {"nearest": types.INTERP_NN, "bilinear": types.INTERP_LINEAR}
_BORDERS = {
    "constant": "pad",
    "edge": "clamp",
    "reflect": "reflect_101",
    "symmetric": "reflect_1001",
}
_TURNS = {
    1: Orientation(mirror_x=True, transpose=True),
    2: Orientation(mirror_x=True, mirror_y=True),
    3: Orientation(mirror_y=True, transpose=True),
}
_BLENDS = {
    color.Brightness: stages.brightness,
    color.Contrast: stages.contrast,
    color.Saturation: stages.saturation,
}
_HUE_PHASES = np.array([[[5, 3, 1]]], np.float32)
_FLIP = (stages.flip,)


class Output(NamedTuple):
    """What all samples of a batch have in common."""

    size: Size
    channels: int
    dtype: np.dtype


@dataclass(slots=True)
class _ResizePart(steps.Resize):
    part: tuple[float, float, float, float]
    """The left, top, right and bottom of the input that the output shows."""


def _split_off_window(size: Size, chain: Sequence[steps.Step]) -> tuple[Box, Sequence[steps.Step]]:
    """The part of an image that must be decoded, and the steps to run on that part."""
    if chain and type(first := chain[0]) is steps.Crop:
        return first.box, chain[1:]
    if len(chain) > 1 and type(first) is steps.Resize and type(crop := chain[1]) is steps.Crop:
        box, window = crop.box, first.needs(crop.box, size)
        scale_x, scale_y = size.width / first.size.width, size.height / first.size.height
        left, top = box.x * scale_x - window.x, box.y * scale_y - window.y
        part = left, top, left + box.width * scale_x, top + box.height * scale_y
        return window, (_ResizePart(box.size, first.interpolation, first.backend, part), *chain[2:])
    return Box(0, 0, *size), chain


@lru_cache(maxsize=64)
def _normalizing(step: Normalize) -> Stage:
    """By value, so that the parts of a joined data set share the stage."""
    mean, std = (tuple((values / step.scale).tolist()) for values in (step.mean, step.std))
    return stages.normalize, mean, std, step.channels > len(mean)


class Route:
    """One sample's way through the graph. Raises UnsupportedError if it has none."""

    __slots__ = ("_channels", "_dtype", "_size", "box", "data", "inputs", "stages")

    def __init__(self, image: Image) -> None:
        file = image.source
        if not isinstance(file, File):
            raise UnsupportedError("the images are decoded before the ops see them")
        if file.may_reduce:
            raise UnsupportedError("DALI cannot decode at a reduced size")
        window, remaining = _split_off_window(file.size, image.steps)
        self.data, self.box, orientation = region_of(file, window)
        self.stages: list[Stage] = []
        self.inputs: list[Inputs] = []
        self._size, self._channels, self._dtype = window.size, 3, _BYTES
        if orientation is not AS_STORED:
            self._turn(orientation)
        if file.bgr:
            self._add((stages.reverse_channels,))
        for step in remaining:
            if (translate := _TRANSLATIONS.get(type(step))) is None:
                raise UnsupportedError(f"the graph has no {type(step).__name__} step")
            translate(self, step)
            self._size = step.size_after(self._size)

    @property
    def output(self) -> Output:
        return Output(self._size, self._channels, self._dtype)

    def use_blank_file(self) -> None:
        """For a trial run, which only the graph may fail."""
        self.data, self.box = blank_jpeg(self.box.size), Box(0, 0, *self.box.size)

    def _add(self, stage: Stage, *inputs: Any) -> None:
        self.stages.append(stage)
        self.inputs.append(inputs)

    @property
    def _working_type(self) -> np.dtype:
        """DALI cannot compute in float16, so the graph narrows its result last."""
        return _BYTES if self._dtype == _BYTES else _FLOATS

    def _pixel(self, values: Any, dtype: np.dtype = _FLOATS) -> np.ndarray:
        return np.array(values, dtype).reshape(1, 1, -1)

    def _need_bytes(self, step: steps.Step) -> None:
        if self._dtype != _BYTES:
            raise UnsupportedError(f"a {type(step).__name__} step follows the change to floats")

    def _crop(self, step: steps.Crop) -> None:
        self._add((stages.crop,), step.box[:2], step.box[2:])

    def _pad(self, step: steps.Pad) -> None:
        fill = step.fill if len(step.fill) == 1 else (*step.fill, 0)[: self._channels]
        if self._dtype == _BYTES:  # As OpenCV does. DALI would round down and wrap around.
            fill = tuple(min(max(round(value), 0), 255) for value in fill)
        stage = stages.pad, _BORDERS[step.mode], tuple(map(float, fill))
        self._add(stage, (-step.left, -step.top), step.size_after(self._size))

    def _resize(self, step: steps.Resize) -> None:
        method = _FILTERS.get((step.backend, step.interpolation))
        if method is None:
            raise UnsupportedError(f"DALI has no {step.interpolation} resize like {step.backend}'s")
        if is_pillows := step.backend == "pil":
            self._need_bytes(step)
        width, height = step.size
        part = step.part if type(step) is _ResizePart else (0, 0, *self._size)
        left, top, right, bottom = map(float, part)
        stage = stages.resize, method, is_pillows
        self._add(stage, (float(height), float(width)), (top, left), (bottom, right))

    def _flip(self, step: steps.Flip) -> None:
        self._add(_FLIP, int(step.horizontal), int(step.vertical))

    def _turn(self, orientation: Orientation) -> None:
        if orientation.mirror_x or orientation.mirror_y:
            self._add(_FLIP, int(orientation.mirror_x), int(orientation.mirror_y))
        if orientation.transpose:
            self._add((stages.transpose,))

    def _quarter_turn(self, step: steps.QuarterTurn) -> None:
        self._turn(_TURNS[step.turns])

    def _reverse_channels(self, step: steps.ReverseChannels) -> None:
        self._add((stages.reverse_channels,))

    def _warp(self, step: Affine) -> None:
        method = _WARP_FILTERS.get(step.interpolation)
        if method is None:
            raise UnsupportedError(f"DALI has no {step.interpolation} warp")
        warp = stages.warp_like_opencv
        if step.backend == "pil":
            self._need_bytes(step)
            warp = stages.warp_like_pillow
        self._add(
            (warp, method, types.UINT8 if self._dtype == _BYTES else types.FLOAT),
            (tuple(map(float, step.matrix[:3])), tuple(map(float, step.matrix[3:]))),
            (float(step.size.height), float(step.size.width)),
            self._pixel(fill_per_channel(step.fill, self._channels)),
        )

    def _blend(self, step: color.Brightness | color.Contrast | color.Saturation) -> None:
        self._need_bytes(step)
        self._add((_BLENDS[type(step)],), float(step.factor))

    def _hue(self, step: color.Hue) -> None:
        self._need_bytes(step)
        self._add((stages.hue,), float(step.shift), _HUE_PHASES)

    def _add_color(self, step: color.AddColor) -> None:
        self._add((stages.add_color,), self._pixel(step.color))
        self._dtype = _FLOATS

    def _normalize(self, step: Normalize) -> None:
        if len(step.mean) != self._channels or not step.scale:
            raise UnsupportedError("the normalisation does not fit the image")
        mirror = bool(self.stages) and self.stages[-1] is _FLIP and self.inputs[-1] == (1, 0)
        if mirror:  # The same pass flips for free.
            del self.stages[-1], self.inputs[-1]
        self._add(_normalizing(step), int(mirror))
        self._channels, self._dtype = step.channels, step.dtype

    def _erase(self, step: Erase) -> None:
        dtype = self._working_type
        boxes = [box for box in step.boxes if box.width and box.height]
        if isinstance(step.fill, Noise):
            for number, box in enumerate(step.boxes):
                if box in boxes:
                    self._paste_noise(Noise(step.fill.seed + number), box)
            return
        values = np.clip(step.fill, 0, 255) if dtype == _BYTES else step.fill
        depth = self._channels if len(values) == 1 else min(len(values), self._channels)
        fill = np.resize(values, self._channels).astype(dtype)
        if step.mask is None and len(boxes) == 1:
            self._fill_box(boxes[0], depth, tuple(map(float, fill)))
        elif step.mask is not None or boxes:
            mask = np.zeros((*self._size[::-1], self._channels), bool)
            Erase(boxes, (True,), step.mask).run(mask[..., :depth])
            self._add((stages.fill_mask,), mask, self._pixel(fill, dtype))

    def _fill_box(self, box: Box, depth: int, fill: tuple[float, ...]) -> None:
        x, y, width, height = map(float, box)
        self._add((stages.fill_box,), (x, y, 0.0), (width, height, float(depth)), fill)

    def _paste_noise(self, noise: Noise, box: Box) -> None:
        """The noise is made here, since DALI's generator would give other values."""
        patch = np.empty((box.height, box.width, 3), self._working_type)
        noise.write(patch)
        self._fill_box(box, 3, (0.0,) * self._channels)
        self._add((stages.add_patch,), patch, (-box.x, -box.y, 0), (*self._size, self._channels))


_TRANSLATIONS: dict[type, Callable[[Route, Any], None]] = {
    steps.Crop: Route._crop,
    steps.Pad: Route._pad,
    steps.Resize: Route._resize,
    _ResizePart: Route._resize,
    steps.Flip: Route._flip,
    steps.QuarterTurn: Route._quarter_turn,
    steps.ReverseChannels: Route._reverse_channels,
    Affine: Route._warp,
    **dict.fromkeys(_BLENDS, Route._blend),
    color.Hue: Route._hue,
    color.AddColor: Route._add_color,
    **dict.fromkeys((Normalize, Standardize, ToFloats), Route._normalize),
    Erase: Route._erase,
}

"""Steps: pixel work as plain data, recorded by ops and run when pixels are needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import cv2
import numpy as np

from ppdata.errors import DataError
from ppdata.geometry import Box, Size
from ppdata.image.resample import resample, source_span

Fill = tuple[float, ...]
"""One value for all channels, or one for each."""
Matrix = tuple[float, float, float, float, float, float]
"""(a, b, c, d, e, f): the output point (x, y) shows the input point (ax + by + c, dx + ey + f)."""
PadMode = Literal["constant", "edge", "reflect", "symmetric"]

_BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "edge": cv2.BORDER_REPLICATE,
    "reflect": cv2.BORDER_REFLECT_101,
    "symmetric": cv2.BORDER_REFLECT,
}
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class Step:
    """One piece of pixel work, with every random choice already made."""

    __slots__ = ()

    in_place: ClassVar[bool] = False
    """`run` writes into its input, whatever its strides, and returns it."""
    makes_floats: ClassVar[bool] = False
    """The output is floating point even where the input is uint8."""

    def run(self, pixels: np.ndarray) -> np.ndarray:
        """Map HWC pixels, which may be read-only or strided, to HWC pixels."""
        raise NotImplementedError

    def size_after(self, size: Size) -> Size:
        return size

    def needs(self, window: Box, size: Size) -> Box:
        """The part of an input of `size` that a window of the output depends on."""
        return Box(0, 0, *size)

    def mapping(self, size: Size) -> Matrix | None:
        """How the step moves the content of an input of `size`, if it does. Targets follow it."""
        return None


def run_steps(pixels: np.ndarray, steps: Sequence[Step]) -> np.ndarray:
    for step in steps:
        # What a sample does not own (the cache, a caller's array) always arrives read-only.
        if step.in_place and not pixels.flags.writeable:
            pixels = pixels.copy()
        pixels = step.run(pixels)
    return pixels


def sizes_through(size: Size, steps: Sequence[Step]) -> list[Size]:
    """The size before the steps, and after each."""
    sizes = [size]
    for step in steps:
        sizes.append(step.size_after(sizes[-1]))
    return sizes


def window_needed(size: Size, steps: Sequence[Step]) -> Box:
    """The part of an image of `size` that the result of `steps` depends on."""
    *sizes, final_size = sizes_through(size, steps)
    window = Box(0, 0, *final_size)
    for step, size_before in zip(reversed(steps), reversed(sizes), strict=True):
        window = step.needs(window, size_before)
    return window


def mapping_through(size: Size, steps: Sequence[Step]) -> np.ndarray:
    """The 3x3 matrix from the result of `steps` to the image of `size` that they start from."""
    total = np.eye(3)
    for step, size_before in zip(steps, sizes_through(size, steps), strict=False):
        if matrix := step.mapping(size_before):
            total = total @ np.reshape([*matrix, 0, 0, 1], (3, 3))
    return total


def with_channel_axis(pixels: np.ndarray) -> np.ndarray:
    """OpenCV and Pillow drop the last axis of a one-channel image."""
    return pixels[..., None] if pixels.ndim == 2 else pixels


@dataclass(slots=True)
class Crop(Step):
    box: Box

    def run(self, pixels: np.ndarray) -> np.ndarray:
        return self.box.of(pixels)

    def size_after(self, size: Size) -> Size:
        return Size(self.box.width, self.box.height)

    def needs(self, window: Box, size: Size) -> Box:
        return Box(self.box.x + window.x, self.box.y + window.y, window.width, window.height)

    def mapping(self, size: Size) -> Matrix:
        return 1, 0, self.box.x, 0, 1, self.box.y


@dataclass(slots=True)
class Resize(Step):
    size: Size
    interpolation: str
    backend: str

    def run(self, pixels: np.ndarray) -> np.ndarray:
        return with_channel_axis(resample(pixels, self.size, self.interpolation, self.backend))

    def size_after(self, size: Size) -> Size:
        return self.size

    def needs(self, window: Box, size: Size) -> Box:
        if window[2:] == self.size:
            return Box(0, 0, *size)
        method = self.interpolation, self.backend
        left, right = source_span(window.x, window.right, size.width / self.size.width, *method)
        top, bottom = source_span(window.y, window.bottom, size.height / self.size.height, *method)
        return Box.clipped(left, top, right, bottom, within=size)

    def mapping(self, size: Size) -> Matrix:
        return size.width / self.size.width, 0, 0, 0, size.height / self.size.height, 0


@dataclass(slots=True)
class Flip(Step):
    horizontal: bool
    vertical: bool

    def run(self, pixels: np.ndarray) -> np.ndarray:
        code = -1 if self.horizontal and self.vertical else int(self.horizontal)
        if pixels.dtype.char != "B":  # OpenCV would change some types, such as int64.
            return pixels[:: -1 if self.vertical else 1, :: -1 if self.horizontal else 1]
        return with_channel_axis(cv2.flip(pixels, code))

    def needs(self, window: Box, size: Size) -> Box:
        x = size.width - window.right if self.horizontal else window.x
        y = size.height - window.bottom if self.vertical else window.y
        return Box(x, y, window.width, window.height)

    def mapping(self, size: Size) -> Matrix:
        across = (-1, 0, size.width) if self.horizontal else (1, 0, 0)
        down = (0, -1, size.height) if self.vertical else (0, 1, 0)
        return (*across, *down)


@dataclass(slots=True)
class QuarterTurn(Step):
    turns: int
    """Counter-clockwise: 1, 2 or 3."""

    def run(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.dtype != np.uint8 or pixels.shape[2] > 4:  # Too many for OpenCV 4.
            return np.rot90(pixels, self.turns)
        return with_channel_axis(cv2.rotate(pixels, _ROTATIONS[self.turns]))

    def size_after(self, size: Size) -> Size:
        return Size(size.height, size.width) if self.turns % 2 else size

    def needs(self, window: Box, size: Size) -> Box:
        width, height = self.size_after(size)
        for _ in range(self.turns):  # Turn the window back, clockwise.
            window = Box(height - window.bottom, window.x, window.height, window.width)
            width, height = height, width
        return window

    def mapping(self, size: Size) -> Matrix:
        if self.turns == 2:
            return Flip(True, True).mapping(size)
        return (0, -1, size.width, 1, 0, 0) if self.turns == 1 else (0, 1, 0, -1, 0, size.height)


@dataclass(slots=True)
class Pad(Step):
    """Add a border. The modes are NumPy's, and only `constant` uses `fill`."""

    left: int
    top: int
    right: int
    bottom: int
    fill: Fill = (0,)
    mode: PadMode = "constant"

    def run(self, pixels: np.ndarray) -> np.ndarray:
        height, width, channels = pixels.shape
        if channels <= 4 and pixels.dtype.char in "Bf":  # uint8 or float32.
            fill = self.fill * 4 if len(self.fill) == 1 else self.fill
            sides = self.top, self.bottom, self.left, self.right
            border = _BORDERS[self.mode]
            return with_channel_axis(cv2.copyMakeBorder(pixels, *sides, border, None, fill))
        if self.mode != "constant":
            widths = (self.top, self.bottom), (self.left, self.right), (0, 0)
            return np.pad(pixels, widths, self.mode)
        size = self.size_after(Size(width, height))
        out = np.zeros((size.height, size.width, channels), pixels.dtype)
        out[..., : len(self.fill) if len(self.fill) > 1 else None] = self.fill[:channels]
        Box(self.left, self.top, width, height).of(out)[...] = pixels
        return out

    def size_after(self, size: Size) -> Size:
        return Size(self.left + size.width + self.right, self.top + size.height + self.bottom)

    def needs(self, window: Box, size: Size) -> Box:
        if self.mode in ("reflect", "symmetric"):
            return Box(0, 0, *size)
        # A window that lies in the border still gets the nearest pixel, so it is never empty.
        left = min(window.x - self.left, size.width - 1)
        top = min(window.y - self.top, size.height - 1)
        right, bottom = max(window.right - self.left, 1), max(window.bottom - self.top, 1)
        return Box.clipped(left, top, right, bottom, within=size)

    def mapping(self, size: Size) -> Matrix:
        if self.mode in ("reflect", "symmetric"):
            raise DataError("a mirrored border would show objects that have no targets")
        return 1, 0, -self.left, 0, 1, -self.top


@dataclass(slots=True)
class ReverseChannels(Step):
    """RGB to BGR, or back."""

    def run(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.dtype == np.uint8 and pixels.shape[2] == 3:
            return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        return pixels[..., ::-1]

    def needs(self, window: Box, size: Size) -> Box:
        return window

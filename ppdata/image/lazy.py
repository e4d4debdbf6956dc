"""The lazy image: a source, and the steps that will be run on it once pixels are needed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

import cv2
import numpy as np
import PIL.Image

from ppdata.errors import DataError
from ppdata.geometry import Box, Size
from ppdata.image.collage import Collage
from ppdata.image.decode import within_limit
from ppdata.image.floats import with_normalize
from ppdata.image.narrowing import with_early_crop
from ppdata.image.normalize import Normalize
from ppdata.image.reduce import reduce_for
from ppdata.image.sources import Backend, File, Pixels
from ppdata.image.steps import (
    Crop,
    Fill,
    Flip,
    Matrix,
    Pad,
    PadMode,
    QuarterTurn,
    Resize,
    ReverseChannels,
    Step,
    mapping_through,
    run_steps,
    with_channel_axis,
)

Allocate = Callable[[tuple[int, ...], np.dtype], np.ndarray]

_CHANNEL_COUNTS = (1, 3, 4)


class Form(Enum):
    """How the image looks to code outside ppdata. Inside, pixels are always an HWC array."""

    BYTES = "file bytes"
    HWC = "HWC array"
    HW = "two-dimensional array"
    CHW = "CHW array"
    PIL = "PIL image"
    MASK = "two-dimensional int64 array"


# For the methods that every sample passes: Python 3.11 is slow to look up an enum's members.
_BYTES, _HWC, _PIL, _MASK = Form.BYTES, Form.HWC, Form.PIL, Form.MASK


class Image:
    """An image that knows its size but has done no pixel work. Each method returns a new one."""

    __slots__ = ("_size", "form", "source", "steps")

    def __init__(
        self,
        source: File | Pixels | Collage,
        form: Form,
        steps: tuple[Step, ...] = (),
        size: Size | None = None,
    ) -> None:
        self.source = source
        self.form = form
        self.steps = steps
        self._size = size

    @classmethod
    def wrap(cls, data: Any, likely: Form = Form.HWC) -> Image:
        """Take file bytes, a PIL image, an array or a tensor.

        The shape tells HWC from CHW. Where it cannot, `likely` does.
        """
        if isinstance(data, bytes | bytearray | memoryview):
            return cls(File(bytes(data)), Form.BYTES)
        if isinstance(data, PIL.Image.Image):
            image = data if data.mode in ("L", "RGB", "RGBA") else data.convert("RGB")
            return cls(Pixels(with_channel_axis(np.asarray(image))), Form.PIL)
        array = np.asarray(data.numpy() if hasattr(data, "numpy") else data)
        if array.ndim == 2 and array.dtype.kind in "buif":
            return cls(Pixels(array[..., None]), Form.HW)
        if array.ndim != 3 or array.dtype.kind not in "buif":
            shape = f" of shape {array.shape}" if array.ndim else ""
            raise DataError(f"expected an image, got a {type(data).__name__}{shape}")
        first, last = array.shape[0] in _CHANNEL_COUNTS, array.shape[2] in _CHANNEL_COUNTS
        if likely is Form.CHW if first == last else first:
            return cls(Pixels(array.transpose(1, 2, 0)), Form.CHW)
        return cls(Pixels(array), Form.HWC)

    @property
    def size(self) -> Size:
        if self._size is None:
            self._size = self.source.size
        return self._size

    @property
    def channels(self) -> int:
        for step in reversed(self.steps):
            if isinstance(step, Normalize):
                return step.channels
        return self.source.array.shape[2] if isinstance(self.source, Pixels) else 3

    @property
    def is_8_bit(self) -> bool:
        for step in self.steps:
            if step.makes_floats:
                return False
        return not isinstance(self.source, Pixels) or self.source.array.dtype == np.uint8

    def as_form(self, form: Form) -> Image:
        return self if form is self.form else Image(self.source, form, self.steps, self._size)

    def as_array(self) -> Image:
        """What PaddleClas' ops do when they take a PIL image and return an array."""
        return self.as_form(_HWC) if self.form is _PIL else self

    def then(self, step: Step) -> Image:
        form = self.form
        if form is _BYTES or (form is _PIL and step.makes_floats):
            form = _HWC
        size = step.size_after(self._size or self.size)
        return Image(self.source, form, self.steps + (step,), size)  # noqa: RUF005

    def decode(self, backend: Backend, bgr: bool = False, reduce: bool = False) -> Image:
        """Choose how file bytes are decoded. Pixels are taken to be in that backend's own order."""
        if self.form is _BYTES and isinstance(source := self.source, File):
            source.backend, source.bgr, source.may_reduce = backend, bgr, reduce
            return Image(source, _HWC)
        is_bgr = backend == "cv2" and self.form is not Form.PIL
        return (self if is_bgr == bgr else self.then(ReverseChannels())).as_array()

    def crop(self, box: Box) -> Image:
        x, y, width, height = box
        size = self._size or self.size
        if not (0 <= x < x + width <= size.width and 0 <= y < y + height <= size.height):
            raise DataError(f"{box} does not lie inside an image of {size}")
        return self.then(Crop(box))

    def resize(self, size: Size, interpolation: str = "bilinear", backend: str = "cv2") -> Image:
        within_limit(size)  # Setting the short side of a thin strip can ask for gigabytes.
        image = self
        if isinstance(self.source, File) and self.source.may_reduce:
            source, steps = reduce_for(self.source, self.steps, size)
            image = Image(source, self.form, steps)
        return image.then(Resize(size, interpolation, backend))

    def cropped_early(self) -> Image:
        """The same pixels, with the last step, a crop, run as soon as it can be."""
        source = self.source
        if isinstance(source, Pixels):
            return self
        fixed = len(source.settled) if isinstance(source, File) else 0
        return Image(source, self.form, with_early_crop(source.size, self.steps, fixed), self._size)

    def mapping_to(self, before: Image) -> Matrix | None:
        """How the content moved in the one primitive that made this image from `before`."""
        if self is before:
            return None
        if self.source is before.source:
            return self.steps[-1].mapping(before.size)
        # A reduced decode has moved the window to whole pixels of its own.
        assert isinstance(self.source, File)
        reduction = np.diag([self.source.reduction, self.source.reduction, 1])
        to_file = reduction @ mapping_through(self.source.size, self.steps)
        matrix = np.linalg.solve(mapping_through(before.source.size, before.steps), to_file)
        a, b, c, d, e, f = matrix[:2].ravel().tolist()
        return a, b, c, d, e, f

    def flip(self, horizontal: bool = True, vertical: bool = False) -> Image:
        return self.then(Flip(horizontal, vertical)) if horizontal or vertical else self

    def quarter_turn(self, turns: int) -> Image:
        return self.then(QuarterTurn(turns % 4)) if turns % 4 else self

    def pad(self, sides: Sequence[int], fill: Fill = (0,), mode: PadMode = "constant") -> Image:
        left, top, right, bottom = sides
        return self.then(Pad(left, top, right, bottom, fill, mode)) if any(sides) else self

    def normalize(self, step: Normalize) -> Image:
        form = _HWC if self.form is _BYTES or self.form is _PIL else self.form
        return Image(self.source, form, with_normalize(self.steps, step), self.size)

    def pixels(self) -> np.ndarray:
        """Do the work. The HWC result may be read-only or strided."""
        return self.source.render(self.steps)

    def write_planes(self, allocate: Allocate = np.empty) -> np.ndarray:
        """Do the work, with the last pass writing into the CHW array that `allocate` gives."""
        if self.form is _MASK:
            out = allocate(self.size[::-1], np.dtype(np.int64))
            out[...] = self.pixels()[..., 0]
            return out
        steps = self.steps
        last = len(steps) - 1
        while last >= 0 and steps[last].in_place:
            last -= 1
        if last >= 0 and isinstance(normalize := steps[last], Normalize):
            pixels = self.source.render(steps[:last])
            out = allocate((normalize.channels, *pixels.shape[:2]), normalize.dtype)
            normalize.write_planes(pixels, out)
            if last + 1 < len(steps):
                run_steps(out.transpose(1, 2, 0), steps[last + 1 :])
            return out
        if self.is_8_bit:  # Steps are fastest on interleaved bytes, and on planes of floats.
            last = len(steps) - 1
        pixels = self.source.render(steps[: last + 1])
        height, width, channels = pixels.shape
        out = allocate((channels, height, width), pixels.dtype)
        is_interleaved_float = pixels.dtype == np.float32 and pixels.flags.c_contiguous
        if channels == 3 and (pixels.dtype == np.uint8 or is_interleaved_float):
            cv2.split(pixels, list(out))
        else:
            out[...] = pixels.transpose(2, 0, 1)
        run_steps(out.transpose(1, 2, 0), steps[last + 1 :])
        return out

    def export(self) -> Any:
        """Do the work, and return the image in its form, as an object that the caller owns."""
        if self.form is Form.BYTES and isinstance(self.source, File):
            return self.source.read()
        if self.form is Form.CHW:
            return self.write_planes()
        pixels = self.pixels()
        if not pixels.flags.carray:  # Contiguous and writable.
            pixels = pixels.copy()
        if self.form is not Form.HWC and pixels.shape[2] == 1:
            pixels = pixels[..., 0]
        return PIL.Image.fromarray(pixels) if self.form is Form.PIL else pixels

"""The names that come from `paddle.vision.transforms`. Their sizes are (height, width).

As there, Pillow resizes PIL images and OpenCV all others.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

from pydantic import BeforeValidator, PositiveInt

from ppdata.errors import ConfigError
from ppdata.geometry import Box, Size
from ppdata.image.floats import Standardize, to_floats
from ppdata.image.lazy import Form
from ppdata.image.resample import INTERPOLATIONS
from ppdata.image.steps import PadMode, ReverseChannels
from ppdata.ops.base import Op
from ppdata.ops.context import Context
from ppdata.ops.fields import Colour, PositiveColour, Range, Sides
from ppdata.ops.geometry import draw_box_by_retries
from ppdata.ops.interpolation import interpolation_name
from ppdata.params import IgnoringCase, Probability
from ppdata.registry import register_op
from ppdata.sample import Sample

HeightWidth = PositiveInt | tuple[PositiveInt, PositiveInt]
Keys = tuple[Literal["image"]] | None
Layout = Annotated[Literal["CHW", "HWC"], BeforeValidator(lambda value: str(value).upper())]
Method = Annotated[
    Literal["nearest", "bilinear", "bicubic", "lanczos", "area", "box", "hamming"], IgnoringCase
]


class Sized(Op):
    size: HeightWidth

    @cached_property
    def _size(self) -> Size:
        height, width = (self.size, self.size) if isinstance(self.size, int) else self.size
        return Size(width, height)


def _resize(sample: Sample, size: Size, method: str) -> Sample:
    backend = "pil" if sample.image.form is Form.PIL else "cv2"
    if method not in INTERPOLATIONS[backend]:
        method = interpolation_name(method, backend)  # Raises the usual error.
    return sample if size == sample.size else sample.resize(size, method, backend)


@register_op
@dataclass(frozen=True)
class Resize(Sized):
    """Resize to `size` (height, width) or, if it is one number, so that the short side has it."""

    size: HeightWidth
    interpolation: Method = "bilinear"
    keys: Keys = None

    def apply(self, sample: Sample, context: Context) -> Sample:
        size = self._size
        if isinstance(self.size, int):
            width, height = sample.size
            short = min(width, height)
            size = Size(self.size * width // short, self.size * height // short)
        return _resize(sample, size, self.interpolation)


@register_op
@dataclass(frozen=True)
class CenterCrop(Sized):
    """Cut `size` (height, width) from the centre. A smaller image is an error.

    Half a pixel is rounded to the even offset, where CropImage rounds down.
    """

    size: HeightWidth
    keys: Keys = None

    def apply(self, sample: Sample, context: Context) -> Sample:
        within = sample.size
        _, _, width, height = Box.centred(self._size, within)
        x, y = round((within.width - width) / 2), round((within.height - height) / 2)
        return sample.crop(Box(x, y, width, height))


@register_op
@dataclass(frozen=True)
class RandomResizedCrop(Sized):
    """Cut a random share `scale` of the area, with a random aspect `ratio`, and resize it.

    `size` is (height, width). After ten windows that do not fit, the centre is taken.
    """

    size: HeightWidth
    scale: Range = (0.08, 1.0)
    ratio: Range = (3 / 4, 4 / 3)
    interpolation: Method = "bilinear"
    keys: Keys = None

    def apply(self, sample: Sample, context: Context) -> Sample:
        box = draw_box_by_retries(sample.size, self.scale, self.ratio, context.rng)
        return _resize(sample.crop(box), self._size, self.interpolation)


@register_op
@dataclass(frozen=True)
class RandomCrop(Sized):
    """Pad as Pad_paddle_vision does, then cut `size` (height, width) at a random position.

    With `pad_if_needed`, an image that is too small gets what it lacks on both sides.
    """

    size: HeightWidth
    padding: Sides | None = None
    pad_if_needed: bool = False
    fill: Colour = (0,)
    padding_mode: Annotated[PadMode, IgnoringCase] = "constant"
    keys: Keys = None

    def apply(self, sample: Sample, context: Context) -> Sample:
        size = self._size
        if self.padding:
            sample = sample.pad(self.padding, self.fill, self.padding_mode)
        if self.pad_if_needed:
            x, y = max(size.width - sample.size.width, 0), max(size.height - sample.size.height, 0)
            sample = sample.pad((x, y, x, y), self.fill, self.padding_mode)
        return sample.crop(Box.random(size, sample.size, context.rng))


@register_op
@dataclass(frozen=True)
class RandomHorizontalFlip(Op):
    """With probability `prob`, flip left to right."""

    prob: Probability = 0.5
    keys: Keys = None

    def apply(self, sample: Sample, context: Context) -> Sample:
        return sample.flip() if context.rng.random() < self.prob else sample


@register_op
@dataclass(frozen=True)
class Pad_paddle_vision(Op):
    """Add a border of one width, [horizontal, vertical] or [left, top, right, bottom].

    `padding_mode` is as in `numpy.pad`, and `constant` uses the colour `fill`.
    """

    padding: Sides
    fill: Colour = (0,)
    padding_mode: Annotated[PadMode, IgnoringCase] = "constant"
    keys: Keys = None

    def apply(self, sample: Sample, context: Context) -> Sample:
        return sample.pad(self.padding, self.fill, self.padding_mode)


@register_op
@dataclass(frozen=True)
class ToTensor(Op):
    """Turn 8-bit pixels into float32 from 0 to 1; other types keep their values.

    The result is a NumPy array in the layout `data_format`. The loader makes the tensors.
    """

    data_format: Layout = "CHW"
    keys: Keys = None

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = sample.image
        if image.is_8_bit:
            image = image.then(to_floats(1 / 255, image.channels))
        return sample.with_image(image.as_form(Form.CHW if self.data_format == "CHW" else Form.HWC))


@register_op
@dataclass(frozen=True)
class Normalize(Op):
    """`(pixel - mean) / std` in float32. After ToTensor, the two take one pass together.

    `to_rgb` first reverses the channels; as in Paddle, not after ToTensor. `data_format` has no
    effect: the layout is known.
    """

    mean: Colour = (0.0,)
    std: PositiveColour = (1.0,)
    data_format: Layout = "CHW"
    to_rgb: bool = False
    keys: Keys = None

    def check(self) -> None:
        if len({len(self.mean), len(self.std)} - {1}) > 1:
            raise ConfigError(f"mean has {len(self.mean)} values, and std {len(self.std)}")

    @cached_property
    def _steps(self) -> dict[int, Standardize]:
        """By the image's channel count: one number serves any."""
        return {}

    def _step_for(self, channels: int) -> Standardize:
        count = max(len(self.mean), len(self.std))
        count = channels if count == 1 else count
        mean, std = (values * (count // len(values)) for values in (self.mean, self.std))
        return self._steps.setdefault(channels, Standardize(mean, std))

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = sample.image
        if self.to_rgb and image.form is not Form.CHW:
            image = image.then(ReverseChannels())
        channels = image.channels
        step = self._steps.get(channels) or self._step_for(channels)
        return sample.with_image(image.normalize(step))

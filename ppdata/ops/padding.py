"""PaddleClas' ops that put a border around an image. Their sizes are (width, height)."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt

from ppdata.errors import ConfigError, DataError
from ppdata.geometry import Box, Size
from ppdata.image.floats import to_floats
from ppdata.image.steps import Fill
from ppdata.ops.base import Op
from ppdata.ops.context import Context
from ppdata.ops.fields import Colour, Range, Sides
from ppdata.ops.geometry import draw_box_by_retries
from ppdata.ops.interpolation import Backend, Interpolation
from ppdata.params import Probability
from ppdata.registry import register_op
from ppdata.sample import Sample


def place(sample: Sample, x: int, y: int, canvas: Size, fill: Fill) -> Sample:
    """Put the image on a canvas, with its top left corner at (x, y)."""
    box = Box(x, y, *sample.size)
    sides = x, y, canvas.width - box.right, canvas.height - box.bottom
    if min(sides) < 0:
        where = f" at ({x}, {y})" if min(x, y) >= 0 < max(x, y) else ""
        raise DataError(f"an image of {box.size}{where} does not fit {canvas}; resize it first")
    return sample.pad(sides, fill)


@register_op
@dataclass(frozen=True)
class Pad(Op):
    """Add a border of the colour `fill`.

    `padding` is one width, [horizontal, vertical] or [left, top, right, bottom]. As in
    PaddleClas, `padding_mode` has no effect: Pad_paddle_vision has the other modes. Both
    backends give the same pixels.
    """

    padding: Sides
    fill: Colour | None = (0,)
    padding_mode: str = "constant"
    backend: Backend = "pil"

    def apply(self, sample: Sample, context: Context) -> Sample:
        return sample.pad(self.padding, self.fill or (0,))


@register_op
@dataclass(frozen=True)
class Padv2(Op):
    """Put the image on a float32 canvas of `size`, or of the next multiple of `size_divisor`.

    `pad_mode` 0 puts it at the top left, 1 in the centre, 2 at the bottom right, and -1 at
    `offsets` (x, y).
    """

    size: Size | None = None
    size_divisor: PositiveInt = 32
    pad_mode: Literal[-1, 0, 1, 2] = 0
    offsets: tuple[NonNegativeInt, NonNegativeInt] | None = None
    fill_value: Colour = (127.5, 127.5, 127.5)

    def check(self) -> None:
        if self.pad_mode == -1 and self.offsets is None:
            raise ConfigError("pad_mode -1 needs 'offsets'")

    def apply(self, sample: Sample, context: Context) -> Sample:
        size, fill = sample.size, self.fill_value
        canvas = self.size or Size(*(side + -side % self.size_divisor for side in size))
        if self.pad_mode == -1 and self.offsets and canvas != size:
            x, y = self.offsets
        else:
            x = (canvas.width - size.width) * self.pad_mode // 2
            y = (canvas.height - size.height) * self.pad_mode // 2
        if len(set(fill)) == 1 and fill[0] in range(256):
            # Bytes can hold this fill, and converting last lets NormalizeImage do it for free.
            return place(sample, x, y, canvas, fill).then(to_floats(1, 3))
        return place(sample.then(to_floats(1, 3)), x, y, canvas, fill)


@register_op
@dataclass(frozen=True)
class CropWithPadding(Op):
    """With probability `prob`, keep one random window and set the rest to `padding_num`.

    The window is drawn as in RandomResizedCrop. The image keeps its size, so `size`,
    `interpolation` and `key` have no effect.
    """

    prob: Probability = 1
    padding_num: Colour = (0,)
    size: Size = Size(224, 224)  # noqa: RUF009
    scale: Range = (0.08, 1.0)
    ratio: Range = (3 / 4, 4 / 3)
    interpolation: Interpolation = "bilinear"
    key: Any = None

    def apply(self, sample: Sample, context: Context) -> Sample:
        if context.rng.random() >= self.prob:
            return sample
        size = sample.size
        box = draw_box_by_retries(size, self.scale, self.ratio, context.rng)
        sample = place(sample.crop(box), box.x, box.y, size, self.padding_num)
        return sample.with_image(sample.image.as_array())

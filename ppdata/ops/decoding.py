"""Ops that change how an image is held, and none of its geometry."""

from dataclasses import dataclass

from ppdata.image.lazy import Form
from ppdata.ops.base import Op
from ppdata.ops.context import Context
from ppdata.ops.interpolation import Backend
from ppdata.registry import register_op
from ppdata.sample import Sample


@register_op
@dataclass(frozen=True)
class DecodeImage(Op):
    """Decode to three 8-bit channels. `cv2` applies the EXIF orientation and `pil` does not.

    Without `to_np` the result is the backend's own: a BGR array, or an RGB PIL image. `reduce`
    lets a JPEG decode at a half, a quarter or an eighth of its size, as long as the next resize
    does not have to enlarge it; that is faster, and changes pixels.
    """

    to_np: bool = True
    to_rgb: bool = True
    channel_first: bool = False
    backend: Backend = "cv2"
    reduce: bool = False

    def apply(self, sample: Sample, context: Context) -> Sample:
        bgr = not self.to_rgb if self.to_np else self.backend == "cv2"
        image = sample.image.decode(self.backend, bgr, self.reduce)
        if self.to_np and self.channel_first:
            image = image.as_form(Form.CHW)
        elif not self.to_np and self.backend == "pil":
            image = image.as_form(Form.PIL)
        return sample.with_image(image)


@register_op
@dataclass(frozen=True)
class ToCHWImage(Op):
    """Put the channels first. Data sets do that themselves, and never do it twice."""

    def apply(self, sample: Sample, context: Context) -> Sample:
        return sample.with_image(sample.image.as_form(Form.CHW))

"""What an op is, and how it meets plain data."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import PIL.Image

from ppdata.image.lazy import Form, Image
from ppdata.image.sources import PillowPixels
from ppdata.image.steps import Crop
from ppdata.ops.context import Context, context_alone
from ppdata.params import Checked
from ppdata.registry import is_builtin
from ppdata.sample import Sample


class Op(Checked):
    """An op draws its parameters from the context and calls the sample's primitives.

    Write one as a frozen dataclass: its fields are its config parameters, checked by their types.
    """

    def apply(self, sample: Sample, context: Context) -> Sample:
        raise NotImplementedError

    @property
    def runs_user_code(self) -> bool:
        return not is_builtin(self)

    def __call__(self, data: Any) -> Any:
        """Work alone, on file bytes, an array, a PIL image or a mapping with the key `img`.

        As in PaddleClas, a skipped op returns its input, and a crop or ToCHWImage a view.
        """
        sample = _borrow(data)
        return _give_back(self.apply(sample, context_alone()), sample.image, data)


class Alias(Op):
    """Another library's name for an op: it only maps parameters."""

    def meaning(self) -> Op:
        raise NotImplementedError

    def check(self) -> None:
        _ = self._op

    @cached_property
    def _op(self) -> Op:
        return self.meaning()

    def apply(self, sample: Sample, context: Context) -> Sample:
        return self._op.apply(sample, context)


def to_sample(data: Any, label: Any = None, likely: Form = Form.HWC) -> Sample:
    if isinstance(data, Mapping):
        extras = dict(data)
        return Sample(Image.wrap(extras.pop("img"), likely), label, extras)
    return Sample(Image.wrap(data, likely), label)


def export(sample: Sample) -> Any:
    image = sample.image.export()
    return image if sample.extras is None else {"img": image, **sample.extras}


def _borrow(data: Any) -> Sample:
    """Like `to_sample`, for data that nobody can change before the pixel work is done."""
    if type(data) is np.ndarray:
        return Sample(Image.wrap(data))
    if isinstance(data, PIL.Image.Image) and data.mode == "RGB":
        return Sample(Image(PillowPixels(data), Form.PIL))
    return to_sample(data)


def _give_back(sample: Sample, borrowed: Image, data: Any) -> Any:
    """Like `export`, without a copy where `data` holds the result already."""
    image = sample.image
    steps = image.steps
    if image.source is not borrowed.source or len(steps) > 1:
        return export(sample)
    box = steps[0].box if steps and type(steps[0]) is Crop else None
    if steps and box is None:
        return export(sample)
    if type(image.source) is PillowPixels and image.form is Form.PIL:
        return data.crop((box.x, box.y, box.right, box.bottom)) if box else data
    if type(data) is np.ndarray:
        if box is None and image.form is borrowed.form:
            return data
        if borrowed.form is Form.HWC and image.form in (Form.HWC, Form.CHW):
            view = box.of(data) if box else data
            return view if image.form is Form.HWC else view.transpose(2, 0, 1)
    return export(sample)


class UserOp(Op):
    """A user's Op, or any callable from image to image, which forces the pixels."""

    def __init__(self, wrapped: Callable[[Any], Any]) -> None:
        self.wrapped = wrapped

    def __repr__(self) -> str:
        return getattr(self.wrapped, "__name__", type(self.wrapped).__name__)

    @property
    def runs_user_code(self) -> bool:
        return True

    def apply(self, sample: Sample, context: Context) -> Sample:
        context.before_user_code()
        if isinstance(self.wrapped, Op) and type(self.wrapped).__call__ is Op.__call__:
            return self.wrapped.apply(sample, context)
        result = to_sample(self.wrapped(export(sample)), sample.label, sample.image.form)
        return result if sample.targets is None else sample.with_image(result.image)


def as_op(op: Callable[[Any], Any]) -> Op:
    return op if isinstance(op, Op) and is_builtin(op) else UserOp(op)


def transform(data: Any, ops: Iterable[Callable[[Any], Any]] = ()) -> Any:
    """Apply ops in order. Neighbouring built-in ones do their pixel work together."""
    pending: Sample | None = None
    for op in ops:
        if isinstance(op, Op) and is_builtin(op):
            pending = op.apply(pending or to_sample(data), context_alone())
        else:
            data, pending = op(export(pending) if pending else data), None
    return export(pending) if pending else data

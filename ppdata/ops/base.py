"""What an op is, and how it meets plain data."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

from ppdata.image.lazy import Form, Image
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
        """Work alone, on file bytes, an array, a PIL image or a mapping with the key `img`."""
        return export(self.apply(to_sample(data), context_alone()))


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

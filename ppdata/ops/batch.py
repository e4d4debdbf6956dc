"""What a batch op is, and how users' batch ops, which take a list of samples, fit in."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ppdata.errors import DataError, annotate, config_path
from ppdata.ops.chain import build_ops
from ppdata.ops.context import Context, context_alone
from ppdata.params import Checked
from ppdata.registry import BATCH_OPS, is_builtin

Fields = list[Any]
"""A batch: one stacked array for each field of a sample, images first and labels second."""


class BatchOp(Checked):
    """Works on a whole batch in a worker. It may change the arrays that it is given."""

    def apply(self, fields: Fields, context: Context) -> Fields:
        raise NotImplementedError

    @property
    def runs_user_code(self) -> bool:
        return not is_builtin(self)

    def __call__(self, samples: Sequence[Any]) -> list[tuple[Any, ...]]:
        """Work alone, from a list of samples to a list of samples."""
        return _unstack(self.apply(_stack(samples), context_alone()))


def _stack(samples: Sequence[Any]) -> Fields:
    if not len(samples) or not all(isinstance(sample, tuple | list) for sample in samples):
        raise DataError("expected a list of samples, each a tuple such as (image, label)")
    return [
        list(column) if isinstance(column[0], str | bytes) else np.stack(column)
        for column in zip(*samples, strict=True)
    ]


def _unstack(fields: Fields) -> list[tuple[Any, ...]]:
    return list(zip(*fields, strict=True))


class UserBatchOp(BatchOp):
    """A user's BatchOp, or any callable from a list of samples to a list of samples."""

    def __init__(self, wrapped: Callable[[Any], Any]) -> None:
        self.wrapped = wrapped

    @property
    def runs_user_code(self) -> bool:
        return True

    def apply(self, fields: Fields, context: Context) -> Fields:
        context.before_user_code()
        if isinstance(self.wrapped, BatchOp) and type(self.wrapped).__call__ is BatchOp.__call__:
            return self.wrapped.apply(fields, context)
        return _stack(list(self.wrapped(_unstack(fields))))


def as_batch_op(op: Callable[[Any], Any]) -> BatchOp:
    return op if isinstance(op, BatchOp) and is_builtin(op) else UserBatchOp(op)


class BatchChain(BatchOp):
    """The list under `batch_transform_ops`."""

    def __init__(self, entries: Any, class_num: int | None = None) -> None:
        with config_path("batch_transform_ops"):
            self.ops = tuple(map(as_batch_op, build_ops(entries, (BATCH_OPS,), class_num)))

    @property
    def runs_user_code(self) -> bool:
        return any(op.runs_user_code for op in self.ops)

    def apply(self, fields: Fields, context: Context) -> Fields:
        for position, op in enumerate(self.ops):
            try:
                fields = op.apply(fields, context)
            except Exception as error:
                name = type(getattr(op, "wrapped", op)).__name__
                annotate(error, f"in batch_transform_ops[{position}], {name}")
                raise
        return fields

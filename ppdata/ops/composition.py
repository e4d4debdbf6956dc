"""Ops that run other ops."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ppdata.ops.base import Op
from ppdata.ops.chain import sample_ops
from ppdata.ops.context import Context
from ppdata.params import Probability
from ppdata.registry import register_op
from ppdata.sample import Sample


@register_op
@dataclass(frozen=True)
class RandomApply(Op):
    """With probability `p`, run the op list `transforms`, which may name any op."""

    p: Probability
    transforms: Any

    def check(self) -> None:
        _ = self.ops

    @cached_property
    def ops(self) -> tuple[Op, ...]:
        return sample_ops(self.transforms, "transforms")

    @property
    def runs_user_code(self) -> bool:
        return super().runs_user_code or any(op.runs_user_code for op in self.ops)

    def apply(self, sample: Sample, context: Context) -> Sample:
        if context.rng.random() < self.p:
            for op in self.ops:
                sample = op.apply(sample, context)
        return sample

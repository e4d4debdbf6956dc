"""Batch ops that mix the labels at once, and leave the images to the graph."""

import copy
from dataclasses import dataclass, field

import numpy as np

from ppdata.dali.errors import UnsupportedError
from ppdata.dali.translate import Inputs
from ppdata.geometry import Size
from ppdata.image.mixing import Mix
from ppdata.ops.batch import BatchChain, BatchOp, Fields
from ppdata.ops.context import Context
from ppdata.ops.mixing import Mixing, OpSampler, soft_labels


@dataclass
class FutureImages:
    """Stands for a batch's images while the batch ops run."""

    count: int
    size: Size
    mixes: list[Mix] = field(default_factory=list)


class _Deferred(BatchOp):
    def __init__(self, op: Mixing) -> None:
        self._op = op

    def apply(self, fields: Fields, context: Context) -> Fields:
        images, labels = fields[:2]
        mix = self._op.draw(images.count, images.size, context.rng)
        images.mixes.append(mix)
        return [images, soft_labels(labels, self._op.class_num, mix)]


def deferred(op: BatchOp) -> BatchOp:
    """An op that draws as `op` does, and takes FutureImages for its first field."""
    if isinstance(op, Mixing):
        return _Deferred(op)
    twin = copy.copy(op)
    if isinstance(twin, BatchChain):
        twin.ops = tuple(map(deferred, twin.ops))
    elif isinstance(twin, OpSampler):
        twin.choices = [(probability, deferred(choice)) for probability, choice in twin.choices]
    else:
        raise UnsupportedError(f"the graph has no {type(op).__name__}")
    return twin


def mix_inputs(mix: Mix, size: Size) -> list[Inputs]:
    """Each sample's inputs for `stages.mix`."""
    count = len(mix.partners)
    shares = list(mix.weights.astype(np.float32).reshape(count, 1, 1, 1))
    rows = np.zeros((count, 1, size.height, 1), np.float32)
    columns = np.zeros((count, 1, 1, size.width), np.float32)
    for row, box in enumerate(mix.boxes or [mix.box] * count):
        if box is not None:
            shares[row][...] = rows[row, 0, box.y : box.bottom] = 1
            columns[row, 0, 0, box.x : box.right] = 1
        elif mix.mask is not None:
            shares[row] = mix.mask[None]
    return list(zip(mix.partners.tolist(), shares, rows, columns, strict=True))

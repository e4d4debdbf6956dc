"""Building ops, ours and PaddleClas', and looking at what they did."""

import copy
import importlib
import random

import numpy as np

from ppdata import create_operators
from ppdata.ops.base import export, to_sample
from ppdata.ops.context import Context


def op(name, class_num=None, **params):
    return create_operators([{name: params}], class_num)[0]


def applied(built, data, position=0, epoch=0):
    """The lazy sample that an op makes at one place of a run."""
    return built.apply(to_sample(data), Context(0).move_to(epoch, position))


def draws(built, data, count, epoch=0):
    """An op's results at `count` places."""
    context = Context(0)
    for position in range(count):
        yield export(built.apply(to_sample(data), context.move_to(epoch, position)))


def their_op(name, **params):
    """PaddleClas' op, with the global generators seeded. Needs the `paddleclas` fixture."""
    random.seed(0)
    np.random.seed(0)
    modules = ("ppcls.data.preprocess", "ppcls.data.preprocess.ops.operators")
    for module in map(importlib.import_module, (*modules, "paddle.vision.transforms")):
        if hasattr(module, name):
            return getattr(module, name)(**copy.deepcopy(params))
    raise LookupError(name)


def coordinates(width, height):
    """An image whose first two channels are each pixel's x and y."""
    y, x = np.mgrid[:height, :width]
    return np.stack([x, y, np.ones_like(x)], axis=-1).astype(np.uint8)


def bounds(mask):
    """x, y, width and height of what is set in an HW mask."""
    rows, columns = np.nonzero(mask)
    if not rows.size:
        return 0, 0, 0, 0
    return columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1


def assert_same_distribution(ours, theirs):
    """A two-sample Kolmogorov-Smirnov test of each column, at a level of 1 in 10,000."""
    ours, theirs = (np.array(rows, float).reshape(len(rows), -1) for rows in (ours, theirs))
    limit = 2.23 * np.sqrt(1 / len(ours) + 1 / len(theirs))
    for column, pair in enumerate(zip(ours.T, theirs.T, strict=True)):
        first, second = (np.sort(values.round(5)) for values in pair)
        points = np.concatenate([first, second])
        below = [np.searchsorted(side, points, "right") / len(side) for side in (first, second)]
        assert np.abs(below[0] - below[1]).max() < limit, f"column {column}"

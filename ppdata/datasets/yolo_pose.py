"""Telling YOLO's pose lines, `class cx cy w h x1 y1 x2 y2 ...`, from polygons of the same form."""

import numpy as np

from ppdata.datasets.annotations import Ragged

_MAX_LINES = 1000
_MIN_JOINTS = 8
"""A few points of a polygon can lie like joints by chance."""
_MIN_SHARE = 0.8
_SLACK = 0.02


def are_poses(polygons: Ragged) -> bool:
    """Whether all lines are equally long, and nearly all are a box and then points inside it."""
    lengths = np.diff(polygons.starts)
    if not len(lengths) or np.ptp(lengths):
        return False
    lines = polygons.values.reshape(len(lengths), -1)[:: 1 + len(lengths) // _MAX_LINES]
    centres, extents, rest = lines[:, :2], lines[:, 2:4], lines[:, 4:]
    has_flags = rest.shape[1] % 3 == 0 and np.isin(rest[:, 2::3], (0, 1)).all()
    points = rest.reshape(len(lines), -1, 3 if has_flags else 2)[..., :2]
    is_labelled = (points > 0).sum(axis=2, keepdims=True) > 0
    if is_labelled.sum() < _MIN_JOINTS:
        return False
    points = np.where(is_labelled, points, centres[:, None])
    reach = extents / 2 + _SLACK
    box_fits = (np.abs(centres - 0.5) + extents / 2 <= 0.5 + _SLACK).all(axis=1)
    is_inside = (np.abs(points - centres[:, None]) <= reach[:, None]).all(axis=(1, 2))
    # A small polygon fits as well. But its second point is near the rest, and it lacks none.
    is_no_outline = (
        (np.abs(extents - centres) > reach).any(axis=1)
        | (np.ptp(points, axis=1) > extents / 2).all(axis=1)
        | ~is_labelled.all(axis=(1, 2))
    )
    fits = box_fits & is_inside
    return bool(fits.mean() >= _MIN_SHARE and (fits & is_no_outline).mean() >= 0.5)

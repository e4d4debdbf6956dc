"""What one cell of a sheet shows, read from a batch's row or from a sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ppdata.errors import DataError
from ppdata.image.lazy import Form, Image
from ppdata.inspection.tracing import Coding, Trace
from ppdata.sample import Sample
from ppdata.targets import Targets, box_rows

_MIN_WEIGHT = 0.005


@dataclass
class Tile:
    rgb: np.ndarray
    caption: str = ""
    note: str = ""
    weights: Mapping[int, float] = field(default_factory=dict)
    """The classes of the whole image."""
    boxes: np.ndarray | None = None
    """(n, 5): left, top, right, bottom and class."""
    crowds: np.ndarray | None = None
    mask: np.ndarray | None = None
    ignored: np.ndarray | None = None
    """Where a pose loss does not count."""
    joints: np.ndarray | None = None


def sample_tile(sample: Sample, coding: Coding) -> Tile:
    tile, objects = Tile(coding.rgb(sample.image.pixels())), sample.objects
    mask = sample.targets.mask.pixels() if sample.targets and sample.targets.mask else None
    if objects is None:
        tile.mask = mask
        return tile
    rows = box_rows(objects, "XYXY_LABEL", sample.size)
    tile.boxes, tile.crowds = rows[~objects.crowd], rows[objects.crowd]
    tile.joints = objects.keypoints if objects.keypoints.size else None
    tile.ignored = None if mask is None else mask == 0
    return tile


def row_tile(batch: Any, row: int, trace: Trace, is_collated: bool) -> Tile:
    """Everything drawn comes from the batch. `trace` only says how to read its numbers.

    `is_collated` says that boxes of all images share an array.
    """
    fields = _flat(batch)
    traced = trace.stages[-1][1].targets if trace.stages else None
    views = _views(fields, row, trace, only_first=traced is not None)
    tile = Tile(np.hstack(views))
    height, width = views[0].shape[:2]
    box_format = (traced or Targets()).box_format
    has_boxes = is_collated or (traced is not None and traced.objects is not None)
    named = {k: v for part in _listed(batch) if isinstance(part, dict) for k, v in part.items()}
    if "gt_joints" in named:
        tile.joints, people = named["gt_joints"][row], named["gt_bboxes"][row]
        boxes = _corners(np.pad(people, ((0, 0), (0, 1))), "XYWH_LABEL", width, height)
        tile.boxes, tile.crowds = boxes[~named["gt_iscrowd"][row]], boxes[named["gt_iscrowd"][row]]
        return tile
    for values in fields:
        if (rows := _box_rows(values, row, has_boxes)) is not None:
            which = "boxes" if tile.boxes is None else "crowds"
            setattr(tile, which, _corners(rows, box_format, width, height))
        elif not isinstance(values, np.ndarray) or has_boxes:
            continue
        elif values.shape[1:] == (height, width) and values.dtype.kind in "iu":
            tile.mask = values[row] if values is not fields[0] else None
        elif not (tile.weights or tile.caption) and values.ndim <= 3 and values is not fields[0]:
            _read_label(tile, values[row])
    return tile


def _listed(batch: Any) -> Sequence[Any]:
    return batch if isinstance(batch, list | tuple) else [batch]


def _flat(batch: Any) -> list[Any]:
    return [
        v for part in _listed(batch) for v in (part.values() if isinstance(part, dict) else [part])
    ]


def _views(fields: list[Any], row: int, trace: Trace, only_first: bool) -> list[np.ndarray]:
    """A row's images: two for a pair of faces, and several for semi-supervised views."""
    arrays = [values for values in fields if isinstance(values, np.ndarray)]
    stacks = [a for a in arrays if a.ndim == 4] or [a for a in arrays if a.ndim == 3][:1]
    if not stacks:
        raise DataError("the batches hold no images")
    lazy = [f for f in trace.fields if isinstance(f, Image) and f.form is not Form.MASK]
    views = []
    for number, stack in enumerate(stacks[: 1 if only_first else None]):
        if stack.shape == stacks[0].shape:
            pixels = Image.wrap(stack[row], Form.CHW).pixels()
            views.append(trace.coding_of(lazy[number] if number < len(lazy) else None).rgb(pixels))
    return views


def _box_rows(values: Any, row: int, has_boxes: bool) -> np.ndarray | None:
    if isinstance(values, list) and np.ndim(values[row]) == 2 and np.shape(values[row])[1] == 5:
        return values[row]
    if has_boxes and isinstance(values, np.ndarray) and values.shape[1:] == (6,):
        return values[values[:, 0] == row, 1:]
    return None


def _corners(rows: np.ndarray, box_format: str, width: int, height: int) -> np.ndarray:
    """Undo `box_rows`."""
    rows = np.roll(rows, -1 if box_format.startswith("LABEL") else 0, axis=1).astype(np.float64)
    if "NORMALIZED" in box_format:
        rows[:, :4] *= (width, height, width, height)
    if "CXCY" in box_format:
        rows[:, :2] -= rows[:, 2:4] / 2
    if "WH" in box_format:
        rows[:, 2:4] += rows[:, :2]
    return rows


def _read_label(tile: Tile, label: np.ndarray) -> None:
    label = np.atleast_2d(label)[0]  # A multi-label row may be followed by the classes' ratios.
    if label.size == 1 and label.dtype.kind in "iu":
        tile.weights = {int(label[0]): 1.0}
    elif label.size == 1:
        tile.caption = f"{label[0]}"
    elif label.dtype.kind in "iuf":
        is_smoothed = label.min() > 0 and np.isclose(label.sum(), 1, atol=1e-3)
        floor = label.min() if is_smoothed and label.size > 2 else 0
        found = np.flatnonzero(label > floor + _MIN_WEIGHT).tolist()
        tile.weights = {c: float(label[c]) for c in sorted(found, key=lambda c: -label[c])}
        tile.caption = "" if found else "no class"

"""Precomputed proposals, from a pickle that may hold nothing but data."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ppdata.datasets.pickles import read_pickle
from ppdata.datasets.records.instances import BoxMode
from ppdata.errors import DataError

_OLD_KEYS = {"indexes": "ids", "scores": "objectness_logits"}
_COLUMNS = ("ids", "boxes", "objectness_logits")


def _text(value: Any) -> str:
    """Python 2's strings come as bytes."""
    return os.fsdecode(value) if isinstance(value, bytes) else str(value)


def _read(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            content = read_pickle(file, os.fstat(file.fileno()).st_size, path)
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
    entries = content.items() if isinstance(content, dict) else ()
    content = {_OLD_KEYS.get(_text(key), _text(key)): value for key, value in entries}
    columns = [content.get(key) for key in _COLUMNS]
    are_lists = all(isinstance(column, list | tuple | np.ndarray) for column in columns)
    if not are_lists or len({len(content[key]) for key in _COLUMNS}) > 1:
        raise DataError(f"{path}: expected a dict with equally long lists {', '.join(_COLUMNS)}")
    if content.setdefault("bbox_mode", BoxMode.XYXY_ABS) not in tuple(BoxMode):
        raise DataError(f"{path}: {content['bbox_mode']!r:.50} is no bbox_mode")
    return content


def load_proposals_into_dataset(
    dataset_dicts: Sequence[Mapping[str, Any]], proposal_file: str | os.PathLike[str]
) -> list[dict[str, Any]]:
    """Copies of the records, each with its image's proposals, the best first."""
    path = os.fspath(proposal_file)
    content = _read(path)
    rows = {_text(id_): row for row, id_ in enumerate(content["ids"])}
    if len(rows) < len(content["ids"]):
        raise DataError(f"{path} lists an image more than once")
    records = []
    for record in dataset_dicts:
        image = f"image {record.get('image_id')!r} ({record.get('file_name')})"
        if (row := rows.get(_text(record.get("image_id")))) is None:
            raise DataError(f"{path} has no proposals for {image}")
        boxes, scores = (np.asarray(content[key][row], np.float32) for key in _COLUMNS[1:])
        if scores.ndim != 1 or boxes.shape[:1] != scores.shape:
            shapes = f"boxes of shape {boxes.shape} and scores of shape {scores.shape}"
            raise DataError(f"{path} has {shapes} for {image}")
        order = np.argsort(-scores, kind="stable")
        proposals = {
            "proposal_boxes": boxes[order],
            "proposal_objectness_logits": scores[order],
            "proposal_bbox_mode": BoxMode(content["bbox_mode"]),
        }
        records.append({**record, **proposals})
    return records

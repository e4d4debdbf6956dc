"""The work of `check` on one sample. It is a data set, so that the loader's workers can do it."""

import hashlib
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from ppdata.datasets.annotated import AnnotatedFiles
from ppdata.datasets.annotated_masks import SegmentationFiles
from ppdata.datasets.annotated_objects import ObjectFiles
from ppdata.datasets.base import Dataset
from ppdata.errors import BadSampleError, DataError
from ppdata.geometry import Size
from ppdata.image.lazy import Image
from ppdata.image.sources import File, Pixels
from ppdata.inspection.damage import decode_whole
from ppdata.inspection.problems import Problem
from ppdata.loader.collate import as_numpy
from ppdata.loader.whole import users_view
from ppdata.ops.context import Context
from ppdata.ops.switches import BUILTIN_SWITCHES

_SLACK_PIXELS = 2  # VOC counts from 1, and tools round.


@dataclass(slots=True)
class Finding:
    problems: list[Problem] = field(default_factory=list)
    size: tuple[int, int] = (0, 0)
    digest: int = 0
    """Of the pixels; 0 if there are none."""
    moments: np.ndarray | None = None
    """For each of red, green and blue: the count of pixels, their sum and their sum of squares."""
    label: int | None = None
    class_pixels: np.ndarray | None = None
    output_size: Size | None = None


class _Remembering(Context):
    """Opens each file once, however often the sample is made."""

    def __init__(self, seeds_globals: bool) -> None:
        super().__init__(0, seeds_globals)
        self.switched_off = BUILTIN_SWITCHES  # A partner's problem is not this sample's.
        self.files: dict[str, File] = {}

    def open_file(self, path: str, files: object = None, index: int = 0) -> File:
        if path not in self.files:
            self.files[path] = File(path)
        return self.files[path]


class Examiner(Dataset):
    """Gives a Finding for each of `indices`. Ops are run, but do none of their pixel work."""

    def __init__(self, dataset: Dataset, indices: np.ndarray) -> None:
        self._dataset, self._indices, self._reader = dataset, indices, users_view(dataset)
        masks = getattr(self._reader, "masks", None)
        lists = [files for files in dataset.file_lists() if len(files) == len(dataset)]
        self._image_lists = [files for files in lists if files is not masks]
        self._mask_lists = [files for files in lists if files is masks]

    def __len__(self) -> int:
        return len(self._indices)

    def describe(self, index: int) -> str:
        return self._dataset.describe(int(self._indices[index]))

    def item(self, index: int, context: Context) -> Finding:
        index, finding = int(self._indices[index]), Finding()
        own = _Remembering(context.seeds_globals)
        images = [own.open_file(files[index]) for files in self._image_lists]
        item, failure, kind = None, None, "bad_sample"
        try:
            if isinstance(self._reader, AnnotatedFiles):
                kind = "bad_mask" if isinstance(self._reader, SegmentationFiles) else kind
                self._examine_targets(index, own, finding)
                kind = "bad_sample"
            item = self._dataset.item(index, own.move_to(0, index))
        except Exception as error:
            failure = Problem(kind, cause_of(error), self._dataset.describe(index))
        arrays = _examine_item(item, finding, images)
        decoded = [decode_whole(file) for file in images]
        problems = [problem for _, problem in decoded if problem]
        if failure:  # Perhaps for want of a mask, which only the reader can decode.
            masks = [File(files[index]) for files in self._mask_lists]
            problems += [p for _, p in map(decode_whole, masks) if p and p.kind != "corrupt"]
            problems += [failure] if all(p.kind == "damaged" for p in problems) else []
        finding.problems += problems
        arrays += [pixels for pixels, _ in decoded if pixels is not None]
        if arrays and len(arrays) >= len(images):
            _measure(arrays, finding)
            finding.size = images[0].size if images else finding.size
        return finding

    def _examine_targets(self, index: int, context: _Remembering, finding: Finding) -> None:
        reader = self._reader
        targets = reader.sample(index, context).targets
        if isinstance(reader, SegmentationFiles):
            classes = len(reader.classes)
            values = targets.mask.pixels().astype(np.int32).ravel()
            finding.class_pixels = np.bincount(values[(values >= 0) & (values < classes)])
        elif isinstance(reader, ObjectFiles):
            size = context.open_file(reader.images[index]).size
            finding.problems += _object_problems(reader, index, size)


def cause_of(error: Exception) -> str:
    summary = "".join(traceback.format_exception_only(error)).strip()
    return str(error) if isinstance(error, DataError) else summary


def _object_problems(reader: ObjectFiles, index: int, size: Size) -> Iterator[Problem]:
    """From the table, since a sample has its boxes clipped or dropped already."""
    table, path = reader.annotations, reader.images[index]
    rows, unit = table.rows(index), np.array(size if table.relative else (1, 1))
    boxes, joints = table.boxes[rows] * np.tile(unit, 2), table.keypoints[rows]
    inside = boxes.clip(0, (*size, *size))
    is_empty = (inside[:, 2:] <= inside[:, :2]).any(axis=1)
    overshoots = np.abs(boxes - inside).max(axis=1) > _SLACK_PIXELS
    points = joints[..., :2] * unit
    is_astray = np.abs(points - points.clip(0, size)).max(axis=2) > _SLACK_PIXELS
    strays = (is_astray & (joints[..., 2] > 0)).any(axis=1)
    for row in np.flatnonzero(is_empty | overshoots | strays).tolist():
        corners = ", ".join(f"{value:.6g}" for value in boxes[row])
        box = f"the {table.class_names[table.classes[rows][row]]!r} at [{corners}]"
        if is_empty[row]:
            yield Problem("bad_box", f"{box} has no area inside the image of {size}", path)
        else:
            what = "reaches" if overshoots[row] else "has a keypoint"
            yield Problem("overshoot", f"{box} {what} beyond the image of {size}", path)


def _examine_item(item: Any, finding: Finding, files: list[File]) -> list[np.ndarray]:
    """Without `files`, the image is in the item: as bytes, which join them, or as pixels."""
    item = list(item.values()) if isinstance(item, Mapping) else item
    first, *others = item if isinstance(item, tuple | list) and item else [item]
    label = as_numpy(others[0]) if others else None
    if isinstance(label, int | np.integer | np.ndarray) and np.size(label) == 1:
        finding.label = np.asarray(label).item() if np.asarray(label).dtype.kind in "iu" else None
    if not isinstance(first, Image):
        try:
            first = Image.wrap(first)
        except ValueError:  # A data set of something else than images.
            return []
    with suppress(BadSampleError):  # Decoding the file reports that.
        finding.output_size = first.size
    if not files and isinstance(first.source, File):
        files.append(first.source)
    return [first.source.array] if not files and isinstance(first.source, Pixels) else []


def _measure(arrays: list[np.ndarray], finding: Finding) -> None:
    digest = hashlib.sha1(usedforsecurity=False)
    for pixels in arrays:
        digest.update(repr(pixels.shape).encode())
        digest.update(np.ascontiguousarray(pixels).data)
    finding.digest = int.from_bytes(digest.digest()[:8], "little") | 1
    height, width, channels = arrays[0].shape
    finding.size = width, height
    if arrays[0].dtype == np.uint8 and channels == 3:
        mean, std = (values.ravel() for values in cv2.meanStdDev(np.ascontiguousarray(arrays[0])))
        finding.moments = width * height * np.array([np.ones(3), mean, std**2 + mean**2])

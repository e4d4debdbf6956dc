"""Parsing YOLO's label files and lists of class names."""

import os
import re
from typing import NamedTuple

from ppdata.config import load_config
from ppdata.datasets.lines import whole_number
from ppdata.errors import DataError
from ppdata.text import read_lines

MAX_LABEL_BYTES = 64 << 20
MAX_OVERSHOOT = 0.05
"""How far past 0 or 1 a number may be. Anything further suggests pixels or other columns."""
POSE_ADVICE = "YOLO's pose labels are not read; COCOKeypointsDataset reads them as COCO JSON"

_HEADER = re.compile(
    r"(?:class|label|cls)\w*\W+(?:cx|xc|x|x_?cent\w+|cent\w+_?x)\W+(?:cy|yc|y|y_?cent\w+|cent\w+_?y)"
    r"\W+w(?:idth)?\W+h(?:eight)?",
    re.IGNORECASE,
)


class YoloObject(NamedTuple):
    """Coordinates are fractions of the image's width and height, from 0 to 1."""

    label: int
    box: tuple[float, float, float, float]
    """Left, top, right and bottom."""
    polygon: list[float] | None


class YoloLabels(NamedTuple):
    objects: list[YoloObject]
    problems: list[str]
    """One for each bad line, with its file and number."""


def read_yolo_labels(path: str, class_count: int) -> YoloLabels:
    """Lines of `class cx cy w h`, or of `class x1 y1 x2 y2 x3 y3 ...` for a polygon."""
    labels = YoloLabels([], [])
    for number, line in read_lines(path, MAX_LABEL_BYTES):
        try:
            if fields := _fields(line):
                labels.objects.append(_object(fields, class_count))
        except ValueError as error:
            if not _HEADER.fullmatch(line):
                labels.problems.append(f"{path}, line {number}: {error}; got {line!r:.100}")
    return labels


def _fields(line: str) -> list[str]:
    line = line.partition("#")[0].strip("\x1a")
    if "," not in line and ";" not in line:
        return line.split()
    # A comma is the decimal mark if no point is, and if other characters part enough fields.
    fields = line.replace(";", " ").split()
    if "." not in line and len(fields) >= 5:
        return [field.strip(",").replace(",", ".") for field in fields]
    return line.replace(";", " ").replace(",", " ").split()


def _object(fields: list[str], class_count: int) -> YoloObject:
    if _has_visibilities(fields):
        raise ValueError(f"it is a box with keypoints. {POSE_ADVICE}")
    if len(fields) < 5 or len(fields) % 2 == 0:
        raise ValueError(
            f"expected 'class cx cy w h', or a class and 3 or more points, not {len(fields)} fields"
        )
    values = list(map(float, fields))
    label = int(values[0]) if values[0].is_integer() else whole_number(fields[0], "class")
    if not 0 <= label < class_count:
        raise ValueError(f"class {label} is outside 0 to {class_count - 1}")
    del values[0]
    if not all(-MAX_OVERSHOOT <= value <= 1 + MAX_OVERSHOOT for value in values):
        raise ValueError("coordinates must be fractions of the image's size, from 0 to 1")
    if len(values) > 4:
        points = _clipped(values)
        xs, ys = points[::2], points[1::2]
        return YoloObject(label, (min(xs), min(ys), max(xs), max(ys)), points)
    x, y, width, height = values
    if width < 0 or height < 0:
        raise ValueError("the width or height is negative")
    left, top, right, bottom = _clipped(
        [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    )
    return YoloObject(label, (left, top, right, bottom), None)


def _has_visibilities(fields: list[str]) -> bool:
    """Whether x, y and a 0, 1 or 2 follow the box in turn, in a way that no polygon could."""
    if len(fields) < 8 or len(fields) % 3 != 2:
        return False
    flags = set(map(float, fields[7::3]))
    return flags <= {0, 1, 2} and (2 in flags or len(fields) % 2 == 0)


def _clipped(values: list[float]) -> list[float]:
    return [0.0 if value < 0 else 1.0 if value > 1 else value for value in values]


def read_class_names(path: str) -> list[str]:
    """A name on each line, or the `names` of a YAML file: a list, or a mapping from 0 up."""
    if os.path.splitext(path)[1].lower() not in (".yaml", ".yml"):
        lines = dict(read_lines(path, MAX_LABEL_BYTES))
        # To some tools a blank line is a class, and to others it is none.
        for number in range(min(lines, default=1), max(lines, default=0)):
            if number not in lines:
                raise DataError(f"{path}, line {number}: a blank line between the class names")
        names = list(lines.values())
    else:
        config = load_config(path)
        if "kpt_shape" in config:
            raise DataError(f"{path} has a kpt_shape. {POSE_ADVICE}")
        names = config.get("names")
    if isinstance(names, dict):
        by_text = {str(key): name for key, name in names.items()}
        names = [by_text.get(str(number)) for number in range(len(names))]
    if not isinstance(names, list) or not names or None in names:
        raise DataError(f"{path}: expected the class names, numbered from 0 without a gap")
    if any(isinstance(name, bool) for name in names):
        raise DataError(f"{path}: put class names such as yes, no, on and off in quotes")
    return list(map(str, names))

"""Parsing Pascal VOC's annotation files and lists of ids."""

import math
import os
import re
from typing import NamedTuple
from xml.etree.ElementTree import Element
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException, ElementTree

from ppdata.datasets.files import IMAGE_SUFFIXES
from ppdata.datasets.listfile import MAX_LIST_BYTES
from ppdata.errors import DataError
from ppdata.text import read_lines, read_text

MAX_XML_BYTES = 64 << 20

VOC_CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow"),
    *("diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)

_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


class VocObject(NamedTuple):
    name: str
    box: tuple[float, float, float, float]
    """xmin, ymin, xmax and ymax as written; VOC counts pixels from 1."""
    difficult: bool


class VocAnnotation(NamedTuple):
    size: tuple[int, int] | None
    """Width and height, if the file gives them."""
    objects: list[VocObject]


def read_voc_xml(path: str) -> VocAnnotation:
    """The objects of one image. The boxes of their parts (head, hand, foot) are left out."""
    text = read_text(path, MAX_XML_BYTES)
    start = len(text) - len(text.lstrip())  # XML allows nothing before its declaration.
    try:
        root = ElementTree.fromstring(text[start:])
    except ElementTree.ParseError as error:
        line = error.position[0] + text.count("\n", 0, start)
        raise DataError(f"{path}, line {line}: not valid XML: {ErrorString(error.code)}") from None
    except DefusedXmlException:
        raise DataError(f"{path}: XML that declares entities is not read") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise DataError(f"{path}: expected <annotation> as the root, got <{root.tag}>")
    place = "<size>"
    try:
        size, objects = _size(root.find("size")), []
        for number, element in enumerate(root.iter("object"), 1):
            place = f"object {number}"
            objects.append(_object(element))
    except ValueError as error:
        raise DataError(f"{path}, {place}: {error}") from None
    return VocAnnotation(size, objects)


def _text(parent: Element, tag: str) -> str:
    return parent.findtext(tag, "").strip()


def _number(parent: Element, tag: str) -> float:
    text = _text(parent, tag)
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ValueError(f"expected a number such as 12 or 12.5 in <{tag}>, got {text!r:.50}")


def _size(element: Element | None) -> tuple[int, int] | None:
    if element is None or not (_text(element, "width") and _text(element, "height")):
        return None
    size = round(_number(element, "width")), round(_number(element, "height"))
    if max(size) >= 1 << 31:
        raise ValueError(f"no image is {size[0]:.6g}x{size[1]:.6g}")
    return size if min(size) > 0 else None  # LabelImg writes 0 when it cannot tell.


def _object(element: Element) -> VocObject:
    name, boxes = _text(element, "name"), element.findall("bndbox")
    if not name or len(boxes) != 1:
        raise ValueError("expected a <name> and one <bndbox>")
    left, top, right, bottom = (_number(boxes[0], tag) for tag in _CORNERS)
    difficult = _text(element, "difficult").lower().removesuffix(".0")
    if difficult not in _FLAGS:
        raise ValueError(f"expected 0 or 1 in <difficult>, got {difficult!r:.50}")
    # Some tools write the corners in the order in which they were dragged.
    box = min(left, right), min(top, bottom), max(left, right), max(top, bottom)
    return VocObject(name, box, _FLAGS[difficult])


def read_voc_ids(path: str) -> list[str]:
    """The ids in a file of `ImageSets`, each once and in the file's order.

    The lists for single classes add -1, 0 or 1 to each id; that is ignored.
    """
    ids: dict[str, None] = {}
    for _, line in read_lines(path, MAX_LIST_BYTES):
        if not line.startswith("#"):
            name = re.sub(r"\s+(?:-1|[01])$", "", line).strip('"').replace("\\", "/")
            stem, suffix = os.path.splitext(name)
            ids[stem if suffix.lower() in (*IMAGE_SUFFIXES, ".xml") else name] = None
    if not ids:
        raise DataError(f"{path} lists no images")
    return list(ids)

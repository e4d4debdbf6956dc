"""Retrieval data sets that a list file describes."""

import os
from typing import Any, Literal

import numpy as np

from ppdata.datasets import lines
from ppdata.datasets.common import CommonDataset
from ppdata.datasets.files import require_folder
from ppdata.datasets.lists import renumbered
from ppdata.errors import ConfigError, DataError
from ppdata.geometry import Box
from ppdata.image.lazy import Form, Image
from ppdata.image.sources import File
from ppdata.ops.context import Context
from ppdata.ops.interpolation import Backend
from ppdata.params import PathName, checked
from ppdata.registry import register_dataset
from ppdata.text import read_lines

MAX_BOX_FILE_BYTES = 1 << 16


@register_dataset
class ICartoonDataset(CommonDataset):
    """Lines of `name<TAB>label`."""

    _parse = staticmethod(lines.name_and_label)

    @checked
    def __init__(
        self,
        image_root: PathName,
        cls_label_path: PathName,
        transform_ops: Any = None,
        label_ratio: Literal[False] = False,
    ) -> None:
        super().__init__(image_root, cls_label_path, transform_ops)

    def _load_anno(self) -> None:
        images, numbers = self._read_list(self._parse)
        self._keep(images, labels=numbers[:, 0])


@register_dataset
class LogoDataset(ICartoonDataset):
    """Tab-separated lines of an id, a label from 1, a brand and the name. Gives labels from 0."""

    _parse = staticmethod(lines.logo_columns)  # type: ignore[assignment]


@register_dataset
class VeriWild(CommonDataset):
    """Lines of `name label`, or all of `name label camera`; the camera is then a third field.

    The ops get file bytes with the backend `cv2`, and an RGB PIL image with `pil`.
    """

    cameras: Any

    @checked
    def __init__(
        self,
        image_root: PathName,
        cls_label_path: PathName,
        transform_ops: Any = None,
        backend: Backend = "cv2",
        relabel: bool = False,
    ) -> None:
        self.backend, self.relabel = backend, relabel
        self.cameras, self.has_camera = [], False
        super().__init__(image_root, cls_label_path, transform_ops)

    def _load_anno(self) -> None:
        images, numbers = self._read_list(lines.name_label_and_camera)
        labels = renumbered(numbers[:, 0]) if self.relabel else numbers[:, 0]
        self._keep(images, labels=labels, cameras=numbers[:, 1:].ravel())
        self.has_camera = len(self.cameras) > 0

    def _image(self, index: int, context: Context) -> Image:
        image = super()._image(index, context)
        return image if self.backend == "cv2" else image.decode("pil").as_form(Form.PIL)

    def item(self, index: int, context: Context) -> Any:
        fields = super().item(index, context)
        return (*fields, self._value("cameras", index)) if self.has_camera else fields


@register_dataset
class CompCars(CommonDataset):
    """Lines of `name label`. The ops get an RGB array, so they need no DecodeImage.

    With `bbox_crop` it is first cut to `x1 y1 x2 y2`, the last line of the image's `.txt` file
    under `label_root`.
    """

    @checked
    def __init__(
        self,
        image_root: PathName,
        cls_label_path: PathName,
        label_root: PathName | None = None,
        transform_ops: Any = None,
        bbox_crop: bool = False,
    ) -> None:
        if bbox_crop and label_root is None:
            raise ConfigError("needs label_root, the folder of the boxes", "bbox_crop")
        self._label_root, self._bbox_crop = label_root or "", bbox_crop
        super().__init__(image_root, cls_label_path, transform_ops)

    def _load_anno(self) -> None:
        images, numbers = self._read_list(lines.name_and_label)
        boxes = []
        if self._bbox_crop:
            require_folder(self._label_root, "label_root")
            stems = (os.path.splitext(name)[0] for name in images.names())
            boxes = [_read_box(os.path.join(self._label_root, f"{stem}.txt")) for stem in stems]
        self._keep(images, labels=numbers[:, 0], bboxes=np.array(boxes, np.int64))

    def _image(self, index: int, context: Context) -> Image:
        image = super()._image(index, context).decode("cv2")
        if not self._bbox_crop:
            return image
        left, top, right, bottom = map(int, self._value("bboxes", index))
        assert isinstance(image.source, File)
        # Reading the size looks into the cache, whose pixels depend on both the box and the ops.
        image.source.recipe = hash((self.chain.recipe, left, top, right, bottom))
        return image.crop(Box.clipped(left, top, right, bottom, image.size))


def _read_box(path: str) -> list[int]:
    number, line = max(read_lines(path, MAX_BOX_FILE_BYTES), default=(1, ""))
    try:
        left, top, right, bottom = map(lines.whole_number, line.replace(",", " ").split())
        if left < right and top < bottom:
            return [left, top, right, bottom]
    except ValueError:
        pass
    raise DataError(f"{path}, line {number}: expected a box as x1 y1 x2 y2; got {line!r:.200}")

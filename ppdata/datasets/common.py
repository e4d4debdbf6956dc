"""The base of the data sets that have one image file for each sample."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ppdata.datasets.base import Dataset, OpList, as_classes, is_overridden
from ppdata.datasets.files import FileList, require_folder
from ppdata.datasets.listfile import ListFile
from ppdata.errors import DataError
from ppdata.image.lazy import Form, Image
from ppdata.image.sources import File
from ppdata.ops.chain import Chain
from ppdata.ops.context import Context
from ppdata.registry import is_builtin
from ppdata.sample import Sample

_COLUMNS = ("labels", "cameras", "bboxes")
_READ_AT_BUILD = ("_img_root", "_cls_path", "delimiter", "relabel", "backend", "classes")


class CommonDataset(Dataset):
    """Gives (CHW image, label). A subclass fills `images` and `labels` in `_load_anno`.

    There, `_img_root` and `_cls_path` are the first two parameters. In a user's subclass `images`
    and `labels` are plain lists. In ours they are packed and read-only, and can be assigned.
    """

    images: Any
    labels: Any
    chain: Chain
    transform_ops = _transform_ops = OpList("chain", "transform_ops")

    _listing: ListFile | None = None
    _packed: tuple[list[Any], FileList] = ([], FileList("/", ()))
    """A copy of a subclass' list of paths as it was last seen, and the same for the cache."""

    def __init__(
        self,
        image_root: Any,
        cls_label_path: Any,
        transform_ops: Any = None,
        label_ratio: bool = False,
    ) -> None:
        self._img_root, self._cls_path = image_root, cls_label_path
        self.transform_ops = transform_ops
        self.images, self.labels = [], []
        load: Callable[..., Any] = self._load_anno
        if label_ratio:
            self.label_ratio = load(label_ratio=label_ratio)
        else:
            load()

    def _load_anno(self) -> Any:
        """Fill `images` with paths, and `labels`."""

    def _read_list(
        self, parse: Callable[[str], Any], typecode: str = "q", label_column: int | None = 1
    ) -> tuple[FileList, np.ndarray]:
        require_folder(self._img_root, "image_root")
        self._listing = ListFile(self._cls_path, self._img_root, parse, label_column)
        return self._listing.table(typecode)

    def _keep(self, images: FileList, **columns: np.ndarray) -> None:
        self.images = images if is_builtin(self) else list(images)
        for name, values in columns.items():
            # Past this class' `__setattr__`, which would copy the array.
            super().__setattr__(name, values if is_builtin(self) else list(values))

    def __setattr__(self, name: str, value: Any) -> None:
        if is_builtin(self):  # Workers persist, so nothing may stay editable in place.
            if name in _READ_AT_BUILD and name in vars(self):
                raise AttributeError(f"changing {name} has no effect now; build a new data set")
            if name == "images" and not isinstance(value, FileList):
                value = FileList.of(value)
            elif name in _COLUMNS:
                value = np.array(value)
        super().__setattr__(name, value)

    def __len__(self) -> int:
        return len(self.images)

    @property
    def class_num(self) -> int:
        """How many different labels there are."""
        return len(np.unique(self.labels))

    def item(self, index: int, context: Context) -> Any:
        sample = Sample(self._image(index, context), self._value("labels", index))
        sample = self.chain(sample, context)
        return sample.image, sample.label

    def _value(self, column: str, index: int) -> Any:
        values = getattr(self, column)
        if len(values) != len(self.images):
            raise DataError(f"there are {len(self.images):,} images and {len(values):,} {column}")
        return values[index]

    def _image(self, index: int, context: Context) -> Image:
        """What the first op gets."""
        if isinstance(self.images, FileList):
            return self.images.open(index, context)
        seen, files = self._packed
        if index < len(seen) and seen[index] == self.images[index]:
            return files.open(index, context)
        return Image(File(os.fspath(self.images[index])), Form.BYTES)

    def file_lists(self) -> list[FileList]:
        images = getattr(self, "images", ())
        if isinstance(images, FileList):
            return [images]
        if is_overridden(self, "__getitem__") and self._listing is None:
            return []  # `images` may then hold anything.
        paths = list(images)
        if not all(isinstance(path, str | os.PathLike) for path in paths[:1]):
            return []
        if paths != self._packed[0]:
            self._packed = paths, FileList.of(paths)
        return [self._packed[1]]

    def describe(self, index: int) -> str:
        images = getattr(self, "images", ())
        is_path = index < len(images) and isinstance(images[index], str | os.PathLike)
        return os.fspath(images[index]) if is_path else super().describe(index)

    def locate(self, index: int) -> str:
        path = self.describe(index)
        return self._listing.locate(index, path) if self._listing else path

    def class_labels(self) -> np.ndarray | None:
        return as_classes(getattr(self, "labels", ()), len(self))

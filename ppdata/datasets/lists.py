"""Classification data sets that a list file describes."""

from functools import partial
from typing import Any

import numpy as np

from ppdata.datasets import lines
from ppdata.datasets.common import CommonDataset
from ppdata.errors import ConfigError, DataError
from ppdata.geometry import Size
from ppdata.ops.base import Op
from ppdata.ops.context import Context
from ppdata.ops.geometry import CropImage, RandCropImage, ResizeImage
from ppdata.params import PathName, checked
from ppdata.registry import is_builtin, register_dataset
from ppdata.sample import Sample


def renumbered(labels: np.ndarray) -> np.ndarray:
    """The labels numbered from 0, in ascending order."""
    return np.unique(labels).searchsorted(labels).astype(np.int64, copy=False)


@register_dataset("ShiTuRecDataset")
@register_dataset("ClsDataset")
@register_dataset
class ImageNetDataset(CommonDataset):
    """Lines of `name label`. `relabel` renumbers the labels from 0, in ascending order."""

    @checked
    def __init__(
        self,
        image_root: PathName,
        cls_label_path: PathName,
        transform_ops: Any = None,
        delimiter: str | None = None,
        relabel: bool = False,
    ) -> None:
        self.delimiter, self.relabel = delimiter or " ", relabel
        super().__init__(image_root, cls_label_path, transform_ops)

    @checked
    def _load_anno(self, seed: None = None) -> None:
        parse: Any = lines.name_and_label
        if self.delimiter != " ":
            parse = partial(parse, delimiter=self.delimiter)
        images, numbers = self._read_list(parse)
        self._keep(images, labels=renumbered(numbers[:, 0]) if self.relabel else numbers[:, 0])


def _can_take_size(op: Any) -> bool:
    """A user's Op can read it from the context, and a plain callable cannot."""
    is_users_op = isinstance(op, Op) and not is_builtin(op)
    return is_users_op or isinstance(op, RandCropImage | ResizeImage | CropImage)


@register_dataset
class MultiScaleDataset(ImageNetDataset):
    """ImageNetDataset for MultiScaleSampler. Alone, it takes `dataset[width, height, index]`.

    The batch's size replaces that of each RandCropImage, ResizeImage and CropImage. Their other
    parameters stay in force.
    """

    takes_sizes = True

    @checked
    def __init__(
        self,
        image_root: PathName,
        cls_label_path: PathName,
        transform_ops: Any = None,
        delimiter: str | None = None,
    ) -> None:
        super().__init__(image_root, cls_label_path, transform_ops, delimiter)
        if not any(map(_can_take_size, self.transform_ops)):
            problem = "needs a RandCropImage, ResizeImage or CropImage to take the batch's size"
            raise ConfigError(problem, "transform_ops")

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, tuple | list):
            return self._alone(index)
        width, height, index = index
        return self._alone(index, Size(int(width), int(height)))


@register_dataset("MLClsDataset")
@register_dataset
class MultiLabelDataset(CommonDataset):
    """Lines of `name<TAB>1,0,1`, with an integer for each class. Labels are float32 [classes].

    With `label_ratio` they are [2, classes]: the second row is each class' mean over the file.
    """

    label_ratio: Any = False

    @checked
    def __init__(
        self,
        image_root: PathName,
        cls_label_path: PathName,
        transform_ops: Any = None,
        label_ratio: bool = False,
    ) -> None:
        super().__init__(image_root, cls_label_path, transform_ops, label_ratio)

    def _load_anno(self, label_ratio: bool = False) -> np.ndarray | None:
        images, labels = self._read_list(lines.name_and_flags, "h", label_column=None)
        self._keep(images, labels=labels)
        return labels.mean(axis=0).astype(np.float32) if label_ratio else None

    @property
    def class_num(self) -> int:
        return len(self.labels[0])

    def item(self, index: int, context: Context) -> Any:
        image, label = super().item(index, context)
        rows = label if self.label_ratio is False else [label, self.label_ratio]
        return image, np.array(rows, np.float32)


@register_dataset
class CustomLabelDataset(CommonDataset):
    """A file name on each line. The label is what an op, such as RandomRot90, notes as `label_key`.

    Ops get and return a mapping with the key `img`. Without `label_key`, an item is the image.
    """

    @checked
    def __init__(
        self,
        image_root: PathName,
        sample_list_path: PathName,
        transform_ops: Any = None,
        label_key: str | None = None,
        delimiter: str | None = None,
    ) -> None:
        if label_key is not None and not transform_ops:
            raise ConfigError("needs transform_ops with an op that makes this label", "label_key")
        self.label_key, self.delimiter = label_key, delimiter
        super().__init__(image_root, sample_list_path, transform_ops)

    def _load_anno(self) -> None:
        parse = lines.name_alone(self._img_root, self.delimiter)
        self._keep(self._read_list(parse, label_column=None)[0])

    def item(self, index: int, context: Context) -> Any:
        sample = self.chain(Sample(self._image(index, context), extras={}), context)
        if self.label_key is None:
            return sample.image
        noted = sample.extras or {}
        if self.label_key not in noted:
            raise DataError(f"no op gave the label_key {self.label_key!r}; they gave {[*noted]}")
        return sample.image, noted[self.label_key]

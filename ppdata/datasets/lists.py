"""Data sets that a list file describes."""

from array import array
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from ppdata.datasets.files import FileList, require_folder
from ppdata.datasets.labelled import LabelledFiles
from ppdata.datasets.listfile import name_and_label, read_rows
from ppdata.ops.chain import Chain
from ppdata.params import PathName, checked
from ppdata.registry import register_dataset


class ListedFiles(LabelledFiles):
    """One sample for each line that `parse` turns into a name and a class."""

    def __init__(
        self,
        image_root: str,
        list_path: str,
        parse: Callable[[str], tuple[str, int]],
        chain: Chain,
        relabel: bool = False,
    ) -> None:
        require_folder(image_root, "image_root")
        self._rows = partial(read_rows, list_path, parse)
        self._list_path = list_path
        packed_labels = array("q")

        def names() -> Iterator[str]:
            for _, (name, label) in self._rows():
                packed_labels.append(label)
                yield name

        images = FileList(image_root, names())
        labels = np.frombuffer(packed_labels, np.int64)
        if relabel:
            labels = np.unique(labels, return_inverse=True)[1]
        super().__init__(images, labels, chain)

    def locate(self, index: int) -> str:
        number, (name, _) = next(islice(self._rows(), index, None))
        return f"{name} ({self._list_path}, line {number})"


@register_dataset("ShiTuRecDataset")
@register_dataset("ClsDataset")
@register_dataset
class ImageNetDataset(ListedFiles):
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
        parse = partial(name_and_label, delimiter=delimiter) if delimiter else name_and_label
        super().__init__(image_root, cls_label_path, parse, Chain(transform_ops), relabel)

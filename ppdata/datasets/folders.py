"""Data sets that their folders describe."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from ppdata.datasets.files import IMAGE_SUFFIXES, FileList, require_folder
from ppdata.datasets.labelled import LabelledFiles
from ppdata.errors import DataError
from ppdata.ops.chain import Chain
from ppdata.params import PathName, checked
from ppdata.registry import register_dataset


def _visible_entries(folder: str) -> list[os.DirEntry[str]]:
    """Sorted, and without what tools leave behind, such as `._a.jpg` and `.ipynb_checkpoints`."""
    with os.scandir(folder) as entries:
        visible = (e for e in entries if not e.name.startswith(".") and e.name != "__MACOSX")
        return sorted(visible, key=lambda entry: entry.name)


def find_images(root: str, folder: str = "", above: frozenset[str] = frozenset()) -> Iterator[str]:
    """The images at any depth under `folder`, in sorted order, as names relative to `root`."""
    path = os.path.realpath(os.path.join(root, folder))
    if path in above:  # A link back to a parent.
        return
    for entry in _visible_entries(path):
        name = f"{folder}/{entry.name}" if folder else entry.name
        if entry.is_dir():
            yield from find_images(root, name, above | {path})
        elif entry.name.lower().endswith(IMAGE_SUFFIXES):
            yield name


@register_dataset
class ImageFolderDataset(LabelledFiles):
    """One folder for each class. The sorted folder names are `classes`, numbered from 0.

    An empty folder keeps its number, so it can stand for a class that this split lacks.
    """

    @checked
    def __init__(self, image_root: PathName, transform_ops: Any = None) -> None:
        chain = Chain(transform_ops)
        require_folder(image_root, "image_root")
        self.classes = tuple(e.name for e in _visible_entries(image_root or ".") if e.is_dir())
        counts = [0] * len(self.classes)

        def names() -> Iterator[str]:
            above = frozenset([os.path.realpath(image_root)])
            for label, folder in enumerate(self.classes):
                for name in find_images(image_root, folder, above):
                    counts[label] += 1
                    yield name

        images = FileList(image_root, names())
        if not images:
            raise DataError(f"no images in {images.root}; expected <class name>/<image> under it")
        super().__init__(images, np.repeat(np.arange(len(counts), dtype=np.int64), counts), chain)

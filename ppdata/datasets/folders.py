"""Data sets that their folders describe."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from ppdata.datasets.common import CommonDataset
from ppdata.datasets.files import IMAGE_SUFFIXES, FileList, require_folder
from ppdata.datasets.lines import name_alone
from ppdata.datasets.listfile import ListFile
from ppdata.errors import DataError
from ppdata.params import PathName, checked
from ppdata.registry import register_dataset


def visible_entries(folder: str) -> list[os.DirEntry[str]]:
    """Sorted, and without what tools leave behind, such as `._a.jpg` and `.ipynb_checkpoints`."""
    with os.scandir(folder) as entries:
        visible = (e for e in entries if not e.name.startswith(".") and e.name != "__MACOSX")
        return sorted(visible, key=lambda entry: entry.name)


def find_images(root: str, folder: str = "", above: frozenset[str] = frozenset()) -> Iterator[str]:
    """The images at any depth under `folder`, in sorted order, as names relative to `root`."""
    path = os.path.realpath(os.path.join(root, folder))
    if path in above:  # A link back to a parent.
        return
    for entry in visible_entries(path):
        name = f"{folder}/{entry.name}" if folder else entry.name
        if entry.is_dir():
            yield from find_images(root, name, above | {path})
        elif entry.name.lower().endswith(IMAGE_SUFFIXES):
            yield name


@register_dataset
class ImageFolderDataset(CommonDataset):
    """One folder for each class. The sorted folder names are `classes`, numbered from 0.

    An empty folder keeps its number, so it can stand for a class that this split lacks.
    """

    @checked
    def __init__(self, image_root: PathName, transform_ops: Any = None) -> None:
        super().__init__(image_root, "", transform_ops)

    def _load_anno(self) -> None:
        root = self._img_root
        require_folder(root, "image_root")
        self.classes = tuple(e.name for e in visible_entries(root or ".") if e.is_dir())
        counts = [0] * len(self.classes)

        def names() -> Iterator[str]:
            above = frozenset([os.path.realpath(root)])
            for label, folder in enumerate(self.classes):
                for name in find_images(root, folder, above):
                    counts[label] += 1
                    yield name

        images = FileList(root, names())
        if not images:
            raise DataError(f"no images in {images.root}; expected <class name>/<image> under it")
        self._keep(images, labels=np.repeat(np.arange(len(counts), dtype=np.int64), counts))


@checked
def get_image_list(img_file: PathName, infer_list: PathName | None = None) -> list[str]:
    """Sorted paths: the image itself, all images under a folder, or those in `infer_list`."""
    if infer_list is not None:
        listing = ListFile(infer_list, img_file, name_alone(img_file), label_column=None)
        return sorted(os.path.join(img_file, row[0]) for _, row in listing.rows())
    if os.path.isfile(img_file) and img_file.lower().endswith(IMAGE_SUFFIXES):
        return [img_file]
    names = list(find_images(img_file)) if os.path.isdir(img_file) else []
    if not names:
        raise DataError(f"no images at {os.path.abspath(img_file)}")
    return sorted(os.path.join(img_file, name) for name in names)

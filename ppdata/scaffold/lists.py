"""Class folders as list files."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ppdata.build.splitting import split
from ppdata.datasets.folders import ImageFolderDataset, visible_entries
from ppdata.datasets.layout import examples
from ppdata.datasets.listfile import MAX_LIST_BYTES
from ppdata.errors import DataError
from ppdata.scaffold.writing import label_map_lines, list_line
from ppdata.text import read_lines

LABEL_MAP = "label_list.txt"

_PART_FOLDERS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "eval", "dev"),
    "test": ("test", "testing"),
}

logger = logging.getLogger("ppdata")


@dataclass(frozen=True)
class Lists:
    classes: Sequence[str]
    lines: Mapping[str, Sequence[str]]
    """For each of train, val and perhaps test."""

    def files(self) -> dict[str, Sequence[str]]:
        lists = {list_name(part): lines for part, lines in self.lines.items()}
        return lists | {LABEL_MAP: list(label_map_lines(self.classes))}

    def check_earlier_test_list(self, folder: Path) -> None:
        """One that another split left in `folder` must not stay beside lists with its images."""
        path = folder / list_name("test")
        if "test" in self.lines or not path.is_file():
            return
        earlier = {line.rpartition(" ")[0] for _, line in read_lines(path, MAX_LIST_BYTES)}
        if any(line.rpartition(" ")[0] in earlier for line in self.lines["train"]):
            raise DataError(
                f"{path} holds out images that the new lists would train on; "
                "delete it, or write to another folder"
            )


def list_name(part: str) -> str:
    return f"{part}_list.txt"


def part_folders(root: Path) -> dict[str, Path]:
    """The train, val and test folders of data that is divided already. Empty for class folders."""
    if not root.is_dir():
        raise DataError(f"{root} is not a folder")
    folders = {entry.name.lower(): Path(entry) for entry in _subfolders(root)}
    found = {
        part: folders[name]
        for part, names in _PART_FOLDERS.items()
        for name in reversed(names)
        if name in folders
    }
    if "train" not in found:
        return {}
    if len(folders) > 1 and len(found) == 1 and len(_subfolders(found["train"])) < 2:
        return {}  # A class of railway photos.
    if not _subfolders(found["train"]):
        if len(found) == len(folders):
            raise DataError(
                f"{found['train']} has no class folders; expected <class>/<image> in it"
            )
        return {}
    return found


def _subfolders(folder: Path) -> list[Path]:
    return [Path(entry.path) for entry in visible_entries(str(folder)) if entry.is_dir()]


def folder_lines(
    dataset: ImageFolderDataset, indices: Iterable[int], classes: Sequence[str] | None = None
) -> list[str]:
    """The lines of some samples. With `classes`, a label is its folder's position there."""
    positions = {name: label for label, name in enumerate(classes or dataset.classes)}
    return [
        list_line(dataset.images.name(index), positions[dataset.classes[dataset.labels[index]]])
        for index in indices
    ]


def split_folders(root: Path, val: float, test: float, seed: int) -> Lists:
    """Each class gives its share of images, to within one. Names are relative to `root`."""
    if parts := part_folders(root):
        raise DataError(
            f"{root} is divided already, and its parts would become classes; "
            f"split {parts['train']}, or run ppdata init on it"
        )
    dataset = ImageFolderDataset(str(root))
    subsets = dict(zip(_PART_FOLDERS, split(dataset, val, test, seed, True), strict=False))
    trained = set(subsets["train"].labels.tolist())
    if absent := [name for label, name in enumerate(dataset.classes) if label not in trained]:
        logger.warning("%d classes have no image to train on %s", len(absent), examples(absent))
    lines = {part: folder_lines(dataset, s.indices.tolist()) for part, s in subsets.items()}
    return Lists(dataset.classes, lines)

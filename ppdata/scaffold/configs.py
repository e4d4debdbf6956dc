"""A training config for class folders: `photos.yaml`, with the user's data in it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from ppdata.datasets.folders import ImageFolderDataset
from ppdata.datasets.layout import examples
from ppdata.errors import DataError
from ppdata.scaffold.lists import (
    LABEL_MAP,
    Lists,
    folder_lines,
    list_name,
    part_folders,
    split_folders,
)

CONFIG_NAME = "config.yaml"

_TEMPLATE = Path(__file__).with_name("photos.yaml")
_HEADING = "# ResNet18 from scratch at 64 px, small enough for a CPU. Written by `ppdata init`.\n\n"
_BATCH_SIZE = 32
_MIN_BATCHES = 4


@dataclass(frozen=True)
class Project:
    classes: Sequence[str]
    counts: Mapping[str, int]
    """The images to train and to validate on."""
    files: Mapping[str, Sequence[str]]
    """The lines of each file to write, by its name."""


def plan_project(root: Path, out: Path, val: float, seed: int) -> Project:
    """Paths in the config are absolute, so it works from any folder."""
    root, out = root.absolute(), out.absolute()
    parts = part_folders(root)
    lists: Lists | None
    if "val" in parts:
        roots = {part: parts[part] for part in ("train", "val")}
        sets = {part: ImageFolderDataset(str(folder)) for part, folder in roots.items()}
        classes, counts = sets["train"].classes, {part: len(sets[part]) for part in sets}
        lists = None if sets["val"].classes == classes else _numbered_alike(sets)
    else:
        roots = dict.fromkeys(("train", "val"), parts.get("train", root))
        lists = split_folders(roots["train"], val, 0, seed)
        lists.check_earlier_test_list(out)
        classes, counts = tuple(lists.classes), {p: len(rows) for p, rows in lists.lines.items()}
    if len(classes) < 2:
        raise DataError(f"{roots['train']} has one class folder; a classifier needs two or more")
    name = root.resolve().name if root.name == ".." else root.name
    text = _config_text(name, roots, counts["train"], len(classes), out if lists else None)
    files = {CONFIG_NAME: text.split("\n")[:-1], **(lists.files() if lists else {})}
    return Project(classes, counts, files)


def _numbered_alike(sets: Mapping[str, ImageFolderDataset]) -> Lists:
    """A label is its folder's position, so a class that val lacks would shift the later ones."""
    classes = sets["train"].classes
    if unknown := sorted(set(sets["val"].classes) - set(classes)):
        root = sets["train"].images.root
        raise DataError(
            f"{root} lacks {len(unknown)} of the validation classes {examples(unknown)}"
        )
    return Lists(classes, {p: folder_lines(s, range(len(s)), classes) for p, s in sets.items()})


def _config_text(
    name: str, roots: Mapping[str, Path], train_count: int, class_num: int, lists: Path | None
) -> str:
    """The template is edited as text, which keeps its comments. `lists` is their folder."""
    parts = iter(roots)

    def data_set(match: re.Match[str]) -> str:
        part = next(parts)
        keys = ["name: ImageFolderDataset", f"image_root: {_quoted(roots[part])}"]
        if lists:
            listed = f"cls_label_path: {_quoted(lists / list_name(part))}"
            keys = ["name: ImageNetDataset", keys[1], listed]
        return "\n".join(match[1] + key for key in keys)

    text = _HEADING + _TEMPLATE.read_text(encoding="utf-8").partition("\n\n")[2]
    # The short last batch is dropped, so a few photos need a small one to give any.
    batch_size = min(_BATCH_SIZE, max(train_count // _MIN_BATCHES, 2), train_count)
    text = text.replace(f"batch_size: {_BATCH_SIZE}", f"batch_size: {batch_size}", 1)
    if lists:
        text = re.sub(r"  # class_num defaults.*", f"\n  class_num: {class_num}", text)
    edits = r"( +)name: ImageFolderDataset\n.*|output/photos"  # One pass: users' text is not read.
    text = re.sub(edits, lambda m: data_set(m) if m[1] else _quoted(f"output/{name}"), text)
    if lists:
        text += f"\nInfer:\n  PostProcess:\n    class_id_map_file: {_quoted(lists / LABEL_MAP)}\n"
    return text


def _quoted(path: Path | str) -> str:
    return yaml.safe_dump(str(path), default_style='"', allow_unicode=True, width=1 << 30).strip()

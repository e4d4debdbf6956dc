"""Cityscapes' fine annotations."""

import csv
import os
import re
from typing import Any, NamedTuple

import numpy as np

from ppdata.datasets.files import FileList
from ppdata.datasets.layout import FilesByStem, list_images, locate, stem
from ppdata.datasets.lines import whole_number
from ppdata.datasets.mask_files import ValueMap, decode_mask
from ppdata.datasets.mask_folders import MaskFiles, read_pairs
from ppdata.errors import DataError
from ppdata.params import PathName, checked
from ppdata.registry import register_dataset
from ppdata.text import read_lines

_MAX_TABLE_BYTES = 1 << 20
_RAW_ID_COUNT = 34
_LAYOUT = """
leftImg8bit/{0}/<city>/<key>_leftImg8bit.png
gtFine/{0}/<city>/<key>_gtFine_labelIds.png
"""


class _Labels(NamedTuple):
    classes: list[tuple[str, str]]
    """The name and the colour of each train id."""
    train_ids: list[int | None]
    """For each raw id."""


_EVALUATED = {
    7: ("road", "804080"),
    8: ("sidewalk", "f423e8"),
    11: ("building", "464646"),
    12: ("wall", "66669c"),
    13: ("fence", "be9999"),
    17: ("pole", "999999"),
    19: ("traffic light", "faaa1e"),
    20: ("traffic sign", "dcdc00"),
    21: ("vegetation", "6b8e23"),
    22: ("terrain", "98fb98"),
    23: ("sky", "4682b4"),
    24: ("person", "dc143c"),
    25: ("rider", "ff0000"),
    26: ("car", "00008e"),
    27: ("truck", "000046"),
    28: ("bus", "003c64"),
    31: ("train", "005064"),
    32: ("motorcycle", "0000e6"),
    33: ("bicycle", "770b20"),
}
_OFFICIAL = _Labels(
    list(_EVALUATED.values()),
    [list(_EVALUATED).index(raw) if raw in _EVALUATED else None for raw in range(_RAW_ID_COUNT)],
)


@register_dataset
class CityscapesDataset(MaskFiles):
    """Cityscapes as it unpacks, with the 19 train ids; every other pixel is 19, ignored.

    No list is needed: `split`, or a `list_file` such as `lists/val.lst` that is absent, names the
    folder. A list that exists has an image and its labels on each line. `labels_csv_path` replaces
    the official table: a row for each raw id, with `name`, `trainid` and `color` in the header.
    """

    @checked
    def __init__(
        self,
        root_dir: PathName,
        list_file: PathName | None = None,
        labels_csv_path: PathName | None = None,
        *,
        split: str | None = None,
        **options: Any,
    ) -> None:
        standard = re.fullmatch(r"lists/(train|val|test)\.lst", list_file or "")
        if standard and not os.path.exists(os.path.join(root_dir, standard[0])):
            list_file, split = None, split or standard[1]
        if list_file:
            path = locate(root_dir, f"{list_file}{_LAYOUT.format('<split>')}", list_file)
            images, masks = read_pairs(path, root_dir, root_dir)
        else:
            images, masks = _find_pairs(root_dir, split or "train")
        table = os.path.join(root_dir, labels_csv_path or "")
        is_absent = labels_csv_path == "lists/labels.csv" and not os.path.exists(table)
        labels = _read_labels(table) if labels_csv_path and not is_absent else _OFFICIAL
        ignore = len(labels.classes)
        by_raw_id = {
            raw: ignore if id_ is None else id_ for raw, id_ in enumerate(labels.train_ids)
        }
        self.value_map = ValueMap({255: ignore} | by_raw_id)
        self._of_train_ids = ValueMap({id_: id_ for id_ in range(ignore + 1)} | {255: ignore})
        self._palette = bytes.fromhex("".join(colour for _, colour in labels.classes))
        super().__init__(images, masks, [name for name, _ in labels.classes], ignore, **options)

    def load_mask(self, index: int, data: bytes | None) -> np.ndarray:
        assert data is not None
        assert self.masks is not None
        is_converted = "labeltrainids" in os.path.basename(self.masks.name(index)).lower()
        return decode_mask(data, self._of_train_ids if is_converted else self.value_map)

    def get_train_ids_color_palette(self) -> list[int]:
        """Red, green and blue for each class in turn, as Pillow's `putpalette` takes them."""
        return list(self._palette)


def _find_pairs(root: str, split: str) -> tuple[FileList, FileList]:
    layout = _LAYOUT.format(split)
    folder = locate(root, layout, f"leftImg8bit/{split}")
    suffixes = ["_gtFine_labelIds.png", "_gtFine_labelTrainIds.png"]
    masks = FilesByStem(locate(root, layout, f"gtFine/{split}"), suffixes)
    images = list_images(root, layout, folder)
    keys = [stem(name).removesuffix("_leftImg8bit") for name in images]
    return FileList(folder, images), FileList(masks.root, masks.require(keys, "label images"))


def _read_labels(path: str) -> _Labels:
    lines = list(read_lines(path, _MAX_TABLE_BYTES))
    number, header = lines[0] if lines else (1, "")
    delimiter = max(",;\t", key=header.count)
    classes: dict[int, tuple[str, str]] = {}
    train_ids: list[int | None] = []
    try:
        titles = [title.strip('#" ').lower().replace("_", "") for title in header.split(delimiter)]
        if not {"name", "trainid", "color"} <= set(titles):
            raise ValueError("expected a header with name, trainid and color")
        for number, line in lines[1:]:  # noqa: B007
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if not any(cells):
                continue
            row = dict(zip(titles, map(str.strip, cells), strict=True))
            if row.get("id", "-1") not in ("-1", str(len(train_ids))):
                raise ValueError(f"expected the row of id {len(train_ids)}")
            train_id = whole_number(row["trainid"], "train id")
            train_ids.append(train_id if 0 <= train_id < 255 else None)
            if 0 <= train_id < 255:
                if not re.fullmatch("#[0-9a-fA-F]{6}", row["color"]):
                    raise ValueError("expected a colour such as #804080")
                classes.setdefault(train_id, (row["name"], row["color"][1:]))
    except (ValueError, csv.Error) as error:
        raise DataError(f"{path}, line {number}: {error}") from None
    if not classes or max(classes) >= len(classes):
        raise DataError(f"{path}: the train ids must count from 0 without a gap")
    return _Labels([classes[id_] for id_ in range(len(classes))], train_ids)

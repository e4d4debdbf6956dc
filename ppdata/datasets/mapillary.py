"""Mapillary Vistas."""

import os
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from pydantic import BeforeValidator

from ppdata.datasets.jsonfile import read_json
from ppdata.datasets.layout import layout_error, locate
from ppdata.datasets.mask_folders import MaskFiles, numbered, pair_folders
from ppdata.errors import DataError
from ppdata.params import PathName, checked
from ppdata.registry import register_dataset

_CLASS_COUNTS = {"1.2": 65, "2.0": 123}
_Byte = Annotated[int, msgspec.Meta(ge=0, le=255)]


class _Label(msgspec.Struct):
    readable: str
    color: tuple[_Byte, _Byte, _Byte]


class _Config(msgspec.Struct):
    labels: list[_Label]


@register_dataset
class MapillaryDataset(MaskFiles):
    """Mapillary Vistas. `config_version` picks the config file and the folder of labels.

    The classes are the config's labels but the last; `ignore_label` is the position of "Unlabeled".
    If the version's config file is absent, the classes are named by their numbers.
    """

    @checked
    def __init__(
        self,
        root_dir: PathName,
        config_file: PathName | None = None,
        samples_sub_directory: PathName = "training/images",
        targets_sub_directory: PathName | None = None,
        sample_extension: str = ".jpg",
        target_extension: str = ".png",
        config_version: Annotated[Literal["1.2", "2.0"], BeforeValidator(str)] | None = None,
        **options: Any,
    ) -> None:
        if config_version is None:
            config_version = "2.0" if "v2.0" in f"{config_file} {targets_sub_directory}" else "1.2"
        split = os.path.dirname(os.path.normpath(samples_sub_directory))
        masks_dir = targets_sub_directory or os.path.join(split, f"v{config_version}", "labels")
        config_file = config_file or f"config_v{config_version}.json"
        layout = (
            f"{config_file}\n{samples_sub_directory}/<key>{sample_extension}\n"
            f"{masks_dir}/<key>{target_extension}"
        )
        images, masks, unpaired = pair_folders(
            root_dir, samples_sub_directory, masks_dir, target_extension, layout
        )
        for what, count in unpaired.items():
            if count:
                raise layout_error(f"there are {count:,} {what}", root_dir, layout)
        official = {f"config_v{version}.json": count for version, count in _CLASS_COUNTS.items()}
        labels = []
        if config_file in official and not os.path.exists(os.path.join(root_dir, config_file)):
            names = [*numbered(official[config_file]), "Unlabeled"]
        else:
            labels = read_json(locate(root_dir, layout, config_file), _Config).labels
            names = [label.readable.replace(" ", "_") for label in labels]
        if "Unlabeled" not in names:
            raise DataError(f"{os.path.join(root_dir, config_file)} has no label 'Unlabeled'")
        self._colours = np.array([label.color for label in labels], np.uint8)
        super().__init__(images, masks, names[:-1], names.index("Unlabeled"), **options)

    def apply_color_map(self, mask: np.ndarray) -> np.ndarray:
        """A mask in the config's colours, as uint8 RGB."""
        if not len(self._colours):
            raise DataError("the colours are in the config file, which is absent")
        return self._colours[np.asarray(mask)]

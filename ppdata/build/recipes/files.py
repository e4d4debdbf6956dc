"""Recipe files: finding them, and merging each with the files that it inherits from."""

import os
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from ppdata.config import load_config
from ppdata.errors import ConfigError, unknown_name

MAX_FILES = 32
SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("configs").glob("*.yaml"))}

# super-gradients' files whose names differ from ours in more than the ending.
_RENAMED = {
    "coco_detection": "coco2017",
    "coco_detection_ppyoloe": "coco2017.ppyoloe",
    "coco_detection_ssd_lite_mobilenet_v2": "coco2017.ssd_lite_mobilenet_v2",
    "coco_detection_yolo_format_base": "coco_detection_yolo_format",
    "coco_detection_yolo_nas": "coco2017.yolo_nas",
    "coco_pose_estimation": "coco2017_pose",
    "coco_pose_estimation_dekr": "coco2017_pose",
    "roboflow_detection": "roboflow.yolox",
}


def find_file(name: Any, folder: Path = Path()) -> Path:
    """A shipped file by its name, or the user's by its path from `folder`."""
    if isinstance(name, os.PathLike) or str(name).lower().endswith((".yaml", ".yml")):
        return (folder / os.path.expanduser(name)).resolve()
    stem = str(name).removesuffix("_dataset_params")
    stem = _RENAMED.get(stem, stem)
    if stem not in SHIPPED:
        raise ConfigError(unknown_name("recipe file", name, SHIPPED))
    return SHIPPED[stem]


def read_file(path: Path) -> dict[str, Any]:
    """A file on top of those that its `_BASE_` names."""
    return _read(path, (), count(1))


def _read(path: Path, heirs: tuple[Path, ...], reads: Iterator[int]) -> dict[str, Any]:
    if next(reads) > MAX_FILES:
        raise ConfigError(
            f"{heirs[0]} is made of more than the limit of {MAX_FILES} files", "_BASE_"
        )
    if path in heirs:
        raise ConfigError(f"{path} inherits from itself", "_BASE_")
    own = load_config(path)
    bases = own.pop("_BASE_", None) or []
    config: dict[str, Any] = {}
    for base in bases if isinstance(bases, list) else [bases]:
        config = _merged(config, _read(find_file(base, path.parent), (*heirs, path), reads))
    return _merged(config, own)


def _merged(base: Any, own: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(own, Mapping)):
        return own
    return {**base, **{key: _merged(base.get(key), value) for key, value in own.items()}}

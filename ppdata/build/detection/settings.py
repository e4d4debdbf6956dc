"""The keys of a detectron2 config that concern data."""

# ruff: noqa: RUF009 (`_key` gives a field)

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, NonNegativeInt, PositiveInt

from ppdata.build.recipes.files import find_file, read_file
from ppdata.datasets.records.mapper import ImageFormat, MaskFormat
from ppdata.datasets.records.selection import Names
from ppdata.errors import ConfigError, unknown_name
from ppdata.loader.settings import WorkerCount
from ppdata.ops.detectron import CropType, Lengths, SampleStyle
from ppdata.params import Checked, IgnoringCase, NonNegative, PathName, Positive
from ppdata.samplers.detection import Ratio

logger = logging.getLogger("ppdata")

_Flip = Annotated[
    Literal["horizontal", "vertical", "none"], IgnoringCase, BeforeValidator(lambda v: v or "none")
]
_ABSENT = object()


def is_config(thing: Any) -> bool:
    return isinstance(thing, Mapping | str | os.PathLike) or hasattr(thing, "DATASETS")


def loaded(cfg: Any) -> Any:
    """A YAML file, on top of those that its `_BASE_` names. Any other config is returned."""
    return read_file(find_file(Path(cfg))) if isinstance(cfg, str | os.PathLike) else cfg


def _key(path: str, default: Any) -> Any:
    return field(default=default, metadata={"path": path})


@dataclass(frozen=True)
class Settings(Checked):
    train: Names = _key("DATASETS.TRAIN", ())
    test: Names = _key("DATASETS.TEST", ())
    train_proposals: tuple[PathName, ...] = _key("DATASETS.PROPOSAL_FILES_TRAIN", ())
    test_proposals: tuple[PathName, ...] = _key("DATASETS.PROPOSAL_FILES_TEST", ())
    train_topk: PositiveInt = _key("DATASETS.PRECOMPUTED_PROPOSAL_TOPK_TRAIN", 2000)
    test_topk: PositiveInt = _key("DATASETS.PRECOMPUTED_PROPOSAL_TOPK_TEST", 1000)
    factors: tuple[tuple[str, NonNegative], ...] = _key("DATASETS.TRAIN_REPEAT_FACTOR", ())
    total_batch_size: PositiveInt = _key("SOLVER.IMS_PER_BATCH", 16)
    num_workers: WorkerCount = _key("DATALOADER.NUM_WORKERS", 4)
    grouping: bool = _key("DATALOADER.ASPECT_RATIO_GROUPING", True)
    filter_empty: bool = _key("DATALOADER.FILTER_EMPTY_ANNOTATIONS", True)
    sampler: str = _key("DATALOADER.SAMPLER_TRAIN", "TrainingSampler")
    repeat_thresh: NonNegative = _key("DATALOADER.REPEAT_THRESHOLD", 0.0)
    repeat_sqrt: bool = _key("DATALOADER.REPEAT_SQRT", True)
    subset_ratio: Ratio | None = _key("DATALOADER.RANDOM_SUBSET_RATIO", None)
    train_ratio: Ratio | None = _key("DATALOADER.TRAIN_RANDOM_SUBSET_RATIO", None)
    train_size: PositiveInt | None = _key("DATALOADER.TRAIN_RANDOM_SUBSET_SIZE", None)
    test_ratio: Ratio | None = _key("DATALOADER.TEST_RANDOM_SUBSET_RATIO", None)
    test_size: PositiveInt | None = _key("DATALOADER.TEST_RANDOM_SUBSET_SIZE", None)
    persistent_workers: bool = _key("DATALOADER.PERSISTENT_WORKERS", True)
    pin_memory: bool = _key("DATALOADER.PIN_MEMORY", False)
    given_seed: int | None = _key("SEED", -1)
    masks: bool = _key("MODEL.MASK_ON", False)
    keypoints: bool = _key("MODEL.KEYPOINT_ON", False)
    proposals: bool = _key("MODEL.LOAD_PROPOSALS", False)
    min_keypoints: NonNegativeInt = _key("MODEL.ROI_KEYPOINT_HEAD.MIN_KEYPOINTS_PER_IMAGE", 1)
    train_lengths: Lengths = _key("INPUT.MIN_SIZE_TRAIN", (800,))
    train_sampling: SampleStyle = _key("INPUT.MIN_SIZE_TRAIN_SAMPLING", "choice")
    train_max_size: PositiveInt = _key("INPUT.MAX_SIZE_TRAIN", 1333)
    test_lengths: Lengths = _key("INPUT.MIN_SIZE_TEST", 800)
    test_max_size: NonNegativeInt = _key("INPUT.MAX_SIZE_TEST", 1333)
    flip: _Flip = _key("INPUT.RANDOM_FLIP", "horizontal")
    crops: bool = _key("INPUT.CROP.ENABLED", False)
    crop_type: CropType = _key("INPUT.CROP.TYPE", "relative_range")
    crop_size: tuple[Positive, Positive] = _key("INPUT.CROP.SIZE", (0.9, 0.9))
    image_format: ImageFormat = _key("INPUT.FORMAT", "BGR")
    mask_format: MaskFormat = _key("INPUT.MASK_FORMAT", "polygon")

    @classmethod
    def of(cls, cfg: Any) -> Settings:
        """From nested mappings, or objects with attributes. Other keys are the model's."""
        if _look_up(cfg, "_BASE_") is not _ABSENT:
            raise ConfigError("give the config file's path, which this is relative to", "_BASE_")
        paths = {key.name: key.metadata["path"] for key in fields(cls)}
        values = {name: _look_up(cfg, path) for name, path in paths.items()}
        try:
            return cls(**{name: value for name, value in values.items() if value is not _ABSENT})
        except ConfigError as error:
            raise ConfigError(error.problem, paths[error.path]) from None

    @classmethod
    def warn_of_unknown_keys(cls, cfg: Any) -> None:
        """Only `DATALOADER` is all about data. A project may still keep keys of its own there."""
        section, paths = _look_up(cfg, "DATALOADER"), [key.metadata["path"] for key in fields(cls)]
        known = [path.partition(".")[2] for path in paths if path.startswith("DATALOADER.")]
        for key in section if isinstance(section, Mapping) else ():
            if key not in known:
                logger.warning("DATALOADER: ignoring an %s", unknown_name("key", key, known))

    @property
    def seed(self) -> int | None:
        return None if self.given_seed is None or self.given_seed < 0 else self.given_seed


def _look_up(node: Any, path: str) -> Any:
    for key in path.split("."):
        node = node.get(key, _ABSENT) if isinstance(node, Mapping) else getattr(node, key, _ABSENT)
    return node

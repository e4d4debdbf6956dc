"""`build_dataloader`: a Loader from the `DataLoader` section of a PaddleClas config."""

import dataclasses
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ppdata.config import plain_copy, subsection
from ppdata.dali import choose_executor
from ppdata.datasets.base import as_dataset
from ppdata.datasets.tolerance import is_tolerating
from ppdata.errors import ConfigError, DataError, config_path, unknown_name
from ppdata.loader.loader import Loader
from ppdata.loader.settings import LoaderSettings
from ppdata.ops.batch import BatchChain
from ppdata.registry import DATASETS, SAMPLERS, construct
from ppdata.samplers.ordered import DistributedBatchSampler

MODES = ("Train", "Eval", "Test", "Gallery", "Query", "UnLabelTrain")

# In the other modes a label is an identity or a placeholder, not one of the model's classes.
MODES_WITH_CLASSES = ("Train", "Eval", "Test")

logger = logging.getLogger("ppdata")


def build_dataloader(
    config: Mapping[str, Any],
    mode: str,
    device: Any,
    use_dali: bool = False,
    seed: int | None = None,
) -> Loader:
    """Build the loader that `config[mode]` describes. The config is never changed.

    Args:
        config: The `DataLoader` mapping, or a part of it such as `DataLoader.Eval` for retrieval.
            Its keys `class_num` and `epochs` go to the batch ops and samplers that take them.
        mode: Train, Eval, Test, Gallery, Query or UnLabelTrain.
        device: A Paddle place, a name such as `gpu:0`, or `numpy` for arrays without Paddle.
        use_dali: Decode and augment with NVIDIA DALI where that is possible.
        seed: Decides every batch. None draws it from NumPy's global generator, or takes 0 when
            there are several ranks.
    """
    if mode not in MODES:
        raise ConfigError(unknown_name("mode", mode, MODES))
    if mode not in config and "DataLoader" in config:
        raise ConfigError("pass the config's DataLoader section, not the whole file")
    section = plain_copy(subsection(config, mode))
    class_num = config.get("class_num")
    with config_path(mode), _naming_data_errors(mode):
        settings = _build_settings(subsection(section, "loader", required=False))
        dataset_section = subsection(section, "dataset")
        with config_path("dataset"):
            batch_ops = _build_batch_ops(
                dataset_section.pop("batch_transform_ops", None), class_num
            )
            dataset = DATASETS.build(dataset_section)
        _check_dataset(dataset, settings, class_num if mode in MODES_WITH_CLASSES else None)
        sampler = _build_sampler(subsection(section, "sampler"), dataset, config.get("epochs"))
    return Loader(
        dataset,
        sampler,
        device=device,
        settings=settings,
        batch_ops=batch_ops,
        replace_bad_samples=mode == "Train",
        seed=seed,
        choose_executor=choose_executor if use_dali else None,
    )


@contextmanager
def _naming_data_errors(mode: str) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        error.args = (f"{mode}: {error}",)
        raise


def _known_keys(section: dict[str, Any], known: list[str], place: str) -> dict[str, Any]:
    """PaddleClas ignores other keys in these sections, so they cannot be errors."""
    for key in section.keys() - set(known):
        logger.warning("%s: ignoring an %s", place, unknown_name("key", key, known))
    return {key: value for key, value in section.items() if key in known}


def _build_settings(section: dict[str, Any]) -> LoaderSettings:
    known = [field.name for field in dataclasses.fields(LoaderSettings)]
    with config_path("loader"):
        return LoaderSettings(**_known_keys(section, known, "loader"))


def _build_batch_ops(entries: Any, class_num: int | None) -> BatchChain | None:
    # A mapping is an op whose dash was forgotten; ignoring it would train without mixing.
    is_given = entries and isinstance(entries, list | tuple | Mapping)
    return BatchChain(entries, class_num) if is_given else None


def _check_dataset(dataset: Any, settings: LoaderSettings, class_num: int | None) -> None:
    if not len(dataset):
        raise DataError(f"the {type(dataset).__name__} has no samples")
    if is_tolerating():  # `ppdata check` names each bad label and missing file by itself.
        return
    if class_num is not None:
        as_dataset(dataset).check_labels(int(class_num))
    if settings.check_files:
        for files in as_dataset(dataset).file_lists():
            files.check_exist()


def _build_sampler(section: dict[str, Any], dataset: Any, epochs: int | None) -> Any:
    with config_path("sampler"):
        if "name" in section:
            return SAMPLERS.build(section, dataset, total_epochs=epochs)
        params = _known_keys(section, ["batch_size", "shuffle", "drop_last"], "sampler")
        return construct(DistributedBatchSampler, params, dataset)

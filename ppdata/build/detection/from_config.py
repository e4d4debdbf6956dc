"""The arguments that a config stands for. What the caller gives is not built a second time."""

from collections.abc import Sequence
from typing import Any

from ppdata.build.detection.mapper import DatasetMapper
from ppdata.build.detection.settings import Settings, loaded
from ppdata.datasets.iterables import is_iterable_style
from ppdata.datasets.records.selection import joined, load_sets
from ppdata.errors import ConfigError, config_path, unknown_name
from ppdata.ranks import current_ranks
from ppdata.samplers.detection import RandomSubsetInferenceSampler
from ppdata.samplers.named import ORDERINGS, build_ordering
from ppdata.samplers.orderings import Ordering

TEST_SEED = 2025
"""Without a seed, a test subset must still be the same in every evaluation."""


def train_arguments(cfg: Any, mapper: Any = None, **own: Any) -> dict[str, Any]:
    cfg = loaded(cfg)
    given = Settings.of(cfg)
    dataset, sampler = own.pop("dataset", None), own.pop("sampler", None)
    if dataset is None:
        min_keypoints = given.min_keypoints if given.keypoints else 0
        files = given.train_proposals if given.proposals else None
        with config_path("DATASETS.TRAIN"):
            sets = load_sets(given.train, given.filter_empty, min_keypoints, files)
        dataset = joined(sets)
    else:
        parts = getattr(dataset, "get_dataset_list", None)
        sets = [part for _, _, part in parts()] if parts else [dataset]
    if single := own.get("single_gpu_batch_size"):
        total = single * current_ranks().world_size
    else:
        total = own.setdefault("total_batch_size", given.total_batch_size)
    if sampler is None and not is_iterable_style(dataset):
        with config_path("DATALOADER.SAMPLER_TRAIN"):
            sampler = _train_sampler(given, dataset, sets, total)
    mapper = DatasetMapper(cfg, True) if mapper is None else mapper
    built = {"dataset": dataset, "mapper": mapper, "sampler": sampler}
    return _loader_arguments(cfg, given) | built | {"aspect_ratio_grouping": given.grouping} | own


def evaluation_arguments(
    cfg: Any, dataset_name: Any = None, mapper: Any = None, **own: Any
) -> dict[str, Any]:
    cfg = loaded(cfg)
    given = Settings.of(cfg)
    dataset, sampler = own.pop("dataset", None), own.pop("sampler", None)
    if dataset is None:
        names = [dataset_name] if isinstance(dataset_name, str) else dataset_name or given.test
        with config_path("DATASETS.TEST"):
            files = [_test_proposals(given, name) for name in names] if given.proposals else None
            dataset = joined(load_sets(names, False, 0, files))
    arguments = _loader_arguments(cfg, given) | own
    if sampler is None and (given.test_ratio or given.test_size):
        seed = TEST_SEED if arguments["seed"] is None else arguments["seed"]
        with config_path("DATALOADER"):
            if is_iterable_style(dataset):
                raise ConfigError("an iterable data set has no TEST_RANDOM_SUBSET")
            subset = given.test_ratio, given.test_size
            sampler = RandomSubsetInferenceSampler(len(dataset), *subset, seed=seed)
    mapper = DatasetMapper(cfg, False) if mapper is None else mapper
    return arguments | {"dataset": dataset, "mapper": mapper, "sampler": sampler}


def _loader_arguments(cfg: Any, given: Settings) -> dict[str, Any]:
    Settings.warn_of_unknown_keys(cfg)
    keys = "num_workers", "persistent_workers", "pin_memory", "seed"
    return {key: getattr(given, key) for key in keys}


def _test_proposals(given: Settings, name: str) -> str:
    files = dict(zip(given.test, given.test_proposals, strict=False))
    if name not in files or len(given.test) != len(given.test_proposals):
        raise ConfigError(f"it must list {name!r}, and PROPOSAL_FILES_TEST one file for each name")
    return files[name]


def _train_sampler(given: Settings, dataset: Any, sets: Sequence[Any], total: int) -> Ordering:
    """None has a seed of its own, so all follow the loader's."""
    by_category = {"repeat_thresh": given.repeat_thresh, "sqrt": given.repeat_sqrt}
    subset = {"subset_ratio": given.train_ratio, "subset_size": given.train_size}
    parameters: dict[str, Any] = {
        "TrainingSampler": {},
        "EpochTrainingSampler": {},
        "RandomSubsetTrainingSampler": {"subset_ratio": given.subset_ratio},
        "RandomSubsetEpochTrainingSampler": subset,
        "RepeatFactorTrainingSampler": by_category,
        "WeightedTrainingSampler": {},
        "WeightedCategoryTrainingSampler": by_category,
    }
    name = given.sampler
    if name not in parameters:
        raise ConfigError(unknown_name("sampler", name, parameters))
    if name == "RandomSubsetTrainingSampler" and given.subset_ratio is None:
        raise ConfigError(f"{name} needs DATALOADER.RANDOM_SUBSET_RATIO")
    if name.startswith("Weighted"):
        return ORDERINGS.get(name)(list(sets), _factors(given, len(sets)), **parameters[name])
    return build_ordering(name, parameters[name], dataset, total)


def _factors(given: Settings, set_count: int) -> list[float]:
    factors = dict(given.factors)
    for name in factors.keys() - set(given.train):
        raise ConfigError(f"TRAIN_REPEAT_FACTOR has {name!r}, which DATASETS.TRAIN lacks")
    if set_count != len(given.train):
        raise ConfigError("it needs a ConcatDataset with one part for each of DATASETS.TRAIN")
    return [factors.get(name, 1) for name in given.train]

"""A recipe's section and the caller's two dicts, merged into what `get` builds from."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from enum import Enum
from typing import Any, NamedTuple

from ppdata.config import plain_copy, subsection
from ppdata.errors import ConfigError, config_path

Params = Mapping[str, Any] | None

BATCHING = ("batch_size", "shuffle", "drop_last", "min_samples")

_PLAIN_SAMPLERS = (None, "DistributedBatchSampler", "DistributedSampler", "InferenceSampler")
_FOLDER_KEYS = {"data_dir", "root", "root_dir", "image_root"}
_OP_LIST_KEYS = ("transforms", "transform_ops")
_REFERENCE = re.compile(r"\$(\w+)(?:\.(\d))?")


class Unset(Enum):
    UNSET = "UNSET"


UNSET = Unset.UNSET
"""As a parameter's value, it removes the recipe's default, where None would keep it."""


class Merged(NamedTuple):
    dataset: Any
    """The data set's registered name, if the recipe has one."""
    dataset_params: dict[str, Any]
    dataloader_params: dict[str, Any]
    class_num: int | None


def given(params: Params, what: str) -> dict[str, Any]:
    """A copy of the caller's dict, without the values that ask for the default."""
    if not isinstance(params, Mapping | None):
        raise ConfigError(f"expected a mapping, got {params!r:.200}", what)
    return {key: value for key, value in plain_copy(params or {}).items() if value is not None}


def without_unset(params: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in params.items() if value is not UNSET}


def merge(
    config: Mapping[str, Any], mode: str, dataset_params: Params, dataloader_params: Params
) -> Merged:
    """Each key of the caller's replaces the default whole. References are resolved after that."""
    sections = subsection(config, "DataLoader")
    with config_path("DataLoader"):
        section = subsection(sections, mode)
        with config_path(mode):
            dataset, sampler, loader = (
                subsection(section, key, required=False) for key in ("dataset", "sampler", "loader")
            )
    variables = subsection(config, "Variables", required=False)
    name, batch_ops = dataset.pop("name", None), dataset.pop("batch_transform_ops", None)
    own = _in_the_recipes_words(given(dataset_params, "dataset_params"), dataset)
    if "batch_transform_ops" in own:
        batch_ops = own.pop("batch_transform_ops")
    values = dataset | variables | own
    dataset |= {key: value for key, value in own.items() if key in dataset or key not in variables}
    defaults = _as_arguments(sampler) | loader | {"collate_fn": _as_collate(batch_ops)}
    arguments = _overridden(defaults, given(dataloader_params, "dataloader_params"))
    resolved = (without_unset(_resolved(params, values)) for params in (dataset, arguments))
    return Merged(name, next(resolved), next(resolved), sections.get("class_num"))


def _in_the_recipes_words(own: dict[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    for key, other in (_OP_LIST_KEYS, _OP_LIST_KEYS[::-1]):
        if key in own and other in defaults and other not in own:
            own[other] = own.pop(key)
    # Otherwise the default folder would be reported missing, or be filled with a download.
    for right in _FOLDER_KEYS & defaults.keys() - own.keys():
        for key in map(str, own.keys() - defaults.keys()):
            if get_close_matches(key.lower(), _FOLDER_KEYS, cutoff=0.8):
                raise ConfigError(f"this recipe calls it {right!r}", f"dataset_params.{key}")
    return own


def _as_arguments(sampler: dict[str, Any]) -> dict[str, Any]:
    """A `sampler` section as DataLoader's arguments."""
    name = sampler.pop("name", None)
    arguments = {key: sampler.pop(key) for key in BATCHING if key in sampler}
    if name in _PLAIN_SAMPLERS and not sampler:
        return {"shuffle": name == "DistributedSampler"} | arguments
    return arguments | {"sampler": {name or "DistributedSampler": sampler}}


def _as_collate(batch_ops: Any) -> Any:
    if not batch_ops or batch_ops is UNSET:
        return UNSET
    if isinstance(batch_ops, list | tuple) and len(batch_ops) == 1:
        return batch_ops[0]
    return {"ComposedCollateFunction": {"functions": batch_ops}}


def _overridden(defaults: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """A sampler of the caller's also replaces the defaults that it would clash with."""
    sampler = own.get("sampler", UNSET)
    replaced: tuple[str, ...] = ()
    if not isinstance(own.get("batch_sampler", UNSET), bool | Unset):
        replaced = (*BATCHING, "sampler")
    elif isinstance(sampler, Mapping):
        arguments = [params for params in sampler.values() if isinstance(params, Mapping)]
        replaced = ("shuffle",) if any("shuffle" in params for params in arguments) else ()
    elif not isinstance(sampler, str | Unset):
        replaced = ("shuffle",)
    return {key: value for key, value in defaults.items() if key not in replaced} | own


def _resolved(value: Any, values: Mapping[str, Any]) -> Any:
    """With `$name` replaced by that value, and `$name.0` by the first side of that size."""
    if type(value) is dict:
        return {key: _resolved(item, values) for key, item in value.items()}
    if type(value) is list:
        return [_resolved(item, values) for item in value]
    match = _REFERENCE.fullmatch(value) if isinstance(value, str) else None
    if not match or match[1] not in values:
        return value
    found = None if values[match[1]] is UNSET else plain_copy(values[match[1]])
    if match[2] is None or not isinstance(found, list | tuple):  # One number is a square.
        return found
    if int(match[2]) >= len(found):
        raise ConfigError(f"{found} has no item {match[2]}", match[1])
    return found[int(match[2])]

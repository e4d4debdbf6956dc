"""Data sets that only renumber the samples of others, whose fast path and cache they keep."""

from __future__ import annotations

import copy
import functools
import operator
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np
from pydantic import PositiveInt

from ppdata.datasets.base import Dataset, as_dataset
from ppdata.datasets.files import FileList
from ppdata.datasets.iterables import is_iterable_style
from ppdata.errors import ConfigError, config_path
from ppdata.ops.context import Context
from ppdata.params import checked
from ppdata.registry import DATASETS, construct, is_builtin, register_dataset


def build_dataset(given: Any, **overrides: Any) -> Any:
    """A data set from its name, or from a mapping with its `type` or `name`. Or a ready one."""
    if not isinstance(given, str | Mapping):
        if overrides:
            raise ConfigError(f"a ready data set takes no arguments, got {', '.join(overrides)}")
        return given
    section = ({"type": given} if isinstance(given, str) else dict(given)) | overrides
    if "type" in section:  # `name` may then be one of its parameters.
        return construct(DATASETS.get(section.pop("type")), section)
    return DATASETS.build(section)


def _map_style(given: Any, path: str) -> Any:
    with config_path(path):
        dataset = build_dataset(given)
        if is_iterable_style(dataset) or not hasattr(dataset, "__len__"):
            raise ConfigError(f"needs a length and indices, which a {type(dataset).__name__} lacks")
    return dataset


class View(Dataset):
    """A subclass gives `datasets`, `__len__`, `_find` and `_arrange`."""

    datasets: tuple[Any, ...]

    def __init__(self) -> None:
        self._confined: dict[tuple[int, int, int], Any] = {}

    def _find(self, index: int) -> tuple[Any, int]:
        """Which of `datasets` has a sample, and under what number."""
        raise NotImplementedError

    def _arrange(self, columns: list[np.ndarray]) -> np.ndarray:
        """One value for each sample, from the same for each of `datasets`."""
        raise NotImplementedError

    def _origin(self, index: int) -> tuple[Any, int]:
        dataset, index = self._find(index)
        is_view = isinstance(dataset, View) and is_builtin(dataset)
        return dataset._origin(index) if is_view else (dataset, index)

    def _reader(self, origin: Any) -> Any:
        """`origin`, or a copy whose ops cannot draw a partner from outside this view."""
        if not (isinstance(origin, Dataset) and hasattr(origin, "candidates")):
            return origin
        key = id(origin), origin.revision, self.revision
        if key not in self._confined:

            @functools.cache
            def candidates(with_objects: bool) -> np.ndarray:
                places = map(self._origin, range(len(self)))
                own = np.unique([index for dataset, index in places if dataset is origin])
                allowed = np.intersect1d(origin.candidates(with_objects), own)
                return allowed if len(allowed) else own

            reader: Any = copy.copy(origin)
            reader.candidates = candidates
            self._confined[key] = reader
        return self._confined[key]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_confined": {}}

    def item(self, index: int, context: Context) -> Any:
        dataset, index = self._origin(index)
        return as_dataset(self._reader(dataset)).item(index, context)

    def __getitem__(self, index: int) -> Any:
        dataset, index = self._origin(range(len(self))[operator.index(index)])
        return self._reader(dataset)[index]

    def parts(self) -> Sequence[Dataset]:
        return list(map(as_dataset, self.datasets))

    def file_lists(self) -> list[FileList]:
        return list({id(files): files for files in super().file_lists()}.values())

    def describe(self, index: int) -> str:
        dataset, number = self._origin(index)
        name = as_dataset(dataset).describe(number)
        return super().describe(index) if name == super().describe(number) else name

    def class_labels(self) -> np.ndarray | None:
        columns = [labels for part in self.parts() if (labels := part.class_labels()) is not None]
        return self._arrange(columns) if len(columns) == len(self.datasets) else None

    def __getattr__(self, name: str) -> Any:
        """What samplers and trainers look for on a data set, if all parts have it."""
        if name in ("labels", "cameras", "targets"):
            with suppress(ValueError):  # Rows of different lengths.
                columns = [np.asarray(getattr(part, name)) for part in self.datasets]
                # `labels` may as well be the names of the classes.
                if [c.shape[:1] for c in columns] == [(len(part),) for part in self.datasets]:
                    return self._arrange(columns)
        if name in ("classes", "CLASSES"):
            first, *others = (getattr(part, name) for part in self.datasets)
            if all(list(other) == list(first) for other in others):
                return first
        raise AttributeError(f"a {type(self).__name__} has no {name!r}")


@register_dataset
class Subset(View):
    """The samples of `dataset` at `indices`. Mosaic and mixup draw partners only from these."""

    def __init__(self, dataset: Any, indices: Iterable[int]) -> None:
        super().__init__()
        self.dataset = _map_style(dataset, "dataset")
        numbers = np.array(indices if hasattr(indices, "__len__") else list(indices))
        total = len(self.dataset)
        if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
            raise ConfigError("expected a list of whole numbers", "indices")
        if (outside := numbers[(numbers < -total) | (numbers >= total)]).size:
            raise ConfigError(f"{outside[0]} is not one of {total:,} samples", "indices")
        self.indices = numbers.astype(np.int64) % max(total, 1)

    @property
    def datasets(self) -> tuple[Any, ...]:  # type: ignore[override]
        return (self.dataset,)

    def __len__(self) -> int:
        return len(self.indices)

    def _find(self, index: int) -> tuple[Any, int]:
        return self.dataset, int(self.indices[index])

    def _arrange(self, columns: list[np.ndarray]) -> np.ndarray:
        return columns[0][self.indices]

    def _identifying_bytes(self) -> list[Any]:
        return [*super()._identifying_bytes(), np.asarray(self.indices, "<i8").tobytes()]


@register_dataset
class ConcatDataset(View):
    """`datasets`, one after another. Each keeps its labels and its ops."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        super().__init__()
        self.datasets = tuple(_map_style(d, f"datasets[{n}]") for n, d in enumerate(datasets))
        if not self.datasets:
            raise ConfigError("expected at least one data set", "datasets")

    @property
    def cumulative_sizes(self) -> list[int]:
        return list(accumulate(map(len, self.datasets)))

    def get_dataset_list(self) -> list[list[Any]]:
        """`[end, start, data set]` for each part."""
        ends = self.cumulative_sizes
        return [[end, end - len(d), d] for end, d in zip(ends, self.datasets, strict=True)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]

    def _find(self, index: int) -> tuple[Any, int]:
        ends = self.cumulative_sizes
        number = bisect_right(ends, index)
        return self.datasets[number], index - (ends[number - 1] if number else 0)

    def _arrange(self, columns: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(columns)


@register_dataset
class RepeatDataset(View):
    """`dataset`, `times` times over; once while its `state` is `val` or `test`."""

    @checked
    def __init__(self, dataset: Any, times: PositiveInt) -> None:
        super().__init__()
        self.dataset, self.times = _map_style(dataset, "dataset"), times

    @property
    def datasets(self) -> tuple[Any, ...]:  # type: ignore[override]
        return (self.dataset,)

    def __len__(self) -> int:
        is_evaluated = getattr(self.dataset, "state", None) in ("val", "test")
        return len(self.dataset) * (1 if is_evaluated else self.times)

    def _find(self, index: int) -> tuple[Any, int]:
        return self.dataset, index % len(self.dataset)

    def _arrange(self, columns: list[np.ndarray]) -> np.ndarray:
        return columns[0].take(range(len(self)), axis=0, mode="wrap")

    def __getattr__(self, name: str) -> Any:
        is_forwarded = name in ("state", "set_state", "evaluate")
        return getattr(self.dataset, name) if is_forwarded else super().__getattr__(name)

"""Data sets whose records pass through a mapper."""

from __future__ import annotations

import logging
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ppdata.datasets.annotated import rendered
from ppdata.datasets.base import Dataset, as_dataset
from ppdata.datasets.files import FileList
from ppdata.datasets.records.mapper import RecordMapper
from ppdata.datasets.records.packed import DatasetFromList, size_of
from ppdata.errors import DataError
from ppdata.geometry import random_int
from ppdata.ops.chain import Chain
from ppdata.ops.context import Context, context_alone
from ppdata.registry import is_builtin

logger = logging.getLogger("ppdata")

Mapper = Callable[[Any], Any]

MAX_TRIES = 200


class MapDataset(Dataset):
    """`map_func` applied to the records of a list or an indexable data set.

    Where it gives None, another record stands in; without `replaces`, the item is None.
    """

    def __init__(self, dataset: Any, map_func: Mapper | None, replaces: bool = True) -> None:
        self.dataset = DatasetFromList(dataset) if isinstance(dataset, list | tuple) else dataset
        self.map_func, self.replaces = map_func, replaces
        self.group_ids: np.ndarray | None = None
        """A record that stands in for another comes from the same group."""

    @property
    def _packed(self) -> DatasetFromList | None:
        return self.dataset if type(self.dataset) is DatasetFromList else None

    @property
    def _own_mapper(self) -> RecordMapper | None:
        mapper = self.map_func
        return mapper if isinstance(mapper, RecordMapper) and is_builtin(mapper) else None

    @property
    def may_give_none(self) -> bool:
        return not (self.replaces or self.map_func is None or self._own_mapper)

    @property
    def _files(self) -> FileList | None:
        """A user's mapper may take `file_name` to mean anything."""
        return self._packed.files if self._packed and self._own_mapper else None

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Any:
        return self.item(range(len(self))[operator.index(index)], context_alone())

    def item(self, index: int, context: Context) -> Any:
        other = index
        for _ in range(MAX_TRIES):
            if (item := self._mapped(other, context)) is not None:
                return item
            if not self.replaces:
                logger.warning("leaving out %s: the mapper gave None", self.describe(index))
                return None
            ids = self.group_ids
            alike: Any = range(len(self)) if ids is None else np.flatnonzero(ids == ids[index])
            other = int(alike[random_int(context.rng, 0, len(alike) - 1)])
        raise DataError(f"the mapper gave None for this record and {MAX_TRIES - 1} others in a row")

    def _mapped(self, index: int, context: Context) -> Any:
        if self._packed:
            record = self._packed[index]
        elif isinstance(self.dataset, Dataset):
            record = rendered(as_dataset(self.dataset).item(index, context))
        else:
            context.before_user_code()
            record = self.dataset[index]
        if mapper := self._own_mapper:
            files = self._files
            return mapper.apply(record, context, files.open(index, context) if files else None)
        if self.map_func is None:
            return record
        context.before_user_code()
        return self.map_func(record)

    def sizes(self) -> np.ndarray:
        """Each image's (width, height) before the mapper. Unless stated, it is read."""
        table = getattr(self.dataset, "annotations", None)
        stated = self._packed.sizes if self._packed else getattr(table, "sizes", None)
        sizes = np.zeros((len(self), 2), np.int64) if stated is None else stated.copy()
        for index in np.flatnonzero(sizes[:, 0] == 0).tolist():
            sizes[index] = size_of(self.dataset[index])
        return sizes

    def describe(self, index: int) -> str:
        if self._packed and self._packed.files:
            return self._packed.files[index]
        return as_dataset(self.dataset).describe(index)

    def class_labels(self) -> np.ndarray | None:
        """The loader replaces a bad sample with one of the same label."""
        return self.group_ids

    def file_lists(self) -> list[FileList]:
        return [self._files] if self._files else as_dataset(self.dataset).file_lists()

    def chains(self) -> list[Chain]:
        own = [self._own_mapper.chain] if self._own_mapper else []
        return own + as_dataset(self.dataset).chains()

    @property
    def runs_user_code(self) -> bool:
        return (
            (not self._packed and as_dataset(self.dataset).runs_user_code)
            or (self.map_func is not None and not self._own_mapper)
            or super().runs_user_code
        )

    def revisions(self) -> list[Any]:
        return [self.revision, as_dataset(self.dataset).revisions()]

    def fingerprint(self) -> str:
        return self._packed.digest if self._packed else as_dataset(self.dataset).fingerprint()

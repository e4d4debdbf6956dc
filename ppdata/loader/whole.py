"""Batches that one worker makes whole, because a function collates all their items at once."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

from ppdata.datasets.base import Dataset, UserDataset
from ppdata.datasets.iterables import IterableSource
from ppdata.errors import annotate
from ppdata.image.lazy import Image
from ppdata.loader.assembler import Assembler, Caches, Job, Recipe, Tally
from ppdata.loader.collate import Collated
from ppdata.loader.packing import Packer, Ready, map_leaves
from ppdata.loader.reuse import Keeper
from ppdata.loader.slots import Slot
from ppdata.loader.stacking import Collate
from ppdata.loader.streams import Ended, StreamReader
from ppdata.targets import Unstacked


def foreign_parts(dataset: Dataset) -> list[bool]:
    """For each data set at the bottom of this one, whether only `__getitem__` reads it."""
    if isinstance(dataset, UserDataset) and not dataset._keeps_getitem():
        return [True]
    return [is_foreign for part in dataset.parts() for is_foreign in foreign_parts(part)] or [False]


def users_view(dataset: Dataset) -> Any:
    """The data set as it was given to the loader."""
    return dataset.wrapped if isinstance(dataset, UserDataset | IterableSource) else dataset


def _render(leaf: Any) -> Any:
    if type(leaf) is Unstacked:
        return leaf.array
    return leaf.write_planes() if type(leaf) is Image else leaf


class WholeAssembler(Assembler):
    def __init__(
        self,
        recipe: Recipe,
        caches: Caches,
        seeds_globals: bool,
        on_row: Callable[[int, int], None] | None,
    ) -> None:
        super().__init__(recipe, caches, seeds_globals, on_row or (lambda step, row: None))
        self._in_worker = on_row is not None
        self._keeper, dataset = Keeper(), recipe.dataset
        self._stream = StreamReader(dataset) if isinstance(dataset, IterableSource) else None
        self._is_foreign = all(foreign_parts(dataset)) and recipe.max_bad_samples is None

    def fill(self, slot: Slot, job: Job, rows: range) -> tuple[Collated, Tally]:
        tally = Tally()
        with self.counting(tally):
            items = self._items(job, tally)
        started = time.perf_counter()
        if not items:
            return Ready(Ended, []), tally
        self._on_row(job.step, -1)
        collate, packer = self._recipe.collate, Packer(slot, self._in_worker)
        assert collate is not None
        try:
            if type(collate) is Collate:
                batch = collate(items, packer.allocate)
            else:
                self.batch_context(job).before_user_code()
                batch = collate(items)
            packed = packer.pack(batch)
        except Exception as error:
            annotate(error, f"while collating batch {job.step}")
            raise
        tally.samples, tally.batch_seconds = len(job.batch.indices), time.perf_counter() - started
        if self._stream:
            tally.samples = len(items)
        return packed, tally

    def _items(self, job: Job, tally: Tally) -> Sequence[Any]:
        if self._stream:
            own = self._stream.read(job, self._context(job), self._on_row)
            tally.first_items = self._stream.first_items
            return own
        if self._is_foreign:
            return self._fetch(job)
        items: list[Any] = []

        def take(row: int, item: Any) -> None:
            items.append(self._keeper.keep(map_leaves(item, _render)))

        self.load_rows(job, range(len(job.batch.indices)), take, tally)
        return items

    def _fetch(self, job: Job) -> Sequence[Any]:
        """Seeding the global generators costs more than a small item, so a batch does it once."""
        dataset, indices = users_view(self._recipe.dataset), job.batch.indices
        self._context(job).move_to(job.epoch, job.batch.position).before_user_code()
        if fetch_all := getattr(type(dataset), "__getitems__", None):
            self._on_row(job.step, -1)
            return fetch_all(dataset, indices)
        items: list[Any] = []
        in_worker, keep = self._in_worker, self._keeper.keep if self._keeper.copies else None
        try:
            for index in indices:
                if in_worker:
                    self._on_row(job.step, len(items))
                items.append(keep(dataset[index]) if keep else dataset[index])
        except Exception as error:
            annotate(error, f"while loading {self._recipe.dataset.describe(index)}")
            raise
        return items


def make_assembler(
    recipe: Recipe,
    caches: Caches,
    seeds_globals: bool,
    on_row: Callable[[int, int], None] | None = None,
) -> Assembler:
    """The assembler for a recipe. A worker gives `on_row`."""
    if recipe.collate is not None:
        return WholeAssembler(recipe, caches, seeds_globals, on_row)
    return Assembler(recipe, caches, seeds_globals, on_row or (lambda step, row: None))

"""The work of a worker: from sample numbers to the rows of a batch."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ppdata.errors import BadSampleError, DataError, annotate
from ppdata.image.timing import SPENT
from ppdata.loader.collate import Collated, RowWriter, rework
from ppdata.ops.collates import find_resizer
from ppdata.ops.context import Context, Stream
from ppdata.registry import is_builtin
from ppdata.targets import Unstacked

if TYPE_CHECKING:
    from ppdata.datasets.base import Dataset
    from ppdata.image.cache import Cache
    from ppdata.loader.slots import Slot
    from ppdata.ops.batch import BatchOp
    from ppdata.samplers.base import IndexBatch

Caches = Mapping[int, tuple["Cache", int]]


class Job(NamedTuple):
    """One batch to make."""

    seed: int
    epoch: int
    step: int
    rank: int
    batch: IndexBatch
    is_last: bool
    switched_off: tuple[str, ...] = ()


@dataclass
class Tally:
    """What happened while rows were made."""

    samples: int = 0
    seconds: float = 0
    """For the rows, of which reading and decoding are parts."""
    read_seconds: float = 0
    decode_seconds: float = 0
    batch_seconds: float = 0
    pixel_hits: int = 0
    index_hits: int = 0
    redone_batches: int = 0
    bad_samples: dict[str, str] = field(default_factory=dict)
    """For each file that was replaced, what is wrong with it."""
    first_items: int | None = None
    """A checksum of how an iterable began, if all workers must see it begin alike."""

    def add(self, other: Tally) -> None:
        self.samples += other.samples
        self.seconds += other.seconds
        self.read_seconds += other.read_seconds
        self.decode_seconds += other.decode_seconds
        self.batch_seconds += other.batch_seconds
        self.pixel_hits += other.pixel_hits
        self.index_hits += other.index_hits
        self.bad_samples.update(other.bad_samples)
        self.first_items = self.first_items or other.first_items


class Result(NamedTuple):
    job: Job
    data: Any
    tally: Tally


@dataclass(frozen=True)
class Recipe:
    """Everything that decides what a job's batch holds."""

    dataset: Dataset
    batch_ops: BatchOp | None
    max_bad_samples: int | None
    """None where a bad sample is never replaced."""
    collate: Callable[[Any], Any] | None = None
    """Makes a batch of the list of its items. Otherwise rows are written as they are made."""
    worker_init_fn: Callable[[int], Any] | None = None

    @property
    def runs_user_code(self) -> bool:
        if self.worker_init_fn or (self.collate and not is_builtin(self.collate)):
            return True
        return self.dataset.runs_user_code or bool(self.batch_ops and self.batch_ops.runs_user_code)


def too_many_bad_samples(bad_samples: Mapping[str, str], limit: int) -> DataError:
    shown = "; ".join(f"{name}: {reason}" for name, reason in list(bad_samples.items())[-3:])
    return DataError(
        f"{len(bad_samples):,} samples are bad, and loader.max_bad_samples is {limit:,}. "
        f"The latest: {shown}"
    )


class Assembler:
    """Each worker has one. `on_row` hears of every row before the work on it starts."""

    def __init__(
        self,
        recipe: Recipe,
        caches: Caches,
        seeds_globals: bool,
        on_row: Callable[[int, int], None] = lambda step, row: None,
    ) -> None:
        self._recipe = recipe
        self._caches = caches
        self._seeds_globals = seeds_globals
        self._on_row = on_row
        self._resizer = find_resizer(recipe.batch_ops)
        self._contexts: dict[int, Context] = {}

    def fill(self, slot: Slot, job: Job, rows: range) -> tuple[Collated, Tally]:
        """Make some rows of the job's batch."""
        tally = Tally(samples=len(rows))
        writer = RowWriter(slot, len(job.batch.indices))
        with self.counting(tally):
            self.load_rows(job, rows, writer.write, tally)
        batch = writer.collated()
        return batch._replace(columns=list(map(_unwrapped, batch.columns))), tally

    @contextmanager
    def counting(self, tally: Tally) -> Iterator[None]:
        """Note the time and the cache hits of the rows that are made inside."""
        SPENT.take()
        started = time.perf_counter()
        yield
        tally.seconds = time.perf_counter() - started
        tally.read_seconds, tally.decode_seconds = SPENT.take()
        for cache in {cache for cache, _ in self._caches.values()}:
            tally.pixel_hits, tally.index_hits = cache.pixel_hits, cache.index_hits
            cache.pixel_hits = cache.index_hits = 0

    def finish(self, slot: Slot, job: Job, batch: Collated) -> tuple[Collated, Tally]:
        """Run the batch ops, once all rows are there."""
        batch_ops = self._recipe.batch_ops
        if batch_ops is None:
            return batch, Tally()
        self._on_row(job.step, -1)
        started = time.perf_counter()
        structure: list[Any] = []

        def change(fields: list[Any]) -> list[Any]:
            """Arrays in a list become fields of their own, or they would leave the slot."""
            flat: list[Any] = []
            for value in batch_ops.apply(fields, self.batch_context(job)):
                is_group = type(value) is list and all(type(v) is np.ndarray for v in value)
                structure.append([None] * len(value) if is_group else None)
                flat += value if is_group else [value]
            return flat

        batch = rework(batch, slot, change)._replace(structure=structure)
        return batch, Tally(batch_seconds=time.perf_counter() - started)

    def batch_context(self, job: Job) -> Context:
        context = self._context(job)
        return context.move_to(job.epoch, job.step, job.batch.size, Stream.BATCH, job.rank)

    def load_rows(
        self, job: Job, rows: range, write: Callable[[int, Any], None], tally: Tally
    ) -> None:
        """Hand each row's item to `write`, under the rules for bad samples."""
        context = self._context(job)
        for row in rows:
            self._on_row(job.step, row)
            context.bad_partners.clear()
            if not self._try(job, row, job.batch.indices[row], context, write, tally):
                for index in self._replacements(job, row, context):
                    if self._try(job, row, index, context, write, tally):
                        break
                else:
                    raise too_many_bad_samples(tally.bad_samples, self._recipe.max_bad_samples or 0)

    def _try(
        self,
        job: Job,
        row: int,
        index: Any,
        context: Context,
        write: Callable[[int, Any], None],
        tally: Tally,
    ) -> bool:
        dataset, limit = self._recipe.dataset, self._recipe.max_bad_samples
        context.move_to(job.epoch, job.batch.position + row, job.batch.size)
        try:
            write(row, dataset.item(index, context))
        except BadSampleError as error:
            partners = context.find_bad_partners()
            culprits = partners or {dataset.describe(index): str(error)}
            if limit is None or not isinstance(index, int):
                raise BadSampleError(": ".join(next(iter(culprits.items())))) from None
            tally.bad_samples.update(culprits)
            if len(tally.bad_samples) > limit:
                raise too_many_bad_samples(tally.bad_samples, limit) from None
            return bool(partners) and self._try(job, row, index, context, write, tally)
        except Exception as error:
            annotate(error, f"while loading {dataset.describe(index)}")
            raise
        return True

    def _replacements(self, job: Job, row: int, context: Context) -> Iterator[int]:
        """Other samples in a reproducible order, those of the same label first."""
        dataset, index = self._recipe.dataset, job.batch.indices[row]
        labels = dataset.class_labels()
        alike = np.ones(len(dataset), bool) if labels is None else labels == labels[index]
        for group in (alike, ~alike):
            candidates = np.flatnonzero(group)
            context.move_to(job.epoch, job.batch.position + row, None, Stream.REPLACEMENT)
            if len(candidates):
                start = context.rng.integers(len(candidates))
                yield from (int(other) for other in np.roll(candidates, -start) if other != index)

    def _context(self, job: Job) -> Context:
        seed = job.seed
        if seed not in self._contexts:
            self._contexts = {seed: Context(seed, self._seeds_globals)}
            self._contexts[seed].caches = self._caches
        context = self._contexts[seed]
        context.switched_off = job.switched_off
        if resizer := self._resizer:  # The same on all ranks, which wait for the slowest.
            period = job.step // resizer.change_frequency
            context.move_to(job.epoch, period, None, Stream.BATCH_RESIZE)
            context.batch_resize = resizer.draw(context.rng)
        return context


def _unwrapped(column: Any) -> Any:
    is_wrapped = type(column) is list and column and type(column[0]) is Unstacked
    return [value.array for value in column] if is_wrapped else column

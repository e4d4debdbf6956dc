"""Iterable data sets as jobs: each worker reads its own copy, and steps go to workers in turn."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import chain, count, islice, takewhile
from typing import Any

from ppdata.datasets.iterables import IterableSource, sign_of_rank
from ppdata.errors import DataError, annotate
from ppdata.loader.assembler import Job, Result
from ppdata.loader.reuse import WATCHED_ITEMS, Keeper, checksum_of
from ppdata.loader.worker_info import get_worker_info
from ppdata.ops.context import Context
from ppdata.samplers.base import IndexBatch, Sampler

_FIX = "say what it shards by itself: self_sharding='none', 'workers', 'ranks' or 'both'"
_UNLIKE = (
    "gives each worker other items, so sharing them out would repeat some and lose others; set "
    "num_workers=1, draw from the global generators, or shard it by get_worker_info()"
)


class Ended:
    """Stands for the batch of a worker whose items have run out."""


class NoBatch:
    """What a collate function gives for a step of which nothing is left to deliver."""


class StreamSteps(Sampler):
    """Steps without end. Only the workers find out how many have items."""

    def __init__(self, source: IterableSource, rank: int) -> None:
        super().__init__(source, source.batch_size, source.ranks, rank)
        self._short_steps: dict[int, int] = {}

    def __len__(self) -> int:
        source = self.dataset
        shards_ranks = source.self_sharding in ("ranks", "both")
        full, rest = divmod(len(source), self.batch_size * (1 if shards_ranks else self.nranks))
        return full + (rest > (0 if shards_ranks else self.local_rank) and not source.drop_last)

    def valid_count(self, step: int) -> int:
        return self._short_steps.get(step, self.batch_size)

    def index_batches(self, epoch: int) -> Iterator[IndexBatch]:
        length = self.batch_size * self.nranks
        return (IndexBatch([0], first, first + length, 0) for first in count(0, length))

    def until_ended(
        self, run: Callable[[Iterator[Job]], Generator[Result, None, None]], jobs: Iterator[Job]
    ) -> Generator[Result, None, None]:
        """Run jobs until each worker in a row has had none."""
        ended, skipped, self._short_steps = 0, 0, {}
        beginnings: set[int | None] = set()
        with closing(run(takewhile(lambda _: ended < self.dataset.workers, jobs))) as results:
            for result in results:
                beginnings.add(result.tally.first_items)
                if len(beginnings - {None}) > 1:
                    raise DataError(f"{self.dataset.describe(0)} {_UNLIKE}")
                if result.data is Ended:
                    ended, skipped = ended + 1, skipped + 1
                    continue
                ended = 0
                if result.tally.samples < self.batch_size:
                    self._short_steps[result.job.step - skipped] = result.tally.samples
                yield result


class StreamReader:
    """One worker's copy. It is read in turns of one global batch, of which others' are dropped.

    The global generators are seeded for each turn, alike wherever the same items are read, so an
    iterable that shuffles gives the same order to all who share it out.
    """

    def __init__(self, source: IterableSource) -> None:
        self._source = source
        self._pass: tuple[int, int] | None = None
        self._items: Iterator[Any] = iter(())
        self._turn = self._last_step = 0
        self._shards = False, False
        self._sign_of_rank: str | None = None
        self._keeper = Keeper()
        self._checksums: list[int] = []

    @property
    def first_items(self) -> int | None:
        """A checksum of them, if other workers read the same ones."""
        return hash(tuple(self._checksums)) if self._checksums else None

    def read(self, job: Job, context: Context, on_row: Callable[[int, int], None]) -> list[Any]:
        """This rank's items at the job's step."""
        try:
            if self._pass != (job.seed, job.epoch) or job.step <= self._last_step:
                self._start(job, context)
            self._last_step = job.step
            return self._read(job, context, on_row)
        except Exception as error:
            annotate(error, f"while reading {self._source.describe(0)}")
            raise

    def _start(self, job: Job, context: Context) -> None:
        context.move_to(job.epoch, 0).before_user_code()
        items = iter(self._source.wrapped)
        self._items = chain(list(islice(items, 1)), items)  # A generator looks around only now.
        self._sign_of_rank, self._checksums = sign_of_rank(self._source.wrapped), []
        self._pass, self._turn, self._shards = (job.seed, job.epoch), 0, self._self_sharding()

    def _self_sharding(self) -> tuple[bool, bool]:
        """Whether the iterable gives only this worker's items, and only this rank's."""
        source, info = self._source, get_worker_info()
        if source.self_sharding != "auto":
            both = source.self_sharding == "both"
            return (
                both or source.self_sharding == "workers",
                both or source.self_sharding == "ranks",
            )
        asked = info.asked if info else set()
        if source.workers > 1 and "id" in asked and "num_workers" not in asked:
            raise DataError(f"it reads its worker's id, but not num_workers; {_FIX}")
        if source.ranks > 1 and "seed" in asked and "world_size" not in asked:
            raise DataError(f"it uses its worker's seed, which differs between ranks; {_FIX}")
        sign = "rank" if "rank" in asked else self._sign_of_rank
        if sign and source.ranks > 1 and "world_size" not in asked:
            raise DataError(f"it uses {sign}, so it may shard among ranks; {_FIX}")
        return source.workers > 1 and "num_workers" in asked, "world_size" in asked

    def _read(self, job: Job, context: Context, on_row: Callable[[int, int], None]) -> list[Any]:
        source, (shards_workers, shards_ranks) = self._source, self._shards
        wanted, worker = divmod(job.step, source.workers) if shards_workers else (job.step, 0)
        rank, ranks = (0, 1) if shards_ranks else (job.rank, source.ranks)
        reader = worker + source.workers * job.rank * shards_ranks
        items, taken, length = [], 0, source.batch_size * ranks
        while self._turn <= wanted:
            self._turn += 1
            context.move_to(job.epoch, self._turn, rank=reader).before_user_code()
            is_compared = self._turn == 1 and source.workers > 1 and not shards_workers
            taken = 0
            for taken, item in enumerate(islice(self._items, length), 1):
                on_row(job.step, -self._turn * length - taken)  # Progress, but at no row.
                if is_compared and taken <= WATCHED_ITEMS:
                    self._checksums.append(checksum_of(item))
                if self._turn > wanted and (taken - 1) % ranks == rank:
                    items.append(self._keeper.keep(item) if self._keeper.copies else item)
            if taken < length:
                self._items = iter(())
                break
        if self._self_sharding() != self._shards:
            raise DataError(f"it asked about its worker only after its first item; {_FIX}")
        return [] if taken < length and source.drop_last else items

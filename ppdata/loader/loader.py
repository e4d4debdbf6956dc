"""The one Loader that every front door returns."""

from __future__ import annotations

import logging
import threading
import time
import weakref
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ppdata.datasets.base import as_dataset
from ppdata.errors import DataError, StateError
from ppdata.loader.assembler import Job, Recipe, Result, too_many_bad_samples
from ppdata.loader.caching import LoaderCache
from ppdata.loader.executor import Executor, InlineExecutor
from ppdata.loader.handover import Handover, import_paddle
from ppdata.loader.interrupts import delaying_interrupts
from ppdata.loader.pool import PoolExecutor
from ppdata.loader.settings import LoaderSettings
from ppdata.loader.state import Place, State
from ppdata.loader.stats import Stats
from ppdata.loader.streams import NoBatch, StreamSteps
from ppdata.ops.batch import BatchOp
from ppdata.ops.switches import Switches
from ppdata.samplers.base import IndexBatch, as_sampler

logger = logging.getLogger("ppdata")

ChooseExecutor = Callable[[Recipe, LoaderSettings, Handover], Executor | None]
"""Gives an executor to use instead of the native ones, if it has one for the recipe."""

_EQUIPMENT = ("_cache", "_executor", "_lock", "_failure", "_iterator", "_own_iterator")


class Loader:
    """Batches as a function of seed, epoch and step. Each `iter(loader)` starts the next epoch."""

    def __init__(
        self,
        dataset: Any,
        batch_sampler: Any,
        *,
        device: Any = None,
        settings: LoaderSettings | None = None,
        batch_ops: BatchOp | None = None,
        replace_bad_samples: bool = False,
        seed: int | None = None,
        choose_executor: ChooseExecutor | None = None,
        collate: Callable[[Any], Any] | None = None,
        worker_init_fn: Callable[[int], Any] | None = None,
    ) -> None:
        self.dataset = dataset
        self.batch_sampler = as_sampler(batch_sampler, dataset)
        self.settings = settings = settings or LoaderSettings()
        self.stats = Stats()
        if seed is None:  # Ranks must agree without talking.
            seed = int(np.random.randint(2**31 - 1)) if self.batch_sampler.nranks == 1 else 0
        self.batch_sampler.seed = int(seed)
        limit = settings.max_bad_samples if replace_bad_samples else None
        if replace_bad_samples and limit is None:
            limit = max(1, len(dataset) // 100)
        self._recipe = Recipe(as_dataset(dataset), batch_ops, limit, collate, worker_init_fn)
        self._handover = Handover(device)
        self._choose_executor = choose_executor
        self._switches = Switches([*self._recipe.dataset.chains(), batch_ops])
        self._place = Place(0)
        self._next_epoch = 0
        """What the sampler's epoch is, unless somebody has called `set_epoch` since."""
        self._resumes = False
        self._equip()

    def _equip(self) -> None:
        """Make the attributes in _EQUIPMENT."""
        recipe, settings, choose = self._recipe, self.settings, self._choose_executor
        self._cache = LoaderCache(recipe.dataset, settings)
        self._executor: Executor = (choose and choose(recipe, settings, self._handover)) or (
            PoolExecutor(recipe, self._cache.open, settings)
            if settings.num_workers
            else InlineExecutor(recipe, self._cache.open)
        )
        self._lock = threading.RLock()
        self._failure: Exception | None = None
        self._iterator: Callable[[], LoaderIterator | None] = lambda: None
        self._own_iterator: LoaderIterator | None = None

    def __reduce__(self) -> Any:
        """A copy has the same seed and next epoch, and workers and a cache of its own."""
        fields = {name: value for name, value in vars(self).items() if name not in _EQUIPMENT}
        return object.__new__, (type(self),), fields

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        self._equip()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # paddle.Model.evaluate drops the ranks' padding only for an instance of this class,
        # and inheriting from it would import Paddle along with ppdata.
        handover = self.__dict__.get("_handover")
        return (
            type(self)
            if handover is None or handover.place is None
            else import_paddle().io.DataLoader
        )

    @property
    def collate_fn(self) -> BatchOp | None:
        """The batch ops. PaddleClas' engine takes None to mean that labels are not mixed."""
        return self._recipe.batch_ops

    @property
    def num_workers(self) -> int:
        return self.settings.num_workers

    @property
    def backend(self) -> str:
        """Where the pixel work is done."""
        return self._executor.name

    @property
    def seed(self) -> int:
        return self.batch_sampler.seed

    @property
    def size(self) -> int:
        """The samples in the data set, on all ranks together."""
        return len(self.dataset)

    def __len__(self) -> int:
        return len(self.batch_sampler)

    def valid_count(self, step: int) -> int:
        """How many rows of this rank's batch at `step` are real. Padding comes last."""
        return self.batch_sampler.valid_count(step)

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch of the next pass, from 0. Naming a loaded state's keeps its position."""
        self.batch_sampler.set_epoch(epoch)

    def switch_off(self, *names: str) -> None:
        """From the next pass on, skip the ops with these switches, such as `mosaic`."""
        self._switches.turn(names, on=False)

    def switch_on(self, *names: str) -> None:
        """Undo `switch_off`, from the next pass on."""
        self._switches.turn(names, on=True)

    def reset(self) -> None:
        """Does nothing. PaddleClas' engine calls it after each epoch under `use_dali`."""

    def __iter__(self) -> LoaderIterator:
        with self._lock:
            return self._start_pass()

    def _start_pass(self) -> LoaderIterator:
        if self._failure:  # PaddleClas' engine swallows one error and starts over.
            raise self._failure
        self._end_pass()
        place = self._next_place()
        if not place.samples:
            place = replace(place, off_in_epoch=self._switches.off)
        steps = place.remaining(self.batch_sampler.index_batches(place.epoch))
        self._place, self._resumes = place, False
        self._next_epoch = self.batch_sampler.epoch = place.epoch + 1
        jobs = _jobs(steps, self.seed, place, self.batch_sampler.local_rank)
        iterator = LoaderIterator(self, self._run(jobs))
        self._iterator = weakref.ref(iterator)
        return iterator

    def __call__(self) -> LoaderIterator:
        return iter(self)

    def __next__(self) -> Any:
        """Like an iterator's, as on PaddleClas' DALI loader. It goes on after each epoch's end."""
        with self._lock:
            if self._own_iterator is None or self._own_iterator.is_over:
                self._own_iterator = iter(self)
        return self._own_iterator.next()

    def state_dict(self) -> dict[str, Any]:
        """JSON data from which any rank, with any number of workers, gives the next batch."""
        is_unchanged = self.batch_sampler.epoch == self._next_epoch
        place = self._place if is_unchanged else self._next_place()
        fields: dict[str, Any] = asdict(place) | {"switched_off": self._switches.off}
        return State(self.seed, self._recipe.dataset.fingerprint(), **fields).to_dict()

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Make the next pass go on where `saved` was taken, with its seed."""
        state = State.from_dict(saved)
        if state.fingerprint != self._recipe.dataset.fingerprint():
            raise StateError(
                "the state was saved for a data set with other files or labels; to go on with "
                f"this one, call set_epoch({state.epoch + state.complete}) instead"
            )
        sampler, own_seed = self.batch_sampler, self.seed
        sampler.seed = state.seed
        try:
            state.place.remaining(sampler.index_batches(state.epoch))
        except StateError:
            sampler.seed = own_seed
            raise
        self._end_pass()
        self._forget_failure()
        self._switches.restore(state.switched_off)
        self._place, self._resumes = state.place, True
        self._next_epoch = sampler.epoch = state.epoch + state.complete

    def close(self) -> None:
        """Stop the workers and free the cache now. The loader is usable, even if it had failed."""
        with self._lock, delaying_interrupts():
            self._end_pass()
            self._executor.close()
            self._cache.close()
            self._forget_failure()

    def _forget_failure(self) -> None:
        if self._failure:
            self._failure, self.stats.bad_files = None, {}  # The files may have been repaired.

    def _next_place(self) -> Place:
        epoch = self.batch_sampler.epoch
        return self._place if self._resumes and self._place.epoch == epoch else Place(epoch)

    def _end_pass(self) -> None:
        with self._lock:
            if iterator := self._iterator():
                iterator.supersede()

    def _run(self, jobs: Iterator[Job]) -> Generator[Any, None, None]:
        sampler, run = self.batch_sampler, self._executor.run
        self._counted_until = time.perf_counter()
        try:
            made = sampler.until_ended(run, jobs) if type(sampler) is StreamSteps else run(jobs)
            with closing(made) as results:
                batches = map(self._account, self._handover.deliver(results))
                yield from filter(lambda batch: batch is not NoBatch, batches)
            self._place = replace(self._place, complete=True)  # An iterable's end shows only now.
        except Exception as error:
            self._failure = error
            raise

    def _account(self, result: Result) -> Any:
        job, data, tally = result
        stats, limit = self.stats, self._recipe.max_bad_samples
        for name in tally.bad_samples.keys() - stats.bad_files.keys():
            stats.bad_files[name] = tally.bad_samples[name]
            logger.warning("replacing %s with another sample: %s", name, stats.bad_files[name])
        if limit is not None and stats.bad_samples > limit:
            raise too_many_bad_samples(stats.bad_files, limit)
        earlier, self._counted_until = self._counted_until, time.perf_counter()
        stats.count_batch(tally, self._counted_until - earlier)
        stats.cache_bytes = self._cache.used_bytes
        batch = job.batch
        self._place = Place(job.epoch, batch.end, batch.checksum, job.is_last, job.switched_off)
        return data


def _jobs(
    steps: Iterator[tuple[int, IndexBatch]], seed: int, place: Place, rank: int
) -> Iterator[Job]:
    following = next(steps, None)
    while following:
        (step, batch), following = following, next(steps, None)
        if not batch.indices:
            raise DataError(f"the sampler gave an empty batch at step {step}")
        yield Job(seed, place.epoch, step, rank, batch, following is None, place.off_in_epoch)


class LoaderIterator:
    """One pass. Dropping it early stops its work."""

    def __init__(self, loader: Loader, batches: Generator[Any, None, None]) -> None:
        self._loader = loader
        self._batches = batches
        self._interruption: str | None = None
        self.is_over = False

    def __iter__(self) -> LoaderIterator:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __bool__(self) -> bool:
        return True

    def __next__(self) -> Any:
        loader, place = self._loader, None
        try:
            with loader._lock:
                if loader._failure:
                    raise loader._failure
                if self._interruption:
                    raise RuntimeError(f"this iterator is no longer valid: {self._interruption}")
                place, started = loader._place, time.perf_counter()
                try:
                    return next(self._batches)
                finally:
                    loader.stats.wait_seconds += time.perf_counter() - started
        except BaseException as error:
            self.is_over = True
            if not isinstance(error, Exception):
                self._interruption = "it was interrupted; call iter(loader) again"
                loader._place = place or loader._place  # The batch was made, but never arrived.
            raise

    next = __next__

    def supersede(self) -> None:
        if not self.is_over:
            self.is_over = True
            self._interruption = "its loader has started another pass, loaded a state or closed"
        self._batches.close()

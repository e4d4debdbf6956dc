"""Sharing batches, and the rows of one batch, among workers."""

from __future__ import annotations

import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import wait
from typing import Any

import cv2

from ppdata.datasets.iterables import IterableSource
from ppdata.errors import DataError, WorkerError, annotate
from ppdata.image.jit import load_kernels
from ppdata.loader.assembler import Caches, Job, Recipe, Result, Tally
from ppdata.loader.collate import Collated, join
from ppdata.loader.executor import MAX_LEASED_SLOTS, SlotExecutor
from ppdata.loader.interrupts import delaying_interrupts
from ppdata.loader.settings import LoaderSettings
from ppdata.loader.slots import PrivateSlot, SharedSlot
from ppdata.loader.whole import make_assembler, users_view
from ppdata.loader.worker_info import enter_worker
from ppdata.loader.workers import (
    Failure,
    ProcessWorker,
    Request,
    ThreadWorker,
    Worker,
    can_fork,
    stop_workers,
)

PREFETCH_BYTES = 1 << 30
MAX_PREFETCHED = 16

_MIN_PREFETCHED = 2
_PART_SECONDS = 0.004  # Below this, the messages for a part cost too much of its time.
_MAX_URGENT_PARTS = 4
_WORKERS_PER_PART = 4
_POLL_SECONDS = 0.25
_BATCH_OPS_PART = -1
_NAMES_SHOWN = 4

_starting = threading.RLock()  # OpenCV's thread count belongs to the whole process.


@dataclass
class _Pending:
    """A batch in the making."""

    job: Job
    slot: int
    parts: list[Collated | Failure | None]
    tally: Tally = field(default_factory=Tally)
    outcome: Collated | BaseException | None = None


class PoolExecutor(SlotExecutor):
    """How rows are shared out depends on timing; what they hold never does."""

    def __init__(
        self, recipe: Recipe, open_caches: Callable[[], Caches], settings: LoaderSettings
    ) -> None:
        super().__init__(recipe, open_caches)
        self._settings = settings
        self._workers: list[Worker] = []
        self._stop_workers = partial(stop_workers, self._workers)
        weakref.finalize(self, self._stop_workers)
        self._revisions: list[Any] = []
        self._pending: dict[int, _Pending] = {}
        self._batch_bytes: int | None = None
        self._row_seconds = 1.0

    def close(self) -> None:
        self._stop_workers()
        self._pending = {}
        super().close()

    @property
    def _is_busy(self) -> bool:
        return bool(self._pending)

    def _run(self, jobs: Iterator[Job]) -> Iterator[Result]:
        if not self._workers or self._revisions != self._recipe.dataset.revisions():
            self._start_workers()
        self._top_up(jobs)
        while self._pending:
            head = next(iter(self._pending.values()))
            self._wait_for(head, jobs)
            if not isinstance(head.outcome, Collated):
                raise head.outcome or AssertionError
            # No local name for the batch: it would hold the slot while the generator is paused.
            ready = deque([self._hand_out(head.outcome, self._slots[head.slot])])
            del self._pending[head.job.step]
            self._top_up(jobs)
            if head.job.is_last:
                self._end_pass()
            yield Result(head.job, ready.pop(), head.tally)
        self._end_pass()

    def _end_pass(self) -> None:
        # Users' code may keep state, or be edited between epochs, as Paddle's loader allows.
        if self._recipe.runs_user_code and not self._settings.persistent_workers:
            self._stop_workers()

    def _start_workers(self) -> None:
        self._stop_workers()
        forks = self._settings.worker_type == "process" and can_fork()
        count, recipe = self._settings.num_workers, self._recipe
        factor = self._settings.prefetch_factor
        prefetched = factor * count if factor else 2 * count + 1
        if not (factor or recipe.collate):
            prefetched = min(MAX_PREFETCHED, prefetched)
        slot_count = max(_MIN_PREFETCHED, prefetched) + MAX_LEASED_SLOTS
        self._slots = self._slots or [
            SharedSlot() if forks else PrivateSlot() for _ in range(slot_count)
        ]
        self._revisions = self._recipe.dataset.revisions()
        if recipe.dataset.chains() or recipe.batch_ops or not recipe.collate:
            load_kernels()
        enter = partial(
            enter_worker,
            count=count,
            dataset=users_view(recipe.dataset),
            is_process=forks,
            init=recipe.worker_init_fn,
        )
        caches = [self._open_caches() for _ in range(count)]
        with _starting, delaying_interrupts():
            # Turning OpenCV's threads off in the child would deadlock, if the parent has used them.
            opencv_threads = cv2.getNumThreads()
            cv2.setNumThreads(1 if forks else opencv_threads)
            try:
                for number in range(count):
                    kind = ProcessWorker if forks else ThreadWorker
                    worker = kind(number, partial(enter, number=number), self._settings.timeout)
                    assembler = make_assembler(recipe, caches[number], forks, worker.on_row)
                    worker.start(assembler, self._slots)
                    self._workers.append(worker)
            finally:
                cv2.setNumThreads(opencv_threads)

    def _shape_of_work(self, job: Job, is_urgent: bool = False) -> tuple[int, int]:
        """Into how many parts to cut a batch, and how many batches to have under way.

        Each worker should have one part in hand and one waiting. More parts take less memory and
        finish a batch sooner, but each costs the training process a message.
        """
        rows = len(job.batch.indices)
        workers, room = len(self._workers), len(self._slots) - MAX_LEASED_SLOTS
        fitting = max(_MIN_PREFETCHED, PREFETCH_BYTES // (self._batch_bytes or 1))
        most = min(fitting, room)
        if self._recipe.collate:  # Rows cannot be shared, so each worker needs a batch at least.
            is_known = self._batch_bytes is not None
            return 1, room if self._settings.prefetch_factor else max(workers, most * is_known)
        if self._batch_bytes is None:
            return min(workers, rows), _MIN_PREFETCHED
        wanted = _MAX_URGENT_PARTS if is_urgent else -(-workers // _WORKERS_PER_PART)
        worthwhile = min(wanted, int(rows * self._row_seconds / _PART_SECONDS))
        parts = min(workers, rows, max(worthwhile, -(-2 * workers // most)))
        return parts, min(most, -(-2 * workers // parts) + 1)

    def _top_up(self, jobs: Iterator[Job]) -> None:
        while True:
            if self._pending:
                newest = next(reversed(self._pending.values()))
                if len(self._pending) >= self._shape_of_work(newest.job)[1]:
                    return
            if (job := next(jobs, None)) is None:
                return
            self._submit(job)

    def _submit(self, job: Job) -> None:
        taken = {pending.slot for pending in self._pending.values()}
        slot = next(n for n, slot in enumerate(self._slots) if n not in taken and not slot.leased)
        rows = len(job.batch.indices)
        parts = self._shape_of_work(job, is_urgent=job.is_last or not self._pending)[0]
        self._pending[job.step] = _Pending(job, slot, [None] * parts)
        for part in range(parts):
            share = range(rows * part // parts, rows * (part + 1) // parts)
            self._worker_for(job).send(Request("fill", slot, job, part, share))

    def _worker_for(self, job: Job) -> Worker:
        if isinstance(self._recipe.dataset, IterableSource):
            return self._workers[job.step % len(self._workers)]
        return self._least_busy()

    def _least_busy(self) -> Worker:
        """Of two that are equally busy, the one with the older work will be free first."""
        return min(self._workers, key=lambda one: (one.rows_waiting, max(one.requests, default=())))

    def _wait_for(self, head: _Pending, jobs: Iterator[Job]) -> None:
        self._collect(0)
        progress: dict[Worker, tuple[tuple[int, int], float]] = {}
        now = 0.0  # Not the clock, which runs on while the whole job is suspended.
        while head.outcome is None:
            self._top_up(jobs)
            if self._collect(_POLL_SECONDS):
                continue
            now += _POLL_SECONDS
            for worker in self._workers:
                if cause := worker.cause_of_death():
                    raise self._lost(worker, cause)
                if worker not in progress or progress[worker][0] != worker.progress:
                    progress[worker] = worker.progress, now - _POLL_SECONDS
                if worker.requests and 0 < self._settings.timeout <= now - progress[worker][1]:
                    seconds = f"{self._settings.timeout:g} s"
                    raise self._lost(worker, f"made no progress for {seconds} (loader.timeout)")

    def _collect(self, timeout: float) -> bool:
        """Take the answers that have come, and say whether there were any."""
        workers = {worker.connection: worker for worker in self._workers}
        ready = wait(list(workers), timeout)
        for connection in ready:
            worker = workers[connection]  # type: ignore[index]
            try:
                step, part, answer = worker.connection.recv()
            except (EOFError, OSError):
                raise self._lost(worker, worker.cause_of_death(wait=2) or "fell silent") from None
            del worker.requests[step, part]
            self._accept(self._pending[step], part, answer)
        return bool(ready)

    def _accept(self, pending: _Pending, part: int, answer: Any) -> None:
        if not isinstance(answer, Failure):
            answer, tally = answer
            pending.tally.add(tally)
            if tally.samples:
                self._row_seconds = tally.seconds / tally.samples
        if part == _BATCH_OPS_PART:
            self._complete(pending, answer)
            return
        pending.parts[part] = answer
        if any(other is None for other in pending.parts):
            return
        failure = next((other for other in pending.parts if isinstance(other, Failure)), None)
        if failure:
            pending.outcome = failure.error()
            return
        try:
            batch = join([other for other in pending.parts if isinstance(other, Collated)])
        except DataError as error:
            annotate(error, f"in the batch of {self._name(pending.job.batch.indices)}")
            pending.outcome = error
            return
        if self._recipe.batch_ops is None:
            self._complete(pending, batch)
        else:
            request = Request("finish", pending.slot, pending.job, _BATCH_OPS_PART, batch)
            self._least_busy().send(request)

    def _complete(self, pending: _Pending, answer: Collated | Failure) -> None:
        if isinstance(answer, Failure):
            pending.outcome = answer.error()
            return
        pending.outcome = answer
        last = answer.last_stored
        self._batch_bytes = max(self._batch_bytes or 0, last.end if last else 0)

    def _lost(self, worker: Worker, cause: str) -> WorkerError:
        step, row = worker.progress
        doing = "while it had no samples"
        if worker.requests:
            request = worker.requests[min(worker.requests)]
            indices = request.job.batch.indices
            doing = f"with a batch of {self._name(indices)}"
            if step == request.job.step and row >= 0:
                doing = f"while loading {self._name(indices[row : row + 1])}, {doing}"
        return WorkerError(f"worker {worker.number} {cause} {doing}")

    def _name(self, indices: list[Any]) -> str:
        names = ", ".join(map(self._recipe.dataset.describe, indices[:_NAMES_SHOWN]))
        more = len(indices) - _NAMES_SHOWN
        return f"{names} and {more} more" if more > 0 else names

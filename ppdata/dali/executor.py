"""The DALI executor: one thread reads the next batch while another runs the graph."""

import logging
import os
from collections import deque
from collections.abc import Generator, Iterator
from concurrent import futures
from itertools import islice

from ppdata.dali.device import Device
from ppdata.dali.errors import UnsupportedError
from ppdata.dali.graph import Graph
from ppdata.dali.reader import Prepared, Reader
from ppdata.errors import WorkerError
from ppdata.loader.assembler import Assembler, Job, Recipe, Result
from ppdata.loader.executor import Executor
from ppdata.loader.settings import LoaderSettings
from ppdata.loader.slots import PrivateSlot

_BATCHES_AHEAD = 2

logger = logging.getLogger("ppdata")


class _Line:
    """The two threads, and what each of them owns. They end when the line is dropped."""

    def __init__(self, recipe: Recipe, device: Device, threads: int) -> None:
        self.reader = Reader(recipe)
        self.graph = Graph(device, threads)
        self._native = Assembler(recipe, {}, seeds_globals=False)
        self._reading = futures.ThreadPoolExecutor(1, "ppdata-dali-read")
        self._running = futures.ThreadPoolExecutor(1, "ppdata-dali-run")
        self._has_warned = False

    def submit(self, job: Job) -> futures.Future[Result]:
        return self._running.submit(self._make, job, self._reading.submit(self.reader.prepare, job))

    def _make(self, job: Job, prepared: futures.Future[Prepared]) -> Result:
        try:
            plan, other_fields, tally = prepared.result()
            return Result(job, [self.graph.run(plan), *other_fields], tally)
        except UnsupportedError as reason:
            level, self._has_warned = logging.DEBUG if self._has_warned else logging.WARNING, True
            logger.log(level, "use_dali: making batch %d natively, since %s", job.step, reason)
        slot = PrivateSlot()
        batch, tally = self._native.fill(slot, job, range(len(job.batch.indices)))
        tally.redone_batches = 1
        batch, finishing = self._native.finish(slot, job, batch)
        tally.add(finishing)
        return Result(job, batch.nest(slot.view), tally)


class DaliExecutor(Executor):
    """Raises UnsupportedError if the graph cannot express the ops, or DALI cannot run it."""

    name = "dali"

    def __init__(self, recipe: Recipe, settings: LoaderSettings, device: Device) -> None:
        self._recipe, self._settings, self._device = recipe, settings, device
        self._owner = os.getpid()
        self._line: _Line | None = None
        line = self._open()
        # A graph that cannot run here would leave every batch to one native thread.
        for trial in line.reader.probe():
            line.graph.run(trial)

    def _open(self) -> _Line:
        if self._line is None:
            self._line = _Line(self._recipe, self._device, max(self._settings.num_workers, 1))
        return self._line

    def run(self, jobs: Iterator[Job]) -> Generator[Result, None, None]:
        if self._owner != os.getpid():
            raise WorkerError("DALI does not survive a fork; build the loader in this process")
        line = self._open()
        pending = deque(map(line.submit, islice(jobs, _BATCHES_AHEAD)))
        try:
            while pending:
                pending.extend(map(line.submit, islice(jobs, 1)))
                yield self._collect(pending.popleft())
        finally:
            for future in pending:
                future.cancel()

    def _collect(self, future: futures.Future[Result]) -> Result:
        timeout = self._settings.timeout
        if not futures.wait([future], timeout or None).done:
            raise WorkerError(f"the DALI path made no batch in {timeout:g} s (loader.timeout)")
        result = future.result()
        if not result.tally.redone_batches:
            result.data[0] = self._device.export(result.data[0])
        return result

    def close(self) -> None:
        self._line = None

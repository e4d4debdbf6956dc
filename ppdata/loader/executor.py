"""An executor turns jobs into batches, in order. The simplest does it in the calling thread."""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Generator, Iterator
from contextlib import nullcontext

import numpy as np

from ppdata.loader.assembler import Caches, Job, Recipe, Result
from ppdata.loader.collate import Collated
from ppdata.loader.interrupts import delaying_interrupts
from ppdata.loader.slots import LARGE_BYTES, PrivateSlot, Slot, Stored
from ppdata.loader.whole import make_assembler
from ppdata.ops.global_random import keeping_global_random_state

MAX_LEASED_SLOTS = 3
IDLE_SECONDS = 10.0


class Executor:
    name = "native"

    def run(self, jobs: Iterator[Job]) -> Generator[Result, None, None]:
        """One pass. The generator is closed before the next pass starts."""
        raise NotImplementedError

    def close(self) -> None:
        """Give back workers and memory. A later pass takes them again."""


class SlotExecutor(Executor):
    """Makes batches in slots, and lends the slots to the training loop."""

    def __init__(self, recipe: Recipe, open_caches: Callable[[], Caches]) -> None:
        self._recipe = recipe
        self._open_caches = open_caches
        self._slots: list[Slot] = []
        self._owner = os.getpid()
        self._idle_timer: threading.Timer | None = None
        self._jobs: Iterator[Job] | None = None
        """Those of the pass that has not been cleared up yet."""

    def run(self, jobs: Iterator[Job]) -> Generator[Result, None, None]:
        with delaying_interrupts():
            # Ctrl-C can cut a pass off anywhere, and a fork of the user's must not share our slots.
            if self._jobs is not None or self._owner != os.getpid():
                self.close()
            self._cancel_idle_timer()
            self._jobs, self._owner = jobs, os.getpid()
        is_intact = False
        try:
            yield from self._run(jobs)
            is_intact = True
        except GeneratorExit:
            is_intact = not self._is_busy
            raise
        finally:
            if self._jobs is jobs:  # A traceback can keep this generator until a later pass.
                with delaying_interrupts():
                    self._jobs = None
                    (self._start_idle_timer if is_intact else self.close)()

    @property
    def _is_busy(self) -> bool:
        """Whether work is under way for batches that were not asked for yet."""
        return False

    def _start_idle_timer(self) -> None:
        if sys.is_finalizing():
            return
        self._idle_timer = threading.Timer(IDLE_SECONDS, _release_slots, [self._slots])
        self._idle_timer.daemon = True
        self._idle_timer.start()
        self._cancel_when_dropped = weakref.finalize(self, self._idle_timer.cancel)

    def _run(self, jobs: Iterator[Job]) -> Iterator[Result]:
        raise NotImplementedError

    def close(self) -> None:
        self._cancel_idle_timer()
        if self._owner == os.getpid():
            _release_slots(self._slots)
        self._slots, self._jobs = [], None

    def _cancel_idle_timer(self) -> None:
        timer, self._idle_timer = self._idle_timer, None
        if timer and self._owner == os.getpid() and timer is not threading.current_thread():
            self._cancel_when_dropped()
            timer.join()

    def _hand_out(self, batch: Collated, slot: Slot) -> object:
        """Lend the large arrays. Copy the small ones, so that keeping labels holds no slot."""
        may_lease = sum(other.leased for other in self._slots) < MAX_LEASED_SLOTS

        def fetch(stored: Stored) -> np.ndarray:
            if may_lease and stored.nbytes >= LARGE_BYTES:
                return slot.lease(stored)
            return slot.view(stored).copy()

        return batch.nest(fetch)


def _release_slots(slots: list[Slot]) -> None:
    for slot in slots:
        if not slot.leased:
            slot.release()


class InlineExecutor(SlotExecutor):
    """`num_workers: 0`."""

    def _run(self, jobs: Iterator[Job]) -> Iterator[Result]:
        self._slots = self._slots or [PrivateSlot() for _ in range(MAX_LEASED_SLOTS + 1)]
        assembler = make_assembler(self._recipe, self._open_caches(), seeds_globals=True)
        guard = keeping_global_random_state if self._recipe.runs_user_code else nullcontext
        for job in jobs:
            slot = next(slot for slot in self._slots if not slot.leased)
            with guard():
                batch, tally = assembler.fill(slot, job, range(len(job.batch.indices)))
                batch, finishing = assembler.finish(slot, job, batch)
            tally.add(finishing)
            yield Result(job, self._hand_out(batch, slot), tally)

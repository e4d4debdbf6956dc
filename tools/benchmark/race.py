"""Timing contenders in turn, each in a process of its own."""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import psutil

CORES = (
    len(psutil.Process().cpu_affinity())
    if hasattr(os, "sched_getaffinity")
    else os.cpu_count() or 1
)

_LATER_SECONDS = 1.0
_SETTLING_SECONDS = 0.25


@dataclass(frozen=True)
class Contender:
    """`build(workers)` gives something to iterate over once for each epoch of `samples` images."""

    name: str
    build: Callable[[int], Any]
    samples: int
    is_peer: bool = False
    workers: Sequence[int] = ()
    """The counts to try, of which the fastest is kept. By default, one for each core for ppdata,
    and up to twice that for a peer."""

    @property
    def worker_choices(self) -> Sequence[int]:
        return self.workers or (
            (CORES, CORES + CORES // 2, 2 * CORES) if self.is_peer else (CORES,)
        )


@dataclass(frozen=True)
class Figures:
    first: float
    """Images a second in a new loader's first epoch, starting the workers included."""
    later: float
    consumer_ms: float
    """CPU time of the main process for each batch, in later epochs."""
    memory_mb: float
    """What the loader added to the proportional set size of its processes, cache included."""
    cache_mb: float


@dataclass(frozen=True)
class Outcome:
    name: str
    is_peer: bool
    workers: int
    figures: Figures

    @property
    def remembers(self) -> bool:
        return self.figures.cache_mb > 0


def race(contenders: Sequence[Contender], rounds: int, touch_gb: float = 0) -> list[Outcome]:
    """Rounds alternate between the contenders, so that a noisy minute hits them all alike."""
    context = multiprocessing.get_context("spawn")
    lanes = []
    for contender in contenders:
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(contender, theirs))
        process.start()
        theirs.close()
        lanes.append((contender, ours, process))

    def ask(connection: Connection, workers: int) -> Figures:
        time.sleep(_SETTLING_SECONDS)  # A peer may still be prefetching after its own turn.
        np.ones(int(touch_gb * 1e9), np.uint8)  # Makes a virtual machine's host provide the pages.
        connection.send(workers)
        return connection.recv()

    try:
        for _, connection, _ in lanes:
            connection.recv()
        chosen = []
        for contender, connection, _ in lanes:
            choices = contender.worker_choices
            speeds = [ask(connection, n).later for n in choices] if len(choices) > 1 else [0.0]
            chosen.append(choices[speeds.index(max(speeds))])
        runs = [
            [ask(lane[1], n) for lane, n in zip(lanes, chosen, strict=True)] for _ in range(rounds)
        ]
    finally:
        for _, connection, process in lanes:
            connection.close()
            process.join()
    return [
        Outcome(contender.name, contender.is_peer, workers, _median(figures))
        for contender, workers, *figures in zip(contenders, chosen, *runs, strict=True)
    ]


def _median(runs: Sequence[Figures]) -> Figures:
    columns = zip(*(vars(run).values() for run in runs), strict=True)
    return Figures(*map(statistics.median, columns))


def _serve(contender: Contender, connection: Connection) -> None:
    multiprocessing.set_start_method("fork", force=True)  # As in a user's own main process.
    next(iter(contender.build(contender.worker_choices[0])))  # Imports are not what is measured.
    connection.send(None)
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(_measure(contender, connection.recv()))


def _measure(contender: Contender, workers: int) -> Figures:
    memory_before = _memory()
    loader = contender.build(workers)
    started = time.perf_counter()
    batches = sum(1 for _ in loader)
    first = contender.samples / (time.perf_counter() - started)
    stats = getattr(loader, "stats", None)
    if stats and stats.pixel_hits + stats.index_hits:
        raise RuntimeError("the first epoch hit the cache, so it was not cold")
    epochs, started, cpu_started = 0, time.perf_counter(), time.process_time()
    while time.perf_counter() - started < _LATER_SECONDS:
        epochs += sum(1 for _ in loader) // batches
    later = epochs * contender.samples / (time.perf_counter() - started)
    consumer_ms = 1000 * (time.process_time() - cpu_started) / (epochs * batches)
    # Taken in mid-epoch, since some loaders keep no workers between epochs.
    memory = next(_memory() for step, _ in enumerate(loader) if step >= min(8, batches // 2))
    cache = stats.cache_bytes if stats else 0
    return Figures(first, later, consumer_ms, (memory - memory_before + cache) / 1e6, cache / 1e6)


def _memory() -> int:
    """Without ppdata's cache, of which a set size shows only the pages that were read."""
    total = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            total += sum(
                part.pss for part in process.memory_maps() if "ppdata-cache" not in part.path
            )
    return total

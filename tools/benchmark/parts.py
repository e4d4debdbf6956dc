"""Each op and sampler beside PaddleClas', in CPU time. Run `python -m tools.benchmark.parts -h`."""

import argparse
import copy
import math
import mmap
import random
import signal
import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import ppdata
from ppdata.ops.base import to_sample
from ppdata.ops.chain import Chain
from ppdata.registry import SAMPLERS
from tools.benchmark import cases
from tools.benchmark.loaders import import_paddleclas

Row = Sequence[str]

_ROUNDS, _ROUND_SECONDS = 5, 0.04


def _microseconds(*calls: Callable[[], Any]) -> list[float]:
    """Each call's mean in its best round. Rounds alternate, and draw the same random numbers."""
    counts = []
    for call in calls:
        call()
        started = time.process_time()
        for _ in range(10):
            call()
        counts.append(max(20, int(10 * _ROUND_SECONDS / (time.process_time() - started + 1e-5))))
    best = [float("inf")] * len(calls)
    for _ in range(_ROUNDS):
        for number, (call, count) in enumerate(zip(calls, counts, strict=True)):
            random.seed(0)
            np.random.seed(0)
            started = time.process_time()
            for _ in range(count):
                call()
            best[number] = min(best[number], (time.process_time() - started) / count)
    return [1e6 * seconds for seconds in best]


def _compared(pair: Iterable[float], digits: int = 0) -> Row:
    theirs, ours = pair
    return f"{theirs:,.{digits}f}", f"{ours:,.{digits}f}", f"{theirs / ours:,.2f}"


def _their_op(theirs: Any, name: str, params: dict[str, Any]) -> Any:
    from paddle.vision import transforms

    operators = theirs.preprocess.ops.operators
    home = next(m for m in (theirs.preprocess, operators, transforms) if hasattr(m, name))
    return getattr(home, name)(**copy.deepcopy(params))


def ops(theirs: Any, photo: Path) -> Iterator[Row]:
    """Ops, in microseconds an image: called alone, and with NormalizeImage into a batch's row"""
    yield "Op", "Input", "PaddleClas", "ppdata", "x", "PaddleClas chain", "ppdata chain", "x"
    inputs = cases.inputs(photo)
    grid = theirs.preprocess.ops.grid
    grid.CURR_EPOCH, grid.print = cases.LATE_EPOCH, lambda *_: None  # It reports into the table.
    for name, params, kind in [("none", {}, "array"), *cases.OPS]:
        data = inputs[kind]
        entries = [] if name == "none" else [{name: params}]
        their_ops = [_their_op(theirs, name, params) for _ in entries]
        alone: Row = "", "", ""
        if entries and name != "GridMask":  # Ours has no epoch outside a loader, so it never fires.
            [ours] = ppdata.create_operators(entries)
            calls = (partial(op, copy.copy(data)) for op in (their_ops[0], ours))
            alone = _compared(_microseconds(*calls), digits=1)
        if name not in cases.FINAL_OPS:
            entries.append(cases.NORMALIZE)
            their_ops.append(_their_op(theirs, "NormalizeImage", cases.NORMALIZE["NormalizeImage"]))
        chained = _microseconds(
            partial(_their_row, their_ops, copy.copy(data)), _our_row(entries, data)
        )
        label = " ".join([name, *(str(params[key]) for key in cases.SHOWN if key in params)])
        yield label, kind, *alone, *_compared(chained)


def _their_row(their_ops: list[Any], data: Any) -> np.ndarray:
    """What their data set and the stacking of a batch do for one image."""
    for op in their_ops:
        data = op(data)
    data = np.asarray(data)
    return np.array(data if len(data) == 3 else data.transpose(2, 0, 1), order="C")


def _our_row(entries: list[Any], data: Any) -> Callable[[], np.ndarray]:
    chain, context, positions = Chain(entries), ppdata.Context(0), cycle(range(1 << 10))
    # In a loader an image only stands for a PIL image, and is never converted from one.
    sample = None if isinstance(data, bytes) else to_sample(data)
    slot = cache(_page_aligned)  # A loader's rows are allocated once.

    def row() -> np.ndarray:
        context.move_to(cases.LATE_EPOCH, next(positions))
        return chain(sample or to_sample(data), context).image.write_planes(slot)

    return row


def _page_aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    return np.ndarray(shape, dtype, mmap.mmap(-1, math.prod(shape) * dtype.itemsize))


def batch_ops(theirs: Any, photo: Path) -> Iterator[Row]:
    """Batch ops, in milliseconds for 16 images: on a list of samples, and on a loader's batch"""
    yield "Op", "PaddleClas", "ppdata", "x", "PaddleClas stacked", "ppdata in place", "x"
    images = np.stack([cases.inputs(photo)["floats"].transpose(2, 0, 1)] * 16).copy()
    labels = np.arange(16)
    samples, context = list(zip(images, labels, strict=True)), ppdata.Context(0)
    for name, params in cases.BATCH_OPS:
        ours: Any = ppdata.create_operators([{name: params}])[0]
        their_op = _their_op(theirs, name, params)
        times = _microseconds(
            partial(their_op, samples),
            partial(ours, samples),
            partial(_their_batch, their_op, samples),
            partial(ours.apply, [images, labels], context),
        )
        alone, in_loader = np.reshape(times, (2, 2)) / 1000
        yield name, *_compared(alone, digits=1), *_compared(in_loader, digits=1)


def _their_batch(op: Any, samples: list[Any]) -> list[np.ndarray]:
    return [np.stack(field) for field in zip(*op(samples), strict=True)]


def samplers(theirs: Any, cap: float) -> Iterator[Row]:
    """Samplers, in seconds to build and run an epoch of 1.28 million samples, 100,000 identities"""
    yield "Sampler", "PaddleClas", "ppdata", "x"
    for name, params in cases.SAMPLERS:
        dataset = cases.halves(theirs.MixDataset) if name == "MixSampler" else cases.Identities()
        ours = _epoch_seconds(SAMPLERS.get(name), dataset, params)
        signal.signal(signal.SIGPROF, _give_up)
        signal.setitimer(signal.ITIMER_PROF, cap)
        try:
            seconds = _epoch_seconds(getattr(theirs, name), dataset, params)
            row = _compared((seconds, ours), digits=2)
        except TimeoutError:
            row = f"over {cap:g}", f"{ours:.2f}", f"over {cap / ours:.0f}"
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        yield name, *row


def _give_up(*_: Any) -> None:
    raise TimeoutError


def _epoch_seconds(kind: Any, dataset: Any, params: dict[str, Any]) -> float:
    started, samples = time.process_time(), 0
    for batch in kind(dataset, **copy.deepcopy(params)):
        samples += len(batch)
        if samples >= cases.SAMPLES:  # Some never end.
            break
    return time.process_time() - started


def lists(theirs: Any) -> Iterator[Row]:
    """Building ImageNetDataset from 1.28 million lines, with the check that each file exists"""
    yield "", "PaddleClas", "ppdata", "x"
    with tempfile.TemporaryDirectory() as scratch:
        listing = cases.write_long_list(Path(scratch))

        def ours(root: str, path: str) -> Any:
            dataset = ppdata.ImageNetDataset(root, path)
            dataset.images.check_exist()
            return dataset

        figures = [
            _costs(partial(b, scratch, str(listing))) for b in (theirs.ImageNetDataset, ours)
        ]
    for title, *pair in zip(("Seconds", "MB kept", "MB at the peak"), *figures, strict=True):
        yield title, *_compared(pair, digits=1)


def _costs(build: Callable[[], Any]) -> tuple[float, float, float]:
    started = time.process_time()
    build()
    seconds = time.process_time() - started
    tracemalloc.start()
    _kept = build()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return seconds, kept / 1e6, peak / 1e6


def _print_table(rows: Iterator[Row]) -> None:
    """Each row as soon as it is measured, and then the lowest and median of each ratio."""
    titles = next(rows)
    print(f"| {' | '.join(titles)} |\n|---|{'--:|' * (len(titles) - 1)}")
    ratios: dict[int, list[float]] = {at: [] for at, title in enumerate(titles) if title == "x"}
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
        for column, values in ratios.items():
            if row[column]:
                values.append(float(row[column].removeprefix("over ").replace(",", "")))
    for title, summary in (("Lowest", min), ("Median", statistics.median)):
        cells = (f"{summary(ratios[n]):.2f}" if n in ratios else "" for n in range(1, len(titles)))
        print(f"| **{title}** | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.benchmark.parts", description=__doc__)
    parser.add_argument("tables", nargs="*", help="by default all: ops, batch_ops, samplers, lists")
    parser.add_argument("--paddleclas", type=Path, required=True, help="a PaddleClas checkout")
    parser.add_argument("--photo", type=Path, required=True, help="a JPEG")
    parser.add_argument("--cap", type=float, default=10, help="CPU seconds for their samplers")
    arguments = parser.parse_args()
    tables: dict[str, partial[Iterator[Row]]] = {
        "ops": partial(ops, photo=arguments.photo),
        "batch_ops": partial(batch_ops, photo=arguments.photo),
        "samplers": partial(samplers, cap=arguments.cap),
        "lists": partial(lists),
    }
    if unknown := set(arguments.tables) - set(tables):
        parser.error(f"unknown tables: {', '.join(unknown)}")
    theirs = import_paddleclas(arguments.paddleclas)
    cv2.setNumThreads(1)  # As in a worker.
    for name in arguments.tables or tables:
        print(f"\n### {tables[name].func.__doc__}\n")
        _print_table(tables[name](theirs))


if __name__ == "__main__":
    main()

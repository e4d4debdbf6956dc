"""The same user-written data set under `ppdata.DataLoader`, Paddle's loader and PyTorch's."""

import argparse
import time
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from typing import Any

import cv2
import numpy as np

from tools.benchmark import report, sections
from tools.benchmark.race import CORES, Contender, race

_DISTINCT = 128


class _Items:
    shape: tuple[int, ...]
    dtype: type = np.float32

    def __init__(self, length: int) -> None:
        self.length = length
        values = np.random.default_rng(0).integers(0, 256, (_DISTINCT, *self.shape), np.uint8)
        self.rows: np.ndarray = values.astype(self.dtype)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Any:
        return self.rows[index % _DISTINCT], index % 1000


class Ready(_Items):
    """Ready 3x224x224 float32 items"""

    shape = 3, 224, 224


class Tiny(_Items):
    """16 floats and a label"""

    shape = (16,)


class Dicts(_Items):
    """Dicts of tokens, a mask, a label and a name"""

    shape, dtype = (128,), np.int64

    def __getitem__(self, index: int) -> Any:
        tokens = self.rows[index % _DISTINCT]
        return {"tokens": tokens, "mask": tokens > 9, "label": index % 2, "name": f"item {index}"}


class Heavy(_Items):
    """Milliseconds of work in `__getitem__`"""

    shape, dtype = (256, 256, 3), np.uint8

    def __getitem__(self, index: int) -> Any:
        image = self.rows[index % _DISTINCT] + np.random.randn(*self.shape).astype(np.float32)
        image = cv2.resize(cv2.GaussianBlur(image, (0, 0), 2), (64, 64))
        return image.transpose(2, 0, 1), index % 1000


def _loader(module: str, items: type[_Items], length: int, workers: int) -> Any:
    cv2.setNumThreads(1)
    build = import_module(module).DataLoader
    return build(items(length), batch_size=sections.BATCH_SIZE, shuffle=True, num_workers=workers)


_CASES: dict[str, tuple[type[_Items], int]] = {
    "ready": (Ready, 16),
    "tiny": (Tiny, 400),
    "dicts": (Dicts, 200),
    "heavy": (Heavy, 4),
}
"""Each with its batches in an epoch, for each worker."""


def _contenders(name: str, workers: int) -> list[Contender]:
    """A peer may take twice the workers, if that is faster."""
    items, batches = _CASES[name]
    samples = batches * max(workers, 1) * sections.BATCH_SIZE
    choices = {True: sorted({workers, 2 * workers}), False: [workers]}
    return [
        Contender(module, partial(_loader, module, items, samples), samples, peer, choices[peer])
        for module, peer in {"paddle.io": True, "torch.utils.data": True, "ppdata": False}.items()
        if find_spec(module.partition(".")[0])
    ]


def _repeat_factor_seconds() -> float:
    """For records like those of LVIS: 100,000 images, 1,200 categories, 12 objects in each."""
    from ppdata import repeat_factors_from_category_frequency  # The peers' processes need none.

    categories = np.random.default_rng(0).zipf(1.3, (100_000, 12)) % 1200
    records = [{"annotations": [{"category_id": c} for c in own]} for own in categories.tolist()]
    started = time.process_time()
    repeat_factors_from_category_frequency(records, 0.001)
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.benchmark.user_datasets", description=__doc__)
    parser.add_argument("--items", nargs="*", choices=_CASES, default=_CASES)
    parser.add_argument("--workers", nargs="+", type=int, default=[0, CORES])
    parser.add_argument("--rounds", type=int, default=3, help="runs to take the median of")
    arguments = parser.parse_args()
    for name, workers in product(arguments.items, arguments.workers):
        table = report.table(race(_contenders(name, workers), arguments.rounds))
        print(f"### {_CASES[name][0].__doc__}, {workers} workers\n\n{table}\n", flush=True)
    print(f"Repeat factors for 100,000 images, 1,200 categories: {_repeat_factor_seconds():.2f} s")


if __name__ == "__main__":
    main()

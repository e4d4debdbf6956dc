"""Running averages and timings of one pass over a loader, logged in PaddleClas' format."""

import logging
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np
import paddle

from ppdata.train.distributed import sum_over_ranks

if TYPE_CHECKING:
    from ppdata.loader.loader import Loader

logger = logging.getLogger(__name__)


class Progress:
    """Iterate over it for `(step, batch)`, `record` each batch's scores, then `finish`."""

    def __init__(
        self, title: str, loader: "Loader", steps: int, log_every: int, spare: int = 0
    ) -> None:
        self._title = title
        self._loader = loader
        self._steps = steps
        self._spare = spare
        self._log_every = log_every
        self._names: list[str] = []
        # Scores stay on the device until they are logged: reading one waits for the GPU.
        self._unread: list[tuple[paddle.Tensor, int]] = []
        self._sums = np.zeros(1)
        self._samples = 0
        self._started = perf_counter()
        self._waited = 0.0

    def __iter__(self) -> Iterator[tuple[int, list[paddle.Tensor]]]:
        asked = perf_counter()
        for step, batch in enumerate(islice(self._loader, self._steps + self._spare)):
            self._waited += perf_counter() - asked
            # Spare batches are skipped, not left unread: a loader that is saved at the end of its
            # epoch can resume with another batch size or number of ranks.
            if step < self._steps:
                yield step, batch
            asked = perf_counter()

    def record(
        self, step: int, scores: dict[str, paddle.Tensor], prefix: str = "", passes_left: int = 0
    ) -> None:
        """Count the real rows of `scores`, and now and then log this rank's averages so far."""
        self._names = list(scores)
        rows = paddle.stack([score.detach() for score in scores.values()], axis=1)
        self._unread.append((rows, self._loader.valid_count(step)))
        if step % self._log_every:
            return
        self._read_scores()
        done = step + 1
        batch_cost = (perf_counter() - self._started) / done
        eta = timedelta(seconds=int(batch_cost * (self._steps * (1 + passes_left) - done)))
        logger.info(
            f"{self._title}[Iter: {step}/{self._steps}]{prefix}{_format(self._averages())}, "
            f"batch_cost: {batch_cost:.5f}s, reader_cost: {self._waited / done:.5f}s, "
            f"{self._speed()}, eta: {eta}"
        )

    def finish(self) -> dict[str, float]:
        """Log and return the averages over all ranks. Every rank must call this."""
        self._read_scores()
        totals = sum_over_ranks(np.append(self._sums, self._samples))
        self._sums, self._samples = totals[:-1], int(totals[-1])
        averages = self._averages()
        logger.info(f"{self._title}[Avg]{_format(averages)}, {self._speed()}")
        return averages

    def _read_scores(self) -> None:
        for rows, valid in self._unread:
            self._sums = self._sums + rows.numpy()[:valid].sum(axis=0, dtype=np.float64)
            self._samples += valid
        self._unread.clear()

    def _averages(self) -> dict[str, float]:
        return dict(zip(self._names, (self._sums / max(self._samples, 1)).tolist(), strict=True))

    def _speed(self) -> str:
        elapsed = perf_counter() - self._started
        return f"ips: {self._samples / elapsed:.1f} img/s, data wait: {self._waited / elapsed:.1%}"


def _format(averages: dict[str, float]) -> str:
    return ", ".join(f"{name}: {value:.5f}" for name, value in averages.items())

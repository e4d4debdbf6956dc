"""What users' code may know about the worker that it runs in."""

import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ppdata.loader.assembler import Job
from ppdata.ops.context import Context
from ppdata.ranks import current_ranks

_current = threading.local()
_of_process: list["WorkerInfo"] = []


class WorkerInfo:
    """`id` of `num_workers` on `rank` of `world_size`, with its `seed` and its `dataset`."""

    def __init__(self, **facts: Any) -> None:
        self._facts = facts
        self.asked: set[str] = set()
        """The facts that were read, which tells whether an iterable shards by itself."""

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_facts", ()):
            raise AttributeError(name)
        self.asked.add(name)
        return self._facts[name]

    def __repr__(self) -> str:
        return f"WorkerInfo({', '.join(f'{k}={v!r}' for k, v in self._facts.items())})"


def get_worker_info() -> WorkerInfo | None:
    """The worker that calls this, or None outside of one."""
    return getattr(_current, "info", _of_process[-1] if _of_process else None)


def enter_worker(
    job: Job,
    *,
    number: int,
    count: int,
    dataset: Any,
    is_process: bool,
    init: Callable[[int], Any] | None,
) -> None:
    """Run in a worker before its first job."""
    key = np.random.SeedSequence(job.seed % 2**64, spawn_key=(job.epoch, job.rank, number))
    seed, ranks = int(key.generate_state(1)[0]), current_ranks()
    _current.info = info = WorkerInfo(
        id=number,
        num_workers=count,
        seed=seed,
        dataset=dataset,
        rank=ranks.rank,
        world_size=ranks.world_size,
    )
    if is_process:
        _of_process.append(info)
        if paddle := sys.modules.get("paddle"):
            paddle.io.dataloader.worker._worker_info = info
            paddle.set_device("cpu")  # For the tensors that users' code makes: CUDA cannot fork.
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)  # The parent's OpenMP threads do not exist here.
    if init:
        Context(seed, seeds_globals=is_process).before_user_code()
        init(number)
        # The id was given as the argument, and the global generators are seeded anew.
        info.asked -= {"id", "seed"}

"""For users who put one of our data sets into Paddle's own DataLoader."""

import random

import numpy as np


def worker_init_fn(worker_id: int, num_workers: int, rank: int, seed: int) -> None:
    """Seed `random` and `numpy.random` in a worker as PaddleClas does. A Loader needs none."""
    worker_seed = num_workers * rank + worker_id + seed
    random.seed(worker_seed)
    np.random.seed(worker_seed)

"""What the ranks of a job say to each other. With one rank, each of these does nothing."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import paddle
from paddle import distributed

from ppdata.ranks import current_ranks


def _is_alone() -> bool:
    return current_ranks().world_size == 1


def replicate(model: paddle.nn.Layer) -> paddle.nn.Layer:
    """Give every rank rank 0's weights, and return a wrapper that averages their gradients."""
    if _is_alone():
        return model
    distributed.init_parallel_env()
    return paddle.DataParallel(model)


def gradient_exchange(replica: paddle.nn.Layer, *, enabled: bool) -> AbstractContextManager[Any]:
    """While gradients accumulate, only the last backward pass needs to cross the network."""
    return nullcontext() if enabled or _is_alone() else replica.no_sync()


def copy_from_first_rank(tensors: Iterable[paddle.Tensor]) -> None:
    if not _is_alone():
        for tensor in tensors:
            distributed.broadcast(tensor, src=0)


def sum_over_ranks(values: np.ndarray) -> np.ndarray:
    if _is_alone():
        return values
    total = paddle.to_tensor(values)
    distributed.all_reduce(total)
    return total.numpy()

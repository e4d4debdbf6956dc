"""This process's place in a distributed job, read from what the launcher sets.

Loaders are built before `init_parallel_env`, so nothing here talks to other ranks.
"""

import os
from typing import NamedTuple

_JOB_VARIABLES = ("PADDLE_TRAINER_ENDPOINTS", "PADDLE_MASTER", "PADDLE_JOB_ID", "SLURM_JOB_ID")


class Ranks(NamedTuple):
    rank: int
    world_size: int
    local_size: int
    """Ranks on this machine. Where the launcher does not say, all of them."""
    gpu: int
    """The GPU that the launcher gave this rank."""
    job: str
    """The same for all ranks of one job."""


def current_ranks() -> Ranks:
    world_size = int(os.environ.get("PADDLE_TRAINERS_NUM") or 1)
    return Ranks(
        rank=int(os.environ.get("PADDLE_TRAINER_ID") or 0),
        world_size=world_size,
        local_size=int(os.environ.get("PADDLE_LOCAL_SIZE") or world_size),
        gpu=int(os.environ.get("FLAGS_selected_gpus", "").split(",")[0] or 0),  # noqa: SIM112
        job=" ".join(os.environ.get(name, "") for name in _JOB_VARIABLES),
    )

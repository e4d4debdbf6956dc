"""`num_workers: auto`: how many cores this rank may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress

from ppdata.image.budget import cgroup_folders, slurm_number
from ppdata.ranks import current_ranks


def usable_cores() -> int:
    """This rank's share of what the affinity mask, the cgroup's quota and Slurm allow."""
    ranks, machine = current_ranks(), os.cpu_count() or 1
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else machine
    of_task = min(affinity, slurm_number("SLURM_CPUS_PER_TASK") or machine)
    of_job = min(machine, slurm_number("SLURM_CPUS_ON_NODE") or machine)
    # Paddle's launcher starts all ranks inside one task. srun makes each a task of its own.
    if slurm_number("SLURM_NTASKS") != ranks.world_size:
        of_job = min(of_job, of_task)
    return max(1, min(of_task, min([of_job, *_quotas()]) // ranks.local_size))


def _quotas() -> Iterator[int]:
    for folder, is_version_1 in cgroup_folders("cpu"):
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if is_version_1 else ("cpu.max",)
        with suppress(OSError, ValueError):  # No such file, or "max".
            quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
            if quota > 0:
                yield math.ceil(quota / period)

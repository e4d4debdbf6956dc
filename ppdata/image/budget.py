"""How much memory the caches may take."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# By cgroup version: the limits, the usage, and the parts of it that can be dropped at no cost.
_V2_FILES = ("memory.max", "memory.high"), "memory.current", ("inactive_file", "active_file")
_V1_FILES = (
    ("memory.limit_in_bytes",),
    "memory.usage_in_bytes",
    ("total_inactive_file", "total_active_file"),
)


def available_memory() -> int:
    """Bytes that this process could still take, within container, Slurm and `ulimit` limits."""
    rooms = *_cgroup_room(), *_address_room(), _slurm_room()
    return max(0, min(psutil.virtual_memory().available, *rooms))


def _address_room() -> Iterator[int]:
    """Under `ulimit -v`, even pages that are never written count."""
    if psutil.LINUX:
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            yield limit - process.memory_info().vms


def cgroup_folders(controller: str) -> Iterator[tuple[Path, bool]]:
    """Where a limit on this process may stand, and whether that is a cgroup of version 1."""
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        own = Path(group.lstrip("/"))
        # Any ancestor may hold the limit, and in a container only the root is visible.
        for relative in (own, *own.parents):
            yield _CGROUP_ROOT / (controller if controllers else "") / relative, bool(controllers)


def _cgroup_room() -> Iterator[int]:
    for folder, is_version_1 in cgroup_folders("memory"):
        limits, usage, reclaimable = _V1_FILES if is_version_1 else _V2_FILES
        for name in limits:
            with suppress(OSError, ValueError):  # No such file, or "max".
                limit = int((folder / name).read_text())
                rows = (folder / "memory.stat").read_text().splitlines()
                statistics = dict(row.split() for row in rows)
                droppable = sum(int(statistics.get(key, 0)) for key in reclaimable)
                yield limit - int((folder / usage).read_text()) + droppable


def slurm_number(name: str) -> int:
    """0 if Slurm has not set it."""
    return int(value) if (value := os.environ.get(name, "")).isdecimal() else 0


def _slurm_room() -> int:
    """Slurm may enforce its limit by polling, with no cgroup to read it from."""
    megabytes = (
        slurm_number("SLURM_MEM_PER_NODE")
        or slurm_number("SLURM_MEM_PER_CPU") * slurm_number("SLURM_CPUS_ON_NODE")
        or slurm_number("SLURM_MEM_PER_GPU") * slurm_number("SLURM_GPUS_ON_NODE")
    )
    return (megabytes << 20) - psutil.Process().memory_info().rss if megabytes else 1 << 62


class DefaultBudget:
    """This rank's part of a quarter of the available memory, which its loaders draw on."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._reserved = 0
        self.quarter = 0

    def reserve(self, wanted: int, local_ranks: int) -> int:
        with self._lock:
            if not self._reserved:
                self.quarter = available_memory() // 4
            granted = max(0, min(wanted, self.quarter // local_ranks - self._reserved))
            self._reserved += granted
            return granted

    def give_back(self, nbytes: int) -> None:
        with self._lock:
            self._reserved -= nbytes


DEFAULT_BUDGET = DefaultBudget()

"""The `loader` section of a config."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ByteSize, Field, NonNegativeInt, PositiveInt

from ppdata.loader.cores import usable_cores
from ppdata.params import Checked, IgnoringCase, Real


def _cache_mode(value: Any) -> Any:
    if value is None or isinstance(value, bool):  # YAML's `null`, `off` and `on`.
        return "auto" if value else "none"
    return value


def _worker_count(value: Any) -> Any:
    return usable_cores() if isinstance(value, str) and value.lower() == "auto" else value


WorkerCount = Annotated[NonNegativeInt, BeforeValidator(_worker_count)]
"""A number, or `auto` for one on each core that this rank may use."""


@dataclass(frozen=True)
class LoaderSettings(Checked):
    num_workers: WorkerCount = 0
    use_shared_memory: bool = True
    """Accepted, and without effect: batches never pass through /dev/shm."""
    worker_type: Annotated[Literal["process", "thread"], IgnoringCase] = "process"
    persistent_workers: bool = False
    """Keep the workers between epochs even though they run users' code."""
    prefetch_factor: PositiveInt | None = None
    """The most batches under way for each worker. By default their size decides."""
    timeout: Annotated[Real, Field(ge=0)] = 600
    """Seconds to wait for a worker that makes no progress; 0 waits for ever."""
    check_files: bool = True
    max_bad_samples: NonNegativeInt | None = None
    cache: Annotated[
        Literal["auto", "index", "none"], IgnoringCase, BeforeValidator(_cache_mode)
    ] = "auto"
    cache_size: ByteSize | None = None
    dali_device: Annotated[Literal["gpu", "cpu"], IgnoringCase] = "gpu"
    """Under `use_dali`, `cpu` runs the same graph on DALI's CPU operators."""

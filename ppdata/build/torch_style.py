"""`DataLoader`: a Loader from PyTorch's arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

from pydantic import PositiveInt

from ppdata.datasets.base import as_dataset
from ppdata.datasets.iterables import IterableSource, SelfSharding, is_iterable_style, is_one_shot
from ppdata.errors import ConfigError, unknown_name
from ppdata.loader.collate import as_numpy
from ppdata.loader.loader import Loader
from ppdata.loader.settings import LoaderSettings, WorkerCount
from ppdata.loader.stacking import default_collate
from ppdata.loader.streams import StreamSteps
from ppdata.loader.whole import foreign_parts
from ppdata.loader.workers import can_fork
from ppdata.ops.batch import BatchOp
from ppdata.params import checked
from ppdata.ranks import current_ranks
from ppdata.registry import is_builtin
from ppdata.samplers.batching import OrderedBatches, UserIndices, is_ordering
from ppdata.samplers.orderings import Seed
from ppdata.samplers.standard import RandomSampler, SequentialSampler


class DataLoader(Loader):
    """Batches from any map-style or iterable data set. The arguments are PyTorch's.

    Args:
        pin_memory: Without effect: batches for a GPU always pass through pinned memory.
        generator: Gives the seed, as `seed` does, but not that of an order which ranks share.
        in_order: Without effect: batches always come in order.
        device: A Paddle place or its name, by default the current one; or `numpy` for arrays.
        seed: Decides every batch. None draws it from NumPy's global generator, or takes 0 where
            the data is shared out among ranks.
        distributed: Whether to share the data out among the job's ranks, or (rank, ranks). By
            default an iterable is shared out, and a map-style data set if its sampler says so.
        self_sharding: What an iterable shards by itself. `auto` goes by what it reads from
            `get_worker_info()`.
        replace_bad_samples: Whether another sample stands in for one that raises BadSampleError.
        settings: Other keys of a config's `loader` section, such as `cache`.
    """

    @checked
    def __init__(
        self,
        dataset: Any,
        batch_size: PositiveInt | None = 1,
        shuffle: bool | None = False,
        sampler: Any = None,
        batch_sampler: Any = None,
        num_workers: WorkerCount = 2,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        multiprocessing_context: Any = None,
        generator: Seed = None,
        *,
        prefetch_factor: PositiveInt | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        device: Any = None,
        seed: Seed = None,
        distributed: bool | tuple[int, int] | None = None,
        self_sharding: SelfSharding = "auto",
        replace_bad_samples: bool = False,
        **settings: Any,
    ) -> None:
        is_iterable = is_iterable_style(dataset)
        has_sampler, has_batches = sampler is not None, batch_sampler is not None
        context = getattr(multiprocessing_context, "get_start_method", None)
        start_method = context() if context else multiprocessing_context
        refusals = {
            "an iterable data set has its own order, so it takes no shuffle, sampler or "
            "batch_sampler": is_iterable and (shuffle or has_sampler or has_batches),
            "give sampler or shuffle, not both": has_sampler and shuffle,
            "a batch_sampler takes the place of batch_size, shuffle, sampler and drop_last": (
                has_batches and (batch_size != 1 or shuffle or has_sampler or drop_last)
            ),
            "batch_size=None makes no batches, so drop_last has no meaning": (
                batch_size is None and drop_last
            ),
            "give generator or seed, not both": generator is not None and seed is not None,
            "multiprocessing_context can only be 'fork', since workers inherit their shared "
            "memory; worker_type='thread' avoids forking": start_method not in (None, "fork"),
            "pin_memory_device is not needed: batches arrive on `device`": pin_memory_device,
            "self_sharding is for iterable data sets": self_sharding != "auto" and not is_iterable,
            "an iterable data set has no other sample to draw for replace_bad_samples": (
                replace_bad_samples and is_iterable
            ),
            f"a {type(dataset).__name__} has neither __getitem__ nor __iter__": not (
                is_iterable or hasattr(dataset, "__getitem__")
            ),
        }
        for reason, applies in refusals.items():
            if applies:
                raise ConfigError(reason)
        settings |= {"num_workers": num_workers, "persistent_workers": persistent_workers}
        settings |= {"timeout": timeout, "prefetch_factor": prefetch_factor}
        known = [*signature(DataLoader).parameters, *signature(LoaderSettings).parameters]
        for name in settings.keys() - set(known):
            raise ConfigError(unknown_name("argument", name, known))
        given = LoaderSettings(**settings)
        source, ranks = dataset, _ranks(is_iterable if distributed is None else distributed)
        if is_iterable:
            if is_one_shot(dataset):
                given = replace(given, num_workers=0)
            elif given.worker_type == "thread" or not can_fork():  # Threads would share one copy.
                given = replace(given, num_workers=min(num_workers, 1))
            sharing = max(given.num_workers, 1), ranks[1]
            source = IterableSource(dataset, batch_size or 1, drop_last, self_sharding, *sharing)
            batch_sampler = StreamSteps(source, ranks[0])
        elif not has_batches:
            if sampler is None:
                sampler = (RandomSampler if shuffle else SequentialSampler)(dataset)
            own = None if distributed is None else ranks
            batch_sampler = _batches(dataset, sampler, batch_size or 1, drop_last, own)
            # Ranks often have generators of their own, which in PyTorch do not decide this order.
            is_shared = is_ordering(sampler) and batch_sampler.nranks > 1
            if generator is not None and is_shared and sampler.seed is None:
                sampler.seed = 0
        elif ranks[1] > 1:
            raise ConfigError("a batch_sampler has to shard by itself", "distributed")
        # Our own data sets write straight into the batch, and our batch ops work on it there.
        is_foreign = is_iterable or any(foreign_parts(as_dataset(dataset)))
        collate, batch_ops = collate_fn, None
        if batch_size is None:
            collate = partial(_only_item, collate_fn)
        elif collate_fn is None and is_foreign:
            collate = default_collate
        elif isinstance(collate_fn, BatchOp) and is_builtin(collate_fn) and not is_foreign:
            collate, batch_ops = None, collate_fn
        super().__init__(
            source,
            batch_sampler,
            device=device,
            settings=given,
            replace_bad_samples=replace_bad_samples,
            seed=generator if seed is None else seed,
            batch_ops=batch_ops,
            collate=collate,
            worker_init_fn=worker_init_fn,
        )
        if given.check_files:
            for files in self._recipe.dataset.file_lists():
                files.check_exist()
        self.dataset, self.sampler, self.drop_last = dataset, sampler, drop_last
        self.batch_size = None if has_batches else batch_size
        self._collate_fn = collate_fn

    @property
    def collate_fn(self) -> Any:
        return self._collate_fn


def _ranks(distributed: bool | tuple[int, int]) -> tuple[int, int]:
    if isinstance(distributed, tuple):
        return distributed
    job = current_ranks()
    return (job.rank, job.world_size) if distributed else (0, 1)


def _batches(
    dataset: Any, sampler: Any, batch_size: int, drop_last: bool, ranks: tuple[int, int] | None
) -> Any:
    if is_ordering(sampler):
        keeps_own = ranks is not None and ranks[1] > 1 and sampler.num_replicas > 1
        ranks = None if keeps_own else ranks
        return OrderedBatches(dataset, sampler, batch_size, drop_last, ranks=ranks)
    if not isinstance(sampler := as_numpy(sampler), Iterable):
        raise ConfigError(f"expected an iterable of indices, got {sampler!r:.80}", "sampler")
    if ranks and ranks[1] > 1:
        raise ConfigError("a sampler that is not ppdata's has to shard by itself", "distributed")
    return UserIndices(sampler, batch_size, drop_last)


def _only_item(convert: Callable[[Any], Any] | None, items: Sequence[Any]) -> Any:
    return convert(items[0]) if convert else items[0]

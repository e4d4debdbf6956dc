"""Grouping items that come one by one, and so have no indices to group beforehand."""

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from ppdata.datasets.records.packed import size_of


class Piped:
    """An iterable whose items pass through a generator. All else about it shows through."""

    def __init__(self, wrapped: Any, pipe: Callable[[Any], Iterator[Any]]) -> None:
        vars(self).update(__wrapped__=wrapped, _pipe=pipe)

    def __iter__(self) -> Iterator[Any]:
        return self._pipe(self.__wrapped__)

    def __len__(self) -> int:
        return len(self.__wrapped__)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        """A `worker_init_fn` may tell its data set which share to read."""
        setattr(self.__wrapped__, name, value)


def in_runs(pairs: Iterable[tuple[Hashable, Any]], length: int) -> Iterator[Any]:
    """The items of (group, item) pairs, `length` of one group at a time. Leftovers come last."""
    buckets: dict[Hashable, list[Any]] = defaultdict(list)
    for group, item in pairs:
        buckets[group].append(item)
        if len(buckets[group]) == length:
            yield from buckets.pop(group)
    for bucket in buckets.values():
        yield from bucket


def by_aspect_ratio(records: Any, run_length: int) -> Piped:
    """An iterable's records in runs of wide images, and of the others."""
    return Piped(
        records, lambda own: in_runs(((operator.gt(*size_of(r)), r) for r in own), run_length)
    )

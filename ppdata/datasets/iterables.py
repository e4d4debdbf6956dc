"""Data sets that can only be iterated over."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from inspect import isfunction, isgenerator, unwrap
from typing import Any, Literal

from ppdata.datasets.base import Dataset

SelfSharding = Literal["auto", "none", "workers", "ranks", "both"]

_RANK_ATTRIBUTES = ("world_size", "num_replicas", "nranks", "rank", "local_rank")
_RANK_LOOK_UPS = ("get_rank", "get_world_size", "ParallelEnv", "PADDLE_TRAINER_ID")


def is_iterable_style(dataset: Any) -> bool:
    """Paddle's and PyTorch's IterableDataset have a `__getitem__`, which only raises."""
    is_declared = any(kind.__name__ == "IterableDataset" for kind in type(dataset).__mro__)
    return is_declared or (isinstance(dataset, Iterable) and not hasattr(dataset, "__getitem__"))


def is_one_shot(dataset: Any) -> bool:
    """A generator, a file or the like. Forked copies could share a file's position."""
    return isinstance(dataset, Iterator) and not isfunction(type(dataset).__iter__)


def sign_of_rank(dataset: Any) -> str | None:
    """An attribute, or a name in its methods, by which an iterable could know its rank."""
    dataset = unwrap(dataset)
    members = [member for kind in type(dataset).__mro__ for member in vars(kind).values()]
    codes = [member.__code__ for member in members if isfunction(member)]
    codes += [dataset.gi_code] if isgenerator(dataset) else []
    used = {name for code in codes for name in (*code.co_names, *code.co_consts)}
    signs = [name for name in _RANK_ATTRIBUTES if hasattr(dataset, name)]
    return next(iter(signs + [name for name in _RANK_LOOK_UPS if name in used]), None)


@dataclass(eq=False)
class IterableSource(Dataset):
    """A user's iterable, and how it is to be read."""

    wrapped: Iterable[Any]
    batch_size: int
    drop_last: bool
    self_sharding: SelfSharding
    workers: int
    ranks: int

    def __len__(self) -> int:
        try:
            return len(self.wrapped)  # type: ignore[arg-type]
        except (TypeError, RuntimeError):  # The latter is Paddle's way to say so.
            raise TypeError(f"a {type(self.wrapped).__name__} has no length") from None

    @property
    def runs_user_code(self) -> bool:
        return True

    def fingerprint(self) -> str:
        """A place in it means something only for the same way of sharing it out."""
        kind = type(self.wrapped).__name__
        return f"{kind} in batches of {self.batch_size} on {self.ranks} x {self.workers} workers"

    def describe(self, index: int) -> str:
        return f"the {type(self.wrapped).__name__}"

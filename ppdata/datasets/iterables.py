"""Data sets that can only be iterated over."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from ppdata.datasets.base import Dataset

SelfSharding = Literal["auto", "none", "workers", "ranks", "both"]


def is_iterable_style(dataset: Any) -> bool:
    """Paddle's and PyTorch's IterableDataset have a `__getitem__`, which only raises."""
    is_declared = any(kind.__name__ == "IterableDataset" for kind in type(dataset).__mro__)
    return is_declared or (isinstance(dataset, Iterable) and not hasattr(dataset, "__getitem__"))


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

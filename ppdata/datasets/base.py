"""What the loader needs of a data set, and how any other map-style data set provides it."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ppdata.datasets.files import FileList
from ppdata.errors import DataError
from ppdata.geometry import Size
from ppdata.image.lazy import Image
from ppdata.ops.base import UserOp
from ppdata.ops.chain import Chain
from ppdata.ops.context import Context, context_alone
from ppdata.registry import is_builtin


class Dataset:
    """A map-style data set whose items hold lazy images.

    Its arrays are read-only, because forked workers would not see a change to them. Assigning
    an attribute is seen: the workers start anew.
    """

    revision = 0

    def __len__(self) -> int:
        raise NotImplementedError

    def item(self, index: int, context: Context) -> Any:
        """One sample: a tuple of fields, or a single one. An Image among them becomes CHW."""
        raise NotImplementedError

    def __getitem__(self, index: int) -> Any:
        return self._alone(index)

    def _alone(self, index: int, size: Size | None = None) -> Any:
        return _render(self.item(range(len(self))[operator.index(index)], context_alone(size)))

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, np.ndarray) and is_builtin(self):
            value = value.view()
            value.flags.writeable = False
        super().__setattr__(name, value)
        super().__setattr__("revision", self.revision + 1)

    def __setstate__(self, fields: dict[str, Any]) -> None:
        for name, value in fields.items():  # Copied arrays are writable again.
            Dataset.__setattr__(self, name, value)

    def describe(self, index: int) -> str:
        """What to call a sample in an error: its file, if it has one."""
        return f"sample {index}"

    def class_labels(self) -> np.ndarray | None:
        """Each sample's class, if it has exactly one."""
        return None

    def parts(self) -> Sequence[Dataset]:
        """The data sets that this one is made of."""
        return ()

    def file_lists(self) -> list[FileList]:
        """All files that `item` may open, here and in the parts."""
        own = [value for value in vars(self).values() if isinstance(value, FileList)]
        return own + [files for part in self.parts() for files in part.file_lists()]

    def chains(self) -> list[Chain]:
        """All op chains, here and in the parts."""
        own = [value for value in vars(self).values() if isinstance(value, Chain)]
        return own + [chain for part in self.parts() for chain in part.chains()]

    @property
    def runs_user_code(self) -> bool:
        return (
            not is_builtin(self)
            or any(chain.runs_user_code for chain in self.chains())
            or any(part.runs_user_code for part in self.parts())
        )

    def revisions(self) -> list[Any]:
        return [self.revision, *(part.revisions() for part in self.parts())]

    def fingerprint(self) -> str:
        """Differs between data sets with other samples. Moving the root folder keeps it."""
        digest = hashlib.sha256(b"%d" % len(self))
        for content in self._identifying_bytes():
            digest.update(content)
        if (labels := self.class_labels()) is not None:
            digest.update(np.ascontiguousarray(labels, "<i8").data)
        return digest.hexdigest()[:32]

    def _identifying_bytes(self) -> list[Any]:
        if parts := self.parts():
            return [part.fingerprint().encode() for part in parts]
        return [files.packed_names for files in self.file_lists()]

    def check_labels(self, class_num: int) -> None:
        for part in self.parts():
            part.check_labels(class_num)
        if (labels := self.class_labels()) is None:
            return
        outside = np.flatnonzero((labels < 0) | (labels >= class_num))
        if outside.size:
            first = int(outside[0])
            raise DataError(
                f"{outside.size:,} of {len(labels):,} labels are outside 0 to {class_num - 1} "
                f"(class_num is {class_num}); the first is {labels[first]}, of {self.locate(first)}"
            )

    def locate(self, index: int) -> str:
        """Like `describe`, with the place where the sample is listed. It may be slow."""
        return self.describe(index)


def is_overridden(dataset: Any, method: str) -> bool:
    return not getattr(type(dataset), method).__module__.startswith("ppdata.")


class OpList:
    """An attribute that shows a chain's ops as a tuple. Assigning an op list replaces the chain."""

    def __init__(self, chain_name: str, key: str) -> None:
        self._chain_name, self._key = chain_name, key

    def __get__(self, dataset: Any, owner: type | None = None) -> Any:
        if dataset is None:
            return self
        ops = getattr(dataset, self._chain_name).ops
        return tuple(op.wrapped if isinstance(op, UserOp) else op for op in ops)

    def __set__(self, dataset: Any, entries: Any) -> None:
        setattr(dataset, self._chain_name, Chain(entries, self._key))


class Rows(Sequence[Any]):
    """A read-only list whose rows are made on demand."""

    def __init__(self, count: int, row: Callable[[int], Any]) -> None:
        self._numbers, self._row = range(count), row

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        numbers = self._numbers[index]
        return list(map(self._row, numbers)) if isinstance(index, slice) else self._row(numbers)


def _render(item: Any) -> Any:
    if isinstance(item, tuple):
        return tuple(map(_render, item))
    return item.write_planes() if isinstance(item, Image) else item


class UserDataset(Dataset):
    """A user's data set: anything with `__len__` and `__getitem__`, or a subclass of ours."""

    def __init__(self, wrapped: Any) -> None:
        self.wrapped = wrapped

    def __len__(self) -> int:
        return len(self.wrapped)

    def item(self, index: int, context: Context) -> Any:
        if not self._keeps_getitem():
            context.before_user_code()
            return self.wrapped[(*context.size, index) if context.size else index]
        if is_overridden(self.wrapped, "item"):
            context.before_user_code()
        return self.wrapped.item(index, context)

    def _keeps_getitem(self) -> bool:
        """Whether `item` gives the same as `__getitem__`, which it does faster."""
        return isinstance(self.wrapped, Dataset) and not is_overridden(self.wrapped, "__getitem__")

    def check_labels(self, class_num: int) -> None:
        if self._keeps_getitem():  # Otherwise `labels` need not be what the items hold.
            self.wrapped.check_labels(class_num)

    def fingerprint(self) -> str:
        is_ours = isinstance(self.wrapped, Dataset)
        return self.wrapped.fingerprint() if is_ours else super().fingerprint()

    def parts(self) -> Sequence[Dataset]:
        return [self.wrapped] if isinstance(self.wrapped, Dataset) else []

    @property
    def runs_user_code(self) -> bool:
        return True

    def describe(self, index: int) -> str:
        if isinstance(self.wrapped, Dataset) and isinstance(index, int):
            return self.wrapped.describe(index)
        return super().describe(index)

    def class_labels(self) -> np.ndarray | None:
        return self.wrapped.class_labels() if isinstance(self.wrapped, Dataset) else None


def as_classes(labels: Any, count: int) -> np.ndarray | None:
    """The labels as an array, if they are one integer for each of `count` samples."""
    try:
        labels = np.asarray(labels)
    except ValueError:  # Rows of different lengths.
        return None
    return labels if labels.shape == (count,) and labels.dtype.kind in "iu" else None


def as_dataset(dataset: Any) -> Dataset:
    return dataset if isinstance(dataset, Dataset) and is_builtin(dataset) else UserDataset(dataset)

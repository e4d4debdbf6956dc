"""Collating a list of ready items, field by field, with padding where it is asked for."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from typing import Any, Literal

import numpy as np

from ppdata.errors import DataError
from ppdata.loader.collate import as_column, as_numpy
from ppdata.loader.slots import LARGE_BYTES
from ppdata.params import Checked

Allocate = Callable[[tuple[int, ...], np.dtype], np.ndarray]
Path = tuple[Any, ...]

_SCALARS = frozenset({int, float, bool, str})
_CONTAINERS = frozenset({tuple, list, dict})

_HINT = "to pad it or keep a list, pass collate_fn=ppdata.Collate(pad=[...]) or (as_list=[...])"


@dataclass(eq=False)
class DataContainer:
    """Wraps one field of an item to say how it is collated.

    In a batch, `data` is a list of chunks: one, unless `samples_per_gpu` is set.

    Args:
        stack: Whether a chunk is one array, or the list of the values.
        pad_dims: How many of the last axes are padded with `pad_value`; -1 is all, None is none.
        cpu_only: Keep the values as they are, in a list and off the device.
    """

    data: Any
    stack: bool = True
    pad_value: float = 0
    pad_dims: Literal[-1, 1, 2, 3] | None = -1
    cpu_only: bool = False

    def __post_init__(self) -> None:
        if self.pad_dims not in (None, -1, 1, 2, 3):
            raise DataError(f"pad_dims must be None, -1, 1, 2 or 3, got {self.pad_dims!r}")
        if self.cpu_only:
            self.stack, self.pad_dims = False, None

    def __len__(self) -> int:
        return len(self.data)


@dataclass(frozen=True)
class Collate(Checked):
    """A `collate_fn` that stacks arrays, tensors and numbers, and lists everything else.

    Dicts, tuples and lists are collated entry by entry. A field is named by its key in a dict, or
    by its position in the item.

    Args:
        pad: The fields to pad at the end of each axis to the batch's largest, or True for all
            arrays. A named field may also be a list of numbers.
        pad_value: One value, or one for each named field.
        as_list: The fields to leave as lists.
        samples_per_gpu: The samples in one chunk of a DataContainer; -1 is all.
        join_lists: Take a list to hold several samples, and join the lists into a longer batch.
    """

    pad: bool | tuple[str | int, ...] = False
    pad_value: int | float | Mapping[str | int, int | float] = 0
    as_list: tuple[str | int, ...] = ()
    samples_per_gpu: int = -1
    join_lists: bool = False

    def __call__(self, items: Sequence[Any], allocate: Allocate = np.empty) -> Any:
        return self._column(items, (), allocate)

    def _column(self, values: Sequence[Any], path: Path, allocate: Allocate) -> Any:
        first = values[0]
        name = path[-1] if len(path) == 1 or (path and isinstance(path[-1], str)) else None
        if name in self.as_list:
            return list(values)
        if isinstance(first, DataContainer):
            return self._chunks(values, path, allocate)
        is_named = not isinstance(self.pad, bool) and name in self.pad
        kind = type(first)
        if kind in _SCALARS and not is_named:
            return as_column(list(values))
        if is_named or (kind not in _CONTAINERS and _is_array(as_numpy(first))):
            fill = self.pad_value
            fill = fill if isinstance(fill, int | float) else fill.get(name, 0)  # type: ignore[arg-type]
            return _stack(values, path, allocate, -1 if is_named or self.pad is True else 0, fill)
        if isinstance(first, list) and self.join_lists:
            joined = [sample for value in values for sample in value]
            return self._column(joined, path, allocate) if joined else []
        if isinstance(first, tuple | list | Mapping):
            return self._entries(values, path, allocate)
        return as_column(list(values))

    def _entries(self, values: Sequence[Any], path: Path, allocate: Allocate) -> Any:
        first = values[0]
        is_mapping = not isinstance(first, tuple | list)
        try:
            columns = _by_key(values) if is_mapping else _by_position(values)
        except (KeyError, ValueError):
            raise DataError(f"{_name(path)} has other entries in another item; {_HINT}") from None
        batch = {key: self._column(column, (*path, key), allocate) for key, column in columns}
        if hasattr(first, "_fields"):
            return type(first)(*batch.values())
        if isinstance(first, dict) and type(first) is not dict:
            own = copy.copy(first)
            own.update(batch)
            return own
        return batch if is_mapping else list(batch.values())

    def _chunks(self, values: Sequence[Any], path: Path, allocate: Allocate) -> DataContainer:
        if not all(isinstance(value, DataContainer) for value in values):
            raise DataError(f"{_name(path)} is a DataContainer in only some items")
        first, data = values[0], [value.data for value in values]
        size = self.samples_per_gpu if self.samples_per_gpu > 0 else len(data)
        chunks: list[Any] = [data[start : start + size] for start in range(0, len(data), size)]
        if first.stack:
            axes = first.pad_dims or 0
            chunks = [_stack(chunk, path, allocate, axes, first.pad_value) for chunk in chunks]
        return DataContainer(chunks, first.stack, first.pad_value, first.pad_dims, first.cpu_only)


def collate(batch: Sequence[Any], samples_per_gpu: int = -1) -> Any:
    """nncore's collation: an item that is a list holds several samples."""
    return Collate(samples_per_gpu=samples_per_gpu, join_lists=True)(batch)


default_collate = Collate()


def _by_key(values: Sequence[Any]) -> list[tuple[Any, Sequence[Any]]]:
    if not _all_are(values, Mapping) or len(set(map(len, values))) > 1:
        raise ValueError
    return [(key, list(map(itemgetter(key), values))) for key in values[0]]


def _by_position(values: Sequence[Any]) -> list[tuple[Any, Sequence[Any]]]:
    if not _all_are(values, tuple | list):
        raise ValueError
    return list(enumerate(zip(*values, strict=True)))


def _all_are(values: Sequence[Any], wanted: Any) -> bool:
    return all(issubclass(kind, wanted) for kind in set(map(type, values)))


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biufc"


def _name(path: Path) -> str:
    return "item" + "".join(f"[{key!r}]" for key in path)


def _stack_alike(values: Sequence[Any], allocate: Allocate) -> np.ndarray | None:
    """The usual case in one call. None leaves it to the checks, which say what is wrong."""
    first = values[0]
    if type(first) is not np.ndarray:
        return None
    with suppress(ValueError, TypeError, AttributeError):
        if first.nbytes * len(values) < LARGE_BYTES:
            stacked = np.array(values)
            return stacked if _is_array(stacked) else None
        if first.ndim and len(set(map(attrgetter("shape", "dtype"), values))) == 1:
            out = allocate((len(values), *first.shape), first.dtype)
            np.concatenate(values, out=out.reshape(-1, *first.shape[1:]))
            return out
    return None


def _stack(
    values: Sequence[Any], path: Path, allocate: Allocate, padded_axes: int, fill: float
) -> np.ndarray:
    if not padded_axes and (stacked := _stack_alike(values, allocate)) is not None:
        return stacked
    arrays = [np.asarray(as_numpy(value)) for value in values]
    # An empty list has neither the type nor the axes of the others.
    telling = [a for a, v in zip(arrays, values, strict=True) if a.size or type(v) is not list]
    telling = telling if telling and padded_axes else arrays
    shapes, dtypes = {array.shape for array in telling}, {array.dtype for array in telling}
    if any(dtype.kind not in "biufc" for dtype in dtypes):
        raise DataError(f"{_name(path)} cannot be stacked: not all of its values are numbers")
    fixed = slice(0 if padded_axes < 0 else -padded_axes or None)
    if len({(len(shape), shape[fixed]) for shape in shapes}) > 1:
        shown = " and ".join(map(str, sorted(shapes)[:4]))
        hint = "which padding cannot make equal" if padded_axes else _HINT
        raise DataError(f"{_name(path)} has the shapes {shown}; {hint}")
    largest, dtype = tuple(map(max, zip(*shapes, strict=True))), np.result_type(*dtypes)
    if padded_axes and dtype.kind in "biu" and np.array(fill).astype(dtype) != fill:
        raise DataError(f"{_name(path)} is {dtype}, which cannot hold the pad_value {fill}")
    out = allocate((len(arrays), *largest), dtype)
    for row, array in enumerate(arrays):
        if array.shape == largest:
            out[row] = array
        else:
            out[row] = fill
            if array.size:
                out[row][tuple(slice(side) for side in array.shape)] = array
    return out

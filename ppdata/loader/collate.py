"""Samples to batches: arrays go straight into the rows of a slot, the rest travels by message."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ppdata.errors import DataError
from ppdata.image.lazy import Image
from ppdata.loader.slots import Slot, Stored, place_after

_SCALARS = frozenset({int, float, bool, str, bytes, np.int64, np.int32, np.float32, np.float64})
_LEAVES = _SCALARS | {Image, np.ndarray}
_NUMBERS = (int, float, complex, np.number, np.bool_)
_SAME_SHAPE_HINT = "the samples of a batch must be alike, so end the op list with a fixed size"


class Collated(NamedTuple):
    """A batch, or some rows of one."""

    structure: Any
    """A sample's lists and dicts, with None for each leaf."""
    columns: list[Any]
    """For each leaf: its place in the slot, or the values themselves."""

    def nest(self, fetch: Callable[[Stored], np.ndarray]) -> Any:
        """The batch in the shape of one sample."""
        values = (fetch(column) if type(column) is Stored else column for column in self.columns)
        return _nest(self.structure, values)

    @property
    def last_stored(self) -> Stored | None:
        return max((column for column in self.columns if type(column) is Stored), default=None)


def _map_sorted(mapping: Mapping[Any, Any], convert: Callable[[Any], Any]) -> dict[Any, Any]:
    """Visit the keys in sorted order, since samples may hold them in any, and keep their order."""
    result = dict.fromkeys(mapping)
    for key in sorted(mapping, key=str):
        result[key] = convert(mapping[key])
    return result


def as_numpy(value: Any) -> Any:
    """A tensor or a PIL image as an array. Anything else is returned."""
    if type(value) in _LEAVES or isinstance(value, np.generic):
        return value
    if hasattr(value, "numpy"):
        if str(getattr(value, "dtype", "")).endswith("bfloat16"):  # NumPy would see integers.
            value = value.float() if hasattr(value, "float") else value.astype("float32")
        return value.numpy()
    return np.asarray(value) if hasattr(value, "__array_interface__") else value


def _flatten(item: Any, leaves: list[Any]) -> Any:
    if type(item) not in _LEAVES:
        if isinstance(item, (tuple, list)):
            if _LEAVES.issuperset(map(type, item)):
                leaves += item
                return [None] * len(item)
            return [_flatten(value, leaves) for value in item]
        if isinstance(item, Mapping):
            return _map_sorted(item, lambda value: _flatten(value, leaves))
        item = as_numpy(item)
    leaves.append(item)
    return None


def _nest(structure: Any, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    if isinstance(structure, dict):
        return _map_sorted(structure, lambda value: _nest(value, leaves))
    return [_nest(value, leaves) for value in structure]


class RowWriter:
    """Writes some rows of a batch of `count` samples. The first row decides the layout."""

    def __init__(self, slot: Slot, count: int) -> None:
        self._slot, self._count = slot, count
        self._structure: Any = None
        self._columns: list[Any] | None = None
        self._views: dict[int, np.ndarray] = {}
        self._last: Stored | None = None
        self._row = self._leaf = 0

    def write(self, row: int, item: Any) -> None:
        """Write a row. If an image turns out bad, the same row can be written again."""
        leaves: list[Any] = []
        structure = _flatten(item, leaves)
        if self._columns is None:
            self._structure, self._columns = structure, [[] for _ in leaves]
        elif structure != self._structure:
            raise DataError(f"its fields are {structure}, and another sample's {self._structure}")
        self._row = row
        values = []
        for self._leaf, leaf in enumerate(leaves):
            if type(leaf) is Image:
                leaf.write_planes(self._allocate)
            elif isinstance(leaf, np.ndarray) and leaf.ndim and leaf.dtype.kind in "biufc":
                self._allocate(leaf.shape, leaf.dtype)[...] = leaf
            else:
                values.append((self._columns[self._leaf], leaf))
        for column, value in values:
            if type(column) is Stored:
                raise DataError(f"{value!r:.50} stands where another sample has an array")
            column.append(value)

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        view = self._views.get(self._leaf)
        if view is None:
            assert self._columns is not None
            if self._columns[self._leaf]:
                raise DataError("an array stands where another sample has a single value")
            self._last = place_after(self._last, (self._count, *shape), np.dtype(dtype))
            self._columns[self._leaf] = self._last
            view = self._views[self._leaf] = self._slot.view(self._last)
        out = view[self._row]
        if out.shape != shape or out.dtype != dtype:
            raise DataError(
                f"it is {dtype} {shape}, and another sample {out.dtype} {out.shape}; "
                + _SAME_SHAPE_HINT
            )
        return out

    def collated(self) -> Collated:
        # NumPy's scalars are slow to pickle one by one.
        columns = [
            as_column(column) if type(column) is list else column for column in self._columns or []
        ]
        return Collated(self._structure, columns)


def as_column(values: Sequence[Any]) -> Any:
    """Numbers as one array. Other values are returned."""
    if all(issubclass(kind, _NUMBERS) for kind in set(map(type, values))) or all(
        isinstance(v, _NUMBERS) or (type(v) is np.ndarray and not v.ndim) for v in values
    ):
        array = np.array(values)
        if array.dtype.kind != "i" and all(type(value) is int for value in values):
            raise DataError(f"{max(values, key=abs)} does not fit int64; give it as a string")
        # On Windows, NumPy 1 makes int32 of Python's integers.
        return array.astype(np.int64) if type(values[0]) is int and array.dtype == "i4" else array
    return values


def join(parts: Sequence[Collated]) -> Collated:
    """Put together the rows that several workers wrote."""
    first = parts[0]
    if len(parts) == 1:
        return first
    for part in parts:
        if _layout(part) != _layout(first):
            raise DataError(f"{_layout(first)} and {_layout(part)} differ; {_SAME_SHAPE_HINT}")
    columns: list[Any] = []
    for pieces in zip(*(part.columns for part in parts), strict=True):
        if type(pieces[0]) is Stored:
            columns.append(pieces[0])
        elif all(type(piece) is np.ndarray for piece in pieces):
            columns.append(np.concatenate(pieces))
        else:
            columns.append([value for piece in pieces for value in piece])
    return Collated(first.structure, columns)


def _layout(part: Collated) -> Any:
    def describe(column: Any) -> str:
        return f"{column.dtype} {column.shape[1:]}" if type(column) is Stored else "value"

    return _nest(part.structure, map(describe, part.columns))


def rework(batch: Collated, slot: Slot, change: Callable[[list[Any]], list[Any]]) -> Collated:
    """Pass a batch's fields through `change`. Arrays that it changed in place are not copied."""
    views: list[tuple[np.ndarray, Stored]] = []

    def fetch(stored: Stored) -> np.ndarray:
        views.append((slot.view(stored), stored))
        return views[-1][0]

    fields = batch.nest(fetch)
    last = batch.last_stored
    columns = []
    for field in change(fields if isinstance(fields, list) else [fields]):
        column = next((stored for view, stored in views if view is field), field)
        if isinstance(column, np.ndarray) and column.dtype.kind in "biufc":
            column = last = place_after(last, field.shape, field.dtype)
            slot.view(last)[...] = field
        columns.append(column)
    return Collated([None] * len(columns), columns)

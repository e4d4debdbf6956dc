"""Moving whatever a `collate_fn` returns: large arrays through the slot, the rest by message."""

from __future__ import annotations

import copy
import copyreg
import io
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from ppdata.loader.collate import Collated, as_numpy
from ppdata.loader.slots import LARGE_BYTES, Slot, Stored, place_after
from ppdata.loader.stacking import DataContainer

_PLAIN = frozenset({int, float, bool, str, bytes, type(None)})


def map_leaves(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Rebuild nested lists, tuples, dicts, namespaces and DataContainers. Scalars stay as is."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is np.ndarray:
        return convert(value)
    if kind is list or kind is tuple:
        if value and type(value[0]) in _PLAIN and _PLAIN.issuperset(map(type, value)):
            return kind(value)
        return kind([map_leaves(entry, convert) for entry in value])
    if isinstance(value, dict):
        result = {} if kind is dict else copy.copy(value)
        for key, entry in value.items():
            result[key] = map_leaves(entry, convert)
        return result
    if isinstance(value, tuple) and hasattr(value, "_make") and kind is not Stored:
        return kind._make([map_leaves(entry, convert) for entry in value])
    if isinstance(value, SimpleNamespace):
        namespace = copy.copy(value)
        vars(namespace).update(map_leaves(vars(value), convert))
        return namespace
    if kind is DataContainer and not value.cpu_only:
        return replace(value, data=map_leaves(value.data, convert))
    return convert(value)


@dataclass
class _Pickled:
    """Any other object, less the large arrays inside it."""

    data: bytes
    buffers: list[Stored]


class Packed(Collated):
    """Its structure is the batch itself, in which places in the slot stand for large arrays."""

    def nest(self, fetch: Callable[[Stored], np.ndarray]) -> Any:
        def restore(leaf: Any) -> Any:
            if type(leaf) is _Pickled:
                return pickle.loads(leaf.data, buffers=map(fetch, leaf.buffers))
            return fetch(leaf) if type(leaf) is Stored else leaf

        return map_leaves(self.structure, restore)


class Ready(Collated):
    """Its structure is the batch itself, with nothing in the slot."""

    def nest(self, fetch: Callable[[Stored], np.ndarray]) -> Any:
        return self.structure


class Packer:
    """Packs one batch. If it `travels`, it is going to be pickled."""

    def __init__(self, slot: Slot, travels: bool) -> None:
        self._slot, self._travels = slot, travels
        self._places: list[Stored] = []
        self._has_pickled = False
        self._allocated: dict[int, tuple[np.ndarray, Stored]] = {}

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        """An array that `pack` need not copy."""
        place = place_after(self._places[-1] if self._places else None, shape, dtype)
        if place.nbytes < LARGE_BYTES:
            return np.empty(shape, dtype)
        self._places.append(place)
        view = self._slot.view(place)
        self._allocated[id(view)] = view, place
        return view

    def pack(self, batch: Any) -> Collated:
        structure = map_leaves(batch, self._leaf)
        return (Packed if self._places or self._has_pickled else Ready)(structure, self._places)

    def _leaf(self, leaf: Any) -> Any:
        if id(leaf) in self._allocated:
            return self._allocated[id(leaf)][1]
        paddle = sys.modules.get("paddle")
        if paddle and isinstance(leaf, paddle.Tensor):
            leaf = as_numpy(leaf)
        if type(leaf) in (np.ndarray, np.memmap) and leaf.dtype.kind in "biufc":
            # Small ones are copied too: the data set may own them.
            return self._store(leaf) if leaf.nbytes >= LARGE_BYTES else np.array(leaf, order="C")
        if not self._travels or isinstance(leaf, np.generic):
            return leaf
        return self._pickle(leaf, paddle)

    def _store(self, array: np.ndarray) -> Stored:
        self.allocate(array.shape, array.dtype)[...] = array
        return self._places[-1]

    def _pickle(self, thing: Any, paddle: Any) -> _Pickled:
        file, buffers, self._has_pickled = io.BytesIO(), [], True

        def stays_in_message(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes < LARGE_BYTES:
                return True
            buffers.append(self._store(np.frombuffer(buffer.raw(), np.uint8)))
            return False

        pickler = pickle.Pickler(file, 5, buffer_callback=stays_in_message)
        if paddle:
            tensors = {paddle.Tensor: lambda tensor: (paddle.to_tensor, (tensor.numpy(),))}
            pickler.dispatch_table = copyreg.dispatch_table | tensors
        pickler.dump(thing)
        return _Pickled(file.getvalue(), buffers)

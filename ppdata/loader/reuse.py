"""Data sets that fill the same array or dict for each item would give batches of equal rows."""

import zlib
from contextlib import suppress
from typing import Any

import numpy as np

from ppdata.loader.collate import as_numpy
from ppdata.loader.packing import map_leaves

WATCHED_ITEMS = 4


def checksum_of(item: Any) -> int:
    """Of an item's numbers, strings, arrays and tensors. Of other objects only the type counts."""
    return zlib.crc32(ascii(map_leaves(item, _summary)).encode())


def _summary(leaf: Any) -> Any:
    if _is_tensor(leaf):
        with suppress(TypeError, RuntimeError):  # It is sparse, or needs gradients.
            leaf = as_numpy(leaf)
    if isinstance(leaf, np.ndarray | np.generic) and not leaf.dtype.hasobject:
        return zlib.crc32(leaf.tobytes())
    return type(leaf).__name__


def _is_tensor(leaf: Any) -> bool:
    return hasattr(type(leaf), "numpy") and hasattr(type(leaf), "clone")


def _copied(leaf: Any) -> Any:
    if isinstance(leaf, np.ndarray):
        return leaf.copy("K")
    return leaf.clone() if _is_tensor(leaf) else leaf


class Keeper:
    """Copies the first items, and all later ones if the data set has overwritten any of those."""

    def __init__(self) -> None:
        self.copies = True
        self._watched: list[tuple[Any, int]] | None = []

    def keep(self, item: Any) -> Any:
        """The item as it is now, for as long as its batch is being made."""
        if (watched := self._watched) is not None:
            if len(watched) < WATCHED_ITEMS:
                watched.append((item, checksum_of(item)))
            else:
                self.copies = any(checksum_of(old) != checksum for old, checksum in watched)
                self._watched = None
        return map_leaves(item, _copied) if self.copies else item

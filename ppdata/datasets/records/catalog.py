"""Named lists of records, and what is known about them, as in detectron2."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ppdata.errors import ConfigError, unknown_name


class UnknownDatasetError(ConfigError, KeyError):
    """No data set has this name."""


class _Catalog:
    def __init__(self) -> None:
        self._entries: dict[str, Any] = {}

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.list())

    def list(self) -> builtins.list[str]:
        return [*self._entries]

    def remove(self, name: str) -> None:
        self._find(name)
        del self._entries[name]

    def clear(self) -> None:
        self._entries.clear()

    def _find(self, name: str) -> Any:
        if name not in self._entries:
            raise UnknownDatasetError(unknown_name("data set", name, self._entries))
        return self._entries[name]


class _DatasetCatalog(_Catalog):
    """For each name, a function that gives the records."""

    def register(self, name: str, func: Callable[[], Any]) -> None:
        if not callable(func):
            raise ConfigError(f"expected a function that gives the records, got {func!r:.80}", name)
        if name in self:
            raise ConfigError(f"{name!r} is registered already; DatasetCatalog.remove frees a name")
        self._entries[name] = func

    def get(self, name: str) -> Any:
        """Call the name's function, each time anew."""
        return self._find(name)()


class Metadata:
    """Attributes that keep their first value."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __getattr__(self, key: str) -> Any:
        known = ", ".join(vars(self))
        raise AttributeError(f"the metadata of {self.get('name')!r} has no {key!r}, only {known}")

    def __setattr__(self, key: str, value: Any) -> None:
        first = vars(self).setdefault(key, value)
        if not _equal(first, value):
            problem = f"it is {first!r:.200}, and cannot be changed to {value!r:.200}"
            raise ConfigError(problem, f"{self.name}.{key}")

    def set(self, **values: Any) -> Metadata:
        for key, value in values.items():
            setattr(self, key, value)
        return self

    def get(self, key: str, default: Any = None) -> Any:
        return vars(self).get(key, default)

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))


def _equal(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return list(first) == list(second)
    return first is second or bool(first == second)


class _MetadataCatalog(_Catalog):
    def get(self, name: str) -> Metadata:
        """The name's metadata, which starts empty."""
        return self._entries.setdefault(name, Metadata(name))


DatasetCatalog = _DatasetCatalog()
MetadataCatalog = _MetadataCatalog()

"""Numba kernels that are compiled once: cached on disk, and loaded before workers fork."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numba
from numba import types


def array(dtype: Any, ndim: int, layout: str = "C", *, writable: bool = False) -> Any:
    """An array type for a kernel's signature. A read-only type takes writable arrays too."""
    return types.Array(dtype, ndim, layout, readonly=not writable)


class Kernel:
    """A function that is compiled for its declared signatures only, when first needed."""

    def __init__(self, function: Callable[..., Any], signatures: Sequence[Any]) -> None:
        self._function = function
        self._signatures = list(signatures)
        self._compiled: Callable[..., Any] | None = None
        self.__doc__ = function.__doc__

    def __call__(self, *arguments: Any) -> Any:
        return (self._compiled or self.load())(*arguments)

    def load(self) -> Callable[..., Any]:
        with _loading:
            if self._compiled is None:
                try:
                    self._compiled = self._compile(cache=True)
                except (RuntimeError, OSError):  # Numba found no folder that it can write to.
                    self._compiled = self._compile(cache=False)
            return self._compiled

    def _compile(self, cache: bool) -> Callable[..., Any]:
        compiler = numba.njit(self._signatures, cache=cache, nogil=True, error_model="numpy")
        return compiler(self._function)


_loading = threading.RLock()
_kernels: list[Kernel] = []


def kernel(*signatures: Any) -> Callable[[Callable[..., Any]], Kernel]:
    """Declare a kernel. Keep its helpers in its own file: Numba's cache watches only that one."""

    def declare(function: Callable[..., Any]) -> Kernel:
        _kernels.append(Kernel(function, signatures))
        return _kernels[-1]

    return declare


def load_kernels() -> None:
    """Load every kernel now, so that forked workers inherit them instead of each compiling."""
    for declared in _kernels:
        declared.load()

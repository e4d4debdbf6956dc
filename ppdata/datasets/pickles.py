"""Reading pickled data sets and weights without running what they name."""

import codecs
import pickle
from collections import OrderedDict
from collections.abc import Callable
from typing import IO, Any, ClassVar

import numpy as np

from ppdata.errors import DataError

MAX_PICKLE_BYTES = 2 << 30


def _dtype(code: Any, *_: Any) -> np.dtype:
    dtype = np.dtype(code, copy=True)
    if dtype.kind not in "biuf":
        raise pickle.UnpicklingError(f"it holds an array of {dtype}, and only numbers are allowed")
    return dtype


def _from_buffer(data: Any, dtype: Any, shape: Any, order: Any = "C") -> np.ndarray:
    if not isinstance(data, bytes | bytearray):  # An array's memory could be freed under the view.
        raise pickle.UnpicklingError(f"an array made of a {type(data).__name__} is not allowed")
    return np.frombuffer(data, _dtype(dtype)).reshape(shape, order=order)


def _latin1(text: str, encoding: str) -> bytes:
    return codecs.latin_1_encode(text)[0]


# Stand-ins, since NumPy's own constructors can be made to treat a file's bytes as pointers.
_ALLOWED = {
    ("numpy", "dtype"): _dtype,
    ("numpy", "ndarray"): None,
    ("numpy.core.multiarray", "_reconstruct"): lambda *_: np.empty(0, np.uint8),
    ("numpy.core.multiarray", "scalar"): lambda dtype, data: _from_buffer(data, dtype, 1)[0],
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
    ("collections", "OrderedDict"): OrderedDict,
    ("_codecs", "encode"): _latin1,
    ("__builtin__", "bytes"): lambda: b"",  # How protocol 2 spells an empty array's data.
}


class _Unpickler(pickle._Unpickler):
    """The one in Python: in C, a few bytes can size a table, and any state reaches any object."""

    stack: list[Any]
    read: Callable[[int], bytes]

    def find_class(self, module: str, name: str) -> Any:
        key = module.replace("numpy._core", "numpy.core"), name
        if key not in _ALLOWED:
            raise pickle.UnpicklingError(f"it names {module}.{name}, which is not allowed")
        return _ALLOWED[key]

    def _set_state(self) -> None:
        state, target = self.stack.pop(), self.stack[-1]
        if isinstance(target, np.dtype):  # Only the byte order: the rest can make it hold pointers.
            target.__setstate__((3, state[1], None, None, None, -1, -1, 0))  # type: ignore[attr-defined]
        elif isinstance(target, np.ndarray) and not target.size:  # Filled once, so no view dangles.
            target.__setstate__(state)
        else:
            raise pickle.UnpicklingError(f"changing a {type(target).__name__} is not allowed")

    def _load_bytearray(self) -> None:
        """Take memory for the bytes that are there, not for those that the file announces."""
        self.stack.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    dispatch: ClassVar[dict[int, Any]] = pickle._Unpickler.dispatch | {
        pickle.BUILD[0]: _set_state,
        pickle.BYTEARRAY8[0]: _load_bytearray,
    }


def unpickle(file: IO[bytes], encoding: str) -> Any:
    """Built-in containers, numbers, text and arrays of numbers. `encoding` is as in `pickle`."""
    try:
        return _Unpickler(file, encoding=encoding).load()
    except pickle.UnpicklingError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise pickle.UnpicklingError(f"it is damaged ({error!r:.200})") from None


def read_pickle(file: IO[bytes], size: int, name: str) -> Any:
    """A data set's pickle of `size` bytes. Python 2's strings are bytes."""
    if size > MAX_PICKLE_BYTES:
        raise DataError(f"{name} is larger than the limit of {MAX_PICKLE_BYTES:,} bytes")
    try:
        return unpickle(file, "bytes")
    except pickle.UnpicklingError as error:
        raise DataError(f"cannot read {name}: {error}") from None

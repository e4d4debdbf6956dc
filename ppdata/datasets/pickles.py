"""Reading pickled data sets without running what they name."""

import codecs
import pickle
from typing import IO, Any

import numpy as np

from ppdata.errors import DataError

MAX_PICKLE_BYTES = 2 << 30


def _dtype(code: Any, *_: Any) -> np.dtype:
    dtype = np.dtype(code, copy=True)
    if dtype.kind not in "biuf":
        raise pickle.UnpicklingError(f"it holds an array of {dtype}, and only numbers are allowed")
    return dtype


def _latin1(text: str, encoding: str) -> bytes:
    return codecs.latin_1_encode(text)[0]


# Stand-ins, since NumPy's own constructors can be made to treat a file's bytes as pointers.
_ALLOWED = {
    ("numpy", "dtype"): _dtype,
    ("numpy", "ndarray"): None,
    ("numpy.core.multiarray", "_reconstruct"): lambda *_: np.empty(0, np.uint8),
    ("numpy.core.multiarray", "scalar"): lambda dtype, data: np.frombuffer(data, _dtype(dtype))[0],
    ("numpy.core.numeric", "_frombuffer"): lambda data, dtype, shape, order: np.frombuffer(
        data, _dtype(dtype)
    ).reshape(shape, order=order),
    ("_codecs", "encode"): _latin1,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = module.replace("numpy._core", "numpy.core"), name
        if key not in _ALLOWED:
            raise pickle.UnpicklingError(f"it names {module}.{name}, which is not allowed")
        return _ALLOWED[key]


def read_pickle(file: IO[bytes], size: int, name: str) -> Any:
    """Built-in containers, numbers, text and arrays of numbers. Python 2's strings are bytes."""
    if size > MAX_PICKLE_BYTES:
        raise DataError(f"{name} is larger than the limit of {MAX_PICKLE_BYTES:,} bytes")
    try:
        return _Unpickler(file, encoding="bytes").load()
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise DataError(f"cannot read {name}: {error}") from None

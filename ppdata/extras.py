"""Imports of the libraries that are installed as extras."""

from collections.abc import Iterator
from contextlib import contextmanager

from ppdata.errors import MissingDependencyError

_PACKAGES = {
    "cv2": "opencv-python-headless (or opencv-python)",
    "paddle": "paddlepaddle (or paddlepaddle-gpu)",
    "nvidia": "nvidia-dali-cuda120",
    "nvidia.dali": "nvidia-dali-cuda120",
}


@contextmanager
def explain_missing_extra() -> Iterator[None]:
    """Turn a failed import of an extra into an error that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _PACKAGES:
            raise
        raise MissingDependencyError(
            f"ppdata needs '{error.name}' here: pip install {_PACKAGES[error.name]}, or run "
            "'pip install -r requirements.txt' (requirements-gpu.txt for a GPU) in its checkout"
        ) from None

"""The trainer's files: each is written whole or not at all, and none can run code when read.

A checkpoint is a zip of `state.json` and one `.npy` per array. Weights are `.pdparams`, the
pickle that `paddle.load` reads, which is loaded here through an allow-list.
"""

import json
import os
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

import numpy as np

from ppdata.datasets.pickles import unpickle
from ppdata.errors import PpdataError, StateError

CHECKPOINT_VERSION = 1
_MANIFEST = "state.json"
_ARRAY_MARK = "__array__"
_RESULTS = ("latest.*", "latest_ema.*", "best_model.*", "epoch_*.ckpt", "labels.txt")


@contextmanager
def replace_atomically(path: Path) -> Iterator[IO[bytes]]:
    """Write beside `path` and rename, so that a kill or a full disk leaves the old file whole."""
    draft = path.with_name(f".{path.name}.partial")  # One fixed name: kills leave no pile.
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise PpdataError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            draft.unlink()
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def set_earlier_run_aside(folder: Path) -> Path | None:
    """Move the files that a new run would replace into a new sub-folder, if there are any."""
    results = [path for pattern in _RESULTS for path in folder.glob(pattern)]
    if not results:
        return None
    aside = next(path for n in count(1) if not (path := folder / f"earlier_run_{n}").exists())
    try:
        aside.mkdir()
        for path in results:
            path.rename(aside / path.name)
    except OSError as error:
        raise PpdataError(f"cannot move the earlier run to {aside}: {error.strerror}") from error
    return aside


def write_checkpoint(path: Path, state: dict[str, Any]) -> None:
    """Save `state`: JSON data that may hold arrays at any depth."""
    with replace_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:

        def store(array: np.ndarray) -> dict[str, str]:
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
            return {_ARRAY_MARK: name}

        manifest = {"version": CHECKPOINT_VERSION, "state": state}
        archive.writestr(_MANIFEST, json.dumps(manifest, default=store))


def read_checkpoint(path: Path) -> dict[str, Any]:
    path = _find(path, ".ckpt")
    try:
        with zipfile.ZipFile(path) as archive:
            unread = {member.filename: member for member in archive.infolist()}
            if sum(member.file_size for member in unread.values()) > path.stat().st_size:
                raise ValueError("it holds more bytes than it has")  # Ours are not compressed.

            def fetch(node: dict[str, Any]) -> Any:
                if _ARRAY_MARK not in node:
                    return node
                with archive.open(unread.pop(node[_ARRAY_MARK])) as member:
                    return np.lib.format.read_array(member, allow_pickle=False)

            manifest = json.loads(archive.read(_MANIFEST), object_hook=fetch)
            version, state = manifest["version"], manifest["state"]
    except Exception as error:  # A damaged zip can raise nearly anything.
        raise StateError(
            f"{path} is not an intact ppdata checkpoint ({error}); "
            "to start from weights alone, use Global.pretrained_model"
        ) from error
    if version != CHECKPOINT_VERSION:
        raise StateError(
            f"{path} has checkpoint version {version}; this ppdata reads {CHECKPOINT_VERSION}"
        )
    return state


def write_weights(path: Path, weights: dict[str, np.ndarray]) -> None:
    with replace_atomically(path) as file:
        pickle.dump(weights, file, protocol=4)


def read_weights(path: Path) -> dict[str, np.ndarray]:
    """The arrays of a `.pdparams` file, or the model's in a checkpoint."""
    if path.suffix == ".ckpt":
        return read_checkpoint(path)["model"]
    path = _find(path, ".pdparams")
    try:
        with path.open("rb") as file:
            saved = unpickle(file, "latin1")
    except (OSError, pickle.UnpicklingError) as error:
        raise StateError(f"{path} is not a file of weights: {error}") from error
    if isinstance(saved, dict):
        # Paddle ends the keys of its own book-keeping with "@@".
        weights = {name: value for name, value in saved.items() if not str(name).endswith("@@")}
        if all(isinstance(value, np.ndarray) for value in weights.values()):
            return weights
    raise StateError(f"{path} is not a file of weights: it does not map names to arrays")


def _find(path: Path, suffix: str) -> Path:
    """PaddleClas names these files without their suffix, so either form is taken."""
    for candidate in (path, Path(f"{path}{suffix}")):
        if candidate.is_file():
            return candidate
    raise StateError(f"there is no file {path} (with or without {suffix})")

"""Writing a command's files without harm to the user's."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ppdata.errors import PpdataError
from ppdata.train.files import replace_atomically


def prepare_outputs(paths: Iterable[Path], force: bool) -> None:
    """Make the folders, and refuse what could not be written, before any work is done."""
    for path in paths:
        if os.path.isdir(path):
            raise PpdataError(f"cannot write {path}: it is a folder")
        if os.path.lexists(path) and not force:
            raise PpdataError(f"{path} exists; use --force to replace it")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise PpdataError(f"cannot make the folder {path.parent}: {error.strerror}") from None
        if not os.access(path.parent, os.W_OK):
            raise PpdataError(f"cannot write {path}: its folder is read-only")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with replace_atomically(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)


def write_all(folder: Path, contents: Mapping[str, Sequence[str]], force: bool) -> list[Path]:
    """Write files by name. If one may not be replaced, none is written."""
    paths = [folder / name for name in contents]
    prepare_outputs(paths, force)
    for path, lines in zip(paths, contents.values(), strict=True):
        write_lines(path, lines)
    return paths

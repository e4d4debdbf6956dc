"""File names, packed: a million Python strings would be copied into every forked worker."""

from __future__ import annotations

import os
import sys
import unicodedata
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from ppdata.errors import DataError
from ppdata.image.lazy import Form, Image
from ppdata.ops.context import Context

IMAGE_SUFFIXES = tuple(
    f".{suffix}"
    for suffix in "jpg jpeg jpe jfif png bmp gif tif tiff webp avif jp2 ppm pgm pbm".split()  # noqa: SIM905
)

_NAMES_SHOWN = 3
_NAMES_PER_BLOCK = 4096
# Under the C locale, names reach the file system as the UTF-8 bytes that they are packed as.
_DECODING = "ascii" if sys.getfilesystemencoding() == "ascii" else "utf-8", "surrogateescape"


def require_folder(path: str, setting: str) -> None:
    if not os.path.isdir(path or "."):
        raise DataError(f"{setting} is not a folder: {os.path.abspath(path)}")


class FileList(Sequence[str]):
    """The paths of names under a root folder. An absolute name stays as it is."""

    def __init__(self, root: str, names: Iterable[str]) -> None:
        # Absolute, so that a later change of directory does not lose the files.
        self.root = os.path.join(os.path.abspath(root), "")
        self._packed, self._starts = bytearray(), array("q", [0])
        names = iter(names)
        while block := list(islice(names, _NAMES_PER_BLOCK)):
            packed = "\0".join([*block, ""]).encode("utf-8", "surrogateescape")
            ends = np.flatnonzero(np.frombuffer(packed, np.uint8) == 0).astype(np.int64)
            if len(ends) != len(block) or not all(block):
                raise DataError(f"a file name under {self.root} is empty or holds a null character")
            self._starts.frombytes((ends + len(self._packed) + 1).tobytes())
            self._packed += packed

    @classmethod
    def of(cls, paths: Iterable[str | os.PathLike[str]]) -> FileList:
        """Pack whole paths. The root is the folder that they share."""
        texts = [os.fspath(path) for path in paths]
        shared = os.path.commonprefix(texts)  # noqa: RUF071 (commonpath would rewrite them)
        root = shared[: max(shared.rfind("/"), shared.rfind(os.sep)) + 1]
        if root and any(text.startswith("/", len(root)) for text in texts):  # As in `a//b.jpg`.
            root = ""
        return cls(root, (text[len(root) :] for text in texts))

    @property
    def packed_names(self) -> memoryview:
        return memoryview(self._packed).toreadonly()

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        name = self.name(range(len(self))[index])
        return (
            self.root + name if os.sep == "/" and name[0] != "/" else os.path.join(self.root, name)
        )

    def __eq__(self, other: object) -> bool:
        """Equal to a list of the same paths."""
        return isinstance(other, list | FileList) and list(self) == list(other)

    def __hash__(self) -> int:
        return len(self)

    def __repr__(self) -> str:
        return f"<{len(self):,} files under {self.root}>"

    def names(self) -> Iterator[str]:
        for first in range(0, len(self), _NAMES_PER_BLOCK):
            start, end = self._starts[first], self._starts[min(first + _NAMES_PER_BLOCK, len(self))]
            yield from self._packed[start : end - 1].decode(*_DECODING).split("\0")

    def name(self, index: int) -> str:
        packed = self._packed[self._starts[index] : self._starts[index + 1] - 1]
        return packed.decode(*_DECODING)

    def open(self, index: int, context: Context) -> Image:
        """The file as a lazy image, through the loader's cache if there is one."""
        return Image(context.open_file(self[index], self, index), Form.BYTES)

    def missing(self) -> list[int]:
        """Which files do not exist. Lists each folder once rather than asking for each file."""
        folders: set[str] = set()
        present = array("q")
        wanted = array("q")
        # Hashes, because a set of a million paths would take more memory than all the rest.
        for name in self.names():
            wanted.append(hash(name))
            folder = name[: name.rfind("/") + 1]
            if folder not in folders:
                folders.add(folder)
                with (
                    suppress(OSError, ValueError),
                    os.scandir(os.path.join(self.root, folder)) as entries,
                ):
                    present.extend(
                        hash(folder + entry.name) for entry in entries if entry.is_file()
                    )
        present.append(-1)  # No hash is -1. It keeps the array from being empty.
        listed, hashes = np.frombuffer(present, np.int64), np.frombuffer(wanted, np.int64)
        listed.sort()
        unlisted = np.flatnonzero(listed.take(listed.searchsorted(hashes), mode="clip") != hashes)
        # The file system may ignore case, or let a folder be entered but not listed.
        return [index for index in map(int, unlisted) if not os.path.isfile(self[index])]

    def check_exist(self) -> None:
        missing = self.missing()
        if not missing:
            return
        shown = ", ".join(self[index] for index in missing[:_NAMES_SHOWN])
        hint = near_miss(self[missing[0]])
        if not hint and len(missing) == len(self):
            hint = f"; is the root folder right? It is {self.root}"
        raise DataError(
            f"{len(missing):,} of {len(self):,} listed files are missing, such as {shown}{hint}"
        )


def near_miss(path: str) -> str:
    """A remark on a missing file whose name another file nearly has, or else nothing."""
    folder, name = os.path.split(path)
    with suppress(OSError, ValueError):
        for other in set(os.listdir(folder)) - {name}:
            if other.lower() == name.lower():
                return f"; {other!r} differs only in letter case"
            if unicodedata.normalize("NFC", other) == unicodedata.normalize("NFC", name):
                return f"; {other!a} differs only in how Unicode spells its accents"
    return ""

"""Finding a data set's files where it was unpacked, and pairing images with their annotations."""

import os
import textwrap
from collections.abc import Sequence

from ppdata.datasets.folders import find_images, visible_entries
from ppdata.datasets.tolerance import is_tolerating
from ppdata.errors import DataError


def locate(root: str, layout: str, *candidates: str) -> str:
    """The first of these paths under `root` that exists. Otherwise the error shows `layout`."""
    paths = [os.path.abspath(os.path.join(root, name)) for name in candidates or [""]]
    for path in paths:
        if os.path.exists(path):
            return path
    raise layout_error(f"{paths[0]} does not exist", root, layout)


def layout_error(problem: str, root: str, layout: str) -> DataError:
    tree = textwrap.indent(textwrap.dedent(layout).strip("\n").rstrip(), "  ")
    return DataError(f"{problem}. Expected:\n{os.path.join(os.path.abspath(root), '')}\n{tree}")


def list_images(root: str, layout: str, folder: str) -> list[str]:
    """The images at any depth under a folder that `locate` found, sorted."""
    names = list(find_images(folder)) if os.path.isdir(folder) else []
    if not names:
        raise layout_error(f"{folder} holds no images", root, layout)
    return names


def stem(name: str) -> str:
    return os.path.splitext(name)[0]


def examples(names: Sequence[str]) -> str:
    return f"({', '.join(names[:3])}{', ...' if len(names) > 3 else ''})"


class FilesByStem:
    """The files under `root` with one of `suffixes`, the earlier ones preferred.

    Letter case counts only where two names differ in nothing else. Each folder is listed once.
    """

    def __init__(self, root: str, suffixes: Sequence[str]) -> None:
        self.root = root
        self._suffixes = [suffix.lower() for suffix in suffixes]
        self._folders: dict[str, dict[str, list[tuple[str, str]]]] = {}
        self._found: set[str] = set()

    def find(self, stems: Sequence[str]) -> list[str | None]:
        """For each stem, which may start with folders, its file's name."""
        names = [self._match(wanted, ignore_case=False) for wanted in stems]
        taken = set(names)
        for index, wanted in enumerate(stems):
            if not names[index] and (name := self._match(wanted, ignore_case=True)) not in taken:
                names[index] = name
        self._found.update(filter(None, names))
        return names

    def require(self, stems: Sequence[str], what: str) -> list[str]:
        """Like `find`, but every stem must have its file."""
        names = self.find(stems)
        pairs = list(zip(stems, names, strict=True))
        if is_tolerating():  # Whoever opens it finds that the file is missing.
            return [name or wanted + self._suffixes[0] for wanted, name in pairs]
        if missing := [wanted for wanted, name in pairs if not name]:
            count = f"{len(missing):,} of {len(stems):,}"
            raise DataError(f"{count} {what} are missing from {self.root} {examples(missing)}")
        return list(filter(None, names))

    def unused(self) -> list[str]:
        """The files that nothing was paired with, in the folders that were searched."""
        listings = self._folders.values()
        names = (name for listing in listings for found in listing.values() for _, name in found)
        return sorted(set(names) - self._found)

    def _match(self, wanted: str, ignore_case: bool) -> str | None:
        folder, slash, base = wanted.rpartition("/")
        matches = self._listing(folder + slash).get(base.lower(), ())
        return next((name for exact, name in matches if ignore_case or exact == base), None)

    def _listing(self, folder: str) -> dict[str, list[tuple[str, str]]]:
        if folder not in self._folders:
            listing = self._folders[folder] = {}
            path = os.path.join(self.root, folder)
            names = [entry.name for entry in visible_entries(path)] if os.path.isdir(path) else []
            for suffix in self._suffixes:
                for name in names:
                    if name.lower().endswith(suffix):
                        exact = name[: -len(suffix)]
                        listing.setdefault(exact.lower(), []).append((exact, folder + name))
        return self._folders[folder]

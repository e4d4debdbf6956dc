"""Writing list files and label maps so that the readers give back the very same names."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ppdata.datasets.lines import name_and_label, whole_number
from ppdata.datasets.listfile import MAX_LIST_BYTES
from ppdata.errors import DataError
from ppdata.text import read_lines

# Line ends, the byte-order mark, and bytes that were no text to begin with.
_UNWRITABLE = re.compile("[\n\r\ufeff\ud800-\udfff]")


def list_line(name: str, label: int) -> str:
    """`name label`, with the name in quotes only if it would be misread without."""
    quoted = '"' + name.replace('"', '""') + '"'
    for line in f"{name} {label}", f"{quoted} {label}":
        if line[0] != "#" and line == line.strip() and not _UNWRITABLE.search(line):
            with suppress(ValueError):
                found, (number,) = name_and_label(line)
                if (found, number) == (name, label):
                    return line
    raise DataError(f"a list file cannot hold the name {name!r}; rename it")


def label_map_lines(names: Sequence[str]) -> Iterator[str]:
    """`label name`, as PaddleClas' `class_id_map_file` has them."""
    for label, name in enumerate(names):
        if _UNWRITABLE.search(name):
            raise DataError(f"a label map cannot hold the name {name!r}; rename it")
        yield f"{label} {name}"


def read_label_map(path: str | Path) -> dict[int, str]:
    names = {}
    for number, line in read_lines(path, MAX_LIST_BYTES):
        try:
            label, name = re.split(r"[,;]\s*|\s+", line, maxsplit=1)
            names[whole_number(label)] = name
        except ValueError:
            problem = f"expected a label and its name; got {line!r:.200}"
            raise DataError(f"{path}, line {number}: {problem}") from None
    return names

"""Reading a list file: which lines are samples, and where a wrong one stands."""

import os
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from ppdata.datasets.files import FileList
from ppdata.datasets.lines import END_OF_NAME, SEPARATORS, split_line
from ppdata.datasets.tolerance import is_tolerating, refuse, tolerating
from ppdata.errors import DataError
from ppdata.text import read_lines

MAX_LIST_BYTES = 8 << 30

_LABEL_TITLES = {"label", "labels", "class", "class_id", "target", "category", "标签", "类别"}
_MAX_HEADER_LINES = 3
_LINES_FOR_WIDTH = 1000


@dataclass(frozen=True)
class ListFile:
    """`parse` gives a tuple that starts with a file name under `root`, or None to skip the line.

    Blank lines, `#` comments and a header, which names no image, are skipped too.
    """

    path: str
    root: str
    parse: Callable[[str], Any]
    label_column: int | None = 1
    """Where `parse` looks for the label. A header that has it elsewhere is an error."""

    def lines(self) -> Iterator[tuple[int, str]]:
        return read_lines(self.path, MAX_LIST_BYTES, self._names_a_file)

    def rows(self) -> Iterator[tuple[int, Any]]:
        """Each sample's line number and row."""
        parse, found = self.parse, False
        headers: list[tuple[int, str]] = []
        for number, line in self.lines():
            if line[0] == "#" and self._is_comment(line):
                continue
            try:
                row = parse(line)
            except ValueError as error:
                if not line.strip(f'{SEPARATORS}" \t'):  # A spreadsheet's empty row.
                    continue
                if found or len(headers) == _MAX_HEADER_LINES or not self._is_header(line):
                    refuse(self._error(number, f"{error}; got {line!r:.200}"))
                else:
                    headers.append((number, line))
                continue
            if row is not None:
                if headers and not found:
                    self._check_column_order(*headers[-1], first_sample=line)
                found = True
                yield number, row
        if not found:
            hint = f"; line {headers[0][0]} is {headers[0][1]!r:.200}" if headers else ""
            raise DataError(f"{self.path} lists no samples{hint}")

    def even_rows(self) -> Iterator[tuple[int, Any]]:
        """Like `rows`, for rows of a name and numbers, which must all have equally many."""
        width = self._usual_width() if is_tolerating() else -1
        for number, row in self.rows():
            if len(row[1]) != width:
                if width >= 0:
                    problem = f"{len(row[1])} after the name, and {width} on other lines"
                    refuse(self._error(number, f"the count of numbers is {problem}"))
                    continue
                width = len(row[1])
            yield number, row

    def _usual_width(self) -> int:
        """The first line may be the wrong one. Bad lines are left for the real pass to report."""
        with suppress(DataError), tolerating(lambda problem: None):
            widths = Counter(len(row[1]) for _, row in islice(self.rows(), _LINES_FOR_WIDTH))
            return widths.most_common(1)[0][0]
        return -1

    def table(self, typecode: str = "q") -> tuple[FileList, np.ndarray]:
        """The files, and a row of numbers for each."""
        numbers = array(typecode)

        def names() -> Iterator[str]:
            for _, (name, values) in self.even_rows():
                numbers.extend(values)
                yield name

        files = FileList(self.root, names())
        width = len(numbers) // len(files)
        return files, np.frombuffer(numbers, f"i{numbers.itemsize}").reshape(len(files), width)

    def locate(self, index: int, path: str) -> str:
        """Where the sample with this path is listed, unless the list has changed."""
        for number, row in islice(self.rows(), index, index + 1):
            if path.endswith(row[0]):
                return f"{row[0]} ({self.path}, line {number})"
        return path

    def _error(self, number: int, problem: str) -> DataError:
        return DataError(f"{self.path}, line {number}: {problem}")

    def _names_a_file(self, line: str) -> bool:
        try:
            row = self.parse(line)
        except ValueError:
            return False
        return row is not None and os.path.isfile(os.path.join(self.root, row[0]))

    def _is_comment(self, line: str) -> bool:
        looks_so = line[1:2] in "# \t" or not END_OF_NAME.search(line)
        return looks_so and not self._names_a_file(line)

    def _is_header(self, line: str) -> bool:
        first = re.split(rf"[\s{SEPARATORS}]", line, maxsplit=1)[0].strip("\"'")
        is_like_a_name = END_OF_NAME.search(line) or re.search(r"[/\\\d]", first)
        return not is_like_a_name and not os.path.isfile(os.path.join(self.root, first))

    def _check_column_order(self, number: int, header: str, first_sample: str) -> None:
        if self.label_column is None:
            return
        if re.search(f"[{SEPARATORS}\t]", header):
            titles = re.split(f"[{SEPARATORS}\t]", header)
        elif len(titles := header.split()) != 1 + len(split_line(first_sample)[1]):
            return  # Titles with spaces in them.
        columns = [
            i for i, title in enumerate(titles) if title.strip("\"' ").lower() in _LABEL_TITLES
        ]
        if columns and self.label_column not in columns:
            problem = f"the label must be in column {self.label_column + 1}"
            raise self._error(number, f"{problem}, and the header has it in {columns[0] + 1}")

"""Reading list files: a file name and a label on each line, however an editor saved them."""

import csv
import re
from collections.abc import Callable, Iterator
from typing import TypeVar

from ppdata.datasets.files import IMAGE_SUFFIXES
from ppdata.errors import DataError
from ppdata.text import read_lines

MAX_LIST_BYTES = 8 << 30

_Row = TypeVar("_Row")

_SUFFIX = "|".join(re.escape(suffix) for suffix in IMAGE_SUFFIXES)
_END_OF_NAME = re.compile(rf"(?:{_SUFFIX})[\"']?(?=[\s,;|]|$)", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,18})(?:\.0*)?")
_SEPARATORS = ",;|"
_LABEL_TITLES = {"label", "labels", "class", "class_id", "target", "category"}
_MAX_HEADER_LINES = 3


def read_rows(path: str, parse: Callable[[str], _Row]) -> Iterator[tuple[int, _Row]]:
    """Parse each line of a list, giving its number too. `parse` raises ValueError to refuse one.

    Blank lines, `#` comments and header lines, which name no image and hold no number, are skipped.
    """
    found, headers = False, 0
    for number, line in read_lines(path, MAX_LIST_BYTES):
        try:
            if line[0] == "#" and (line[1:2] in "# \t" or not _END_OF_NAME.search(line)):
                continue
            row = parse(line)
        except ValueError as error:
            if not line.strip(f'{_SEPARATORS}" \t'):  # A spreadsheet's empty row.
                continue
            if found or headers == _MAX_HEADER_LINES or not _is_header(line):
                raise DataError(f"{path}, line {number}: {error}; got {line!r:.200}") from None
            headers += 1
            _check_column_order(line, f"{path}, line {number}")
        else:
            found = True
            yield number, row
    if not found:
        raise DataError(f"{path} lists no samples")


def _is_header(line: str) -> bool:
    return not _END_OF_NAME.search(line) and not re.search(r"[/\\]|^\S*\d\S*(?:\s+\S+)?$", line)


def _check_column_order(header: str, place: str) -> None:
    """Only the second column is read as the label, so a header that says otherwise is an error."""
    has_separator = re.search(f"[{_SEPARATORS}\t]", header)
    titles = re.split(f"[{_SEPARATORS}\t]" if has_separator else " +", header.lower())
    columns = [i for i, title in enumerate(titles) if title.strip("\"' ") in _LABEL_TITLES]
    if has_separator and columns and 1 not in columns:
        raise DataError(f"{place}: the label must be the second column, after the file name")


def split_line(line: str, delimiter: str | None = None) -> tuple[str, list[str]]:
    """A line's file name, with forward slashes, and the fields after it."""
    if delimiter and delimiter != " " and delimiter in line and line[0] != '"':
        name, *fields = (field.strip() for field in line.split(delimiter))
        fields = [field for field in fields if field] if delimiter.isspace() else fields
    else:
        name, rest = _cut_name(line)
        rest = rest.strip()
        if rest[:1] and rest[0] in _SEPARATORS + (delimiter or "").strip():
            fields = next(csv.reader([rest[1:]], delimiter=rest[0], skipinitialspace=True), [])
            fields = [field.strip() for field in fields]
        else:
            fields = rest.replace('"', "").split()
    while fields and not fields[-1]:
        fields.pop()
    if not name or "\0" in name:
        raise ValueError("expected a file name first")
    return name.replace("\\", "/"), fields


def _cut_name(line: str) -> tuple[str, str]:
    if line[0] in "\"'" and (end := line.find(line[0], 1)) > 0:
        return line[1:end], line[end + 1 :]
    # A name may hold spaces and numbers, so its suffix is the surest sign of where it ends.
    if match := _END_OF_NAME.search(line):
        return line[: match.end()], line[match.end() :]
    match = re.search("\t", line) or re.search(rf"[\s{_SEPARATORS}](?=[\s\"]*[+-]?\d+\b)", line)
    cut = match.start() if match else len(line)
    return line[:cut].rstrip(), line[cut:]


def whole_number(field: str, what: str = "label") -> int:
    """An integer, also as a spreadsheet may have saved it: `3.0`."""
    if match := _WHOLE_NUMBER.fullmatch(field):
        return int(match[1])
    raise ValueError(f"the {what} {field!r:.50} is not a whole number")


def _is_plain(name: str) -> bool:
    return name.isprintable() and name[-1:].isalnum() and "\\" not in name and "," not in name


def name_and_label(line: str, delimiter: str | None = None) -> tuple[str, int]:
    """Further fields are ignored, unless a list of labels could be meant by them."""
    name, _, label = line.partition(" ")
    if label.isdecimal() and len(label) < 19 and not delimiter and _is_plain(name):
        return name, int(label)  # Nearly every line, so it skips the patterns below.
    name, fields = split_line(line, delimiter)
    if not fields:
        raise ValueError("expected a file name and a label")
    if (
        not delimiter
        and len(fields) > 1
        and re.search(rf"\d[{_SEPARATORS}]\s*-?\d", line[len(name) :])
    ):
        raise ValueError(
            "several numbers follow the name; use MultiLabelDataset, or set 'delimiter' to take "
            "the first as the label"
        )
    return name, whole_number(fields[0])

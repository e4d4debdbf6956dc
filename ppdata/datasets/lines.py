"""One line of a list file, however an editor or a spreadsheet saved it.

A parser gives the file name and the line's numbers, and raises ValueError to refuse the line.
"""

import csv
import os
import re
from collections.abc import Callable, Sequence

from ppdata.datasets.files import IMAGE_SUFFIXES

Row = tuple[str, Sequence[int]]

SEPARATORS = ",;|"
MAX_FLAG = 2**15 - 1

_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
END_OF_NAME = re.compile(rf"(?:{_SUFFIX})(?=[\s{SEPARATORS}\"']|$)", re.IGNORECASE)
_BEFORE_NUMBER = rf"(?=[\s{SEPARATORS}][\s\"\[]*[+-]?\d+(?:\.\d*)?(?:[\s{SEPARATORS}\"\]]|$))"
_END_BEFORE_NUMBER = re.compile(rf"(?:{_SUFFIX})(?:{_BEFORE_NUMBER}|$)", re.IGNORECASE)
_QUOTED = re.compile(rf"""(?:"((?:[^"]|"")*)"|'([^']*)')(?=[\s{SEPARATORS}]|$)""")
_END_WITHOUT_SUFFIX = re.compile(_BEFORE_NUMBER)
# `1.000` is a thousand in much of Europe.
_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,18})(?:\.(?!000$)0*)?")
_SEVERAL_NUMBERS = re.compile(rf"\W*[\d.]+\"?\s*[{SEPARATORS}][\s\"]*-?\d")
_NOT_PLAIN = rf"\t{SEPARATORS}\"'\0"
# A name with spaces is plain only if no earlier dot could be where it ends.
_PLAIN = re.compile(
    rf'("?)((?:\.?[^.{_NOT_PLAIN}]*|[^ {_NOT_PLAIN}]*)\.[A-Za-z]+)\1'
    rf"(?:[ \t]+|[{SEPARATORS}] ?)([0-9]{{1,18}})"
)
_DIGIT_VALUES = bytes.maketrans(b"0123456789", bytes(range(10)))


def split_line(line: str, delimiter: str | None = None) -> tuple[str, list[str]]:
    """A line's file name, with forward slashes, and the fields after it."""
    quoted = _QUOTED.match(line)
    if quoted and quoted.end() == len(line) and not line[:-1].lower().endswith(IMAGE_SUFFIXES):
        line, quoted = _unquoted(quoted), None  # The whole line stood in one cell.
    if delimiter and delimiter != " " and delimiter in line and not quoted:
        name, *fields = (field.strip().strip('"') for field in line.split(delimiter))
        fields = [field for field in fields if field] if delimiter.isspace() else fields
    else:
        cut = quoted.end() if quoted else _end_of_name(line)
        name, rest = _unquoted(quoted) if quoted else line[:cut].rstrip(), line[cut:].strip()
        if rest and rest[0] in SEPARATORS + (delimiter or "").strip():
            fields = _cells(rest[1:], rest[0])
        else:
            fields = rest.replace('"', "").split()
    while fields and not fields[-1]:
        fields.pop()
    return _file_name(name), fields


def _unquoted(match: re.Match[str]) -> str:
    return (match[2] if match[1] is None else match[1].replace('""', '"')).strip()


def _end_of_name(line: str) -> int:
    # A name may hold spaces and numbers, so its suffix is the surest sign of where it ends.
    match = _END_BEFORE_NUMBER.search(line) or END_OF_NAME.search(line)
    if match is None and "\t" in line:
        return line.index("\t")
    match = match or _END_WITHOUT_SUFFIX.search(line)
    return match.end() if match else len(line)


def _cells(text: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise ValueError(str(error)) from None
    return [cell.strip() for cell in cells]


def _file_name(name: str) -> str:
    if not name or "\0" in name:
        raise ValueError("expected a file name")
    return name.replace("\\", "/")


def whole_number(field: str, what: str = "label") -> int:
    """An integer, also as a spreadsheet may have saved it: `3.0`."""
    if match := _WHOLE_NUMBER.fullmatch(field):
        return int(match[1])
    raise ValueError(f"the {what} {field!r:.50} is not a whole number")


def name_and_label(line: str, delimiter: str | None = None) -> Row:
    """Further fields are ignored, unless a list of labels could be meant by them."""
    if (not delimiter or delimiter in " \t,") and (plain := _PLAIN.fullmatch(line)):
        return plain[2].replace("\\", "/"), (int(plain[3]),)  # Nearly every line.
    name, fields = split_line(line, delimiter)
    if not fields:
        raise ValueError("expected a file name and a label")
    is_split_as_told = delimiter and delimiter != " " and delimiter in line
    after_name = line[line.replace("\\", "/").find(name) + len(name) :]
    if not is_split_as_told and _SEVERAL_NUMBERS.match(after_name):
        raise ValueError(
            "several numbers follow the name; use MultiLabelDataset, or set 'delimiter' to take "
            "the first as the label"
        )
    return name, (whole_number(fields[0]),)


def name_label_and_camera(line: str) -> Row:
    name, fields = split_line(line)
    if not fields:
        raise ValueError("expected a file name, a label and perhaps a camera")
    return name, list(map(whole_number, fields, ("label", "camera")))


def name_and_flags(line: str) -> Row:
    """One integer for each class: in one field, or in a column each."""
    name, _, text = line.partition("\t")
    digits = text[::2]
    is_plain = name[-1].isalpha() and name[0] not in "\"'" and digits.isascii() and digits.isdigit()
    if is_plain and text[1::2] == "," * (len(digits) - 1):  # Nearly every line.
        return _file_name(name), list(digits.encode().translate(_DIGIT_VALUES))
    name, fields = split_line(re.sub(r"(?<=\d) *, +(?=-?\d+(?:[ ,\]\"]|$))", ",", line))
    if not fields:
        raise ValueError("expected a file name and a number for each class")
    if not any(re.match(r"[+-]?\d", field) for field in fields[1:]):
        cell = fields[0].strip("[]").rstrip(",")
        if len(fields) == 1 or "," in cell:  # Text after a list in one field is a remark.
            fields = re.split(rf"\s*[{SEPARATORS}]\s*|\s+", cell)
    flags = list(map(whole_number, fields))
    if max(map(abs, flags)) > MAX_FLAG:
        raise ValueError(f"a label is past the limit of {MAX_FLAG:,}")
    return name, flags


def name_alone(root: str, delimiter: str | None = None) -> Callable[[str], Row]:
    """A parser that ignores what follows the name."""

    def parse(line: str) -> Row:
        is_whole = not delimiter and line.lower().endswith(IMAGE_SUFFIXES)
        if is_whole and (not re.search(rf"[\s{SEPARATORS}]", line) or _exists(root, line)):
            return _file_name(line), ()
        name = split_line(line, delimiter)[0]
        if name.lower().endswith(IMAGE_SUFFIXES) or _exists(root, name):
            return name, ()
        if _exists(root, line):
            return _file_name(line), ()
        raise ValueError("expected the name of an image")

    return parse


def _exists(root: str, name: str) -> bool:
    return os.path.isfile(os.path.join(root, _file_name(name)))


def logo_columns(line: str) -> Row | None:
    """An id, a label from 1, a brand and the name. Title rows may stand anywhere."""
    separator = next((known for known in f"\t{SEPARATORS}" if known in line), None)
    cells = _cells(line, separator) if separator else line.split(None, 3)
    if cells[0].lower() == "image_id":
        return None
    if len(cells) < 4:
        raise ValueError("expected an id, a label, a brand and a file name")
    if (label := whole_number(cells[1])) < 1:
        raise ValueError("labels count from 1 here")
    return _file_name(cells[3]), (label - 1,)


def pair_and_flag(line: str, delimiter: str | None = None) -> tuple[str, str, int]:
    if delimiter and delimiter != " ":
        line = line.replace(delimiter, "\t")
    quoted = _QUOTED.match(line)
    match = quoted or END_OF_NAME.search(line) or re.search(rf"(?=[\s{SEPARATORS}])", line)
    rest = line[match.end() :].strip().lstrip(SEPARATORS).strip() if match else ""
    if not match or not rest:
        raise ValueError("expected two file names and a flag")
    right, (flag,) = name_and_label(rest)
    if flag not in (0, 1):
        raise ValueError(f"the flag {flag} is neither 0 nor 1")
    return _file_name(_unquoted(quoted) if quoted else line[: match.end()]), right, flag

"""The one place where users' files become text."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TextIO

from charset_normalizer import from_bytes

from ppdata.errors import DataError

MAX_LINE_LENGTH = 1 << 20
MAX_PIPE_BYTES = 1 << 28
# Among all encodings that the library knows, a short GBK file is often taken for Korean.
_NARROW_ENCODINGS = ["utf_8", "gb18030", "cp1252"]
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_BLOCK_LENGTH = 1 << 16
_LINES_CONFIRMED = 20

FilePath = str | os.PathLike[str]
Confirm = Callable[[str], bool]


def read_text(path: FilePath, max_bytes: int) -> str:
    """The text of a file in any usual encoding, without its byte-order mark."""
    with _open_text(path, max_bytes, None) as file:
        return file.read(max_bytes).removeprefix("\ufeff")


def read_lines(
    path: FilePath, max_bytes: int, confirm: Confirm | None = None
) -> Iterator[tuple[int, str]]:
    """The stripped lines that are not blank, with their numbers from 1. The file is streamed.

    A few bytes can be valid in several encodings. `confirm` settles that, by recognising a line.
    """
    number = 0
    with _open_text(path, max_bytes, confirm) as file:
        while block := file.read(_BLOCK_LENGTH) + file.readline(MAX_LINE_LENGTH + 1):
            # Files that were joined have byte-order marks in the middle.
            lines = block.replace("\ufeff", "").removesuffix("\n").split("\n")
            if len(lines[-1]) > MAX_LINE_LENGTH:
                limit = f"longer than the limit of {MAX_LINE_LENGTH:,} characters"
                raise DataError(f"{os.fspath(path)}, line {number + len(lines)}: {limit}")
            yield from (row for row in enumerate(map(str.strip, lines), number + 1) if row[1])
            number += len(lines)


@contextmanager
def _open_text(path: FilePath, max_bytes: int, confirm: Confirm | None) -> Iterator[TextIO]:
    name = os.fspath(path)
    try:
        with open(path, "rb") as opened:
            file: BinaryIO = opened
            if not os.path.isfile(path):  # A pipe has no size, and can be read only once.
                max_bytes = min(max_bytes, MAX_PIPE_BYTES)
                file = io.BytesIO(opened.read(max_bytes + 1))
            if file.seek(0, os.SEEK_END) > max_bytes:
                raise DataError(f"{name} is larger than the limit of {max_bytes:,} bytes")
            file.seek(0)
            encoding = _encoding(_telling_bytes(file), confirm)
            if encoding is None:
                raise DataError(f"{name} is not text; save it as UTF-8")
            file.seek(0)
            with io.TextIOWrapper(file, encoding) as text:
                yield text
    except OSError as error:
        raise DataError(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 40) : error.end + 10]
        raise DataError(f"{name} is not all {encoding}, at {near!r}; save it as UTF-8") from None


def _telling_bytes(file: BinaryIO) -> bytes:
    """The start of a file with wide characters, or else its first lines that are not ASCII."""
    if b"\0" in (head := file.read(_BLOCK_LENGTH)):
        return head
    file.seek(0)
    lines = bytearray()
    while block := file.read(_BLOCK_LENGTH) + file.readline(MAX_LINE_LENGTH):
        if not block.isascii():
            lines += b"".join(line for line in block.splitlines(True) if not line.isascii())
            if len(lines) > _BLOCK_LENGTH:
                break
    return bytes(lines)


def _encoding(sample: bytes, confirm: Confirm | None) -> str | None:
    encodings = _WIDE_ENCODINGS if b"\0" in sample else _NARROW_ENCODINGS
    if confirm:
        for encoding in encodings:
            with suppress(UnicodeError):
                lines = sample.decode(encoding).replace("\ufeff", "").splitlines()
                if any(confirm(line.strip()) for line in lines[:_LINES_CONFIRMED] if line.strip()):
                    return encoding
    match = from_bytes(sample, cp_isolation=encodings, threshold=1.0).best()
    return match.encoding if match else None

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
_CHARACTER_PARTS = bytes(range(0x30, 0x100))

FilePath = str | os.PathLike[str]
Confirm = Callable[[str], bool]


def read_text(path: FilePath, max_bytes: int) -> str:
    """The text of a file in any usual encoding, without its byte-order mark."""
    with _open_text(path, max_bytes, None) as file:
        return file.read().removeprefix("\ufeff")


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
    block = file.read(_BLOCK_LENGTH)
    if b"\0" in block:
        return block
    lines = b""
    while block and len(lines) < _BLOCK_LENGTH:
        following = file.read(_BLOCK_LENGTH)
        # Cut after a line, or where JSON has only one, at least between two characters.
        end = following and (block.rfind(b"\n") + 1 or len(block.rstrip(_CHARACTER_PARTS)))
        whole = block[: end or len(block)]
        if not whole.isascii():
            lines += b"".join(line for line in whole.splitlines(True) if not line.isascii())
        block = block[len(whole) :] + following
    return lines


def _encoding(sample: bytes, confirm: Confirm | None) -> str | None:
    possible = _WIDE_ENCODINGS
    if b"\0" not in sample:
        possible, texts = [], []
        for encoding in _NARROW_ENCODINGS:
            with suppress(UnicodeError):
                texts.append(sample.decode(encoding).replace("\ufeff", ""))
                possible.append(encoding)
        for encoding, text in zip(possible, texts, strict=True):
            lines = filter(None, map(str.strip, text.splitlines()[:_LINES_CONFIRMED]))
            if confirm and any(map(confirm, lines)):
                return encoding
        if "utf_8" in possible:  # The library would take `éé` for Chinese.
            return "utf_8"
    match = possible and from_bytes(sample, cp_isolation=possible, threshold=1.0).best()
    return match.encoding if match else None

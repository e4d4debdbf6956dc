"""The one place where users' files become text."""

import os
from collections.abc import Iterator

from charset_normalizer import from_bytes

from ppdata.errors import DataError

MAX_LINE_LENGTH = 1 << 20
# Among all encodings that the library knows, a short GBK file is often taken for Korean.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "cp1252"]
_BLOCK_LENGTH = 1 << 18


def read_text(path: str | os.PathLike[str], max_bytes: int) -> str:
    """The text of a file in any usual encoding, without its byte-order mark."""
    try:
        with open(path, "rb") as file:
            too_large = os.fstat(file.fileno()).st_size > max_bytes
            data = b"" if too_large else file.read(max_bytes + 1)
    except OSError as error:
        raise DataError(f"cannot read {os.fspath(path)}: {error.strerror}") from None
    if too_large or len(data) > max_bytes:
        raise DataError(f"{os.fspath(path)} is larger than the limit of {max_bytes:,} bytes")
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None:
        raise DataError(f"{os.fspath(path)} is not text; save it as UTF-8")
    return str(match).removeprefix("\ufeff")


def read_lines(path: str | os.PathLike[str], max_bytes: int) -> Iterator[tuple[int, str]]:
    """The stripped lines that are not blank, with their numbers from 1."""
    text = read_text(path, max_bytes).replace("\r\n", "\n").replace("\r", "\n")
    start, number = 0, 0
    while start < len(text):
        # Splitting block by block keeps a million line objects from being alive at once.
        end = text.find("\n", start + _BLOCK_LENGTH)
        end = len(text) if end < 0 else end
        for line in text[start:end].split("\n"):
            number += 1
            if len(line) > MAX_LINE_LENGTH:
                limit = f"longer than the limit of {MAX_LINE_LENGTH:,} characters"
                raise DataError(f"{os.fspath(path)}, line {number}: {limit}")
            if line := line.strip():
                yield number, line
        start = end + 1

"""Huffman tables as a JPEG stores them: 16 counts of codes by length, then the symbols."""

from functools import lru_cache
from operator import mul

MAX_CODE_BITS = 16
DC_CATEGORIES = 12  # The bit lengths that a difference of two 8-bit DC coefficients can have.
AC = 0x10  # Added to the number of a table that codes AC coefficients.

_SPACE_BY_LENGTH = [1 << MAX_CODE_BITS - length for length in range(1, MAX_CODE_BITS + 1)]


def add_tables(payload: bytes, tables: dict[int, bytes]) -> None:
    """Put the tables of one segment into `tables`, by number."""
    start = 1
    while start < len(payload):
        end = start + MAX_CODE_BITS + sum(payload[start : start + MAX_CODE_BITS])
        tables[payload[start - 1]] = payload[start:end]
        start = end + 1


@lru_cache(maxsize=64)
def is_valid(table: bytes) -> bool:
    """Whether every code has a symbol, and the codes fit without using the one of all ones."""
    counts = table[:MAX_CODE_BITS]
    return (
        len(table) - MAX_CODE_BITS == sum(counts) <= 256
        and sum(map(mul, counts, _SPACE_BY_LENGTH)) < 1 << MAX_CODE_BITS
    )


@lru_cache(maxsize=1024)
def with_every_dc_category(table: bytes) -> bytes | None:
    """A DC table that can code any difference, or None if there is no such extension.

    An optimised table holds only the categories that its image uses. New codes of the greatest
    length come after all others, so the existing codes stay as they are.
    """
    symbols = table[MAX_CODE_BITS:]
    if not is_valid(table) or len(symbols) > 16 or max(symbols, default=0) > 15:
        return None
    missing = bytes(category for category in range(DC_CATEGORIES) if category not in symbols)
    longest = table[MAX_CODE_BITS - 1] + len(missing)
    extended = table[: MAX_CODE_BITS - 1] + bytes([longest]) + symbols + missing
    return extended if is_valid(extended) else None

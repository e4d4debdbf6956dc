"""Find blocks in a JPEG's entropy-coded bits without decoding them.

Blocks have no fixed size, so the only way to one is over all before it, or over those after a
checkpoint of a seek index. Stepping over a block needs only the lengths of its codes, several of
which come from one table look-up. That is a few times faster than decoding it.

Numba checks no bounds, so every position that comes from a file or an index is checked here.
Indices are unsigned in the hot loops: Numba then omits its test for negative ones.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import boolean, int64, types, uint8, uint32, uint64
from numba.extending import register_jitable

from ppdata.image.jit import array, kernel
from ppdata.image.jpeg.huffman import MAX_CODE_BITS
from ppdata.image.jpeg.layout import Layout

BYTES = types.Bytes(uint8, 1, "C", readonly=True)

# A run is a range of blocks, and a row of integers with these columns. They are compiled into
# the kernels of splice.py too, whose cache does not notice an edit here.
FIRST_BLOCK, END_BLOCK = 0, 1  # Given by the caller.
FIRST_DC, START_BIT = 2, 3  # The first block's DC coefficient, and the bit after its code.
END_BIT, LAST_DC = 4, 5  # LAST_DC is three columns: each channel's DC predictor at END_BIT.
RUN_COLUMNS = 8

# A checkpoint is 64 bits: a bit position above three DC predictors, each made non-negative.
_DC_BITS = 11
_DC_BIAS = 1 << _DC_BITS - 1
MAX_INDEXED_BYTES = 1 << 63 - 3 * _DC_BITS - 3
NO_CHECKPOINTS = np.zeros(1, np.int64)  # The first one is never read: every walk starts there.

_COEFFICIENTS = 64
_PEEK_BITS = 10
_PEEK_ENTRIES = 1 << _PEEK_BITS
# A lookup is one array with four parts. The first two are addressed by the next bits.
_GROUPS = 0  # Bits in all the codes that are in view | their coefficients << 8 | lead << 16.
_CODES = _PEEK_ENTRIES  # The first code's length << 8 | its symbol; 0 if it is not in view.
_LONG_CODES = 2 * _PEEK_ENTRIES  # The codes not in view, in order: end << 16 | length | symbol.
_LOOKUP_ENTRIES = _LONG_CODES + 257
_NO_GROUP = _COEFFICIENTS << 16

_STREAM_PADDING = 512  # More than a block can take, since bounds are checked between blocks.


class Stream(NamedTuple):
    """The coded bits, without the stuffed zeros and the restart markers."""

    bits: np.ndarray
    interval_ends: np.ndarray  # In bytes, for the restart intervals that are there.
    ends_image: bool  # The end marker comes next.


def read_stream(data: bytes, start: int, layout: Layout) -> Stream:
    bits = np.empty(len(data) - start + _STREAM_PADDING, np.uint8)
    ends = np.empty(-(-layout.mcu_count // layout.restart_interval), np.int64)
    intervals, ends_image = _unstuff(data, start, bits, ends)
    return Stream(bits, ends[:intervals], ends_image)


def locate(stream: Stream, layout: Layout, runs: np.ndarray, checkpoints: np.ndarray) -> bool:
    """Fill in where these ascending runs lie. False if there is damage on the way to them."""
    return _locate(
        stream.bits,
        stream.interval_ends,
        layout.restart_interval,
        layout.block_channels,
        *_lookups(layout.dc_tables + layout.ac_tables),
        checkpoints,
        _spacing(layout, len(checkpoints)),
        runs,
    )


def build_checkpoints(stream: Stream, layout: Layout, at_most: int) -> np.ndarray | None:
    """The decoder's state at evenly spaced MCUs, starting with the first. None if damaged."""
    count = -(-layout.mcu_count // _spacing(layout, at_most))
    edges = np.arange(count + 1) * _spacing(layout, count)
    edges[-1] = layout.mcu_count
    edges *= len(layout.block_channels)
    runs = np.empty((count, RUN_COLUMNS), np.int64)
    runs[:, FIRST_BLOCK], runs[:, END_BLOCK] = edges[:-1], edges[1:]
    if not (stream.ends_image and locate(stream, layout, runs, NO_CHECKPOINTS)):
        return None
    if -(-runs[-1, END_BIT] // 8) != stream.interval_ends[-1]:
        return None
    checkpoints = np.zeros(count, np.int64)
    packed = checkpoints[1:]
    packed += runs[:-1, END_BIT]
    for channel in range(3):
        packed <<= _DC_BITS
        packed += runs[:-1, LAST_DC + channel] + _DC_BIAS
    return checkpoints


def as_checkpoints(index: np.ndarray) -> np.ndarray:
    """Checkpoints from their bytes."""
    is_whole = index.size and index.size % NO_CHECKPOINTS.itemsize == 0
    return index.view(np.int64) if is_whole else NO_CHECKPOINTS


def _spacing(layout: Layout, checkpoint_count: int) -> int:
    """MCUs from one checkpoint to the next. It follows from their count, so is not stored."""
    return -(-layout.mcu_count // checkpoint_count)


@lru_cache(maxsize=8)  # Most cameras and encoders use the same few tables.
def _lookups(tables: tuple[bytes, ...]) -> tuple[np.ndarray, bytes]:
    """A lookup for each distinct table, and the row of each given one: DC first, then AC."""
    channels = len(tables) // 2
    rows: dict[tuple[bytes, bool], int] = {}
    row_of_table = bytes(
        rows.setdefault((table, number >= channels), len(rows))
        for number, table in enumerate(tables)
    )
    lookups = np.empty((len(rows), _LOOKUP_ENTRIES), np.uint32)
    for (table, is_ac), row in rows.items():
        _fill_lookup(table, is_ac, lookups[row])
    return lookups, row_of_table


@register_jitable(_nrt=False)
def _ac_step(code: int) -> tuple[int, int]:
    """The bits and the coefficients that an AC code and its value take."""
    zeros, value_bits = code >> 4 & 15, code & 15
    ends_block = value_bits == 0 and zeros != 15
    return (code >> 8 & 31) + value_bits, _COEFFICIENTS if ends_block else zeros + 1


@kernel(types.void(BYTES, boolean, array(uint32, 1, writable=True)))
def _fill_lookup(table: bytes, is_ac: bool, lookup: np.ndarray) -> None:
    """Expand a valid table.

    A group's lead is the coefficients before its last code. A full block has no end code, so a
    group applies only if its lead leaves the block unfinished.
    """
    symbol_at, in_view, long_count, end = MAX_CODE_BITS, 0, 0, 0
    for length in range(1, MAX_CODE_BITS + 1):
        for _ in range(table[length - 1]):
            code = length << 8 | table[symbol_at]
            symbol_at += 1
            end += 1 << MAX_CODE_BITS - length
            if length > _PEEK_BITS:
                lookup[_LONG_CODES + long_count] = end - 1 << 16 | code
                long_count += 1
                continue
            for peek in range(in_view, end >> MAX_CODE_BITS - _PEEK_BITS):
                lookup[uint64(_CODES + peek)] = code
            in_view = end >> MAX_CODE_BITS - _PEEK_BITS
    for peek in range(in_view, _PEEK_ENTRIES):
        lookup[uint64(_CODES + peek)] = 0
    lookup[_LONG_CODES + long_count] = 0xFFFF << 16  # Bits that are no code end up here.

    for peek in range(_PEEK_ENTRIES if is_ac else 0):
        bits, coefficients, group = 0, 0, _NO_GROUP
        while coefficients < _COEFFICIENTS:
            code = int64(lookup[uint64(_CODES + (peek << bits & _PEEK_ENTRIES - 1))])
            if code == 0 or bits + (code >> 8) > _PEEK_BITS:
                break
            lead = coefficients
            step_bits, step_coefficients = _ac_step(code)
            bits += step_bits
            coefficients += step_coefficients
            group = bits | coefficients << 8 | lead << 16
        lookup[uint64(_GROUPS + peek)] = group


@register_jitable(_nrt=False)
def _bits_at(bits: np.ndarray, position: int) -> int:
    """At least 57 bits, the first one highest."""
    word = uint64(0)
    for byte in range(8):  # LLVM turns this into one load.
        word |= uint64(bits[uint64(position >> 3) + uint64(byte)]) << uint64(56 - 8 * byte)
    return word << uint64(position & 7)


_EACH_BYTE = 0x0101010101010101
_BYTE_NUMBERS = 0x0001020304050607


@kernel(
    types.Tuple((int64, boolean))(
        BYTES, int64, array(uint8, 1, writable=True), array(int64, 1, writable=True)
    )
)
def _unstuff(data: bytes, at: int, bits: np.ndarray, ends: np.ndarray) -> tuple[int, bool]:
    """Copy up to the first marker that is not the next restart marker."""
    size, intervals, marker = 0, 0, 0
    last = len(data) - 1
    while at < last:
        while at + 8 < last:
            # Copy eight bytes blindly, as one load and one store, and keep those before a 0xFF.
            word = uint64(0)
            for offset in range(8):
                word |= uint64(data[uint64(at) + uint64(offset)]) << uint64(8 * offset)
            for offset in range(8):
                bits[uint64(size) + uint64(offset)] = uint8(word >> uint64(8 * offset))
            found = (~word - uint64(_EACH_BYTE)) & word & uint64(_EACH_BYTE) << uint64(7)
            if found:
                first = (found & ~found + uint64(1)) >> uint64(7)
                plain = int64(first * uint64(_BYTE_NUMBERS) >> uint64(56))
                at, size = at + plain, size + plain
                break
            at, size = at + 8, size + 8
        byte = data[at]
        marker = data[at + 1] if byte == 0xFF else 0
        at += 2 if byte == 0xFF else 1
        if marker == 0:
            bits[size] = byte
            size += 1
        elif marker == 0xD0 + intervals % 8 and intervals + 1 < len(ends):
            ends[intervals] = size
            intervals += 1
        else:
            break
    ends[intervals] = size
    return intervals + 1, marker == 0xD9


@register_jitable(_nrt=False)
def _next_code(lookups: np.ndarray, row: int, peek: int, ahead: int) -> int:
    """The length << 8 | symbol of the code that `ahead` starts with, or 0 if there is none."""
    code = int64(lookups[row, uint64(_CODES) + peek])
    if code:
        return code
    at = _LONG_CODES
    while int64(lookups[row, at]) >> 16 < int64(ahead >> uint64(64 - MAX_CODE_BITS)):
        at += 1
    return int64(lookups[row, at]) & 0xFFFF


@register_jitable(_nrt=False)
def _consume(bits: np.ndarray, ahead: int, position: int, count: int) -> tuple[int, int, int]:
    """Step over up to 31 bits, and give the next look-up's address, the bits ahead and position.

    The address comes from the bits in hand, so the look-up need not wait for the fresh ones.
    """
    peek = ahead << uint64(count & 63) >> uint64(64 - _PEEK_BITS)
    position += count
    return peek, _bits_at(bits, position), position


@kernel(
    boolean(
        array(uint8, 1),
        array(int64, 1),
        int64,
        BYTES,
        array(uint32, 2),
        BYTES,
        array(int64, 1),
        int64,
        array(int64, 2, writable=True),
    )
)
def _locate(
    bits: np.ndarray,
    interval_ends: np.ndarray,
    restart_interval: int,
    block_channels: bytes,
    lookups: np.ndarray,
    lookup_rows: bytes,
    checkpoints: np.ndarray,
    spacing: int,
    runs: np.ndarray,
) -> bool:
    mcu_blocks, channels = len(block_channels), len(lookup_rows) // 2
    checkpoint_blocks, interval_blocks = spacing * mcu_blocks, restart_interval * mcu_blocks
    block = slot = position = interval = dc = ac_start = 0
    dc0 = dc1 = dc2 = 0

    # Two stops for each run: after its first block, which has to be read, and after its last.
    for stop in range(2 * len(runs)):
        run, at_end = stop >> 1, stop & 1
        target = runs[run, END_BLOCK] if at_end else runs[run, FIRST_BLOCK] + 1

        if target - block > mcu_blocks:
            nearest = min((target - 1 + at_end) // checkpoint_blocks, len(checkpoints) - 1)
            if nearest * checkpoint_blocks > block:
                checkpoint = checkpoints[nearest]
                block, slot = nearest * checkpoint_blocks, 0
                interval = (block - 1) // interval_blocks
                if checkpoint >> 3 * _DC_BITS < position or interval >= len(interval_ends):
                    return False
                position = checkpoint >> 3 * _DC_BITS
                dc0 = (checkpoint >> 2 * _DC_BITS) % (2 * _DC_BIAS) - _DC_BIAS
                dc1 = (checkpoint >> _DC_BITS) % (2 * _DC_BIAS) - _DC_BIAS
                dc2 = checkpoint % (2 * _DC_BIAS) - _DC_BIAS
        limit = 8 * interval_ends[interval]
        if position > limit:
            return False

        ahead = _bits_at(bits, position)
        peek = ahead >> uint64(64 - _PEEK_BITS)
        while block < target:
            if block == (interval + 1) * interval_blocks:
                interval += 1
                if limit - position >= 8 or interval == len(interval_ends):
                    return False
                peek, ahead, position = _consume(bits, ahead, position, limit - position)
                limit = 8 * interval_ends[interval]
                dc0 = dc1 = dc2 = 0

            channel = block_channels[uint64(slot)]
            code = _next_code(lookups, uint64(lookup_rows[channel]), peek, ahead)
            length, category = code >> 8, code & 15
            value = int64(ahead << uint64(length) >> uint64(1) >> uint64(63 - category))
            difference = value if 2 * value >= 1 << category else value + 1 - (1 << category)
            dc = difference + (dc0 if channel == 0 else dc1 if channel == 1 else dc2)
            if code == 0 or not -_DC_BIAS <= dc < _DC_BIAS:
                return False
            dc0 = dc if channel == 0 else dc0
            dc1 = dc if channel == 1 else dc1
            dc2 = dc if channel == 2 else dc2
            peek, ahead, position = _consume(bits, ahead, position, length + category)
            ac_start = position

            row = uint64(lookup_rows[uint64(channels + channel)])
            coefficient = 1
            while coefficient < _COEFFICIENTS:
                group = int64(lookups[row, peek])
                count, coefficients = group & 0xFF, group >> 8 & 0xFF
                if coefficient + (group >> 16) >= _COEFFICIENTS:
                    code = _next_code(lookups, row, peek, ahead)
                    if code == 0:
                        return False
                    count, coefficients = _ac_step(code)
                coefficient += coefficients
                peek, ahead, position = _consume(bits, ahead, position, count)

            if position > limit:
                return False
            block += 1
            slot = slot + 1 if slot + 1 < mcu_blocks else 0

        if at_end:
            runs[run, END_BIT] = position
            runs[run, LAST_DC], runs[run, LAST_DC + 1], runs[run, LAST_DC + 2] = dc0, dc1, dc2
        else:
            runs[run, FIRST_DC], runs[run, START_BIT] = dc, ac_start
    return True

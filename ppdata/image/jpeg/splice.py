"""Join the coded blocks of a rectangle of MCUs into a small JPEG of their own.

Their bits are copied as they are. Only a DC coefficient depends on what came before, as a
difference from the channel's previous block. So wherever the new stream jumps, or the old one
restarts, the first difference of each channel is coded anew.
"""

import numpy as np
from numba import int64, uint8, uint64
from numba.extending import register_jitable

from ppdata.geometry import Box
from ppdata.image.jit import array, kernel
from ppdata.image.jpeg import scan
from ppdata.image.jpeg.header import HUFFMAN_TABLES, RESTART_INTERVAL, Header, pack_segment
from ppdata.image.jpeg.huffman import MAX_CODE_BITS
from ppdata.image.jpeg.layout import Layout
from ppdata.image.jpeg.scan import (
    BYTES,
    END_BIT,
    END_BLOCK,
    FIRST_BLOCK,
    FIRST_DC,
    LAST_DC,
    RUN_COLUMNS,
    START_BIT,
)

_NO_RESTARTS = pack_segment(RESTART_INTERVAL, bytes(2))
_MAX_DC_BYTES = 4
# libjpeg-turbo leaves its fast Huffman decoder when under 512 bytes a block are left in the file,
# so some room follows the end marker.
_TRAILING_BYTES_PER_BLOCK = 512


def splice(
    data: bytes, header: Header, layout: Layout, region: Box, checkpoints: np.ndarray
) -> memoryview | None:
    """A JPEG of `region`, whose top left corner is an MCU's. None if damage is in the way."""
    mcu, grid = layout.mcu, layout.grid
    columns, rows = -(-region.width // mcu.width), -(-region.height // mcu.height)
    first_mcu = region.y // mcu.height * grid.width + region.x // mcu.width
    pieces = rows * (columns // layout.restart_interval + 2)
    runs = np.empty((pieces * header.channels, RUN_COLUMNS), np.int64)
    count = _plan_runs(
        first_mcu, columns, rows, grid.width, layout.restart_interval, layout.block_channels, runs
    )
    runs = runs[:count]
    stream = scan.read_stream(data, header.scan_start, layout)
    if not scan.locate(stream, layout, runs, checkpoints):
        return None

    head = _new_header(data, header, layout)
    trailing = _TRAILING_BYTES_PER_BLOCK * len(layout.block_channels)
    # Runs never overlap, and stuffing at most doubles them.
    jpeg = np.empty(len(head) + 2 * (len(stream.bits) + _MAX_DC_BYTES * count) + trailing, np.uint8)
    view = jpeg.data
    view[: len(head)] = head
    header.write_size(view, region.size)
    end = _write_scan(
        stream.bits, runs, layout.block_channels, layout.complete_dc_tables, jpeg, len(head)
    )
    return view[: end + trailing]


def _new_header(data: bytes, header: Header, layout: Layout) -> bytes:
    """The file's own header, so that libjpeg judges it alike, with overrides before the scan."""
    scan_marker = header.segments[-1][1] - 4
    overrides = pack_segment(HUFFMAN_TABLES, layout.complete_dc_tables) + _NO_RESTARTS
    return data[:scan_marker] + overrides + data[scan_marker : header.scan_start]


@kernel(int64(int64, int64, int64, int64, int64, BYTES, array(int64, 2, writable=True)))
def _plan_runs(
    first_mcu: int,
    columns: int,
    rows: int,
    grid_width: int,
    restart_interval: int,
    block_channels: bytes,
    runs: np.ndarray,
) -> int:
    """Cut the rectangle into runs such that only a run's first DC difference changes."""
    mcu_blocks = len(block_channels)
    count = 0
    for row in range(rows):
        mcu = first_mcu + row * grid_width
        row_end = mcu + columns
        while mcu < row_end:
            for slot in range(mcu_blocks):
                if slot == 0 or block_channels[slot] != block_channels[slot - 1]:
                    runs[count, FIRST_BLOCK] = mcu * mcu_blocks + slot
                    count += 1
                runs[count - 1, END_BLOCK] = mcu * mcu_blocks + slot + 1
            mcu = min(row_end, (mcu // restart_interval + 1) * restart_interval)
            runs[count - 1, END_BLOCK] = mcu * mcu_blocks
    return count


_EACH_BYTE = 0x0101010101010101
_CHUNK_BITS = 56


@register_jitable(_nrt=False)
def _append(
    jpeg: np.ndarray, at: int, pending: int, pending_count: int, chunk: int, count: int
) -> tuple[int, int, int]:
    """Write the top `count` bits of `chunk`, 1 to 56, behind the up to 7 that are pending."""
    word = pending | chunk >> uint64(64 - count) << uint64(64 - count - pending_count)
    whole = pending_count + count >> 3
    if (~word - uint64(_EACH_BYTE)) & word & uint64(_EACH_BYTE) << uint64(7):  # Has a 0xFF.
        for byte in range(whole):
            value = uint8(word >> uint64(56 - 8 * byte))
            jpeg[uint64(at)], jpeg[uint64(at + 1)] = value, 0
            at += 2 if value == 0xFF else 1
    else:
        for byte in range(8):  # LLVM turns this into one store.
            jpeg[uint64(at) + uint64(byte)] = uint8(word >> uint64(56 - 8 * byte))
        at += whole
    return at, word << uint64(8 * whole), pending_count + count & 7


@kernel(
    int64(
        array(uint8, 1),
        array(int64, 2),
        BYTES,
        BYTES,
        array(uint8, 1, writable=True),
        int64,
    )
)
def _write_scan(
    bits: np.ndarray,
    runs: np.ndarray,
    block_channels: bytes,
    dc_tables: bytes,
    jpeg: np.ndarray,
    at: int,
) -> int:
    """Write the runs and the end marker from `at` on, and give the offset after them."""
    dc_codes = np.empty((3, 16), np.int64)  # By channel and category: code << 8 | length.
    table = 0
    for channel in range(block_channels[len(block_channels) - 1] + 1):
        symbol_at, code = table + 1 + MAX_CODE_BITS, 0
        for length in range(1, MAX_CODE_BITS + 1):
            for _ in range(dc_tables[table + length]):
                dc_codes[channel, dc_tables[symbol_at]] = code << 8 | length
                symbol_at += 1
                code += 1
            code <<= 1
        table = symbol_at

    previous = -1  # The last run that ended with an MCU: its predictors are the decoder's.
    pending, pending_count = uint64(0), 0
    mcu_blocks = len(block_channels)
    for run in range(len(runs)):
        channel = block_channels[runs[run, FIRST_BLOCK] % mcu_blocks]
        difference = runs[run, FIRST_DC] - (
            runs[previous, LAST_DC + channel] if previous >= 0 else 0
        )
        category = 0
        while abs(difference) >> category:
            category += 1
        value = difference if difference >= 0 else difference + (1 << category) - 1
        code = dc_codes[channel, category]
        count = (code & 0xFF) + category
        chunk = uint64(code >> 8 << category | value) << uint64(64 - count)
        position, end = runs[run, START_BIT], runs[run, END_BIT]
        while count:
            at, pending, pending_count = _append(jpeg, at, pending, pending_count, chunk, count)
            chunk = uint64(0)
            for byte in range(8):  # LLVM turns this into one load.
                source = bits[uint64(position >> 3) + uint64(byte)]
                chunk |= uint64(source) << uint64(56 - 8 * byte)
            chunk <<= uint64(position & 7)
            count = min(end - position, _CHUNK_BITS)
            position += count
        if runs[run, END_BLOCK] % mcu_blocks == 0:
            previous = run

    if pending_count:
        at, _, _ = _append(jpeg, at, pending, pending_count, ~uint64(0), 8 - pending_count)
    jpeg[at], jpeg[at + 1] = 0xFF, 0xD9
    return at + 2

"""How the blocks of a JPEG are arranged and coded, for the files that allow short cuts."""

from functools import lru_cache
from typing import NamedTuple

from ppdata.geometry import Size
from ppdata.image.jpeg import huffman
from ppdata.image.jpeg.header import HUFFMAN_TABLES, RESTART_INTERVAL, SEQUENTIAL_FRAMES, Header

BLOCK_SIDE = 8
_MAX_BLOCKS_PER_MCU = 10
_ALL_COEFFICIENTS_AT_ONCE = bytes((0, 63, 0))


class Layout(NamedTuple):
    """One scan of MCUs (minimum coded units), row by row, each with blocks of every channel."""

    mcu: Size  # In pixels.
    grid: Size  # In MCUs.
    block_channels: bytes  # The channel of each block of an MCU.
    restart_interval: int  # In MCUs; all of them for a file without restart markers.
    dc_tables: tuple[bytes, ...]  # One for each channel.
    ac_tables: tuple[bytes, ...]
    complete_dc_tables: bytes  # A segment's payload: each channel's table, with every category.

    @property
    def mcu_count(self) -> int:
        return self.grid.width * self.grid.height


def parse_layout(data: bytes, header: Header) -> Layout | None:
    """The layout of a grey or three-channel file with one sequential scan; otherwise None."""
    frame_type, frame_start, frame_end = header.frame
    if frame_type not in SEQUENTIAL_FRAMES or header.precision != 8:
        return None
    scan = data[header.segments[-1][1] : header.scan_start]
    arrangement = _arrange_blocks(header.channels, data[frame_start + 6 : frame_end], scan)
    if arrangement is None:
        return None
    mcu, block_channels = arrangement
    width, height = header.size
    columns, rows = -(-width // mcu.width), -(-height // mcu.height)

    tables: dict[int, bytes] = {}
    restart_interval = 0
    for marker, start, end in header.segments:
        if marker == HUFFMAN_TABLES:
            huffman.add_tables(data[start:end], tables)
        elif marker == RESTART_INTERVAL:
            restart_interval = int.from_bytes(data[start:end][:2], "big")

    dc_tables, ac_tables, complete_dc_tables = [], [], b""
    for selectors in scan[2:-3:2]:
        dc_number, ac_number = selectors >> 4, selectors & 15
        complete = huffman.with_every_dc_category(tables.get(dc_number, b""))
        ac_table = tables.get(huffman.AC + ac_number, b"")
        if complete is None or not huffman.is_valid(ac_table):
            return None
        complete_dc_tables += b"%c%b" % (dc_number, complete)
        dc_tables.append(tables[dc_number])
        ac_tables.append(ac_table)

    return Layout(
        mcu,
        Size(columns, rows),
        block_channels,
        restart_interval or columns * rows,
        tuple(dc_tables),
        tuple(ac_tables),
        complete_dc_tables,
    )


@lru_cache(maxsize=32)  # Encoders use only a few subsamplings.
def _arrange_blocks(channels: int, frame: bytes, scan: bytes) -> tuple[Size, bytes] | None:
    """An MCU's size and the channel of each of its blocks, if one scan holds all of the image.

    `frame` has each channel's id, sampling and quantiser. `scan` has their count, each one's id
    and tables, and the part of the spectrum.
    """
    if not (
        channels in (1, 3)
        and len(frame) == 3 * channels
        and len(scan) == 2 * channels + 4
        and scan[1:-3:2] == frame[::3]
        and len(set(frame[::3])) == channels
        and scan[-3:] == _ALL_COEFFICIENTS_AT_ONCE
    ):
        return None
    if channels == 1:  # It is coded block by block, whatever sampling it declares.
        return Size(BLOCK_SIDE, BLOCK_SIDE), b"\0"
    across = down = 1
    block_channels = b""
    for channel, sampling in enumerate(frame[1::3]):
        wide, high = divmod(sampling, 16)
        if not wide or not high:
            return None
        across, down = max(across, wide), max(down, high)
        block_channels += bytes([channel]) * (wide * high)
    if len(block_channels) > _MAX_BLOCKS_PER_MCU:
        return None
    return Size(BLOCK_SIDE * across, BLOCK_SIDE * down), block_channels

"""Decoding a whole file, and telling what is wrong with it."""

import os
import re

import numpy as np

from ppdata.errors import BadSampleError
from ppdata.image import jpeg, png
from ppdata.image.jpeg import libjpeg
from ppdata.image.jpeg.header import END_MARKER, parse_header
from ppdata.image.sources import File
from ppdata.inspection.problems import Problem

# Not libjpeg's other warnings: cameras write odd headers, and the pixels are right all the same.
_DAMAGE = re.compile(
    r"premature end of data segment|bad \w+ code|instead of RST\d|"
    r"(\d+) extraneous bytes before marker 0xd([0-79])"
)
_CUT_SHORT = re.compile("cut short|ends inside|truncated")


def decode_whole(file: File) -> tuple[np.ndarray | None, Problem | None]:
    """The RGB pixels if the loader can decode the file, and the file's problem if it has one."""
    path = file.origin if isinstance(file.origin, str) else None
    if path and not os.path.isfile(path):
        return None, Problem("missing", "no such file", path)
    data, damage = None, None
    try:
        data = file.read()
        encoded = file.encoded()
        if data.startswith(jpeg.SIGNATURE):
            try:
                pixels = libjpeg.decode_strictly(data)
                if parse_header(data).channels != 4:  # CMYK comes out in other colours.
                    return pixels, None
            except ValueError as warning:
                damage = _damage(str(warning), data)
        return encoded.decode(), Problem("damaged", damage, path) if damage else None
    except BadSampleError as error:
        if data == b"":
            return None, Problem("truncated", "the file is empty", path)
        if data and data.startswith(png.SIGNATURE) and b"IEND" not in data:
            return None, Problem("truncated", "the PNG is cut short", path)
        return None, Problem(
            "truncated" if _CUT_SHORT.search(str(error)) else "corrupt", str(error), path
        )


def _damage(warning: str, data: bytes) -> str | None:
    match = _DAMAGE.search(warning)
    if match is None:
        return None
    if match[2] == "9":  # Bytes are left over after the last block: padding, or a lost thread.
        end = data.find(END_MARKER, parse_header(data).scan_start)
        if not data[end - int(match[1]) : end].strip(b"\0\xff"):
            return None
    return match[0]

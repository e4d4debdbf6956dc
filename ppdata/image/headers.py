"""The size of an image that only OpenCV reads, which has no call to ask for it before decoding."""

import io
import re
import struct

from PIL import TiffImagePlugin as tiff

from ppdata.errors import BadSampleError
from ppdata.geometry import Size

_HEAD_BYTES = 1 << 16
_NUMBER = rb"(?:\s|#[^\r\n]*[\r\n])+(?P<%s>\d+)"
_TEXT_HEADERS = (
    rb"P[1-6fF]" + _NUMBER % b"width" + _NUMBER % b"height",
    rb"P7(?=.*?\bWIDTH\s+(?P<width>\d+))(?=.*?\bHEIGHT\s+(?P<height>\d+))",  # PAM
    rb"#\?.*?\n-Y\s*(?P<height>\d+)\s*\+X\s*(?P<width>\d+)",  # Radiance
)


def declared_size(data: bytes) -> Size:
    """Raises BadSampleError for an unknown format: decoding it could take any amount of memory."""
    try:
        return Size(*(abs(int(side)) for side in _sides(data)))
    except Exception:  # Pillow raises all kinds for a broken TIFF.
        raise BadSampleError("the image cannot be decoded") from None


def _sides(data: bytes) -> tuple[int | bytes, ...]:
    if data.startswith(b"BM"):
        return struct.unpack_from("<HH" if data[14] == 12 else "<ii", data, 18)
    if data.startswith(b"\x59\xa6\x6a\x95"):  # Sun raster
        return struct.unpack_from(">II", data, 4)
    for pattern in _TEXT_HEADERS:
        if match := re.match(pattern, data[:_HEAD_BYTES], re.DOTALL):
            return match["width"], match["height"]
    tags = tiff.ImageFileDirectory_v2(data[: 16 if data[2] == 43 else 8])  # 43 is BigTIFF.
    file = io.BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    return tags[tiff.IMAGEWIDTH], tags[tiff.IMAGELENGTH]

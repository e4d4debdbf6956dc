"""What DALI's decoder gets for a file: the file itself, or pixels that were decoded here."""

from typing import NamedTuple

from ppdata.geometry import Box
from ppdata.image import png
from ppdata.image.jpeg.header import DCT_FRAMES, END_MARKER, SIGNATURE, parse_header
from ppdata.image.jpeg.orientation import AS_STORED, Orientation, read_orientation
from ppdata.image.sources import File

_PNG_DEPTH_AND_COLOR = slice(24, 26)
_PNG_8_BIT_GREY_OR_RGB = (b"\x08\x00", b"\x08\x02")


class Region(NamedTuple):
    """Decoding `box` of `data` as it is stored, then turning it, gives the window."""

    data: bytes
    box: Box
    orientation: Orientation = AS_STORED


def region_of(file: File, window: Box) -> Region:
    """DALI gets only the kinds of file on which it agrees with the native decoder.

    That decoder takes the others, and so judges them too: it may raise BadSampleError.
    """
    encoded = file.encoded()
    data = encoded.data
    if data.startswith(SIGNATURE):
        header = parse_header(data)
        is_usual = header.frame[0] in DCT_FRAMES and header.precision == 8
        if is_usual and header.channels in (1, 3) and data.rfind(END_MARKER, header.scan_start) > 0:
            turn = read_orientation(data, header) if file.backend == "cv2" else AS_STORED
            return Region(data, turn.stored_window(window, header.size), turn)
    elif data.startswith(png.SIGNATURE) and data[_PNG_DEPTH_AND_COLOR] in _PNG_8_BIT_GREY_OR_RGB:
        chunks = png.parse_png(data)
        if chunks.is_plain:
            return Region(chunks.without_metadata(), window)
    # PPM is the bare pixels behind one line of text.
    bare = b"P6\n%d %d\n255\n" % window.size + encoded.decode(window).tobytes()
    return Region(bare, Box(0, 0, *window.size))

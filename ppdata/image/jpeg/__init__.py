"""JPEG decoding that does only the work a window needs, with the pixels of a full decode."""

from ppdata.image.jpeg.file import JpegFile
from ppdata.image.jpeg.header import SIGNATURE

__all__ = ["SIGNATURE", "JpegFile"]

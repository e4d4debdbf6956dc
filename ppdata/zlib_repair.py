"""Paddle 2.6 breaks Python's `zlib` if it is imported first, and importing SciPy then crashes.

Its binary exports an old zlib of its own, to which the system's library binds half of its calls.
"""

import sys
import zlib

_BROKEN = ("compress", "compressobj", "decompress", "decompressobj", "_ZlibDecompressor", "error")


def repair_zlib() -> None:
    """Put a self-contained zlib in the place of the broken functions, if they may be broken."""
    version = getattr(sys.modules.get("paddle"), "__version__", "")
    if sys.platform == "linux" and version.startswith("2."):
        from zlib_ng import zlib_ng

        vars(zlib).update({name: getattr(zlib_ng, name) for name in _BROKEN})

"""Paddle 2.6 breaks the system's zlib if it is the first to load it. Using it then may crash.

Its binary exports an old zlib of its own, to which the system's library binds half of its calls.
"""

import sys
import zlib

from ppdata.errors import MissingDependencyError

_REPLACED = ("compress", "compressobj", "decompress", "decompressobj", "_ZlibDecompressor", "error")
_PADDLES_BINARY = "paddle.base.libpaddle"


def _is_broken() -> bool:
    version = getattr(sys.modules.get("paddle"), "__version__", "")
    first = next(name for name in list(sys.modules) if name in ("zlib", _PADDLES_BINARY))
    return sys.platform == "linux" and version.startswith("2.") and first == _PADDLES_BINARY


_IS_BROKEN = _is_broken()


def repair_zlib() -> None:
    """Give Python's module a self-contained zlib. Importing SciPy already needs one that works."""
    if _IS_BROKEN:
        from zlib_ng import zlib_ng

        vars(zlib).update({name: getattr(zlib_ng, name) for name in _REPLACED})


def require_system_zlib() -> None:
    """OpenCV calls the system's library itself, where nothing can be replaced."""
    if _IS_BROKEN:
        raise MissingDependencyError(
            "OpenCV cannot read this file, because Paddle 2.6 was imported first and has broken "
            "zlib; put 'import ppdata' above 'import paddle'"
        )

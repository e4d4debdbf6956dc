"""Forked workers share the position of each open file, so one's `seek` moves another's `read`."""

import os
import stat
from contextlib import suppress

_DESCRIPTORS = "/proc/self/fd"


def unshare_read_positions() -> None:
    """Open each file that is open only for reading anew, under its number and at its position."""
    with suppress(OSError):
        for name in os.listdir(_DESCRIPTORS):
            with suppress(OSError):  # Such as the listing's own descriptor, which is closed.
                _reopen(int(name))


def _reopen(descriptor: int) -> None:
    import fcntl  # Windows has none.

    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
    if flags & os.O_ACCMODE != os.O_RDONLY or not stat.S_ISREG(os.fstat(descriptor).st_mode):
        return
    own = os.open(f"{_DESCRIPTORS}/{descriptor}", flags & ~os.O_NOFOLLOW)
    try:
        os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
        os.dup2(own, descriptor, os.get_inheritable(descriptor))
    finally:
        os.close(own)

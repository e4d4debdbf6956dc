"""How the ranks of a job on one machine come to hold the same memory file."""

import hashlib
import os
import socket
import struct
import threading
from contextlib import suppress

from ppdata.image.memory import MemoryFile
from ppdata.loader.workers import close_in_children

_TIMEOUT_SECONDS = 5


class SharedFile:
    """The first rank to ask for `key` makes the file, and hands it to the others.

    They meet at an abstract Unix socket, which leaves nothing on disk. Both sides check that the
    other is the same user. A rank that cannot get the file keeps one of its own.
    """

    def __init__(self, key: str) -> None:
        digest = hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()[:40]
        address = f"\0ppdata-{os.geteuid()}-{digest}"
        self._listener = socket.socket(socket.AF_UNIX)
        close_in_children(self._listener)
        try:
            self._listener.bind(address)
            self._listener.listen()
        except OSError:
            self._listener.close()
            self.file = MemoryFile("ppdata-cache", _receive(address))
        else:
            self.file = MemoryFile("ppdata-cache")
            threading.Thread(target=self._offer, name="ppdata cache", daemon=True).start()

    def _offer(self) -> None:
        with suppress(OSError):
            while True:
                peer, _ = self._listener.accept()
                with peer, suppress(OSError):
                    if _is_same_user(peer):
                        socket.send_fds(peer, [b"\0"], [self.file.descriptor])

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # Wakes the thread.
        self._listener.close()


def _receive(address: str) -> int | None:
    with socket.socket(socket.AF_UNIX) as peer, suppress(OSError):
        peer.settimeout(_TIMEOUT_SECONDS)
        peer.connect(address)
        if _is_same_user(peer):
            return next(iter(socket.recv_fds(peer, 1, 1)[1]), None)
    return None


def _is_same_user(peer: socket.socket) -> bool:
    credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII"))
    return bool(struct.unpack("iII", credentials)[1] == os.geteuid())

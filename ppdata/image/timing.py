"""How long this thread has spent on files. Images that are in memory never touch these clocks."""

import threading


class _Spent(threading.local):
    read = 0.0
    decode = 0.0

    def take(self) -> tuple[float, float]:
        """The seconds spent reading and decoding since the last call."""
        seconds = self.read, self.decode
        self.read = self.decode = 0.0
        return seconds


SPENT = _Spent()

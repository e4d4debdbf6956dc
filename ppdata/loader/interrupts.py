"""Keeping Ctrl-C out of work that must not be left half done."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def delaying_interrupts() -> Iterator[None]:
    """A Ctrl-C takes effect only after the block, which must therefore be short."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    # Masking the signal would not do: another thread receives it, and this one still handles it.
    delayed: list[Any] = []
    signal.signal(signal.SIGINT, lambda *arguments: delayed.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if delayed:
            handler(*delayed[0])

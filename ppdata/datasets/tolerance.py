"""Readers stop at the first bad entry. For `ppdata check` they report each one, and go on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ppdata.errors import DataError

_report: ContextVar[Callable[[str], object] | None] = ContextVar("report", default=None)


@contextmanager
def tolerating(report: Callable[[str], object]) -> Iterator[None]:
    """Data sets that are built inside leave out their bad entries, and tell `report` of each."""
    token = _report.set(report)
    try:
        yield
    finally:
        _report.reset(token)


def is_tolerating() -> bool:
    return _report.get() is not None


def refuse(error: DataError) -> None:
    """Raise `error`. While tolerating, report it instead; the caller then skips the entry."""
    report = _report.get()
    if report is None:
        raise error from None
    report(str(error))

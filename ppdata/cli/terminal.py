"""What the commands show. Reports go to stdout, and everything else to stderr."""

import io
import json
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars
from rich.text import Text

from ppdata.inspection.survey import Progress

_REFRESH_SECONDS = 0.1


def printable(text: object) -> str:
    """With control characters spelled out: a file's name must not drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


def plain(text: object, style: str = "") -> Text:
    """Users' text on one line, never read as markup."""
    return Text(printable(text).replace("\n", "\\n"), style)


def console() -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a name's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def print_json(report: Any) -> None:
    print(json.dumps(report, indent=2, default=str))  # YAML has dates.


class _Escaping(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"warning: {printable(record.getMessage())}"


@contextmanager
def working() -> Iterator[Progress]:
    """Shows progress and warnings, and keeps what users' code prints out of the report."""
    handler, logger = logging.StreamHandler(sys.stderr), logging.getLogger("ppdata")
    handler.setFormatter(_Escaping())
    logger.addHandler(handler)
    screen = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    # No thread of its own and no redirected streams, since workers are forked meanwhile.
    options: Any = {"auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False}
    bars = Bars(
        *columns,
        TimeRemainingColumn(),
        console=screen,
        transient=True,
        disable=not screen.is_terminal,
        **options,
    )
    task, shown_at = bars.add_task("Preparing", total=None), 0.0

    def progress(what: str, done: float, total: float) -> None:
        nonlocal shown_at
        if time.monotonic() > shown_at + _REFRESH_SECONDS:
            shown_at = time.monotonic()
            bars.update(
                task, description=printable(what), completed=done, total=total, refresh=True
            )

    try:
        with bars, redirect_stdout(sys.stderr):
            yield progress
    finally:
        logger.removeHandler(handler)

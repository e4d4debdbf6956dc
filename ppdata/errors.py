"""The errors that ppdata raises, and the helpers that make them name a place and a fix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class PpdataError(Exception):
    """A failure whose message is all that a user needs: commands show it without a traceback."""


class ConfigError(PpdataError, ValueError):
    """A setting is wrong. `path` says where it stands, such as `Train.sampler.batch_size`."""

    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.path = path

    def __str__(self) -> str:
        return f"{self.path}: {self.problem}" if self.path else self.problem


class DataError(PpdataError, ValueError):
    """The data is wrong: a list file, a label, a folder, or samples that do not fit one batch."""


class BadSampleError(DataError):
    """A file cannot be read or decoded. This is the only failure that training may step over."""


class StateError(PpdataError, ValueError):
    """Saved state does not belong to this loader."""


class WorkerError(PpdataError):
    """A worker died or hung.

    Deliberately no RuntimeError: PaddleClas' static-graph loop retries those without limit.
    """


class MissingDependencyError(PpdataError, ImportError):
    """Paddle, OpenCV or DALI is needed and not installed."""


@contextmanager
def config_path(segment: str) -> Iterator[None]:
    """Put `segment` (a key, or `[index]`) in front of the path of a ConfigError raised inside."""
    try:
        yield
    except ConfigError as error:
        separator = "." if error.path and not error.path.startswith("[") else ""
        error.path = f"{segment}{separator}{error.path}"
        raise


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """A clause that offers the known name closest to `name`; empty if none is close."""
    by_lowercase = {option.lower(): option for option in known}
    closest = get_close_matches(str(name).lower(), by_lowercase, n=1)
    return f"; did you mean {by_lowercase[closest[0]]!r}?" if closest else ""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is unknown, and offer the closest known name or else all of them."""
    options = sorted(known)
    hint = did_you_mean(name, options) or f"; known: {', '.join(options) or 'none'}"
    return f"unknown {kind} {name!r}{hint}"


def annotate(error: BaseException, where: str) -> None:
    """Add `where` to what an error prints, keeping its type so that handlers still match."""
    plain_message = type(error).__str__ is BaseException.__str__ and len(error.args) <= 1
    if plain_message and all(isinstance(argument, str) for argument in error.args):
        error.args = (f"{error} [{where}]".lstrip(),)
    else:
        error.__dict__.setdefault("__notes__", []).append(where)

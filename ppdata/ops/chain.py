"""Op lists: from config to ops, and running them on a sample."""

import zlib
from collections.abc import Callable, Mapping
from typing import Any

from ppdata.config import plain_copy
from ppdata.errors import BadSampleError, ConfigError, annotate, config_path
from ppdata.image.sources import File
from ppdata.ops.base import Op, as_op
from ppdata.ops.context import Context
from ppdata.registry import BATCH_OPS, OPS, Registry, construct
from ppdata.sample import Sample


def create_operators(params: Any, class_num: int | None = None) -> list[Callable[[Any], Any]]:
    """Build an op list, `[{OpName: {parameters}}, ...]`, into callables that also work alone.

    `class_num` goes to each op that has such a parameter.
    """
    return build_ops(params, (OPS, BATCH_OPS), class_num)


def build_ops(
    entries: Any, registries: tuple[Registry, ...], class_num: int | None = None
) -> list[Any]:
    if entries is None:
        return []
    if callable(entries):
        return [entries]
    if not isinstance(entries, list | tuple):
        raise ConfigError(f"expected a list of ops, each starting with '- ', got {entries!r:.200}")
    ops = []
    for position, entry in enumerate(entries):
        with config_path(f"[{position}]"):
            ops.append(entry if callable(entry) else build_op(entry, registries, class_num))
    return ops


def build_op(entry: Any, registries: tuple[Registry, ...], class_num: int | None = None) -> Any:
    if isinstance(entry, str):
        entry = {entry: None}
    if not isinstance(entry, Mapping) or len(entry) != 1:
        raise ConfigError(
            f"expected one 'OpName: {{parameters}}', got {entry!r:.200}; "
            "are the parameters indented under the name?"
        )
    [(name, params)] = plain_copy(entry).items()
    registry = next((known for known in registries if name in known), registries[0])
    if registry is OPS and name not in OPS and name in BATCH_OPS:
        raise ConfigError(f"{name} works on batches; move it to batch_transform_ops")
    factory = registry.get(name)
    with config_path(name):
        if not isinstance(params, Mapping | None):
            raise ConfigError(f"expected a mapping of parameters, got {params!r:.200}")
        return construct(factory, params or {}, offered={"class_num": class_num})


def sample_ops(entries: Any, key: str) -> tuple[Op, ...]:
    """The ops of the config list under `key`, which may also hold ready callables."""
    with config_path(key):
        return tuple(map(as_op, build_ops(entries, (OPS,))))


class Chain:
    """A data set's op list. It also tells the cache how far the result is the same each epoch."""

    def __init__(self, entries: Any, key: str = "transform_ops") -> None:
        self.ops = sample_ops(entries, key)
        self.runs_user_code = any(op.runs_user_code for op in self.ops)
        self.recipe = zlib.crc32(repr(self.ops).encode())
        self.key = key
        self._first = 0

    def follow(self, earlier: "Chain") -> None:
        """Run on what `earlier` has made. A first op that both have is left to that one."""
        self._first = int(bool(self.ops) and self.ops[0] is earlier.ops[0])
        self.recipe = zlib.crc32(repr(self.ops).encode(), earlier.recipe)

    def __call__(self, sample: Sample, context: Context) -> Sample:
        if isinstance(source := sample.image.source, File):
            source.recipe = self.recipe
        for op in self.ops[self._first :]:
            if not context.used and isinstance(source := sample.image.source, File):
                source.settled = sample.image.steps
            try:
                sample = op.apply(sample, context)
            except BadSampleError:
                raise
            except Exception as error:
                position = next(i for i, known in enumerate(self.ops) if known is op)
                annotate(error, f"in {self.key}[{position}], {repr(op).partition('(')[0]}")
                raise
        if not context.used and isinstance(source := sample.image.source, File):
            source.settled = sample.image.steps
        return sample

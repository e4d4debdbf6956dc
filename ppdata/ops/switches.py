"""Ops that training turns off on the way, such as mosaic for the last epochs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

from ppdata.errors import ConfigError, unknown_name

BUILTIN_SWITCHES = ("mosaic", "affine", "mixup", "batch_mixup")


class Switchable:
    """An op that asks `context.is_on(self.switch)`.

    Workers never read `closed`: the loader does, when a pass begins, and tells them with each job.
    """

    switch: ClassVar[str]
    closed = False

    def close(self) -> None:
        """Like the loader's `switch_off`."""
        object.__setattr__(self, "closed", True)


def nested_ops(owners: Iterable[Any]) -> Iterator[Any]:
    """Ops and op lists, and the ops inside them at any depth."""
    for owner in owners:
        yield getattr(owner, "wrapped", owner)
        yield from nested_ops(inner if type(inner := getattr(owner, "ops", ())) is tuple else ())


class Switches:
    """The switches of some op lists."""

    def __init__(self, owners: Iterable[Any]) -> None:
        self._ops = [op for op in nested_ops(owners) if isinstance(op, Switchable)]
        self._off: set[str] = set()

    @property
    def off(self) -> tuple[str, ...]:
        return tuple(sorted(self._off | {op.switch for op in self._ops if op.closed}))

    def turn(self, names: Sequence[str], on: bool) -> None:
        known = {*BUILTIN_SWITCHES, *(op.switch for op in self._ops)}
        for name in names:
            if name not in known:
                raise ConfigError(unknown_name("switch", name, known))
        self._off = self._off - set(names) if on else self._off | set(names)
        for op in self._ops:
            if on and op.switch in names:
                object.__setattr__(op, "closed", False)

    def restore(self, off: Sequence[str]) -> None:
        self.turn([op.switch for op in self._ops], on=True)
        self._off = set(off)

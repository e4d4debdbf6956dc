"""A loader's place in the run, as it is saved."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import NonNegativeInt

from ppdata.errors import ConfigError, StateError
from ppdata.params import Checked
from ppdata.registry import construct
from ppdata.samplers.base import IndexBatch

VERSION = 1


@dataclass(frozen=True)
class Place:
    """How far an epoch has come, counted in what was delivered rather than prefetched."""

    epoch: int
    samples: int = 0
    """On all ranks together."""
    checksum: int = 0
    """Of the last global batch."""
    complete: bool = False
    off_in_epoch: tuple[str, ...] = ()
    """The switches that were off when the epoch began."""

    def remaining(self, batches: Iterator[IndexBatch]) -> Iterator[tuple[int, IndexBatch]]:
        """The epoch's batches after this place, with their steps. No image is read to get there."""
        steps = enumerate(batches)
        if self.complete:
            return iter(())
        if self.samples:
            last = next((batch for _, batch in steps if batch.end >= self.samples), None)
            checksums = {self.checksum, last.checksum if last else 0} - {0}
            if last is None or last.end != self.samples or len(checksums) > 1:
                raise StateError(
                    f"the state was saved {self.samples:,} samples into epoch {self.epoch}, which "
                    "this loader orders differently; resume with the same sampler and global "
                    "batch size (batch_size times ranks), or from the end of an epoch"
                )
        return steps


@dataclass(frozen=True)
class State(Checked):
    seed: int
    fingerprint: str
    epoch: NonNegativeInt
    samples: NonNegativeInt
    checksum: int
    complete: bool
    off_in_epoch: tuple[str, ...] = ()
    switched_off: tuple[str, ...] = ()
    """For the epochs that have not begun."""

    @property
    def place(self) -> Place:
        return Place(self.epoch, self.samples, self.checksum, self.complete, self.off_in_epoch)

    def to_dict(self) -> dict[str, Any]:
        fields = {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}
        return {"version": VERSION, **fields}

    @classmethod
    def from_dict(cls, saved: Any) -> "State":
        if not isinstance(saved, Mapping) or "version" not in saved:
            raise StateError("this is not what a loader's state_dict() returns")
        fields = dict(saved)
        if (version := fields.pop("version")) != VERSION:
            raise StateError(f"the state has version {version!r}; this ppdata reads {VERSION}")
        try:
            return construct(cls, fields)
        except ConfigError as error:
            raise StateError(f"the state is damaged: {error}") from None

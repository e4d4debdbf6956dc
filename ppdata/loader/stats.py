"""`loader.stats`: what a loader has done, and where the time went."""

from dataclasses import dataclass, field

from ppdata.loader.assembler import Tally

STAGES = ("read", "decode", "ops", "batch_ops")


@dataclass
class Stats:
    """Totals for this rank since the loader was built."""

    batches: int = 0
    samples: int = 0
    seconds: float = 0
    """From the start of each pass to its latest batch, so with the training loop's own time."""
    wait_seconds: float = 0
    """Spent inside `next()`."""
    stage_seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(STAGES, 0.0))
    """Summed over the workers. `ops` is all work on a sample but reading and decoding its file."""
    pixel_hits: int = 0
    index_hits: int = 0
    cache_bytes: int = 0
    redone_batches: int = 0
    """Batches that DALI could not make, and the native path did."""
    bad_files: dict[str, str] = field(default_factory=dict)
    """For each file that was replaced, what is wrong with it."""

    @property
    def bad_samples(self) -> int:
        return len(self.bad_files)

    @property
    def images_per_second(self) -> float:
        return self.samples / self.seconds if self.seconds else 0.0

    def count_batch(self, tally: Tally, seconds: float) -> None:
        self.batches += 1
        self.samples += tally.samples
        self.seconds += seconds
        self.pixel_hits += tally.pixel_hits
        self.index_hits += tally.index_hits
        self.redone_batches += tally.redone_batches
        ops = tally.seconds - tally.read_seconds - tally.decode_seconds
        spent = tally.read_seconds, tally.decode_seconds, ops, tally.batch_seconds
        for stage, stage_seconds in zip(STAGES, spent, strict=True):
            self.stage_seconds[stage] += stage_seconds

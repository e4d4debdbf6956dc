"""`ppdata bench`: how fast a section's loader is here, in the first epoch and in later ones."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any

from ppdata.dali import choose_executor
from ppdata.datasets.base import as_dataset
from ppdata.image.budget import available_memory
from ppdata.image.jit import load_kernels
from ppdata.inspection.sections import Section
from ppdata.inspection.survey import Progress
from ppdata.loader.caching import estimate_bytes
from ppdata.loader.cores import usable_cores
from ppdata.loader.loader import Loader
from ppdata.loader.stats import STAGES, Stats
from ppdata.ranks import current_ranks
from ppdata.samplers.base import IndexBatch, Sampler

_MIN_BATCHES = 2
_AS_GOOD = 0.95
_SURELY = 0.8  # The shares come from a few files' headers.


@dataclass(frozen=True)
class _Pace:
    """Seconds for each image."""

    wall: float
    stages: dict[str, float]

    @classmethod
    def of(cls, stats: Stats) -> "_Pace":
        stages = {stage: spent / stats.samples for stage, spent in stats.stage_seconds.items()}
        return cls(stats.seconds / stats.samples, stages)

    @classmethod
    def mixed(cls, parts: Sequence[tuple[float, "_Pace"]]) -> "_Pace":
        stages = {s: sum(share * pace.stages[s] for share, pace in parts) for s in STAGES}
        return cls(sum(share * pace.wall for share, pace in parts), stages)

    def report(self) -> dict[str, Any]:
        stages = {stage: 1e3 * seconds for stage, seconds in self.stages.items()}
        return {"images_per_second": 1 / self.wall, "stage_ms_per_image": stages}


class _Replay(Sampler):
    """The first steps of another sampler's epoch, round and round."""

    def __init__(self, sampler: Sampler, steps: int) -> None:
        super().__init__(sampler.dataset, sampler.batch_size, sampler.nranks, sampler.local_rank)
        self._sampler, self._steps = sampler, steps

    def index_batches(self, epoch: int) -> Iterator[IndexBatch]:
        return cycle(islice(self._sampler.index_batches(epoch), self._steps))


class Bench:
    """Builds the data set once. Each measurement has a loader, and so a cache, of its own."""

    def __init__(self, section: Section, seconds: float, device: str, use_dali: bool) -> None:
        self._section, self._seconds, self._device = section, seconds, device
        self._use_dali = use_dali
        self._model = section.build(device=device, use_dali=use_dali)
        self._model.close()
        self._cache = self._plan_cache()
        self._epoch = 0

    def run(self, worker_counts: Sequence[int], progress: Progress) -> dict[str, Any]:
        """The report, as JSON data. Without `worker_counts`, a few up to the cores are tried."""
        cores, configured = usable_cores(), self._model.num_workers
        counts = sorted({*worker_counts} or {configured, *(-(-cores // n) for n in (1, 2, 4))})
        load_kernels()
        trials: list[dict[str, Any]] = []
        for count in counts:
            progress(f"{count} workers", len(trials), len(counts))
            trials.append(self._trial(count))
        speeds = [trial["warm"]["images_per_second"] for trial in trials]
        best = next(
            n for n, speed in zip(counts, speeds, strict=True) if speed >= _AS_GOOD * max(speeds)
        )
        return {
            "section": self._section.name,
            "samples": self._model.size,
            "batch_size": self._model.batch_sampler.batch_size,
            "backend": self._model.backend,
            "device": self._device,
            "usable_cores": cores,
            "configured_workers": configured,
            "recommended_workers": best,
            "cache": self._cache,
            "trials": trials,
        }

    def _plan_cache(self) -> dict[str, Any]:
        """Which share of the files a full cache holds as pixels, and which as seek indexes."""
        dataset, settings = as_dataset(self._model.dataset), self._model.settings
        files = sum(map(len, dataset.file_lists()))
        is_used = files and settings.cache != "none" and self._model.backend == "native"
        pixels, indexes = estimate_bytes(dataset, files) if is_used else (0, 0)
        budget = available_memory() // 4 if settings.cache_size is None else settings.cache_size
        pixel_share = index_share = 0.0
        if is_used and settings.cache == "auto":
            pixel_share = 1.0 if pixels <= budget else max(0, budget - indexes) / pixels
        if is_used:
            index_share = min(1 - pixel_share, budget / indexes)
        return {
            "mode": settings.cache if is_used else "none",
            "budget_bytes": int(budget),
            "all_pixels_bytes": pixels,
            "pixel_share": pixel_share,
            "index_share": index_share,
        }

    def _trial(self, workers: int) -> dict[str, Any]:
        with closing(self._loader(workers)) as loader:
            cold, is_whole = self._cold(loader)
            if is_whole and current_ranks().world_size == 1:
                later = self._measure(loader, again=True)[0]
                warm, cache_bytes = _Pace.of(later), later.cache_bytes
            else:
                warm, cache_bytes = self._estimate_warm(loader, cold), cold.cache_bytes
                is_whole = False
        return {
            "workers": workers,
            "cold": _Pace.of(cold).report() | {"samples": cold.samples},
            "warm": warm.report() | {"estimated": not is_whole},
            "cache_bytes": cache_bytes,
        }

    def _estimate_warm(self, loader: Loader, cold: Stats) -> _Pace:
        """The few files of a short run would all be kept as pixels, which flatters a large set.

        So each way of serving a file is timed by itself, and weighed by its share of a full cache.
        """
        pixel_share, index_share = self._cache["pixel_share"], self._cache["index_share"]
        parts = [(pixel_share, self._replay(loader, cold, pixel_share))] if pixel_share else []
        loader.close()
        kept = pixel_share + index_share
        for mode, share, fitting in ("index", index_share, kept), ("none", 1 - kept, 1):
            if share > 1e-6:
                with closing(self._loader(loader.num_workers, cache=mode)) as other:
                    parts.append((share, self._replay(other, self._cold(other)[0], fitting)))
        return _Pace.mixed(parts)

    def _loader(self, workers: int, **settings: Any) -> Loader:
        model = self._model
        return Loader(
            model.dataset,
            model.batch_sampler,
            device=self._device,
            settings=replace(model.settings, num_workers=workers, **settings),
            batch_ops=model.collate_fn,
            replace_bad_samples=self._section.mode == "Train",
            seed=self._section.seed,
            choose_executor=choose_executor if self._use_dali else None,
        )

    def _cold(self, loader: Loader) -> tuple[Stats, bool]:
        self._epoch += 1  # Other files, if the order is shuffled, which the system has not cached.
        loader.set_epoch(self._epoch)
        return self._measure(loader, again=False)

    def _replay(self, loader: Loader, cold: Stats, fitting: float) -> _Pace:
        """The cold run's batches again, as far as they lie in the share that the cache kept."""
        kept_steps = _SURELY * fitting * loader.size * cold.batches / cold.samples
        steps = max(1, min(cold.batches, int(kept_steps)))
        loader.batch_sampler = _Replay(loader.batch_sampler, steps)
        loader.set_epoch(self._epoch)
        return _Pace.of(self._measure(loader, again=False)[0])

    def _measure(self, loader: Loader, again: bool) -> tuple[Stats, bool]:
        """Load until the time is up, or one epoch unless `again`. Also whether it was finished."""
        stats = loader.stats = Stats(bad_files=loader.stats.bad_files)
        deadline = time.perf_counter() + self._seconds
        while True:
            for _ in loader:
                if stats.batches >= _MIN_BATCHES and time.perf_counter() > deadline:
                    return stats, False
            if not stats.batches:
                raise self._section.no_batch()
            if not again:
                return stats, True

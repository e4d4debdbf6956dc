"""Sizing a loader's cache, and keeping it for as long as the loader lives."""

import os
import weakref
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ppdata.datasets.base import Dataset
from ppdata.datasets.files import FileList
from ppdata.image.arena import Arena
from ppdata.image.budget import DEFAULT_BUDGET
from ppdata.image.cache import ENTRIES_PER_FILE, RECORD_OVERHEAD, Cache, best_point
from ppdata.image.memory import MemoryFile, can_share_memory
from ppdata.image.sources import File
from ppdata.loader.assembler import Caches
from ppdata.loader.settings import LoaderSettings
from ppdata.loader.sharing import SharedFile
from ppdata.ops.context import Context
from ppdata.ranks import current_ranks

_PROBED_SAMPLES = 24
_INDEX_SHARE_OF_FILE = 0.08
# A few headers give only a rough mean, and memory that is never written costs nothing.
_MARGIN, _SPARE_BYTES = 2, 64 << 20


class _ProbeEndedError(Exception):
    pass


class _Probe(Context):
    """Runs a sample's ops as far as they are the same in every epoch. It decodes nothing."""

    def __init__(self) -> None:
        super().__init__(0)
        self.files: list[File] = []

    def open_file(self, path: str, files: object, index: int) -> File:
        self.files.append(File(path))
        return self.files[-1]

    def before_user_code(self) -> None:
        raise _ProbeEndedError


def estimate_bytes(dataset: Dataset, file_count: int) -> tuple[int, int]:
    """What all pixels and all seek indexes would take, judged by the headers of a few files."""
    probe = _Probe()
    costs = []
    for index in np.unique(np.linspace(0, len(dataset) - 1, _PROBED_SAMPLES, dtype=int)).tolist():
        with suppress(Exception):  # A sample's errors are for the epoch that meets it.
            dataset.item(index, probe.move_to(0, index))
        while probe.files:
            file = probe.files.pop()
            with suppress(Exception):
                pixels = best_point(file.size, file.settled)[1]
                costs.append((pixels, file.reducible * len(file.read()) * _INDEX_SHARE_OF_FILE))
    pixels, index = (np.mean(costs or [(0, 0)], axis=0) + RECORD_OVERHEAD) * file_count
    return int(pixels), int(index)


class LoaderCache:
    """Takes its memory when the first pass starts."""

    def __init__(self, dataset: Dataset, settings: LoaderSettings) -> None:
        self._dataset, self._settings = dataset, settings
        self._arena: Arena | None = None
        self._file_lists: list[FileList] = []
        self._release: Any = lambda: None

    @property
    def used_bytes(self) -> int:
        return self._arena.used if self._arena else 0

    def open(self) -> Caches:
        """One worker's view of the cache."""
        file_lists = self._dataset.file_lists()
        if self._settings.cache == "none" or not file_lists:
            return {}
        if self._arena is None or [*map(id, file_lists)] != [*map(id, self._file_lists)]:
            self.close()
            self._file_lists = file_lists
            self._arena = self._create(sum(map(len, file_lists)))
        starts = np.cumsum([0, *map(len, file_lists)]).tolist()
        check_files = self._settings.check_files
        cache = Cache(self._arena, starts[-1], self._index_bytes, check_files, self._memory_floor)
        return {id(files): (cache, start) for files, start in zip(file_lists, starts, strict=False)}

    def _create(self, file_count: int) -> Arena:
        settings, ranks = self._settings, current_ranks()
        sharers = ranks.local_size if can_share_memory() else 1
        entries = ENTRIES_PER_FILE * file_count
        pixel_bytes, index_bytes = estimate_bytes(self._dataset, file_count)
        wanted = pixel_bytes if settings.cache == "auto" else index_bytes
        wanted = -(-(_MARGIN * wanted + 8 * entries + _SPARE_BYTES) // sharers)
        with ExitStack() as cleanup:
            if settings.cache_size is None:
                share = DEFAULT_BUDGET.reserve(wanted, ranks.local_size)
                cleanup.callback(DEFAULT_BUDGET.give_back, share)
                self._memory_floor = DEFAULT_BUDGET.quarter
            else:
                share, self._memory_floor = min(wanted, settings.cache_size // ranks.local_size), 0
            file = None
            if sharers > 1:
                shared = SharedFile(self._key(ranks.job))
                cleanup.callback(shared.close)
                file = shared.file
            elif can_share_memory():
                file = MemoryFile("ppdata-cache")
            arena = Arena(entries, share * sharers, file)
            arena.join(share)
            cleanup.callback(arena.leave)
            self._release = weakref.finalize(self, _release, cleanup.pop_all(), os.getpid())
        self._index_bytes: float = 0 if pixel_bytes <= share * sharers else index_bytes
        if settings.cache == "index":
            self._index_bytes = float("inf")
        return arena

    def _key(self, job: str) -> str:
        """Equal for the loaders of different ranks that can use each other's entries."""
        roots = [files.root for files in self._file_lists]
        recipes = [chain.recipe for chain in self._dataset.chains()]
        settings = replace(self._settings, num_workers=0)  # With `auto`, ranks may differ in it.
        return repr((job, self._dataset.fingerprint(), roots, recipes, settings))

    def close(self) -> None:
        self._release()
        self._arena = None


def _release(cleanup: ExitStack, owner: int) -> None:
    if os.getpid() == owner:
        cleanup.close()

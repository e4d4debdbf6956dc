"""Reading every sample of one section. It keeps about thirty bytes for each."""

import copy
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from ppdata.build.paddleclas import MODES_WITH_CLASSES
from ppdata.build.torch_style import DataLoader
from ppdata.datasets.annotated_masks import SegmentationFiles
from ppdata.datasets.annotated_objects import ObjectFiles
from ppdata.datasets.base import as_dataset
from ppdata.datasets.faces import Pairs
from ppdata.datasets.files import near_miss
from ppdata.datasets.lists import MultiLabelDataset
from ppdata.datasets.tolerance import tolerating
from ppdata.errors import ConfigError, DataError
from ppdata.geometry import Size
from ppdata.inspection.examiner import Examiner, Finding, cause_of
from ppdata.inspection.parts import Part, parts_of
from ppdata.inspection.problems import ERRORS, Problem, Problems
from ppdata.inspection.sections import Section, class_names
from ppdata.ops.collates import find_resizer

Progress = Callable[[str, float, float], None]
"""Hears what is being done, how much of it is done, and of how much."""

NO_LABEL = np.iinfo(np.int64).min

_SAMPLES_PER_TASK = 64
_TRIAL_BATCHES = 4
_MISSING_EXPLAINED = 20  # Each takes a listing of its folder.


class Survey:
    """Samples are numbered by their position, through all parts."""

    def __init__(self, section: Section, names: Mapping[int, str]) -> None:
        self.section, self.names, self.problems = section, names, Problems()
        self.dataset: Any = None
        self.parts: list[Part] = []
        self._stacks_as_made = False
        try:
            self._open()
        except (ConfigError, DataError, OSError) as error:
            self.problems.add(Problem("section", str(error).removeprefix(f"{section.mode}: ")))
        self.starts = np.cumsum([0, *(len(part.indices) for part in self.parts)])
        count = int(self.starts[-1])
        self.sizes = np.zeros((count, 2), np.int32)
        self.digests = np.zeros(count, np.uint64)
        self.labels = np.full(count, NO_LABEL)
        self.is_bad = np.zeros(count, bool)
        self.moments = np.zeros((3, 3))
        self.balance: Counter[int] = Counter()
        self.unit = "samples"
        """What `balance` counts."""
        self._output_sizes: Counter[Size] = Counter()

    def _open(self) -> None:
        with tolerating(lambda message: self.problems.add(Problem.of_entry(message))):
            loader = self._loader = self.section.build()
        self.dataset, self.names = loader.dataset, class_names(loader.dataset, self.names)
        self.parts = list(parts_of(as_dataset(self.dataset), np.arange(len(self.dataset))))
        is_resized = find_resizer(loader.collate_fn) or getattr(self.dataset, "takes_sizes", False)
        self._stacks_as_made = loader.batch_sampler.batch_size > 1 and not is_resized
        if next(loader.batch_sampler.index_batches(0), None) is None:
            raise self.section.no_batch()

    @property
    def class_num(self) -> int | None:
        return self.section.class_num if self.section.mode in MODES_WITH_CLASSES else None

    def locate(self, position: int) -> tuple[Part, int]:
        number = int(self.starts.searchsorted(position, "right")) - 1
        part = self.parts[number]
        return part, int(part.indices[position - self.starts[number]])

    def name_of(self, position: int) -> str:
        part, index = self.locate(position)
        return part.dataset.describe(index)

    def report(self, position: int, problem: Problem) -> None:
        part, index = self.locate(position)
        if problem.kind == "missing" and self.problems.counts["missing"] < _MISSING_EXPLAINED:
            problem = problem._replace(cause=problem.cause + near_miss(problem.file or ""))
        self.problems.add(part.placed(problem, index))
        self.is_bad[position] |= problem.kind in ERRORS

    def read(self, workers: int, progress: Progress) -> None:
        for part, start in zip(self.parts, self.starts.tolist(), strict=False):
            examiner = Examiner(part.dataset, part.indices)
            options: dict[str, Any] = {"num_workers": workers, "device": "numpy", "seed": 0}
            loader = DataLoader(
                examiner, _SAMPLES_PER_TASK, collate_fn=list, timeout=600, **options
            )
            with closing(loader):
                for position, finding in enumerate(chain.from_iterable(loader), start):
                    self._note(position, finding)
                    progress(self.section.name, position + 1, len(self.sizes))
            self._count_classes(part, start)
        if self._stacks_as_made and len(self._output_sizes) > 1:
            sizes = ", ".join(str(size) for size, _ in self._output_sizes.most_common(3))
            cause = f"the ops give images of several sizes ({sizes}), which cannot share a batch"
            self.problems.add(Problem("section", cause))
        if not any(self.problems.counts[kind] for kind in ERRORS):  # It would only repeat one.
            self._try_batches()

    def _try_batches(self) -> None:
        """Pixel work, stacking and batch ops can fail in ways that no single sample shows."""
        self._loader.settings = replace(self._loader.settings, num_workers=0, cache="none")
        try:
            with closing(copy.copy(self._loader)) as loader:  # Only a copy heeds new settings.
                for _ in islice(loader, _TRIAL_BATCHES):
                    pass
        except Exception as error:
            self.problems.add(Problem("section", f"a batch cannot be made: {cause_of(error)}"))

    def _note(self, position: int, finding: Finding) -> None:
        for problem in finding.problems:
            self.report(position, problem)
        self.sizes[position], self.digests[position] = finding.size, finding.digest
        if finding.label is not None:
            self.labels[position] = finding.label
        if finding.moments is not None:
            self.moments += finding.moments
        if finding.class_pixels is not None:
            self.balance.update(dict(enumerate(finding.class_pixels.tolist())))
        if finding.output_size and len(self._output_sizes) < 100:
            self._output_sizes[finding.output_size] += 1

    def _count_classes(self, part: Part, start: int) -> None:
        reader, labels = part.reader, self.labels[start : start + len(part.indices)]
        if isinstance(reader, SegmentationFiles):
            self.unit = "pixels"
        elif isinstance(reader, ObjectFiles):
            self.unit, table = "objects", reader.annotations
            self._count(table.classes[np.isin(table.images, part.indices)])
            self._check_part(part)
        elif isinstance(reader, MultiLabelDataset):
            labels[:] = NO_LABEL
            self._count_flags(np.asarray(reader.labels), part, start)
        else:
            if (listed := part.dataset.class_labels()) is not None:  # Bad files have labels too.
                np.copyto(labels, listed[part.indices], where=labels == NO_LABEL)
            self._count_labels(labels, start, None if isinstance(reader, Pairs) else self.class_num)

    def _count(self, classes: np.ndarray) -> None:
        found, counts = np.unique(classes, return_counts=True)
        self.balance.update(dict(zip(found.tolist(), counts.tolist(), strict=True)))

    def _check_part(self, part: Part) -> None:
        try:
            if self.class_num:
                part.dataset.check_labels(self.class_num)
        except DataError as error:
            self.problems.add(Problem("bad_label", str(error)))

    def _count_labels(self, labels: np.ndarray, start: int, class_num: int | None) -> None:
        is_outside = np.zeros(len(labels), bool)
        if class_num or self.section.mode == "Train":
            is_outside = (labels != NO_LABEL) & ((labels < 0) | (labels >= (class_num or np.inf)))
        allowed = f"outside 0 to {class_num - 1} (class_num)" if class_num else "negative"
        for row in np.flatnonzero(is_outside).tolist():
            self.report(start + row, Problem("bad_label", f"the label {labels[row]} is {allowed}"))
        self._count(labels[(labels != NO_LABEL) & ~is_outside])

    def _count_flags(self, flags: np.ndarray, part: Part, start: int) -> None:
        if self.class_num not in (None, flags.shape[1]):
            cause = f"each line has {flags.shape[1]} labels, and class_num is {self.class_num}"
            self.problems.add(Problem("bad_label", cause))
        for first in range(0, len(part.indices), 4096):  # The table may have gigabytes.
            block = flags[part.indices[first : first + 4096]]
            self.balance.update(dict(enumerate((block == 1).sum(axis=0).tolist())))
            is_odd = (block > 1) | (block < -1)
            for row in np.flatnonzero(is_odd.any(axis=1)).tolist():
                cause = f"{block[row][is_odd[row]][0]} is none of 0, 1 and -1 (unknown)"
                self.report(start + first + row, Problem("odd_label", cause))

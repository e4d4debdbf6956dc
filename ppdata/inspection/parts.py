"""The readers at the bottom of a data set, and where their samples are listed."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ppdata.datasets.base import Dataset
from ppdata.datasets.folders import ImageFolderDataset
from ppdata.datasets.listfile import ListFile
from ppdata.datasets.mixed import MixDataset
from ppdata.datasets.tolerance import tolerating
from ppdata.datasets.views import Subset, View
from ppdata.inspection.problems import Problem
from ppdata.loader.whole import users_view
from ppdata.scaffold.lists import folder_lines


@dataclass
class Part:
    dataset: Dataset
    indices: np.ndarray
    """The samples that are in use, each once."""

    @property
    def reader(self) -> Any:
        return users_view(self.dataset)

    @property
    def listing(self) -> ListFile | None:
        return getattr(self.reader, "_listing", None)

    @cached_property
    def _line_numbers(self) -> np.ndarray | None:
        """None without a list, or if a subclass has made other samples of it."""
        if self.listing is None:
            return None
        numbers = array("q")
        with tolerating(lambda problem: None):
            for index, (number, row) in enumerate(self.listing.even_rows()):
                if index >= len(self.dataset) or not self.dataset.describe(index).endswith(row[0]):
                    return None
                numbers.append(number)
        return np.asarray(numbers) if len(numbers) == len(self.dataset) else None

    def placed(self, problem: Problem, index: int) -> Problem:
        """With the sample's name, and its line."""
        problem = problem._replace(file=problem.file or self.dataset.describe(index))
        if self.listing is None or self._line_numbers is None:
            return problem
        return problem._replace(listed_in=self.listing.path, line=int(self._line_numbers[index]))

    def lines_of(self, keep: np.ndarray) -> Iterator[str] | None:
        """A list of the samples that `keep` marks, if this reader has or can have a list."""
        if len(self.indices) != len(self.dataset):
            return None
        if isinstance(self.reader, ImageFolderDataset) and self.dataset is self.reader:
            return iter(folder_lines(self.reader, np.flatnonzero(keep).tolist()))
        if self.listing is None or self._line_numbers is None:
            return None
        is_kept = np.zeros(self._line_numbers[-1] + 1, bool)
        is_kept[self._line_numbers[keep]] = True
        return (line for n, line in self.listing.lines() if n < len(is_kept) and is_kept[n])


def parts_of(dataset: Dataset, indices: np.ndarray) -> Iterator[Part]:
    if not isinstance(dataset, View | MixDataset):
        yield Part(dataset, indices)
        return
    parts = dataset.parts()
    indices = dataset.indices[indices] if isinstance(dataset, Subset) else indices
    indices = np.unique(indices % sum(map(len, parts)))  # A RepeatDataset goes round.
    for part in parts:
        if len(own := indices[(indices >= 0) & (indices < len(part))]):
            yield from parts_of(part, own)
        indices = indices - len(part)

"""What can be wrong with data."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

ERRORS = {
    "section": "Cannot be used as it is",
    "bad_entry": "Bad lines and annotations",
    "missing": "Missing files",
    "truncated": "Truncated files",
    "corrupt": "Files that cannot be decoded",
    "damaged": "Damaged JPEGs that still decode",
    "bad_label": "Bad labels",
    "bad_box": "Boxes that cover no pixel",
    "bad_mask": "Bad masks",
    "bad_sample": "Samples that cannot be made",
    "leak": "Training images that are also held out",
}
WARNINGS = {
    "conflict": "Identical images with different labels",
    "odd_label": "Unusual labels",
    "overshoot": "Boxes and keypoints beyond their image",
    "untrained_class": "Classes that training never sees",
}
MAX_KEPT = 50_000
"""Of each kind in a section. Further ones are only counted: a wrong root makes millions."""


class Problem(NamedTuple):
    kind: str
    cause: str
    file: str | None = None
    listed_in: str | None = None
    line: int | None = None
    """In `listed_in`."""

    @classmethod
    def of_entry(cls, message: str) -> "Problem":
        """From a reader's error, which starts with the place."""
        if match := re.fullmatch(r"(.*?), line (\d+): (.*)", message, re.DOTALL):
            return cls("bad_entry", match[3], None, match[1], int(match[2]))
        return cls("bad_entry", message)


@dataclass
class Problems:
    counts: Counter[str] = field(default_factory=Counter)
    kept: list[Problem] = field(default_factory=list)

    def add(self, problem: Problem) -> None:
        self.counts[problem.kind] += 1
        if self.counts[problem.kind] <= MAX_KEPT:
            self.kept.append(problem)

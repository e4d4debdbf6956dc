"""Drawing groups of samples that share an identity. All identity samplers are built on this."""

from collections.abc import Iterator

import numpy as np


class Identities:
    """Samples grouped by key. Identities are numbered in the order of their first appearance."""

    def __init__(self, keys: np.ndarray, samples: np.ndarray | None = None) -> None:
        _, firsts, sorted_ids = np.unique(keys, return_index=True, return_inverse=True)
        self._ids = firsts.argsort().argsort()[sorted_ids]
        self._samples = np.arange(len(keys)) if samples is None else samples
        self._members = self._samples[self._ids.argsort(kind="stable")]
        self.counts = np.bincount(self._ids)
        self._starts = self.counts.cumsum() - self.counts

    def __len__(self) -> int:
        return len(self.counts)

    def draw_groups(self, ids: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
        """A row of `size` samples for each id, without repeats if the identity has that many."""
        counts = self.counts[ids]
        has_enough = counts >= size
        picks = np.empty((len(ids), size), np.int64)
        for column in range(size):  # Floyd's way to draw a subset, for all rows at once.
            last = np.where(has_enough, counts - size + column, counts - 1)
            pick = rng.integers(last + 1)
            is_taken = has_enough & (picks[:, :column] == pick[:, None]).any(axis=1)
            picks[:, column] = np.where(is_taken, last, pick)
        return self._members[self._starts[ids, None] + rng.permuted(picks, axis=1)]

    def group_counts(self, size: int, top_up: bool) -> np.ndarray:
        return -(-self.counts // size) if top_up else np.maximum(self.counts // size, 1)

    def _cut(self, size: int, top_up: bool, rng: np.random.Generator) -> np.ndarray:
        """Each identity's samples, shuffled and cut into rows of `size`."""
        members = self._samples[(self._ids + rng.random(len(self._ids)) / 2).argsort()]
        lengths = self.group_counts(size, top_up) * size
        places = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
        counts = self.counts.repeat(lengths)
        drawn = places >= counts if top_up else counts < size
        places[drawn] = rng.integers(counts[drawn])
        return members[self._starts.repeat(lengths) + places].reshape(-1, size)

    def deal(
        self, count: int, size: int, rng: np.random.Generator, top_up: bool, weighted: bool = False
    ) -> Iterator[np.ndarray]:
        """Without end: a group of `size` samples from each of `count` different identities.

        All samples are cut into groups, and cut anew when too few identities have one left. An
        identity's remainder is dropped, or with `top_up` filled with repeats. Identities are
        equally likely, or `weighted` by the groups that they have left.
        """
        group_counts = self.group_counts(size, top_up)
        firsts = (group_counts.cumsum() - group_counts).tolist()
        uniforms = _uniforms(rng)
        while True:
            groups, left = self._cut(size, top_up, rng), group_counts.tolist()
            tickets = np.arange(len(self)).repeat(group_counts if weighted else 1).tolist()
            remaining = len(self)
            while remaining >= count:
                chosen: dict[int, int] = {}
                returned = []
                while len(chosen) < count:
                    place = int(next(uniforms) * len(tickets))
                    tickets[place], tickets[-1] = tickets[-1], tickets[place]
                    if (identity := tickets.pop()) in chosen:
                        returned.append(identity)
                        continue
                    left[identity] -= 1
                    chosen[identity] = firsts[identity] + left[identity]
                    if not left[identity]:
                        remaining -= 1
                    elif not weighted:
                        returned.append(identity)
                tickets += returned
                yield groups[list(chosen.values())].ravel()


def _uniforms(rng: np.random.Generator) -> Iterator[float]:
    while True:
        yield from rng.random(1024).tolist()


def draw_distinct(weights: np.ndarray, count: int, rng: np.random.Generator) -> Iterator[list[int]]:
    """Without end: `count` different positions, each drawn by weight from those not yet drawn."""
    bounds = weights.cumsum()
    while True:
        for row in bounds.searchsorted(rng.random((64, 2 * count)) * bounds[-1], "right").tolist():
            # Skipping repeats is the same as drawing from the rest, and needs no pass over it.
            chosen = list(dict.fromkeys(row))[:count]
            if len(chosen) < count:
                rest = weights.copy()
                rest[chosen] = 0
                missing = count - len(chosen)
                chosen += rng.choice(len(rest), missing, False, rest / rest.sum()).tolist()
            yield chosen

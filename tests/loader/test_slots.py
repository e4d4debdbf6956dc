import os
import time

import numpy as np
import pytest

from ppdata import DataError, Loader
from ppdata.loader import executor, pool
from ppdata.loader.settings import LoaderSettings
from ppdata.samplers.ordered import BatchSampler

WORKERS = [{"num_workers": 0}, {"num_workers": 3}, {"num_workers": 3, "worker_type": "thread"}]


def loader_of(items, batch_size=4, device="numpy", **settings):
    sampler = BatchSampler(items, batch_size=batch_size)
    return Loader(items, sampler, device=device, settings=LoaderSettings(**settings), seed=0)


def ramps(count, length=8192):
    return [(np.full(length, number, np.float32), number) for number in range(count)]


def slot_bytes():
    paths = [f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd")]
    slots = [os.stat(path) for path in paths if "ppdata-slot" in os.path.realpath(path)]
    return sum({status.st_ino: 512 * status.st_blocks for status in slots}.values())


@pytest.mark.parametrize("device", ["numpy", "cpu"])
@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize("keep", [lambda rows: rows, lambda rows: rows[1:3].reshape([2, 2, -1])])
def test_a_batch_that_is_kept_never_changes(workers, device, keep):
    loader = loader_of(ramps(120), device=device, **workers)
    kept = [keep(rows) for _ in range(2) for rows, _ in loader]
    loader.close()
    expected = np.stack([rows for rows, _ in ramps(120)]).reshape(30, 4, -1)
    for step, rows in enumerate(kept):
        np.testing.assert_array_equal(np.asarray(rows), keep(expected[step % 30]))


@pytest.mark.parametrize("workers", WORKERS)
def test_large_arrays_are_lent_without_a_copy_even_if_labels_are_kept(workers):
    labels = []
    for rows, batch_labels in loader_of(ramps(80), **workers):
        assert not rows.flags.owndata
        labels.append(batch_labels)
    assert np.concatenate(labels).tolist() == list(range(80))


@pytest.mark.parametrize("workers", WORKERS)
def test_slots_follow_batches_that_grow_and_shrink(workers):
    lengths = [10, 50_000, 0, 200_000, 7] * 3
    items = [np.arange(length) + row for length in lengths for row in range(4)]
    for length, batch in zip(lengths, loader_of(items, **workers), strict=True):
        np.testing.assert_array_equal(batch, np.arange(length) + np.arange(4)[:, None])


@pytest.mark.parametrize("workers", WORKERS)
def test_nested_items_are_collated_field_by_field(workers):
    def item(n):
        fields = {"name": f"n{n}", "weight": n / 2 if n else 0, "box": np.full(2, n, np.int16)}
        return dict(reversed(fields.items())) if n % 2 else fields, (n, n > 1)

    [[fields, [numbers, flags]]] = loader_of([item(n) for n in range(4)], **workers)
    assert list(fields) == ["name", "weight", "box"]
    assert fields["name"] == ["n0", "n1", "n2", "n3"]
    assert fields["weight"].tolist() == [0, 0.5, 1, 1.5]
    assert (fields["box"].dtype, fields["box"][:, 1].tolist()) == (np.int16, [0, 1, 2, 3])
    assert (numbers.dtype, flags.tolist()) == (np.int64, [False, False, True, True])


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize("odd", [np.zeros(1), np.zeros(3, np.int8), 0.0, (np.zeros(3),)])
def test_an_odd_sample_is_never_broadcast_or_cast(workers, odd):
    with pytest.raises(DataError):
        list(loader_of([np.zeros(3)] * 3 + [odd], **workers))


def test_prefetching_is_bounded_in_bytes_and_idle_slots_are_released(monkeypatch):
    batch_bytes = 8 * 4 * 65536
    monkeypatch.setattr(pool, "PREFETCH_BYTES", 2 * batch_bytes)
    monkeypatch.setattr(executor, "IDLE_SECONDS", 0.01)
    before = slot_bytes()
    loader = loader_of(ramps(8, 65536) * 40, batch_size=8, num_workers=8)
    for _ in range(2):
        # Two in the making, and the two that a loop holds for a moment.
        assert 0 < max(slot_bytes() for _ in loader) - before <= 4 * batch_bytes
        deadline = time.monotonic() + 30
        while slot_bytes() > before + batch_bytes and time.monotonic() < deadline:
            time.sleep(0.01)
        assert slot_bytes() <= before + batch_bytes

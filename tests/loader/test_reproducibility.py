import os
import random

import numpy as np
import pytest

from ppdata import build_dataloader
from tests.support import TRAIN_OPS, assert_same_batches, list_config, list_loader

MIXING = [
    {
        "OpSampler": {
            "class_num": 4,
            "MixupOperator": {"alpha": 0.8, "prob": 0.4},
            "CutmixOperator": {"alpha": 1.0, "prob": 0.4},
        }
    }
]


def two_epochs(loader):
    return [*loader, *loader]


def add_noise(image):
    return image + np.float32(random.random()) + np.random.rand(*image.shape).astype(np.float32)


def shuffle_samples(samples):
    return random.sample(samples, len(samples))


@pytest.mark.parametrize("batch_ops", [None, MIXING], ids=["plain", "mixed"])
@pytest.mark.parametrize("worker_type", ["process", "thread"])
@pytest.mark.parametrize("workers", [1, 4])
def test_batches_do_not_depend_on_the_workers(photos, workers, worker_type, batch_ops):
    loader = list_loader(photos, batch_ops=batch_ops, num_workers=workers, worker_type=worker_type)
    assert_same_batches(two_epochs(loader), two_epochs(list_loader(photos, batch_ops=batch_ops)))


@pytest.mark.parametrize("missing", [["fork"], ["memfd_create"], ["fork", "memfd_create"]])
def test_batches_are_the_same_without_fork_or_memory_files(photos, monkeypatch, missing):
    expected = two_epochs(list_loader(photos, batch_ops=MIXING))
    for name in missing:
        monkeypatch.delattr(os, name)
    loader = list_loader(photos, batch_ops=MIXING, num_workers=4)
    assert_same_batches(two_epochs(loader), expected)
    assert loader.stats.pixel_hits == 22


@pytest.mark.parametrize("persistent", [False, True])
def test_users_ops_that_use_global_generators_repeat_too(photos, persistent):
    def batches(workers):
        settings = {"num_workers": workers, "persistent_workers": persistent}
        ops = [*TRAIN_OPS, add_noise]
        return two_epochs(list_loader(photos, ops, batch_ops=[shuffle_samples], **settings))

    assert_same_batches(batches(3), batches(0))


def test_users_ops_leave_the_callers_generators_alone(photos):
    random.seed(5)
    np.random.seed(5)
    list(list_loader(photos, [*TRAIN_OPS, add_noise]))
    assert random.random() == random.Random(5).random()
    assert np.random.rand() == np.random.RandomState(5).rand()


@pytest.mark.parametrize("ops", [TRAIN_OPS, [{"ResizeImage": {"size": 4}}, add_noise]])
def test_no_two_seeds_epochs_ranks_or_positions_share_their_draws(photos, tmp_path, ops):
    (tmp_path / "list.txt").write_text(f"{photos / '7.jpg'} 0\n" * 8)
    images = []
    for seed in (0, 1):
        for rank in (0, 1):
            sampler = {"num_replicas": 2, "rank": rank}
            loader = list_loader(tmp_path, ops, seed=seed, sampler=sampler)
            images += [image.tobytes() for batch, _ in two_epochs(loader) for image in batch]
    assert len(set(images)) == len(images) == 32


def test_ranks_together_make_the_batch_of_a_single_rank(photos):
    whole = next(iter(list_loader(photos, sampler={"batch_size": 8})))
    halves = [
        next(iter(list_loader(photos, sampler={"num_replicas": 2, "rank": rank})))
        for rank in (0, 1)
    ]
    assert_same_batches([[np.concatenate(field) for field in zip(*halves, strict=True)]], [whole])


def test_without_a_seed_numpys_global_generator_decides(photos):
    def seed_after(global_seed):
        np.random.seed(global_seed)
        return build_dataloader(list_config(photos), "Train", "numpy").seed

    assert seed_after(1) == seed_after(1) != seed_after(2)


def test_set_epoch_picks_the_epoch_on_the_loader_or_its_sampler(photos):
    loader = list_loader(photos)
    epochs = [list(loader) for _ in range(3)]
    loader.set_epoch(2)
    assert_same_batches(list(loader), epochs[2])
    loader.batch_sampler.set_epoch(1)
    assert_same_batches(two_epochs(loader), epochs[1] + epochs[2])

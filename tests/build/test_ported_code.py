"""Habits of code written for other loaders, which must not give wrong batches unnoticed."""

import time

import numpy as np
import pytest

import ppdata
from ppdata import DataError
from ppdata.loader.workers import can_fork


def load(*arguments, **options):
    return ppdata.DataLoader(*arguments, device="numpy", **options)


def numbers(batches):
    return np.concatenate(list(batches)).tolist()


class Stream:
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return iter(self.items())


class Refilling:
    def __init__(self):
        self.item = {"array": np.zeros(2)}

    def __len__(self):
        return 20

    def __getitem__(self, index):
        self.item["array"][:], self.item["number"] = index, index
        return self.item


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("kind", ["map", "iterable", "replacing"])
def test_a_data_set_may_fill_the_same_array_and_dict_for_each_item(kind, workers):
    own = Refilling()
    dataset = Stream(lambda: map(own.__getitem__, range(20))) if kind == "iterable" else own
    batches = list(load(dataset, 3, num_workers=workers, replace_bad_samples=kind == "replacing"))
    assert numbers(batch["array"][:, 1] for batch in batches) == list(range(20))
    assert numbers(batch["number"] for batch in batches) == list(range(20))


def test_items_that_are_never_overwritten_are_soon_not_copied_any_more():
    items = [np.full(2, number) for number in range(8)]
    loader = load(items, 4, num_workers=0, collate_fn=lambda own: list(map(id, own)))
    assert list(loader)[1] == list(map(id, items[4:]))


@pytest.mark.skipif(not can_fork(), reason="threads share all files")
def test_workers_have_their_own_positions_in_a_data_sets_open_file(tmp_path):
    class Records:
        def __len__(self):
            return 40

        def __getitem__(self, index):
            file.seek(index)
            time.sleep(0.002)
            return file.read(1)[0]

    (tmp_path / "records").write_bytes(bytes(range(40)))
    with open(tmp_path / "records", "rb", buffering=0) as file:
        file.seek(5)
        assert numbers(load(Records(), 2)) == list(range(40))
        rest = Stream(lambda: map(ord, iter(lambda: file.read(1), b"")))
        assert numbers(load(rest, 2)) == list(range(5, 40))


def test_an_iterable_that_differs_between_workers_is_refused():
    shuffled = Stream(lambda: np.random.default_rng().permutation(400))
    with pytest.raises(DataError, match="gives each worker other items"):
        list(load(shuffled, 4))
    assert sorted(numbers(load(shuffled, 4, num_workers=1))) == list(range(400))


def test_an_iterable_that_differs_between_ranks_by_its_workers_seed_is_refused():
    def seed(_=None):
        return ppdata.get_worker_info().seed

    options = {"num_workers": 1, "distributed": (0, 2)}
    with pytest.raises(DataError, match="differs between ranks"):
        list(load(Stream(lambda: np.random.default_rng(seed()).permutation(8)), **options))
    assert numbers(load(Stream(lambda: range(4)), worker_init_fn=seed, **options)) == [0, 2]


def test_ranks_with_generators_of_their_own_agree_on_the_order():
    def share(rank):
        sampler = ppdata.DistributedSampler(range(20), 2, rank)
        generator = np.random.default_rng(rank)
        return numbers(load(range(20), 5, sampler=sampler, generator=generator, num_workers=0))

    assert sorted(share(0) + share(1)) == list(range(20))


def test_the_epoch_may_be_set_through_the_batch_sampler():
    loader = load(range(20), 5, shuffle=True, num_workers=0)
    first = numbers(loader)
    loader.batch_sampler.sampler.set_epoch(0)
    assert numbers(loader) == first


@pytest.mark.parametrize("other", [1, -1, 2**63])
def test_a_hash_that_is_too_large_is_not_rounded(other):
    with pytest.raises(DataError, match="does not fit int64"):
        list(load([2**63 + 5, other], 2, num_workers=0))


@pytest.mark.parametrize("labels", [["cat", "dog"], [[0] * size for size in range(10)]])
def test_labels_that_are_not_one_for_each_sample_do_not_stop_a_split(labels):
    class Pets(list):
        pass

    pets = Pets((index, index % 2) for index in range(10))
    pets.labels = labels
    _, val = ppdata.split(ppdata.Subset(pets, range(10)), stratify=True)
    assert sorted(label for _, label in val) == [0, 1]


def test_validation_never_keeps_the_training_transform_inside_transforms():
    class Joint:
        transform, target_transform = str, None

        def __call__(self, image, target):
            return self.transform(image), target

    class Vision:
        transform, transforms = str, Joint()

        def __len__(self):
            return 5

        def __getitem__(self, index):
            return self.transforms(1, 0)

    dataset = Vision()
    assert [part[0][0] for part in ppdata.split(dataset, val_ops=lambda x: -x)] == ["1", -1]
    dataset.transforms = lambda image, target: (str(image), target)
    with pytest.raises(ppdata.ConfigError, match="build a second one"):
        ppdata.split(dataset, val_ops=lambda x: -x)

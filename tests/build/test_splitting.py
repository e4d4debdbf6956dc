import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppdata
from ppdata import ConcatDataset, ConfigError, DataLoader, RepeatDataset, Subset, split
from ppdata.datasets.base import Dataset
from tests.support import EVAL_OPS, TRAIN_OPS

OPTIONS = {"device": "numpy", "num_workers": 0}


@pytest.fixture
def listed(photos):
    return lambda ops: ppdata.ImageNetDataset(photos, photos / "list.txt", ops)


@given(st.lists(st.integers(0, 4), min_size=10, max_size=80), st.booleans(), st.integers(0, 9))
def test_parts_are_disjoint_cover_the_data_and_keep_class_shares(labels, stratify, seed):
    dataset = list(enumerate(labels))
    parts = split(dataset, 0.2, 0.1, seed, stratify)
    assert sorted(item for part in parts for item in part) == dataset
    assert [len(part) for part in parts[1:]] == [round(len(labels) * s) for s in (0.2, 0.1)]
    for part in parts if stratify else ():
        counts = np.bincount([label for _, label in part], minlength=5)
        expected = np.bincount(labels, minlength=5) * len(part) / len(labels)
        assert np.abs(counts - expected).max() < 2


def test_a_split_depends_only_on_its_seed():
    np.random.seed(3)
    assert (
        list(split(range(50))[1]) == list(split(range(50))[1]) != list(split(range(50), seed=1)[1])
    )


@pytest.mark.parametrize("shares", [(0.01, 0), (0.5, 0.5), (1, 0), (0.2, 0.01)])
def test_an_empty_part_is_refused(shares):
    with pytest.raises(ConfigError):
        split(range(10), *shares)


def test_validation_has_its_own_ops_and_views_keep_the_cache(listed):
    whole, reference = listed(TRAIN_OPS), listed(EVAL_OPS)
    _, val = split(ConcatDataset([whole, whole]), stratify=True, val_ops=EVAL_OPS)
    loader = DataLoader(RepeatDataset(val, 2), 64, **OPTIONS)
    for _ in range(2):
        [(images, labels)] = loader
        wanted = [reference[index % 22] for index in [*val.indices] * 2]
        np.testing.assert_array_equal(images, [image for image, _ in wanted])
        assert labels.tolist() == [label for _, label in wanted] == [*val.labels] * 2
    assert loader.stats.pixel_hits >= 2 * len(val)
    assert len(whole.transform_ops) == len(TRAIN_OPS)
    assert "Rand" in repr(whole.transform_ops)


def test_a_users_transform_is_replaced_only_for_validation():
    class Numbers(list):
        transform = staticmethod(abs)

        def __getitem__(self, index):
            return self.transform(super().__getitem__(index))

    train, val = split(Numbers(range(10)), val_ops=str)
    assert {type(item) for item in train} == {int}
    assert {type(item) for item in val} == {str}


def test_no_partner_is_drawn_from_outside_a_subset():
    class Mosaic(Dataset):
        def __len__(self):
            return 10

        def candidates(self, with_objects):
            return range(10)

        def item(self, index, context):
            return np.array(self.candidates(False))

    subset = Subset(ConcatDataset([Mosaic(), Mosaic()]), [1, 4, 13])
    assert [item.tolist() for item in subset] == [[1, 4], [1, 4], [3]]
    assert [b.tolist() for b in DataLoader(subset, **OPTIONS)] == [[[1, 4]], [[1, 4]], [[3]]]


def test_a_state_does_not_fit_another_subset(listed):
    first, second = (DataLoader(Subset(listed(EVAL_OPS), [n]), **OPTIONS) for n in (0, 4))
    with pytest.raises(ppdata.StateError):
        second.load_state_dict(first.state_dict())


def test_a_repeated_data_set_ends_and_is_evaluated_once():
    class Staged(list):
        state = "train"

        def set_state(self, state):
            self.state = state

    repeated = RepeatDataset(Staged([5, 6]), 2)
    assert list(repeated) == [5, 6, 5, 6]
    repeated.set_state("val")
    with pytest.raises(IndexError):
        repeated[2]


def test_the_helpers_read_everything_once():
    dataset = [(np.full(2, n), n) for n in range(10)]
    train, val = ppdata.get_train_val_dls(dataset, 3, **OPTIONS)
    seen, held = ([int(n) for _, labels in own for n in labels] for own in (train, val))
    assert sorted(seen + held) == list(range(10))
    assert held == sorted(held)
    assert len(held) == 2
    assert len(ppdata.dataset_to_dataloader(dataset, 3, **OPTIONS)) == 4
    x, y = ppdata.get_data_labels(dataset, "numpy")
    assert x[:, 0].tolist() == y.tolist() == list(range(10))

"""Users' subclasses, and their edits to a data set that a loader already has."""

import dataclasses
import os

import numpy as np
import pytest

from ppdata import (
    CommonDataset,
    DataError,
    ImageNetDataset,
    build_dataloader,
    create_operators,
    register_dataset,
    register_sampler,
    transform,
)
from ppdata.datasets.lists import MultiScaleDataset
from ppdata.samplers.ordered import DistributedBatchSampler
from tests.support import EVAL_OPS, TRAIN_OPS, assert_same_batches, list_config, list_loader


class OwnList(CommonDataset):
    def _load_anno(self):
        with open(self._cls_path) as file:
            for name, label in map(str.split, file):
                self.images.append(os.path.join(self._img_root, name))
                self.labels.append(np.int64(label))


class Filtered(ImageNetDataset):
    def _load_anno(self, seed=None):
        super()._load_anno(seed)
        del self.images[4:], self.labels[4:]
        self.images.append(self.images[0])
        self.labels.append(3)


class OwnItems(OwnList):
    def __getitem__(self, index):
        with open(self.images[index], "rb") as file:
            image = transform(file.read(), self._transform_ops)
        return image.transpose(2, 0, 1), self.labels[index]


class Shifted(ImageNetDataset):
    def __getitem__(self, index):
        image, label = super().__getitem__(index)
        return image, label // 2


def loader_with(kind, root, ops=EVAL_OPS, class_num=None, **settings):
    register_dataset(kind, name="UsersOwn")
    config = list_config(root, ops, mode="Eval", **settings) | {"class_num": class_num}
    config["Eval"]["dataset"]["name"] = "UsersOwn"
    return build_dataloader(config, "Eval", "numpy", seed=1)


def labels_of(loader):
    return [int(label) for batch in loader for label in batch[1]]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_subclass_with_load_anno_gets_the_same_batches_and_the_cache(photos, workers):
    loader = loader_with(OwnList, photos, TRAIN_OPS, num_workers=workers)
    ours = list_loader(photos, mode="Eval")
    for _ in range(2):
        assert_same_batches(list(loader), list(ours))
    assert loader.stats.pixel_hits == 22


def test_a_subclass_has_its_files_and_labels_checked(photos, tmp_path):
    with pytest.raises(DataError, match="outside 0 to 2"):
        loader_with(OwnList, photos, class_num=3)
    (tmp_path / "list.txt").write_text("gone.jpg 0")
    with pytest.raises(DataError, match="missing"):
        loader_with(OwnList, tmp_path)


def test_a_subclass_may_edit_what_our_load_anno_read(photos):
    assert labels_of(loader_with(Filtered, photos)) == [0, 1, 2, 3, 3]


def test_an_overridden_getitem_is_what_the_loader_calls(photos):
    assert labels_of(loader_with(Shifted, photos, class_num=2))[:4] == [0, 0, 1, 1]
    ours = list_loader(photos, EVAL_OPS, mode="Eval")
    assert_same_batches(list(loader_with(OwnItems, photos)), list(ours))


@pytest.mark.parametrize("workers", [0, 2])
def test_a_subclass_lists_can_be_edited_in_place_between_epochs(photos, workers):
    loader = loader_with(OwnList, photos, num_workers=workers, check_files=False)
    before = np.concatenate([images for images, _ in loader])
    loader.dataset.images.reverse()
    np.testing.assert_array_equal(np.concatenate([images for images, _ in loader]), before[::-1])


@pytest.mark.parametrize("workers", [0, 2])
def test_assignments_reach_workers_and_cache(photos, workers):
    loader = list_loader(photos, EVAL_OPS, mode="Eval", num_workers=workers, check_files=False)
    dataset = loader.dataset
    list(loader)
    dataset.images, dataset.labels = dataset.images[:-4:-1], [7, 8, 9]
    dataset.transform_ops = [*dataset.transform_ops[:1], {"CropImage": {"size": 5}}]
    expected = ImageNetDataset(photos, photos / "list.txt", [{"CropImage": {"size": 5}}])
    images = np.array([expected[number][0] for number in (21, 20, 19)])
    assert_same_batches(list(loader), [[images, np.array([7, 8, 9])]])


def test_edits_in_place_are_refused(photos):
    dataset = ImageNetDataset(photos, photos / "list.txt", EVAL_OPS)
    for values in (dataset.images, dataset.labels, dataset.transform_ops):
        with pytest.raises((TypeError, ValueError)):
            values[0] = values[1]
        assert not hasattr(values, "append")
    with pytest.raises(dataclasses.FrozenInstanceError):
        dataset.transform_ops[2].size = 8
    with pytest.raises(AttributeError):
        dataset.class_num = 3
    dataset.images = dataset.images[1:]
    with pytest.raises(DataError, match="21 images and 22 labels"):
        dataset[0]


@pytest.mark.parametrize("name", ["delimiter", "relabel", "_cls_path"])
def test_a_setting_that_was_used_up_at_build_cannot_be_assigned(photos, name):
    with pytest.raises(AttributeError, match="build"):
        setattr(ImageNetDataset(photos, photos / "list.txt"), name, None)


def test_transform_ops_shows_a_users_own_op_object(photos):
    ops = [*create_operators(EVAL_OPS), np.copy]
    assert ImageNetDataset(photos, photos / "list.txt", ops).transform_ops == tuple(ops)


def test_a_users_sampler_and_a_users_data_set_speak_in_sizes(photos):
    class Triples:
        def __init__(self, dataset, batch_size, shuffle):
            self.batches = [[(8, 6, 0), (8, 6, 1)], [(4, 4, 2)]]

        def __iter__(self):
            return iter(self.batches)

        def __len__(self):
            return 2

    class Unpacking(MultiScaleDataset):
        def __getitem__(self, properties):
            width, height, index = properties
            return super().__getitem__((width, height, index))

    register_sampler(Triples)
    for kind in (MultiScaleDataset, Unpacking):
        loader = loader_with(kind, photos, TRAIN_OPS, sampler={"name": "Triples"})
        assert [images.shape for images, _ in loader] == [(2, 3, 6, 8), (1, 3, 4, 4)]
        assert [loader.valid_count(step) for step in (0, 1)] == [2, 1]


def test_a_subclass_of_our_sampler_follows_the_loaders_seed(photos):
    class Backwards(DistributedBatchSampler):
        def __iter__(self):
            return (batch[::-1] for batch in super().__iter__())

    register_sampler(Backwards)
    theirs = list_loader(photos, sampler={"name": "Backwards"}, seed=5)
    for (_, labels), (_, expected) in zip(theirs, list_loader(photos, seed=5), strict=True):
        assert labels.tolist() == expected.tolist()[::-1]


def test_paddles_own_classes_can_be_registered_and_named(photos):
    io = pytest.importorskip("paddle").io

    class Squares(io.Dataset):
        def __len__(self):
            return 5

        def __getitem__(self, index):
            return np.float32([index]), index**2

    register_dataset(Squares)
    register_sampler(io.BatchSampler, name="PaddlesOwn")
    sampler = {"name": "PaddlesOwn", "batch_size": 2}
    config = {"Eval": {"dataset": {"name": "Squares"}, "sampler": sampler}}
    assert labels_of(build_dataloader(config, "Eval", "numpy")) == [0, 1, 4, 9, 16]
    ours = ImageNetDataset(photos, photos / "list.txt", EVAL_OPS)
    assert labels_of(io.DataLoader(ours, batch_size=8)) == list(ours.labels)

import mmap
import random
from collections import OrderedDict, namedtuple
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pytest

import ppdata
from ppdata import Collate, ConfigError, DataContainer, DataError
from tests.support import TRAIN_OPS, assert_same_batches

Pair = namedtuple("Pair", "first second")


@dataclass
class Bundle:
    content: object


class Noisy:
    def __len__(self):
        return 11

    def __getitem__(self, index):
        return np.random.rand(3), random.random(), index


def load(*arguments, **options):
    defaults = {"device": "numpy", "seed": 1, "num_workers": 0}
    return ppdata.DataLoader(*arguments, **defaults | options)


def indices(loader):
    return [int(index) for batch in loader for index in batch]


def test_batches_are_the_same_for_any_worker_count_and_differ_between_epochs():
    def epochs(workers):
        loader = load(Noisy(), 4, True, num_workers=workers)
        return [*loader, *loader]

    alone = epochs(0)
    assert_same_batches(epochs(3), alone)
    assert len({float(value) for batch in alone for value in batch[0].ravel()}) == 2 * 11 * 3


def test_loading_leaves_the_callers_generators_alone():
    np.random.seed(5)
    np.random.randn()
    list(load(Noisy(), 4))
    assert np.random.randn() == np.random.RandomState(5).randn(2)[1]


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"shuffle": True},
        lambda: {"sampler": ppdata.TrainingSampler(11)},
        lambda: {"sampler": ppdata.InferenceSampler(11)},
        lambda: {"sampler": [3, 1, 4, 1, 5, 9, 2, 6]},
    ],
)
def test_a_pass_resumes_at_every_step(options):
    expected = list(islice(load(Noisy(), 3, **options()), 3))
    for step in (1, 2):
        first, second = load(Noisy(), 3, **options()), load(Noisy(), 3, seed=9, **options())
        list(islice(first, step))
        second.load_state_dict(first.state_dict())
        assert_same_batches(list(islice(second, 3 - step)), expected[step:])


def test_set_epoch_on_the_sampler_picks_the_epoch():
    class Rotating:
        epoch = 0

        def set_epoch(self, epoch):
            self.epoch = epoch

        def __iter__(self):
            return iter(np.roll(range(9), self.epoch))

    for build in (Rotating, lambda: ppdata.DistributedSampler(range(9))):
        plain, steered = (load(range(9), 4, sampler=build()) for _ in range(2))
        orders = [indices(plain) for _ in range(3)]
        steered.sampler.set_epoch(2)
        assert indices(steered) == orders[2] != orders[0]


def test_fields_keep_their_structure_and_get_pytorchs_types():
    items = [{"a": Pair(n, n / 2), "b": (f"n{n}", np.full(2, n, "f4"), None)} for n in range(2)]
    [batch] = load(items, 2, num_workers=1)
    assert (batch["a"].first.dtype, batch["a"].second.dtype) == (np.int64, np.float64)
    np.testing.assert_equal(batch["b"], [["n0", "n1"], [[0, 0], [1, 1]], [None, None]])


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 2, "worker_type": "thread"}]
)
def test_a_collate_fn_may_return_anything_and_kept_batches_never_change(options):
    def collate_fn(items):
        large = np.full((300, 200), items[0], "f4")
        return OrderedDict(plain=large.T, rest=(Bundle(large + 1), {items[0]}, large[:2, ::50]))

    loader = load(range(12), collate_fn=collate_fn, **options)
    batches = list(loader)
    assert isinstance(batches[0]["plain"].base, mmap.mmap)
    for number, batch in enumerate(batches):
        bundle, numbers, small = batch["rest"]
        assert (type(batch), batch["plain"].shape, numbers) == (OrderedDict, (200, 300), {number})
        assert (batch["plain"] == number).all()
        assert (small == number).all()
        assert (bundle.content == number + 1).all()


def test_a_large_array_inside_an_object_holds_its_slot():
    loader = load(range(12), num_workers=1, collate_fn=lambda n: Bundle(np.full(20_000, n[0])))
    kept = [bundle.content[5:7] for bundle in loader]
    assert not kept[0].flags.owndata
    assert [int(part[0]) for part in kept] == list(range(12))


def test_without_a_batch_size_items_come_one_by_one_as_copies():
    items = [(np.zeros(2), "a"), (np.ones(3), "b")]
    loaded = list(load(items, None))
    np.testing.assert_equal(loaded, items)
    assert not np.shares_memory(loaded[0][0], items[0][0])
    assert list(load(items, None, collate_fn=lambda item: item[1], num_workers=1)) == ["a", "b"]


def test_unequal_fields_are_an_error_unless_padded_or_listed():
    items = [{"x": [1, 2], "y": np.ones((1, 4))}, {"x": [], "y": np.ones((2, 4))}]
    with pytest.raises(DataError, match=r"item\['y'\] has the shapes \(1, 4\) and \(2, 4\)"):
        list(load(items, 2, collate_fn=Collate(pad=["x"])))
    [batch] = load(items, 2, collate_fn=Collate(pad=["x"], pad_value={"x": -1}, as_list=["y"]))
    np.testing.assert_array_equal(batch["x"], np.array([[1, 2], [-1, -1]]), strict=True)
    assert [y.shape for y in batch["y"]] == [(1, 4), (2, 4)]


@pytest.mark.parametrize("odd", [{"b": 1}, {"a": 1, "b": 1}, (1,)])
def test_items_with_other_fields_are_refused(odd):
    with pytest.raises(DataError, match="other entries"):
        list(load([{"a": 1}, odd], 2))


def test_data_containers_pad_their_last_axes_chunk_by_chunk():
    arrays = [np.ones((3, 4, 5)), np.ones((3, 6, 2))]
    items = [DataContainer(array, pad_value=7, pad_dims=2) for array in arrays]
    [chunk] = next(iter(load(items, 2, num_workers=1))).data
    np.testing.assert_array_equal(
        chunk[1], np.pad(arrays[1], [(0, 0), (0, 0), (0, 3)], constant_values=7)
    )
    assert chunk.shape == (2, 3, 6, 5)
    assert [c.shape for c in ppdata.collate(items, 1).data] == [(1, 3, 4, 5), (1, 3, 6, 2)]
    assert ppdata.collate([[1, 2], [3]]).tolist() == [1, 2, 3]
    with pytest.raises(DataError, match="padding cannot"):
        ppdata.collate([DataContainer(array, pad_dims=1) for array in arrays])


def test_workers_know_themselves_and_are_initialised_once():
    class Knowing(Noisy):
        starts = 0

        def __getitem__(self, index):
            info = ppdata.get_worker_info()
            return info.id == self.number, info.num_workers, self.starts

    def start(number):
        dataset = ppdata.get_worker_info().dataset
        dataset.number, dataset.starts = number, dataset.starts + 1

    loader = load(Knowing(), num_workers=2, worker_init_fn=start, persistent_workers=True)
    assert {tuple(map(np.ndarray.item, batch)) for batch in [*loader, *loader]} == {(True, 2, 1)}
    assert ppdata.get_worker_info() is None
    with pytest.raises(ZeroDivisionError):
        list(load(Noisy(), num_workers=1, worker_init_fn=lambda number: 1 / number))


def test_our_data_sets_give_the_same_pixels_with_and_without_a_collate_fn(photos):
    dataset = ppdata.ImageNetDataset(photos, photos / "list.txt", TRAIN_OPS)
    collated = load(dataset, 5, True, collate_fn=lambda items: ppdata.default_collate(items))
    assert_same_batches(list(collated), list(load(dataset, 5, True)))


def test_paddles_data_sets_transforms_and_samplers_work(photos):
    paddle = pytest.importorskip("paddle")
    from paddle.vision import datasets, transforms

    steps = transforms.Compose([transforms.RandomResizedCrop(8), transforms.ToTensor()])
    dataset = datasets.ImageFolder(str(photos), transform=steps)
    sampler = paddle.io.BatchSampler(dataset, shuffle=True, batch_size=8)
    alone, forked = (
        list(load(dataset, batch_sampler=sampler, device="cpu", num_workers=n)) for n in (0, 2)
    )
    assert_same_batches(forked, alone)
    assert isinstance(forked[0][0], paddle.Tensor)
    assert forked[0][0].shape == [8, 3, 8, 8]

    def collate_fn(items):
        return paddle.to_tensor(items), Bundle(paddle.to_tensor(items))

    [(tensor, bundle)] = load([1, 2], 2, collate_fn=collate_fn, device="cpu", num_workers=1)
    assert tensor.tolist() == bundle.content.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"sampler": [0], "shuffle": True}, "not both"),
        ({"batch_sampler": [[0]], "batch_size": 2}, "takes the place"),
        ({"batch_size": None, "drop_last": True}, "no meaning"),
        ({"batch_size": 0}, "batch_size"),
        ({"num_workers": -1}, "num_workers"),
        ({"multiprocessing_context": "spawn"}, "only be 'fork'"),
        ({"num_worker": 1}, "did you mean 'num_workers'"),
        ({"sampler": [0], "distributed": (0, 2)}, "shard by itself"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_a_reason(options, reason):
    with pytest.raises(ConfigError, match=reason):
        load(Noisy(), **options)


class Shuffling:
    def __iter__(self):
        left = list(range(23))
        while left:
            yield left.pop(random.randrange(len(left)))


class Sharding:
    def __init__(self, ask=ppdata.get_worker_info):
        self.ask = ask

    def __iter__(self):
        info = self.ask()
        if info is None:
            yield from range(23)
        else:  # Shares of very different lengths.
            yield from [range(2), range(2, 23)][info.id % info.num_workers]


@pytest.mark.parametrize("kind", [Shuffling, Sharding])
@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("world", [1, 3])
def test_an_iterable_is_shared_out_with_nothing_repeated_or_lost(kind, workers, world, monkeypatch):
    monkeypatch.setenv("PADDLE_TRAINERS_NUM", str(world))
    loaders = []
    for rank in range(world):
        monkeypatch.setenv("PADDLE_TRAINER_ID", str(rank))
        loaders.append(load(kind(), 2, num_workers=workers, persistent_workers=True))
    for _ in range(2):
        assert sorted(index for own in loaders for index in indices(own)) == list(range(23))


def test_an_iterable_may_ask_paddle_for_its_worker():
    paddle = pytest.importorskip("paddle")

    class Paddles(Sharding, paddle.io.IterableDataset):
        pass

    loader = load(Paddles(paddle.io.get_worker_info), 4, num_workers=2)
    assert sorted(index for batch in list(loader) for index in batch) == list(range(23))


def test_an_iterable_gives_the_same_batches_for_any_worker_count_and_ranks_stay_in_step():
    assert indices(load(Shuffling(), 4, num_workers=3)) == indices(load(Shuffling(), 4))
    for rank in range(3):
        assert len(indices(load(Shuffling(), 2, drop_last=True, distributed=(rank, 3)))) == 6


@pytest.mark.parametrize("kind", [Shuffling, Sharding])
def test_an_iterable_resumes_by_reading_up_to_its_place(kind):
    expected = indices(load(kind(), 2, num_workers=2))
    first, second = (load(kind(), 2, num_workers=2) for _ in range(2))
    start = indices(islice(first, 4))
    second.load_state_dict(first.state_dict())
    assert start + indices(second) == expected
    assert second.state_dict()["complete"]
    with pytest.raises(ppdata.StateError):
        load(kind(), 2, num_workers=1).load_state_dict(first.state_dict())


def test_unclear_sharding_is_an_error_that_an_argument_settles():
    class ById:
        def __iter__(self):
            return iter([[0, 1], [2]][ppdata.get_worker_info().id])

    with pytest.raises(DataError, match="self_sharding"):
        list(load(ById(), num_workers=2))
    assert indices(load(ById(), num_workers=2, self_sharding="workers")) == [0, 2, 1]


def test_an_open_file_loses_no_line_to_the_workers(tmp_path):
    (tmp_path / "numbers").write_text("".join(f"{number}\n" for number in range(20_000)))
    with open(tmp_path / "numbers") as lines:
        batches = list(ppdata.DataLoader(map(int, lines), 100, device="numpy"))
    assert np.concatenate(batches).tolist() == list(range(20_000))


@pytest.mark.parametrize("length", [2, 20_000])
def test_a_dict_keeps_its_type_and_big_endian_numbers_their_values(length):
    items = [OrderedDict(flux=np.arange(length, dtype=">f4"))] * 2
    [batch] = ppdata.DataLoader(items, 2, num_workers=0, device="cpu")
    assert (type(batch), batch["flux"].tolist()) == (OrderedDict, [list(range(length))] * 2)


def test_an_iterable_that_asks_paddle_for_its_rank_is_not_sharded_again_unnoticed():
    import paddle

    class OwnShare:
        def __iter__(self):
            yield from range(paddle.distributed.get_rank(), 8, 2)

    options = {"batch_size": 4, "num_workers": 0, "distributed": (0, 2)}
    with pytest.raises(ppdata.DataError, match="uses get_rank"):
        list(ppdata.DataLoader(OwnShare(), **options))
    [batch] = ppdata.DataLoader(OwnShare(), self_sharding="ranks", **options)
    assert batch.tolist() == [0, 2, 4, 6]

"""What all samplers promise, and then what each one does."""

import random
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppdata import ConfigError, Loader, StateError
from ppdata.registry import SAMPLERS
from tests.samplers.support import Labelled, Mixed, on_ranks
from tests.support import assert_same_batches

ENDLESS = ("NaiveIdentityBatchSampler", "DomainShuffleBatchSampler")
NAMES = [
    "DistributedBatchSampler",
    "BatchSampler",
    "RASampler",
    "MultiScaleSampler",
    "MixSampler",
    "PKSampler",
    "DistributedRandomIdentitySampler",
    *ENDLESS,
]

world_sizes = st.integers(1, 4)
class_sizes = st.lists(st.integers(1, 9), min_size=4, max_size=12)


def data_of(sizes):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)) * 7, sizes))
    return Labelled(labels)


def case(name, count, half_batch):
    """A data set, and a sampler's section with a batch of twice `half_batch`."""
    data = Labelled(np.arange(count) // 2 % 11, cameras=np.arange(count) % 2)
    section = {"name": name, "batch_size": 2 * half_batch}
    if name == "MultiScaleSampler":
        return data, {"name": name, "scales": [64, 32, [96, 64]], "first_bs": 2 * half_batch}
    if name == "MixSampler":
        children = [
            {"name": "DistributedBatchSampler", "shuffle": True, "ratio": 0.5},
            {"name": "PKSampler", "sample_per_id": 1, "ratio": 0.5},
        ]
        return Mixed(data, data), section | {"sample_configs": children, "iter_per_epoch": 7}
    if name == "PKSampler":
        return data, section | {"sample_per_id": 2}
    if name in (*ENDLESS, "DistributedRandomIdentitySampler"):
        extra = {"camera_to_domain": True} if name == "DomainShuffleBatchSampler" else {}
        return data, section | {"num_instances": 2, **extra}
    return data, section | {"shuffle": True}


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=25)
@given(st.integers(32, 300), st.integers(2, 4), world_sizes, st.integers(0, 2**40))
def test_all_ranks_take_the_same_steps_and_len_is_exact(name, count, half_batch, world_size, seed):
    data, section = case(name, count, half_batch)
    samplers = on_ranks(world_size, data, section, seed)
    for epoch in range(2):
        limit = 40 if name in ENDLESS else None
        ranks = [list(islice(sampler.index_batches(epoch), limit)) for sampler in samplers]
        assert {len(batches) for batches in ranks} == {limit or len(s) for s in samplers}
        position = 0
        for step in zip(*ranks, strict=True):
            assert len({(len(b.indices), b.size, b.end, b.checksum) for b in step}) == 1
            for batch in step:
                assert batch.position == position
                assert all(type(i) is int and 0 <= i < len(data) for i in batch.indices)
                position += len(batch.indices)
            assert step[0].end == position


@pytest.mark.parametrize("name", NAMES)
def test_batches_depend_only_on_seed_epoch_and_rank(name):
    def epoch_of(sampler):
        return list(islice(sampler, 20))

    data, section = case(name, 100, 2)
    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    (sampler, other_rank), (fresh, _) = on_ranks(2, data, section), on_ranks(2, data, section)
    first, second = epoch_of(sampler), epoch_of(sampler)
    fresh.set_epoch(1)
    assert first != second == epoch_of(fresh)
    assert epoch_of(other_rank) != first != epoch_of(on_ranks(2, data, section, seed=1)[0])
    assert before == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
    )


@pytest.mark.parametrize("name", NAMES)
def test_a_loader_resumes_at_every_step_into_the_next_epoch(name):
    data, section = case(name, 32, 2)

    def start(seed):
        return Loader(data, on_ranks(2, data, section)[1], device="numpy", seed=seed)

    def rest(loader):
        while True:
            yield from loader

    loader = start(seed=3)
    batches, states = [], [loader.state_dict()]
    for batch in islice(rest(loader), 16):
        batches.append(batch)
        states.append(loader.state_dict())
    for step, state in enumerate(states[:-1]):
        resumed = start(seed=4)
        resumed.load_state_dict(state)
        assert_same_batches(list(islice(rest(resumed), 16 - step)), batches[step:])


@pytest.mark.parametrize("name", NAMES[3:])
def test_a_resume_with_another_batch_size_is_refused(name):
    loaders = []
    for half_batch in (4, 3):
        data, section = case(name, 64, half_batch)
        loaders.append(Loader(data, SAMPLERS.build(section, data), device="numpy", seed=0))
    next(iter(loaders[0]))
    with pytest.raises(StateError):
        loaders[1].load_state_dict(loaders[0].state_dict())


@given(st.integers(1, 70), st.integers(1, 9), world_sizes, st.booleans(), st.booleans())
def test_the_valid_rows_are_each_sample_once(count, batch_size, world_size, shuffle, has_scales):
    section = {"name": "DistributedBatchSampler", "batch_size": batch_size}
    if has_scales:
        section = {"name": "MultiScaleSampler", "scales": [64, 32, 96], "first_bs": batch_size}
    samplers = on_ranks(world_size, range(count), section | {"shuffle": shuffle})
    rows = [
        (np.reshape(batch, (len(batch), -1))[row, -1], row < sampler.valid_count(step))
        for step, batches in enumerate(zip(*samplers, strict=True))
        for sampler, batch in zip(samplers, batches, strict=True)
        for row in range(len(batch))
    ]
    indices, is_valid = zip(*rows, strict=True)
    assert list(is_valid) == [number < count for number in range(len(rows))]
    assert (sorted if shuffle else list)(indices[:count]) == list(range(count))


def test_the_default_sampler_has_paddles_layout():
    section = {"name": "DistributedBatchSampler", "batch_size": 2}
    ranks = [list(sampler) for sampler in on_ranks(3, range(10), section)]
    assert ranks == [[[0, 1], [6, 7]], [[2, 3], [8, 9]], [[4, 5], [0, 1]]]


@given(st.integers(1, 600), st.integers(1, 9), world_sizes, st.integers(1, 4))
def test_repeats_of_a_sample_go_to_the_ranks_in_turn(count, batch_size, world_size, repeats):
    section = {"name": "RASampler", "batch_size": batch_size, "num_repeats": repeats}
    each = max(1, (count if count < 256 else count - count % 256) // world_size)
    for rank, sampler in enumerate(on_ranks(world_size, range(count), section)):
        expected = [(rank + turn * world_size) // repeats % count for turn in range(each)]
        assert [index for batch in sampler for index in batch] == expected


def test_scales_are_floored_equally_frequent_and_keep_the_pixel_count():
    section = {"name": "MultiScaleSampler", "scales": [100, 64, [200, 40]], "first_bs": 4}
    sampler = SAMPLERS.build(section, range(190))
    first, second = ([(*batch[0][:2], len(batch)) for batch in sampler] for _ in range(2))
    assert Counter(first) == {(96, 96, 4): 10, (64, 64, 9): 10, (192, 32, 6): 10}
    assert first != second
    fixed = SAMPLERS.build(section | {"is_training": False}, range(190))
    assert {(*batch[0][:2], len(batch)) for batch in fixed} == {(100, 100, 4)}


@pytest.mark.parametrize(
    "name", ["PKSampler", "DistributedRandomIdentitySampler", "NaiveIdentityBatchSampler"]
)
@given(class_sizes, st.integers(1, 4), st.integers(1, 4), world_sizes, st.booleans())
def test_a_batch_is_adjacent_groups_of_different_identities(name, sizes, ids, size, ranks, capped):
    data = data_of(sizes)
    section = {"name": name, "batch_size": ids * size}
    section["sample_per_id" if name == "PKSampler" else "num_instances"] = size
    if capped and name == "DistributedRandomIdentitySampler":
        section["max_iters"] = 9
    for batch in islice(on_ranks(ranks, data, section)[-1], 30):
        groups = np.reshape(batch, (ids, size))
        labels = data.labels[groups]
        assert (labels == labels[:, :1]).all()
        assert len(set(labels[:, 0])) == ids
        for group, label in zip(groups, labels[:, 0], strict=True):
            if sizes[label // 7] >= size and name != "NaiveIdentityBatchSampler":
                assert len(set(group)) == size


@given(class_sizes, st.integers(1, 4))
def test_one_pool_is_dealt_out_before_any_group_comes_again(sizes, size):
    data, section = data_of(sizes), {"batch_size": size, "num_instances": size}
    topped_up = SAMPLERS.build(section | {"name": "NaiveIdentityBatchSampler"}, data)
    batches = islice(topped_up, sum(-(-count // size) for count in sizes))
    assert {index for batch in batches for index in batch} == set(range(len(data)))
    cut = SAMPLERS.build(section | {"name": "DistributedRandomIdentitySampler"}, data)
    groups = Counter(data.labels[batch[0]] // 7 for batch in cut)
    assert groups == {number: max(1, count // size) for number, count in enumerate(sizes)}


def test_ranks_share_one_pool():
    section = {"name": "DistributedRandomIdentitySampler", "batch_size": 8, "num_instances": 4}
    ranks = on_ranks(3, data_of([4] * 12), section)
    assert sorted(index for rank in ranks for batch in rank for index in batch) == [*range(48)]


def test_id_ranges_count_identities_in_order_of_first_appearance():
    section = {"name": "PKSampler", "batch_size": 1, "sample_per_id": 1, "id_list": [1, 1, 0, 2]}
    data = Labelled(np.tile([9, 0, 5, 3], 1000))
    batches = SAMPLERS.build(section | {"ratio": [3, 0]}, data)
    drawn = Counter(data.labels[batch[0]] for batch in batches)
    assert drawn.keys() == {0, 3}
    assert drawn[0] == pytest.approx(3000, abs=100)


@pytest.mark.parametrize("name", ["PKSampler", "DistributedRandomIdentitySampler"])
def test_new_labels_are_used_from_the_next_epoch(name):
    data, section = case(name, 60, 2)
    sampler = SAMPLERS.build(section, data)
    list(sampler)
    data.labels[:] = np.arange(60) % 5
    assert all(a % 5 == b % 5 for a, b, *_ in sampler)


@given(st.integers(1, 3), st.integers(1, 3), st.integers(1, 3))
def test_domains_take_turns(domains, share, size):
    data = Labelled(np.arange(90) // 18, cameras=np.arange(90) % domains * 3)
    section = {"name": "DomainShuffleBatchSampler", "camera_to_domain": True}
    section |= {"batch_size": domains * share * size, "num_instances": size}
    for batch in islice(SAMPLERS.build(section, data), 50):
        groups = np.reshape(batch, (domains, share, size))
        assert (np.arange(domains) * 3 == data.cameras[groups].T).all()
        for labels in data.labels[groups]:
            assert (labels == labels[:, :1]).all()
            assert len(set(labels[:, 0])) == share


def test_a_mix_takes_its_shares_and_goes_on_across_epochs():
    children = [{"name": "BatchSampler", "ratio": 0.7}, {"name": "BatchSampler", "ratio": 0.3}]
    section = {"name": "MixSampler", "batch_size": 3, "iter_per_epoch": 2}
    sampler = SAMPLERS.build(section | {"sample_configs": children}, Mixed(range(7), range(3)))
    assert [*sampler, *sampler] == [[0, 1, 7], [2, 3, 8], [4, 5, 9], [0, 1, 7]]
    assert children[0] == {"name": "BatchSampler", "ratio": 0.7}


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("PKSampler", {"sample_per_id": 3}, "must divide"),
        ("PKSampler", {"batch_size": 24}, "takes 12 identities.*only 11"),
        ("PKSampler", {"id_list": [0, 1]}, "id_list"),
        ("PKSampler", {"id_list": [0, 99], "ratio": [0]}, "ratio"),
        ("DomainShuffleBatchSampler", {"batch_size": 2}, "2 domains"),
        ("DomainShuffleBatchSampler", {"camera_to_domain": False}, "needs 'domains'"),
        ("MultiScaleSampler", {"scales": [16]}, "divided_factor"),
        ("MixSampler", {"sample_configs": []}, "0 entries for 2"),
        ("MixSampler", {"batch_size": 1}, r"sample_configs\[0\]\.ratio"),
        ("MixSampler", {"batch_size": 200}, "cannot fill"),
        ("RASampler", {"rank": 1}, "rank 1"),
    ],
)
def test_an_impossible_sampler_is_an_error_at_build(name, change, message):
    data, section = case(name, 60, 2)
    with pytest.raises(ConfigError, match=message):
        SAMPLERS.build(section | change, data)

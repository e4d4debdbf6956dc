import os
from collections import Counter
from itertools import islice
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppdata
from ppdata import ConfigError, repeat_factors_from_category_frequency
from ppdata.registry import SAMPLERS
from ppdata.samplers.batching import OrderedBatches, aspect_ratio_groups
from ppdata.samplers.named import ORDERINGS

sizes, batch_sizes, worlds = st.integers(1, 60), st.integers(1, 7), st.integers(1, 5)


def on_ranks(world, build):
    built = []
    for rank in range(world):
        with mock.patch.dict(
            os.environ, PADDLE_TRAINERS_NUM=str(world), PADDLE_TRAINER_ID=str(rank)
        ):
            built.append(build())
    return built


def named(world, size, name, **params):
    return on_ranks(world, lambda: SAMPLERS.build({"name": name, **params}, range(size)))


def interleaved(samplers, length):
    return [index for turn in islice(zip(*samplers, strict=True), length) for index in turn]


def records(*categories):
    return [{"annotations": [{"category_id": c} for c in own]} for own in categories]


@given(
    sizes,
    batch_sizes,
    worlds,
    st.sampled_from(["Sequential", "Random", "Distributed", "Inference"]),
)
def test_the_real_rows_of_all_ranks_hold_each_sample_once(size, batch_size, world, kind):
    real = []
    for sampler in named(world, size, f"{kind}Sampler", batch_size=batch_size):
        batches = list(iter(sampler))
        assert len(batches) == len(sampler)
        real += [i for step, own in enumerate(batches) for i in own[: sampler.valid_count(step)]]
    assert sorted(real) == list(range(size))


@given(sizes, worlds, st.booleans())
def test_the_distributed_sampler_strides_a_padded_or_cut_order(size, world, drop_last):
    length = size // world if drop_last else -(-size // world)
    order = np.resize(np.arange(size), length * world)
    for rank in range(world):
        sampler = ppdata.DistributedSampler(range(size), world, rank, False, drop_last=drop_last)
        assert (list(sampler), len(sampler)) == (order[rank::world].tolist(), length)


@given(sizes, worlds)
def test_ranks_take_turns_in_one_stream_of_permutations(size, world):
    stream = interleaved(on_ranks(world, lambda: ppdata.TrainingSampler(size, seed=3)), 3 * size)
    assert stream == list(islice(ppdata.TrainingSampler(size, seed=3), len(stream)))
    assert (np.sort(np.reshape(stream, (-1, size))) == np.arange(size)).all()


@given(sizes, batch_sizes, worlds)
def test_epoch_samplers_end_each_pass_with_a_batch(size, batch_size, world):
    total = batch_size * world
    padded = -(-size // total) * total
    samplers = on_ranks(world, lambda: ppdata.EpochTrainingSampler(size, total, seed=1))
    assert samplers[0].padded_size == padded
    for one in np.reshape(interleaved(samplers, 2 * padded // world), (2, padded)):
        assert sorted(one[:size]) == list(range(size))
        assert (one == np.resize(one[:size], padded)).all()


@given(sizes, batch_sizes)
def test_in_a_config_an_endless_stream_goes_on_in_the_next_epoch(size, batch_size):
    [sampler] = named(1, size, "TrainingSampler", batch_size=batch_size, seed=2)
    assert len(sampler) == -(-size // batch_size)
    stream = [index for _ in range(3) for batch in sampler for index in batch]
    assert stream == list(islice(ppdata.TrainingSampler(size, seed=2), len(stream)))


@pytest.mark.parametrize(
    "build",
    [
        lambda: ppdata.RandomSubsetTrainingSampler(50, 0.21, seed_shuffle=1, seed_subset=2),
        lambda: ppdata.RandomSubsetEpochTrainingSampler(50, 5, subset_size=10, seed=1),
        lambda: ppdata.RandomSubsetInferenceSampler(50, 0.21),
    ],
)
def test_a_subset_is_random_and_stays_the_same(build):
    sampler = build()
    first, second = set(islice(sampler, 40)), set(islice(sampler, 40))
    assert first == second != set(range(10))
    assert len(first) == 10


def test_inference_takes_unpadded_blocks():
    shares = [list(own) for own in on_ranks(4, lambda: ppdata.InferenceSampler(10))]
    assert shares == [[0, 1, 2], [3, 4, 5], [6, 7], [8, 9]]


def test_grouping_emits_each_bucket_as_it_fills():
    groups = aspect_ratio_groups([4, 2, 3, 4], [3, 3, 3, 3])
    sampler = ppdata.GroupedBatchSampler(ppdata.SequentialSampler(groups), groups, 2)
    assert list(sampler) == [[1, 2], [0, 3]]


@given(st.lists(st.integers(0, 1), min_size=1, max_size=60), batch_sizes, worlds)
def test_grouping_keeps_epochs_exact_and_ranks_in_step(groups, batch_size, world):
    real, ids = [], np.array(groups)
    for rank in range(world):
        ordering = ppdata.DistributedSampler(groups, world, rank)
        sampler = OrderedBatches(groups, ordering, batch_size, group_ids=groups)
        batches = list(iter(sampler))
        assert len(batches) == -(-len(groups) // (batch_size * world))
        assert all(len(set(ids[batch])) == 1 for batch in batches[:-2])
        real += [i for step, own in enumerate(batches) for i in own[: sampler.valid_count(step)]]
    assert sorted(real) == list(range(len(groups)))


@given(st.lists(st.integers(0, 1), min_size=1, max_size=60), batch_sizes, worlds)
def test_grouping_keeps_the_passes_of_an_epoch_sampler_apart(groups, batch_size, world):
    def build():
        ordering = ppdata.EpochTrainingSampler(len(groups), batch_size * world)
        return iter(OrderedBatches(groups, ordering, batch_size, group_ids=groups))

    ranks, steps = on_ranks(world, build), -(-len(groups) // (batch_size * world))
    for _ in range(3):
        seen = {index for batches in ranks for batch in islice(batches, steps) for index in batch}
        assert seen == set(range(len(groups)))


@given(st.lists(st.lists(st.integers(0, 5), max_size=4), min_size=1, max_size=20), st.booleans())
def test_repeat_factors_follow_the_rarest_category(categories, sqrt):
    images = Counter(c for own in categories for c in set(own))
    rarity = {c: (0.5 * len(categories) / n) ** (0.5 if sqrt else 1) for c, n in images.items()}
    expected = np.float32([max([1, *map(rarity.get, own)]) for own in categories])
    actual = repeat_factors_from_category_frequency(records(*categories), 0.5, sqrt)
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_samples_come_as_often_as_their_factors_and_weights_say():
    factors = np.array([0, 0.5, 1, 2.5])
    endless = ppdata.RepeatFactorTrainingSampler(factors, seed=0)
    for sampler in (endless, ppdata.WeightedRandomSampler(factors, 4000, generator=0)):
        counts = np.bincount(list(islice(sampler, 4000)))
        np.testing.assert_allclose(counts, 1000 * factors, rtol=0.12)


def test_weighted_samplers_count_categories_within_each_data_set():
    parts = [records(*[[0]] * 7, [1]), records([1], [1]), records([0])]
    plain = ppdata.WeightedTrainingSampler(parts, [2, 4, 0])
    assert plain.repeat_factors.tolist() == [2] * 8 + [4, 4, 0]
    by_category = ppdata.WeightedCategoryTrainingSampler(parts, [2, 4, 0], 0.5)
    assert by_category.repeat_factors.tolist() == [1] * 7 + [2, 2, 2, 0]


@given(st.integers(1, 600), worlds, st.sampled_from([1, 2.5, 3]))
def test_repeated_augmentation_follows_its_formula(size, world, repeats):
    stream = [int(i / repeats) for i in range(int(np.ceil(repeats * size)))]
    length = max(1, (size // 256 * 256 or size) // world)
    for rank in range(world):
        sampler = ppdata.RepeatAugSampler(range(size), world, rank, False, repeats)
        assert list(sampler) == (stream * world)[rank::world][:length]


@pytest.mark.parametrize("name", ORDERINGS.names())
def test_every_sampler_can_be_named_in_a_config(name):
    params = {
        "SubsetRandomSampler": {"indices": [1, 2, 5]},
        "WeightedRandomSampler": {"weights": [1] * 8, "num_samples": 6},
        "RepeatFactorTrainingSampler": {"repeat_thresh": 0.5},
    }.get(name, {})
    if name.startswith("RandomSubset"):
        params = {"subset_ratio": 0.5}
    if name.startswith("Weighted") and "Training" in name:
        params = {"factors": [2]}
    section = {"name": name, "batch_size": 2, **params}
    for sampler in on_ranks(2, lambda: SAMPLERS.build(section, records(*[[0]] * 7, [1]))):
        assert sampler.nranks == 2
        assert len(list(iter(sampler))) == len(sampler) > 0


@pytest.mark.parametrize(
    ("name", "params", "problem"),
    [
        ("RandomSubsetInferenceSampler", {"subset_ratio": 0.01}, "leaves none"),
        ("RandomSubsetEpochTrainingSampler", {}, "exactly one"),
        ("RepeatFactorTrainingSampler", {"repeat_factors": [0] * 8}, "above 0"),
        ("RepeatFactorTrainingSampler", {"repeat_factors": [1] * 7}, "7 entries for 8"),
        ("TrainingSampler", {"shufle": True}, "did you mean 'shuffle'"),
        ("RandomSampler", {"iter_per_epoch": 3}, "has epochs already"),
    ],
)
def test_wrong_parameters_are_named(name, params, problem):
    with pytest.raises(ConfigError, match=problem):
        named(1, 8, name, batch_size=2, **params)

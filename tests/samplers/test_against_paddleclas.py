import importlib
import random
from itertools import islice

import numpy as np
import pytest

from ppdata.registry import SAMPLERS
from tests.samplers.support import Labelled, on_ranks

SIZES = [1, 2, 3, 4, 5, 8, 13, 24]
RANGES = {"sample_method": "id_avg_prob", "id_list": [1, 2, 6, 6], "ratio": [4, 2]}
POOL = {"num_instances": 3, "drop_last": True}


@pytest.fixture(scope="module")
def theirs(paddleclas):
    importlib.import_module("ppcls.utils.logger").init_logger()
    return importlib.import_module("ppcls.data")


def frequencies(sampler, count, steps_per_pass):
    """How often each sample is in a batch, over 4,000 batches."""
    batches = []
    while len(batches) < 4000:
        batches += islice(iter(sampler), steps_per_pass)
    return np.bincount(np.concatenate(batches).astype(int), minlength=count) / len(batches)


@pytest.mark.parametrize(
    ("name", "params", "steps_per_pass"),
    [
        ("PKSampler", {"sample_per_id": 3}, None),
        ("PKSampler", {"sample_per_id": 3, **RANGES}, None),
        ("DistributedRandomIdentitySampler", POOL, 3),
        ("DistributedRandomIdentitySampler", POOL | {"max_iters": 500}, None),
        ("NaiveIdentityBatchSampler", POOL, 4000),
        ("DomainShuffleBatchSampler", POOL | {"camera_to_domain": True}, 4000),
    ],
)
def test_samples_are_drawn_as_often_as_by_paddleclas(theirs, name, params, steps_per_pass):
    random.seed(0)
    np.random.seed(0)
    labels = np.repeat(np.arange(len(SIZES)), SIZES).tolist()
    data = Labelled(labels, cameras=[number % 2 for number in range(len(labels))])
    params = params | {"batch_size": 12 if "Domain" in name else 9}
    expected = frequencies(getattr(theirs, name)(data, **params), len(data), steps_per_pass)
    actual = frequencies(SAMPLERS.get(name)(data, **params), len(data), steps_per_pass)
    np.testing.assert_allclose(actual, expected, rtol=0.07, atol=0.025)


@pytest.mark.parametrize("name", ["RASampler", "DistributedBatchSampler"])
@pytest.mark.parametrize("drop_last", [True, False])
def test_unshuffled_batches_are_paddleclas_own(theirs, name, drop_last):
    data, params = range(700), {"batch_size": 16, "drop_last": drop_last}
    for rank, sampler in enumerate(on_ranks(3, data, {"name": name, **params})):
        expected = getattr(theirs, name)(data, num_replicas=3, rank=rank, **params)
        assert list(sampler) == list(expected)
        assert len(sampler) == len(expected)


def test_scales_have_paddleclas_batch_sizes(theirs):
    params = {"scales": [250, 160, 192, 320], "first_bs": 48}
    ours, expected = (
        {(*batch[0][:2], len(batch)) for batch in kind(range(9000), **params)}
        for kind in (SAMPLERS.get("MultiScaleSampler"), theirs.MultiScaleSampler)
    )
    assert ours == expected

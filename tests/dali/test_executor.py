import gc
import threading
from itertools import islice

import numpy as np
import pytest

from ppdata.errors import WorkerError
from tests.dali.parity import CROP, DECODE, FLIP, TO_FLOATS, assert_close, differences
from tests.support import EVAL_OPS, TRAIN_OPS, assert_same_batches, list_config, list_loader


def test_resuming_gives_the_rest_of_the_epoch_with_any_thread_count(twins, photos):
    first, second = (twins.dali(list_config(photos, num_workers=count)) for count in (0, 3))
    first.set_epoch(3)
    batches = iter(first)
    list(islice(batches, 2))
    second.load_state_dict(first.state_dict())
    assert_same_batches(list(second), list(batches))


def test_a_pass_that_is_dropped_leaves_nothing_in_the_next(twins, photos):
    loaders = twins(photos, [DECODE, CROP, FLIP])
    for loader in loaders:
        next(iter(loader))
    assert_close(*loaders)


def test_each_rank_gets_its_native_share(twins, photos, monkeypatch):
    monkeypatch.setenv("PADDLE_TRAINERS_NUM", "3")
    monkeypatch.setenv("PADDLE_TRAINER_ID", "2")
    assert_close(*twins(photos, [DECODE, CROP], mode="Eval"))


@pytest.mark.parametrize(
    "sampler",
    [
        {"name": "PKSampler", "sample_per_id": 2},
        {"name": "DistributedRandomIdentitySampler", "num_instances": 2, "drop_last": True},
        {"name": "RASampler"},
        {"name": "BatchSampler", "batch_size": 7},
    ],
    ids=lambda sampler: sampler["name"],
)
def test_a_sampler_gives_its_native_batches_in_each_epoch(twins, photos, sampler):
    config = list_config(photos, [DECODE, {"RandomCropImage": {"size": 20}}])
    config["Train"]["sampler"] = {"batch_size": 4} | sampler
    loaders = twins.of_config(config)
    for _ in range(2):
        assert_close(*loaders)


def test_native_workers_can_be_forked_while_dali_is_at_work(twins, photos):
    """As in a trainer whose Eval loader is native."""
    dali, native = twins(photos, [DECODE, CROP])
    expected = list(list_loader(photos, EVAL_OPS, mode="Eval"))

    def evaluating(batches):
        for batch in batches:
            forked = list_loader(photos, EVAL_OPS, mode="Eval", num_workers=2, timeout=60)
            assert_same_batches(list(forked), expected)
            forked.close()
            yield batch

    found = differences(evaluating(dali), native)
    assert found.mean() < 1


def test_steps_that_the_trial_draws_missed_join_the_graph(twins, photos, monkeypatch):
    monkeypatch.setattr("ppdata.dali.reader._DRAWS_PER_FILE", 0)
    jitter = {"ColorJitter": {"brightness": 0.5, "contrast": 0.5, "prob": 0.5}}
    ops = [DECODE, {"RandomRot90": None}, CROP, jitter, FLIP, TO_FLOATS, {"RandomErasing": None}]
    assert_close(*twins(photos, ops))


def test_a_rare_step_that_the_graph_lacks_sends_only_its_batch_the_native_way(
    twins, photos, monkeypatch
):
    monkeypatch.setattr("ppdata.dali.reader._DRAWS_PER_FILE", 0)
    cubic = {"ResizeImage": {"size": 40, "interpolation": "bicubic"}}
    dali, native = twins(photos, [DECODE, {"RandomApply": {"p": 0.1, "transforms": [cubic]}}, CROP])
    assert_close(dali, native, redone=None)
    assert 0 < dali.stats.redone_batches < len(dali)


@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
@pytest.mark.parametrize("last", [TO_FLOATS, {"NormalizeImage": {"output_fp16": True}}, FLIP])
def test_tensors_stay_valid_after_their_loader_is_gone(twins, photos, static, last):
    paddle = pytest.importorskip("paddle")
    config = list_config(photos, [DECODE, CROP, last])
    expected = [[np.array(field) for field in batch] for batch in twins.dali(config)]
    loader = twins.dali(config, device=twins.kind)
    try:
        if static:
            paddle.enable_static()
        kept = list(loader)
    finally:
        paddle.disable_static()
    list(loader)
    del loader
    gc.collect()
    assert type(kept[0][0]) is type(kept[0][1])
    assert isinstance(kept[0][0], paddle.Tensor) != static
    place = kept[0][0]._place() if static else kept[0][0].place
    assert place.is_gpu_place() == (twins.kind == "gpu")
    assert_same_batches(kept, expected)


def test_arrays_are_the_users_own(twins, photos):
    if twins.kind == "gpu":
        pytest.skip("a GPU gives tensors")
    loader = twins.dali(list_config(photos))
    kept = [images for images, _ in loader]
    for images in kept:
        images[...] = 7
    list(loader)
    assert all((images == 7).all() for images in kept)


def test_closing_ends_the_threads_and_the_loader_stays_usable(twins, photos):
    before = set(threading.enumerate())
    dali, native = twins(photos, [DECODE, CROP])
    assert_close(dali, native)
    dali.close()
    threads = [t for t in set(threading.enumerate()) - before if "dali" in t.name]
    for thread in threads:
        thread.join(20)
    assert not any(thread.is_alive() for thread in threads)
    assert_close(dali, native)


def test_a_stall_is_an_error(twins, photos, monkeypatch):
    loader = twins.dali(list_config(photos, TRAIN_OPS, timeout=0.05))
    release = threading.Event()
    monkeypatch.setattr("ppdata.dali.graph.Graph.run", lambda *_: release.wait())
    try:
        with pytest.raises(WorkerError, match=r"loader\.timeout"):
            list(loader)
    finally:
        release.set()

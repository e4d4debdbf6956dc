"""A loader among threads, forks, copies and other loaders."""

import copy
import multiprocessing
import os
import pickle
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

import pytest

import ppdata
from ppdata import BadSampleError, DataError, DataLoader, StateError
from tests.faults.support import WORKERS, linux_only, with_any_workers
from tests.support import EVAL_OPS, TRAIN_OPS, assert_same_batches, list_loader


def epochs(loader, count):
    return [batch for _ in range(count) for batch in loader]


def test_interleaved_loaders_do_not_disturb_each_other(photos):
    ops = [*TRAIN_OPS, abs]  # Users' code, so that workers start while the others are at work.
    loaders = [list_loader(photos, ops, seed=n, **w) for n, w in enumerate(WORKERS.values())]
    steps = [step for _ in range(3) for step in zip(*loaders, strict=True)]
    for seed, batches in enumerate(zip(*steps, strict=True)):
        assert_same_batches(batches, epochs(list_loader(photos, ops, seed=seed), 3))


@with_any_workers
def test_workers_outlive_the_thread_that_started_them(photos, workers):
    loader, batches = list_loader(photos, **workers), []
    for _ in range(2):
        with ThreadPoolExecutor(1) as thread:
            batches += thread.submit(list, loader).result()
    assert_same_batches(batches, epochs(list_loader(photos), 2))


@with_any_workers
def test_threads_that_share_an_iterator_get_each_sample_once(workers):
    batches = iter(DataLoader(range(3000), 10, device="numpy", **workers))
    with ThreadPoolExecutor(3) as threads:
        shares = list(threads.map(list, [batches] * 3))
    assert sorted(n for share in shares for batch in share for n in batch) == [*range(3000)]


@with_any_workers
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_a_copy_goes_on_by_itself(photos, workers, clone):
    expected = epochs(list_loader(photos), 2)
    loader = list_loader(photos, **workers)
    batches = iter(loader)
    first = next(batches)
    twin = clone(loader)
    assert twin.state_dict() == loader.state_dict()
    assert_same_batches(list(twin), expected[6:])
    twin.close()
    assert_same_batches([first, *batches, *loader], expected)
    with pytest.raises(ValueError, match="read-only"):
        twin.dataset.labels[0] = 1


def test_a_copy_keeps_its_class_and_its_place_of_paddles():
    import paddle

    twin = copy.deepcopy(DataLoader(range(4), 4, num_workers=0, device=paddle.CPUPlace()))
    [batch] = twin
    assert (type(twin), batch.place.is_cpu_place()) == (DataLoader, True)
    assert batch.tolist() == [0, 1, 2, 3]


@linux_only
@with_any_workers
def test_a_forked_program_can_use_the_loader_while_its_parent_does(photos, workers):
    expected = epochs(list_loader(photos), 2)
    loader = list_loader(photos, **workers)
    batches = iter(loader)
    first = next(batches)

    def use():
        assert_same_batches(list(loader), expected[6:])
        loader.close()

    child = multiprocessing.get_context("fork").Process(target=use)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
    assert_same_batches([first, *batches, *loader], expected)


@with_any_workers
@pytest.mark.parametrize("mode", ["Train", "Eval"])
@pytest.mark.parametrize("revive", ["close", "load_state_dict"])
def test_a_failed_loader_works_again_once_its_files_are_repaired(
    photos, tmp_path, workers, mode, revive
):
    root = shutil.copytree(photos, tmp_path / "photos")
    expected = list(list_loader(root, EVAL_OPS, mode=mode))
    (root / "13.jpg").write_bytes(b"<html>")
    loader, batches = list_loader(root, EVAL_OPS, mode=mode, max_bad_samples=0, **workers), []
    with pytest.raises(BadSampleError if mode == "Eval" else DataError, match=r"13\.jpg"):
        batches.extend(loader)
    shutil.copy(photos / "13.jpg", root)
    if revive == "close":
        loader.close()
        loader.set_epoch(0)
        batches.clear()
    else:
        loader.load_state_dict(loader.state_dict())
    assert_same_batches([*batches, *loader], expected)


def test_a_sampler_that_cannot_repeat_its_order_cannot_resume_within_an_epoch():
    class OwnGenerator:
        def __init__(self):
            self.generator = random.Random(0)

        def __iter__(self):
            return iter(self.generator.sample(range(100), 100))

    def build():
        return DataLoader(range(100), 10, sampler=OwnGenerator(), num_workers=0, device="numpy")

    loader = build()
    list(loader)
    next(iter(loader))
    with pytest.raises(StateError, match="orders differently"):
        build().load_state_dict(loader.state_dict())


@with_any_workers
def test_the_cache_follows_a_change_of_ops(photos, workers):
    class Shrink(ppdata.Op):
        side = 8

        def apply(self, sample, context):
            return sample.resize(ppdata.Size(self.side, self.side))

    shrink = Shrink()
    loader = list_loader(photos, EVAL_OPS, mode="Eval", **workers)
    list(loader)
    for side, resize in [(12, {"ResizeImage": {"size": 12}}), (8, shrink), (6, shrink)]:
        shrink.side = side
        ops = [EVAL_OPS[0], resize]
        loader.dataset.transform_ops = ops
        assert_same_batches(list(loader), list(list_loader(photos, ops, mode="Eval", cache="none")))


@linux_only
def test_a_fork_while_workers_stop_keeps_its_own_descriptors(photos, monkeypatch):
    loader, close, exit_codes = list_loader(photos, num_workers=1), Connection._close, []
    list(loader)

    def close_while_another_thread_opens_and_forks(connection):
        monkeypatch.undo()
        number = connection.fileno()
        close(connection)
        os.dup2(2, number)
        if not (child := os.fork()):
            os._exit(not os.path.exists(f"/proc/self/fd/{number}"))
        os.close(number)
        exit_codes.append(os.waitpid(child, 0)[1])

    monkeypatch.setattr(Connection, "_close", close_while_another_thread_opens_and_forks)
    loader.close()
    assert exit_codes == [0]

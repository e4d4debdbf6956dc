import gc
import os
import signal
import subprocess
import sys
import threading
import time
import traceback

import numpy as np
import psutil
import pytest

from ppdata import DataError, WorkerError
from tests.support import EVAL_OPS, assert_same_batches, list_loader

WORKERS = [{"num_workers": 0}, {"num_workers": 2}, {"num_workers": 2, "worker_type": "thread"}]


def at_file(photos, name, action):
    """An op list that runs `action` when it meets that file."""
    target = (photos / name).read_bytes()

    def tripwire(data):
        if data == target:
            action()
        return data

    return [tripwire, *EVAL_OPS]


def fail(error):
    def action():
        raise error

    return action


def child_pids():
    return {child.pid for child in psutil.Process().children()}


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize("error", [ValueError("odd"), KeyError("odd"), OSError(5, "odd")])
def test_an_ops_error_arrives_as_itself_with_file_op_and_traceback(photos, workers, error):
    error = type(error)(*error.args)
    with pytest.raises(type(error)) as caught:
        list(list_loader(photos, at_file(photos, "13.jpg", fail(error)), **workers))
    shown = "".join(
        traceback.format_exception(caught.value) + getattr(caught.value, "__notes__", [])
    )
    for detail in ("odd", "13.jpg", "transform_ops[0], tripwire", "in action"):
        assert detail in shown


@pytest.mark.parametrize("workers", WORKERS)
def test_stop_iteration_in_an_op_does_not_end_the_epoch_quietly(photos, workers):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(list_loader(photos, at_file(photos, "13.jpg", fail(StopIteration())), **workers))


def test_an_error_that_cannot_be_pickled_still_arrives(photos):
    class LocalError(Exception):
        pass

    with pytest.raises(WorkerError, match=r"LocalError: odd.*13\.jpg"):
        list(list_loader(photos, at_file(photos, "13.jpg", fail(LocalError("odd"))), num_workers=1))


@pytest.mark.parametrize("workers", WORKERS)
def test_samples_of_different_sizes_are_named(photos, workers):
    with pytest.raises(DataError, match=r"fixed size.*\.jpg"):
        list(list_loader(photos, [{"DecodeImage": None}], **workers))


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "killed by signal 9"),
        (lambda: os._exit(3), "exited with code 3"),
    ],
)
def test_a_dead_worker_is_named_with_its_sample(photos, action, cause):
    before = child_pids()
    loader = list_loader(photos, at_file(photos, "13.jpg", action), num_workers=2)
    with pytest.raises(WorkerError, match=rf"worker \d .*{cause}.*while loading \S*13\.jpg"):
        list(loader)
    assert child_pids() <= before


@pytest.mark.parametrize("worker_type", ["process", "thread"])
def test_a_stuck_worker_times_out(photos, worker_type):
    released = threading.Event()
    ops = at_file(photos, "13.jpg", released.wait)
    loader = list_loader(photos, ops, num_workers=2, worker_type=worker_type, timeout=1.5)
    with pytest.raises(WorkerError, match=r"no progress for 1.5 s.*13\.jpg"):
        list(loader)
    released.set()


def test_workers_persist_with_our_ops_and_start_anew_with_users(photos):
    def worker_sets(ops, **settings):
        before = child_pids()
        loader = list_loader(photos, ops, num_workers=2, **settings)
        return [[child_pids() - before for _ in loader][0] for _ in range(2)]  # noqa: RUF015

    first, second = worker_sets(EVAL_OPS)
    assert first == second != set()
    first, second = worker_sets([*EVAL_OPS, np.negative])
    assert len(first | second) == 4
    first, second = worker_sets([*EVAL_OPS, np.negative], persistent_workers=True)
    assert first == second


def test_an_edit_to_the_data_set_is_seen_or_refused(photos):
    loader = list_loader(photos, EVAL_OPS, mode="Eval", num_workers=2)
    list(loader)
    with pytest.raises(ValueError, match="read-only"):
        loader.dataset.labels[0] = 3
    loader.dataset.labels = np.full(22, 3)
    assert {int(label) for _, labels in loader for label in labels} == {3}


def test_a_new_pass_invalidates_the_old_iterator(photos):
    loader = list_loader(photos, num_workers=2)
    old = iter(loader)
    old.next()
    new = loader()
    with pytest.raises(RuntimeError, match="no longer valid"):
        next(old)
    reference = list_loader(photos)
    reference.set_epoch(1)
    assert_same_batches(list(new), list(reference))


def test_the_loader_itself_can_be_advanced_and_reset(photos):
    loader = list_loader(photos, EVAL_OPS, mode="Eval", num_workers=1)
    for _ in range(2):
        assert_same_batches(
            [next(loader) for _ in range(6)], [*list_loader(photos, EVAL_OPS, mode="Eval")]
        )
        loader.reset()
        with pytest.raises(StopIteration):
            next(loader)


def test_after_ctrl_c_the_loader_is_still_usable(photos, tmp_path):
    parent, once = os.getpid(), tmp_path / "interrupted"

    def interrupt():
        if not once.exists():
            once.touch()
            os.kill(parent, signal.SIGINT)
            time.sleep(60)

    loader = list_loader(photos, at_file(photos, "13.jpg", interrupt), mode="Eval", num_workers=2)
    with pytest.raises(KeyboardInterrupt):
        list(loader)
    assert_same_batches(list(loader), list(list_loader(photos, EVAL_OPS, mode="Eval")))


@pytest.mark.parametrize("worker_type", ["process", "thread"])
def test_dropped_loaders_and_iterators_leave_nothing_behind(photos, worker_type):
    def use():
        loader = list_loader(photos, num_workers=2, worker_type=worker_type)
        next(iter(loader))
        list(loader)

    def held():
        gc.collect()
        return psutil.Process().num_fds(), len(child_pids()), threading.active_count()

    use()
    before = held()
    for _ in range(5):
        use()
    time.sleep(0.2)  # A cancelled timer's thread ends a moment later.
    assert all(now <= then for now, then in zip(held(), before, strict=True))


def test_workers_end_when_their_parent_is_killed(photos):
    code = (
        "import pathlib, time; from tests.support import *\n"
        f"root = pathlib.Path({str(photos)!r})\n"
        "idle = list_loader(root, num_workers=2); list(idle)\n"
        "stuck = lambda data: (print(flush=True), time.sleep(600))\n"
        "list(list_loader(root, [stuck], num_workers=1))"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        assert len(psutil.Process(parent.pid).children()) == 3
        parent.kill()
        # The pipe closes only when every worker has gone.
        assert parent.communicate(timeout=60)[0] == b""

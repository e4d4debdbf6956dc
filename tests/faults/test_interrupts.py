"""Ctrl-C, at each place where Python can deliver it."""

import itertools
import os
import re
import signal
import sys

import numpy as np
import psutil
import pytest

from tests.faults.support import linux_only, run_script
from tests.support import TRAIN_OPS, assert_same_batches, list_loader, write_photos

pytestmark = linux_only

_MODULES = "loader|pool|workers|executor|slots|caching|arena|interrupts|connection"
_WATCHED = re.compile(rf"(ppdata/\w+|multiprocessing)/({_MODULES})\.py")


class CtrlC:
    """Sends SIGINT at the first place that it has not been sent at before.

    Python runs signal handlers when a function starts, and when one that is written in C returns.
    """

    def __init__(self, visited):
        self._visited, self._process = visited, os.getpid()
        self.place = None

    def __call__(self, frame, event, _):
        if os.getpid() != self._process:
            sys.setprofile(None)
        elif event in ("call", "c_return") and _WATCHED.search(frame.f_code.co_filename):
            place = frame.f_code.co_filename, frame.f_lineno, event
            if place not in self._visited:
                self._visited.add(place)
                self.place = place
                sys.setprofile(None)
                signal.raise_signal(signal.SIGINT)


def interrupted_pass(loader, ctrl_c):
    """The batches that arrived, and the error, whose traceback a notebook keeps."""
    delivered = []
    try:
        sys.setprofile(ctrl_c)
        for batch in loader:
            delivered += [[np.array(field) for field in batch]]
    except KeyboardInterrupt as error:
        return delivered, error
    finally:
        sys.setprofile(None)
    return delivered, None


# Python reports and drops an interrupt that lands in a finalizer.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("workers", "ops"),
    [
        pytest.param({"num_workers": 0}, TRAIN_OPS, id="none"),
        pytest.param({"num_workers": 1}, TRAIN_OPS, id="a process"),
        pytest.param({"num_workers": 2, "worker_type": "thread"}, [*TRAIN_OPS, abs], id="threads"),
    ],
)
def test_ctrl_c_anywhere_loses_no_batch_and_leaves_the_loader_usable(tmp_path, workers, ops):
    root = write_photos(tmp_path, 6)
    settings = {"sampler": {"batch_size": 2}, "timeout": 20}
    reference, loader = (list_loader(root, ops, **settings, **w) for w in ({}, workers))
    first, second = list(reference), list(reference)
    children, visited, handler = psutil.Process().children(), set(), signal.getsignal(signal.SIGINT)
    for attempt in itertools.count():
        loader.set_epoch(0)
        ctrl_c = CtrlC(visited)
        delivered, kept_error = interrupted_pass(loader, ctrl_c)
        if ctrl_c.place is None:
            break
        state = loader.state_dict()
        assert state["samples"] == 2 * len(delivered), ctrl_c.place
        loader.set_epoch(1)
        batches = iter(loader)
        following = [next(batches)]
        del kept_error  # What the interrupted pass left behind ends in the middle of this one.
        assert_same_batches([*following, *batches], second)
        if attempt % 8 == 0 and len(delivered) < len(first):
            loader.load_state_dict(state)
            assert_same_batches([*delivered, *loader], first)
        loader.close()
        assert set(psutil.Process().children()) <= set(children), ctrl_c.place
    assert attempt > 50
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.parametrize("thread", ["main", "other"])
def test_ctrl_c_during_a_fork_reaches_the_parent_and_not_the_worker(photos, thread):
    code = f"""
        from concurrent.futures import ThreadPoolExecutor
        interrupt = lambda: signal.raise_signal(signal.SIGINT)
        os.register_at_fork(after_in_child=interrupt)
        loader = list_loader(arguments[0], num_workers=2)
        if {thread == "other"}:
            print(len(ThreadPoolExecutor().submit(list, loader).result()))
        else:
            os.register_at_fork(after_in_parent=interrupt)
            try:
                list(loader)
            except KeyboardInterrupt:
                print("interrupted", psutil.Process().children())
    """
    assert run_script(code, photos) == {"main": "interrupted []\n", "other": "6\n"}[thread]

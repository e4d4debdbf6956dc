"""Workers and parents that crash or freeze, and machines that are short of something."""

import ctypes
import errno
import os
import signal
import time

import numpy as np
import psutil
import pytest

from ppdata import DataLoader, WorkerError
from tests.faults.support import held, linux_only, run_script, start_script
from tests.support import EVAL_OPS, assert_same_batches, list_loader

pytestmark = linux_only


def freeze(*_):
    """Sleep in C with the GIL held, so that no other thread of the process runs."""
    ctypes.PyDLL(None).sleep(600)


def test_a_crash_in_native_code_is_named(photos):
    code = """
        import ctypes
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        try:
            list(list_loader(arguments[0], [lambda _: ctypes.string_at(0)], num_workers=2))
        except Exception as error:
            print(repr(error), psutil.Process().children())
    """
    output = run_script(code, photos)
    assert output.startswith("WorkerError")
    assert "signal 11 (Segmentation fault) while loading" in output
    assert output.endswith("[]\n")


@pytest.mark.parametrize(
    ("sent", "cause"), [(signal.SIGKILL, "signal 9"), (signal.SIGSTOP, "loader.timeout")]
)
def test_a_worker_lost_between_epochs_is_an_error_until_the_loader_is_closed(photos, sent, cause):
    others = set(psutil.Process().children())
    loader = list_loader(photos, EVAL_OPS, mode="Eval", num_workers=2, timeout=1)
    expected = list(loader)
    (set(psutil.Process().children()) - others).pop().send_signal(sent)
    for _ in range(2):
        with pytest.raises(WorkerError, match=cause):
            list(loader)
    assert set(psutil.Process().children()) <= others
    loader.close()
    assert_same_batches(list(loader), expected)


def test_a_frozen_worker_cannot_block_a_long_request():
    settings = {"batch_size": 200_000, "num_workers": 1, "timeout": 0.5, "device": "numpy"}
    loader = DataLoader(range(10**6), worker_init_fn=freeze, **settings)
    with pytest.raises(WorkerError, match=r"loader\.timeout"):
        list(loader)


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGSTOP])
def test_a_worker_lost_in_the_middle_of_a_long_answer_is_an_error(sent):
    others = set(psutil.Process().children())
    texts = [letter * (8 << 20) for letter in "abcd"]
    batches = iter(DataLoader(texts, num_workers=1, timeout=1, device="numpy"))
    next(batches)
    [worker] = set(psutil.Process().children()) - others
    time.sleep(0.3)
    worker.send_signal(sent)
    with pytest.raises(WorkerError, match="worker 0"):
        list(batches)


def test_a_worker_that_holds_the_gil_ends_with_its_parent(photos):
    code = """
        import ctypes
        def freeze(_):
            libc = ctypes.PyDLL(None)
            libc.write(1, b"%d\\n" % os.getpid(), len(str(os.getpid())) + 1), libc.sleep(60)
        list(list_loader(arguments[0], [freeze], num_workers=1))
    """
    with start_script(code, photos) as parent:
        assert psutil.Process(int(parent.stdout.readline())).ppid() == parent.pid
        parent.kill()
        assert parent.communicate(timeout=30)[0] == ""  # The pipe closes when the worker has gone.


def test_a_job_that_is_suspended_for_longer_than_the_timeout_goes_on(photos):
    code = """
        def slow(data):
            if data == (arguments[0] / "0.jpg").read_bytes():
                time.sleep(0.8)
                print("busy", flush=True)
                for _ in range(30):
                    time.sleep(0.01)
            return data
        print(len([*list_loader(arguments[0], [slow, *EVAL_OPS], num_workers=1, timeout=3)]))
    """
    with start_script(code, photos, start_new_session=True) as job:
        assert job.stdout.readline() == "busy\n"
        os.killpg(job.pid, signal.SIGSTOP)
        time.sleep(3)
        os.killpg(job.pid, signal.SIGCONT)
        assert job.communicate(timeout=60) == ("6\n", "")


def test_a_failed_fork_leaves_nothing_behind(photos, monkeypatch):
    forks = iter([os.fork])

    def fail():
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    loader, before = list_loader(photos, num_workers=2), held()
    monkeypatch.setattr(os, "fork", lambda: next(forks, fail)())
    with pytest.raises(OSError, match="Cannot allocate"):
        list(loader)
    loader.close()
    after = held()
    assert after["children"] <= before["children"]
    assert after["descriptors"] <= before["descriptors"]


def test_nothing_is_put_in_dev_shm_so_its_size_cannot_matter(photos):
    others = set(psutil.Process().children())
    ops = [{"DecodeImage": None}, {"ResizeImage": {"size": 640}}, EVAL_OPS[-1]]
    loader = list_loader(photos, ops, num_workers=2, sampler={"batch_size": 22}, device="cpu")
    images, _ = next(iter(loader))
    assert np.prod(images.shape) * 4 > 64 << 20
    workers = set(psutil.Process().children()) - others
    assert len(workers) == 2
    for process in (psutil.Process(), *workers):
        folder = f"/proc/{process.pid}/fd"
        files = [mapping.path for mapping in process.memory_maps()]
        files += [os.path.realpath(f"{folder}/{number}") for number in os.listdir(folder)]
        assert any("memfd:ppdata-slot" in file for file in files)
        assert not any(file.startswith("/dev/shm") and "/sem." not in file for file in files)


@pytest.mark.parametrize(
    "limit",
    [
        "RLIMIT_FSIZE, (1 << 20,) * 2",
        "RLIMIT_AS, (psutil.Process().memory_info().vms + 2**29,) * 2",
    ],
    ids=["ulimit -f", "ulimit -v"],
)
def test_the_default_cache_fits_itself_to_a_ulimit(photos, tmp_path, limit):
    (tmp_path / "list.txt").write_text(f"{photos / '7.jpg'} 0\n" * 100_000)
    code = f"""
        expected = next(iter(list_loader(arguments[0], cache="none")))
        resource.setrlimit(resource.{limit})
        loader = list_loader(arguments[0], num_workers=1)
        assert_same_batches([next(iter(loader))], [expected])
        print(loader.stats.cache_bytes > 0)
    """
    assert run_script(code, tmp_path) == "True\n"

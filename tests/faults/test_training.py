"""A run that is killed, or whose disk fills up."""

import os
import sys

import numpy as np
import pytest

from ppdata import PpdataError
from ppdata.train import files
from tests.faults.support import linux_only
from tests.train.conftest import class_folders, config_file, run, small_models  # noqa: F401

RECIPE = "Global.epochs=2", "EMA.decay=0.9"
WEIGHTS = "latest", "latest_ema", "best_model"


def weights_in(folder):
    return {name: files.read_weights(folder / name) for name in WEIGHTS}


def test_a_kill_at_any_moment_leaves_whole_files_that_resume_exactly(run, tmp_path):  # noqa: F811
    out, moments = tmp_path / "out", {}

    def note_what_a_kill_would_leave(frame, event, _):
        if frame.f_code.co_filename == files.__file__ and out.exists():
            left = {path.name: path.read_bytes() for path in out.iterdir() if path.suffix != ".log"}
            whole = frozenset(item for item in left.items() if not item[0].endswith(".partial"))
            if sum(map(len, left.values())) > sum(map(len, moments.get(whole, {}).values())):
                moments[whole] = left

    sys.setprofile(note_what_a_kill_would_leave)
    try:
        run(*RECIPE)
    finally:
        sys.setprofile(None)
    resumable = [left for left in moments.values() if "latest.ckpt" in left]
    assert len(resumable) >= 8
    assert any(name.endswith(".partial") for left in resumable for name in left)
    for number, left in enumerate(resumable):
        (folder := tmp_path / str(number)).mkdir()
        for name, data in left.items():
            (folder / name).write_bytes(data)
        for path in [*folder.glob("*.ckpt"), *folder.glob("*.pdparams")]:
            assert files.read_weights(path)
        run(*RECIPE, f"Global.checkpoints={folder / 'latest'}", out=folder.name)
        np.testing.assert_equal(weights_in(folder), weights_in(out))
        assert sorted(os.listdir(folder)) == sorted(os.listdir(out))


@linux_only
@pytest.mark.parametrize("name", ["latest.ckpt", "latest.pdparams"])
def test_a_full_disk_is_named_and_the_run_resumes_afterwards(run, tmp_path, name):  # noqa: F811
    out = tmp_path / "out"
    resume = f"Global.checkpoints={out / 'latest'}"
    run(*RECIPE, "Global.epochs=1")
    before = (out / name).read_bytes()
    for full in (out / "train.log", out / f".{name}.partial"):
        full.unlink(missing_ok=True)
        full.symlink_to("/dev/full")
    with pytest.raises(PpdataError, match=f"{name}: No space left"):
        run(*RECIPE, resume)
    assert (out / name).read_bytes() == before
    (out / "train.log").unlink()
    run(*RECIPE, resume)
    assert files.read_checkpoint(out / "latest")["epoch"] == 2


def test_a_run_writes_only_into_its_output_folder(run, tmp_path, monkeypatch):  # noqa: F811
    run(*RECIPE, out="first")  # Imports and compiles, which write Python's and Numba's caches.
    monkeypatch.chdir(tmp_path)
    written, is_watching = set(), True

    def watch(event, arguments):
        if is_watching and event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            written.add(arguments[0])

    sys.addaudithook(watch)
    try:
        run(*RECIPE)
    finally:
        is_watching = False  # An audit hook cannot be removed.
    folders = {os.path.dirname(path) for path in written if not isinstance(path, int)}
    assert folders == {str(tmp_path / "out")}

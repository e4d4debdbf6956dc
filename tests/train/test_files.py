import errno
import os
import pickle
import subprocess
import sys

import numpy as np
import paddle
import pytest

from ppdata.errors import PpdataError, StateError
from ppdata.train import files

STATE = {"epoch": 2, "ema": None, "model": {"w": np.eye(3, dtype="f4"), "b": np.ones(2, "f2")}}

DIE_WHILE_WRITING = """
import os, pathlib, sys
from ppdata.train.files import replace_atomically
with replace_atomically(pathlib.Path(sys.argv[1])) as file:
    file.write(b"half")
    file.flush()
    os._exit(9)
"""


@pytest.fixture
def checkpoint(tmp_path):
    files.write_checkpoint(tmp_path / "latest.ckpt", STATE)
    return tmp_path / "latest.ckpt"


def test_a_kill_while_writing_leaves_the_old_checkpoint_and_no_lasting_litter(checkpoint, request):
    command = [sys.executable, "-c", DIE_WHILE_WRITING, checkpoint]
    assert subprocess.run(command, cwd=request.config.rootpath).returncode == 9
    np.testing.assert_equal(files.read_checkpoint(checkpoint), STATE)
    files.write_checkpoint(checkpoint, STATE)
    assert list(checkpoint.parent.iterdir()) == [checkpoint]


def test_a_full_disk_leaves_the_old_checkpoint(checkpoint, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(PpdataError, match=r"latest\.ckpt: No space left"):
        files.write_checkpoint(checkpoint, {"epoch": 3})
    np.testing.assert_equal(files.read_checkpoint(checkpoint), STATE)
    assert list(checkpoint.parent.iterdir()) == [checkpoint]


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-30], lambda data: data.replace(b"\x80\x3f", b"\x81\x3f", 1)],
    ids=["cut short", "one weight changed"],
)
def test_a_damaged_checkpoint_is_refused(checkpoint, damage):
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    with pytest.raises(StateError, match="not an intact"):
        files.read_checkpoint(checkpoint)


def test_a_checkpoint_of_another_version_is_refused(checkpoint, monkeypatch):
    monkeypatch.setattr(files, "CHECKPOINT_VERSION", 2)
    with pytest.raises(StateError, match="version 1; this ppdata reads 2"):
        files.read_checkpoint(checkpoint)


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_weights_that_paddle_saved_are_read(tmp_path, protocol):
    tensors = paddle.nn.Linear(2, 3).state_dict()
    paddle.save(tensors, str(tmp_path / "w.pdparams"), protocol=protocol)
    expected = {name: tensor.numpy() for name, tensor in tensors.items()}
    np.testing.assert_equal(files.read_weights(tmp_path / "w"), expected)


@pytest.mark.parametrize("read", [files.read_weights, files.read_checkpoint])
def test_code_in_a_pickle_does_not_run(tmp_path, read):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "w").write_bytes(pickle.dumps({"weight": MakesFolder()}))
    with pytest.raises(StateError):
        read(tmp_path / "w")
    assert not (tmp_path / "ran").exists()

"""Two real ranks under `paddle.distributed.launch`, on the CPU over loopback."""

import re
from pathlib import Path

import numpy as np
import pytest

from ppdata.train.files import read_checkpoint
from tests.support import ROOT, run_on_two_ranks


def launch(config_file, *overrides):
    command = [ROOT / "tools/train.py", "-c", config_file]
    command += ["--import", Path(__file__).with_name("small_models.py")]
    command += [f"--override={override}" for override in overrides]
    run_on_two_ranks(*command, cwd=config_file.parent)


def test_two_ranks_split_the_data_evaluate_as_one_and_resume_exactly(config_file, run, tmp_path):
    recipe = ("Arch.name=Recording", f"Arch.folder={tmp_path}", "Global.epochs=2", "EMA.decay=0.5")
    recipe += ("DataLoader.Train.sampler.batch_size=3", "Global.update_freq=2")
    launch(config_file, *recipe, "Global.save_interval=1")

    first, second = ((tmp_path / f"seen_{rank}.txt").read_text().split() for rank in (0, 1))
    assert len(first) == len(second) == 24
    for epoch in (slice(0, 12), slice(12, 24)):
        assert len({*first[epoch], *second[epoch]}) == 24

    # Nine images: in the second step, rank 1 holds nothing but padding.
    log = (tmp_path / "out/train.log").read_text()
    alone = run(*recipe, f"Global.checkpoints={tmp_path}/out/latest", out="alone")
    for tag, prefix in {"": "", "[EMA]": "ema_"}.items():
        line = re.search(re.escape(f"[Eval][Epoch 2]{tag}[Avg]") + ".*", log)[0]
        for name in ("loss", "top1", "top2"):
            logged = float(re.search(rf" {name}: ([\d.]+)", line)[1])
            assert logged == pytest.approx(alone[prefix + name], abs=1e-5)

    launch(config_file, *recipe, "Global.checkpoints=out/epoch_1", "Global.output_dir=resumed")
    np.testing.assert_equal(
        read_checkpoint(tmp_path / "resumed/latest"), read_checkpoint(tmp_path / "out/latest")
    )

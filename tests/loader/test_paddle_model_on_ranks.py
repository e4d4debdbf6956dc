"""`paddle.Model.evaluate` on two real ranks."""

import json

import pytest

from tests.support import run_on_two_ranks, write_photos

SCRIPT = """
import json
from pathlib import Path

import paddle

from tests.support import EVAL_OPS, list_loader


class Labels(paddle.metric.Metric):
    def reset(self):
        self.seen = []

    def update(self, logits, labels):
        self.seen += labels.ravel().tolist()
        return 0

    def accumulate(self):
        return len(self.seen)

    def name(self):
        return "count"


paddle.set_device("cpu")
paddle.distributed.init_parallel_env()
model = paddle.Model(paddle.nn.Sequential(paddle.nn.Flatten(), paddle.nn.Linear(3 * 16 * 16, 2)))
labels, passes = Labels(), []
model.prepare(metrics=labels)
loader = list_loader(Path("photos"), EVAL_OPS, mode="Eval", device="cpu")
for _ in range(2):
    labels.seen = seen = []  # `evaluate` resets the metric at its end.
    model.evaluate(loader, verbose=0)
    passes.append(seen)
Path(f"seen_{paddle.distributed.get_rank()}.json").write_text(json.dumps(passes))
"""


def test_evaluate_counts_each_sample_once_and_no_padding(tmp_path):
    pytest.importorskip("paddle")
    write_photos(tmp_path / "photos", 11, classes=11)
    (tmp_path / "evaluate.py").write_text(SCRIPT)
    run_on_two_ranks("evaluate.py", cwd=tmp_path)
    for rank in (0, 1):
        assert json.loads((tmp_path / f"seen_{rank}.json").read_text()) == [list(range(11))] * 2

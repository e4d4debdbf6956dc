import json
import subprocess
import sys

import pytest
from paddle.optimizer import lr

from ppdata.train.schedules import read_schedule

EPOCHS, UPDATES = 70, 3
COSINE = {"name": "Cosine", "learning_rate": 0.1}
PIECEWISE = {"name": "Piecewise", "decay_epochs": [10, 25], "values": [0.4, 0.2, 0.01]}
WARMUP = {"warmup_epoch": 5, "warmup_start_lr": 0.001}

RATES_OF_PADDLECLAS = f"""
import json, sys
from ppcls.optimizer import build_lr_scheduler
from ppcls.utils import logger
logger.init_logger()
runs = []
for section in json.loads(sys.argv[1]):
    schedule = build_lr_scheduler(section, {EPOCHS}, {UPDATES})
    runs.append([])
    for update in range(1, {EPOCHS * UPDATES} + 1):
        runs[-1].append(schedule())
        if not schedule.by_epoch or update % {UPDATES} == 0:
            schedule.step()
print(json.dumps(runs))
"""


def rates(section):
    schedule = read_schedule(section)
    return [schedule.rate(update, UPDATES, EPOCHS) for update in range(EPOCHS * UPDATES)]


@pytest.mark.parametrize(
    ("section", "reference"),
    [
        ({"learning_rate": 0.3}, lr.PiecewiseDecay([1], [0.3, 0.3])),
        (COSINE, lr.CosineAnnealingDecay(0.1, 210)),
        (
            COSINE | WARMUP | {"eta_min": 0.01},
            lr.LinearWarmup(lr.CosineAnnealingDecay(0.1, 195, 0.01), 15, 0.001, 0.1),
        ),
        (
            PIECEWISE | WARMUP,
            lr.LinearWarmup(lr.PiecewiseDecay([30, 75], [0.4, 0.2, 0.01]), 15, 0.001, 0.4),
        ),
    ],
)
def test_rates_equal_paddles_schedulers(section, reference):
    for rate in rates(section):
        assert rate == pytest.approx(reference())
        reference.step()


def test_piecewise_warns_when_learning_rate_displaces_its_lists(caplog):
    agreeing = {"learning_rate": 0.1, "decay_epochs": [30, 60], "values": [0.1, 0.01, 0.001]}
    read_schedule(PIECEWISE | agreeing)
    assert not caplog.text
    assert rates(PIECEWISE | {"learning_rate": 1})[::90] == pytest.approx([1, 0.1, 0.01])
    assert "every 30 epochs" in caplog.text


def test_rates_equal_those_of_paddleclas_at_every_step(paddleclas):
    variants = [{}, WARMUP, WARMUP | {"by_epoch": True}, {"warmup_epoch": 99}]
    bases = [COSINE, COSINE | {"eta_min": 0.01}, PIECEWISE, PIECEWISE | {"learning_rate": 0.8}]
    sections = [base | variant for base in bases for variant in variants]
    command = [sys.executable, "-B", "-c", RATES_OF_PADDLECLAS, json.dumps(sections)]
    output = subprocess.check_output(command, cwd=paddleclas, text=True)
    for section, expected in zip(sections, json.loads(output.splitlines()[-1]), strict=True):
        assert rates(section) == pytest.approx(expected), section

from itertools import count

import pytest

import ppdata
from ppdata import ConfigError

SAMPLER = "DataLoader.Train.sampler"
LABELS = []


@ppdata.register_hook
class Labels:
    def before_launch(self, run):
        LABELS.clear()

    def after_train_iter(self, run):
        LABELS.append(int(run.batch[1][0]))


@ppdata.register_sampler
class WithoutEnd:
    def __init__(self, dataset):
        self.total = len(dataset)

    def __iter__(self):
        return ([step % self.total, 0] for step in count())


@ppdata.register_sampler
class WithNominalLength(WithoutEnd):
    def __len__(self):
        return 2


@pytest.mark.parametrize(
    ("sampler", "wanted", "steps"),
    [
        ("{name: WithoutEnd}", 3, 3),
        ("{name: WithNominalLength}", None, 2),
        ("{name: NaiveIdentityBatchSampler, batch_size: 4, num_instances: 2}", None, 5),
        ("{name: NaiveIdentityBatchSampler, batch_size: 4, num_instances: 2}", 7, 7),
        ("{name: TrainingSampler, batch_size: 5}", None, 5),
    ],
)
def test_an_endless_sampler_is_stopped_after_each_epoch(run, sampler, wanted, steps):
    run(f"{SAMPLER}={sampler}", f"Global.iter_per_epoch={wanted}", "Hooks=[Labels]")
    assert len(LABELS) == 3 * steps


def test_short_epochs_go_on_where_the_last_one_ended(run):
    sampler = "{name: TrainingSampler, batch_size: 4, shuffle: False}"
    run(f"{SAMPLER}={sampler}", "Global.iter_per_epoch=2", "Hooks=[Labels]")
    assert LABELS == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("override", "problem"),
    [
        (f"{SAMPLER}={{name: WithoutEnd}}", "iter_per_epoch: required"),
        ("Global.iter_per_epoch=2", "ends after 6 batches"),
        ("DataLoader.Eval.sampler={name: TrainingSampler, batch_size: 4}", "never ends"),
    ],
)
def test_an_epoch_without_a_clear_end_is_refused(run, override, problem):
    with pytest.raises(ConfigError, match=problem):
        run(override)

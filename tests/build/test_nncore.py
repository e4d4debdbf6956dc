import copy
from types import SimpleNamespace

import pytest

import ppdata
from ppdata import ConfigError, from_config


@ppdata.register_dataset
class Counting(list):
    def __init__(self, size=4):
        super().__init__(range(size))


def numbers(loader):
    return [int(number) for batch in loader for number in batch]


def config(**loader):
    return {"type": "Counting", "size": 10, "loader": {"device": "numpy", **loader}}


@pytest.mark.parametrize("order", [{"shuffle": True}, {"sampler": "RandomSampler"}])
def test_ranks_share_the_data_out_and_the_config_stays_as_it_was(order, monkeypatch):
    given = config(batch_size=2, drop_last=True, **order)
    before, seen = copy.deepcopy(given), []
    monkeypatch.setenv("PADDLE_TRAINERS_NUM", "2")
    for rank in "01":
        monkeypatch.setenv("PADDLE_TRAINER_ID", rank)
        seen += numbers(from_config(given))
    assert len(set(seen)) == len(seen) == 8
    assert len(numbers(from_config(given, dist=False))) == 10
    assert numbers(from_config(config(sampler=[7, 7]), dist=True)) == [7, 7]
    assert given == before


def test_a_group_gives_the_ranks():
    assert numbers(from_config(config(), group=SimpleNamespace(rank=1, nranks=5))) == [1, 6]


def test_keywords_win_and_data_sets_nest_and_a_ready_loader_is_returned():
    inner = {"type": "Counting", "size": 2}
    given = {"type": "RepeatDataset", "dataset": inner, "times": 9, "loader": {"device": "numpy"}}
    loader = from_config(given, times=2)
    assert numbers(loader) == [0, 1, 0, 1]
    assert from_config(loader) is loader


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ("Countin", "did you mean 'Counting'"),
        ({"size": 3}, "missing 'type'"),
        (config(batchsize=2), "loader: .*did you mean 'batch_size'"),
        (config(sampler="Random"), "loader.sampler: unknown sampler"),
    ],
)
def test_mistakes_are_named(given, problem):
    with pytest.raises(ConfigError, match=problem):
        from_config(given)

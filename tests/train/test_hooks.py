import pytest

from ppdata import ConfigError, Hook, build_hook, register_hook

CALLS = []


@register_hook
class Recorder(Hook):
    def __init__(self, stop_after=None):
        self.stop_after, self.steps = stop_after, 0

    def before_launch(self, run):
        CALLS.append(("launch", run.epoch, self.steps))

    def after_train_iter(self, run):
        assert run.scores["loss"].shape == [len(run.batch[1])]
        self.steps += 1

    def after_epoch(self, run):
        CALLS.append(("train", run.epoch, self.steps))

    def after_val_epoch(self, run):
        CALLS.append(("val", run.epoch, run.metrics["top1"]))
        if run.epoch == self.stop_after:
            run.stop()

    def state_dict(self):
        return {"steps": self.steps}

    def load_state_dict(self, state):
        self.steps = state["steps"]


def test_hooks_follow_the_run_stop_it_and_resume_with_it(run, tmp_path):
    CALLS.clear()
    result = run("Hooks=[{type: Recorder, stop_after: 1}]")
    assert [("launch", 0, 0), ("train", 1, 6), ("val", 1, result["top1"])] == CALLS
    CALLS.clear()
    run("Hooks=[Recorder]", f"Global.checkpoints={tmp_path / 'out' / 'latest'}")
    counts = [call for call in CALLS if call[0] != "val"]
    assert counts == [("launch", 1, 6), ("train", 2, 12), ("train", 3, 18)]


@pytest.mark.parametrize("key", ["type", "name"])
def test_every_spelling_builds_the_same_hook(key):
    entries = [{key: "Recorder", "stop_after": 2}, {"Recorder": {"stop_after": 2}}, Recorder(2)]
    assert [hook.stop_after for hook in build_hook(entries)] == [2, 2, 2]
    assert build_hook("Recorder", stop_after=5).stop_after == 5
    assert entries[0] == {key: "Recorder", "stop_after": 2}


def test_wrong_names_are_refused_before_training(run):
    class Misspelt(Hook):
        def after_train_epochs(self, run): ...

    with pytest.raises(ConfigError, match="did you mean 'after_train_epoch'"):
        build_hook(Misspelt())
    with pytest.raises(ConfigError, match=r"Hooks.*\[0\].*did you mean 'Recorder'"):
        run("Hooks=[Recordr]")

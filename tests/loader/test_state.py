import json

import numpy as np
import pytest

from ppdata import StateError
from tests.support import TRAIN_OPS, assert_same_batches, list_loader, write_photos

MIXUP = [{"MixupOperator": {"class_num": 4}}]


def state_after(loader, steps):
    batches = iter(loader)
    for _ in range(steps):
        next(batches)
    return json.loads(json.dumps(loader.state_dict()))


@pytest.mark.parametrize(("saving", "resuming"), [(0, 2), (3, 0)])
def test_resuming_at_any_step_gives_the_unbroken_run(photos, saving, resuming):
    loader = list_loader(photos, batch_ops=MIXUP, num_workers=saving)
    states, batches = [loader.state_dict()], []
    for _ in range(3):
        for batch in loader:
            batches.append(batch)
            states.append(json.loads(json.dumps(loader.state_dict())))
    for step in range(13):
        resumed = list_loader(photos, batch_ops=MIXUP, num_workers=resuming, seed=99)
        resumed.load_state_dict(states[step])
        assert resumed.state_dict() == states[step]
        rest = list(resumed) + (list(resumed) if step < 12 else [])
        assert len(rest) > 6 or step == 12
        assert_same_batches(rest, batches[step : step + len(rest)])


def test_resuming_reads_no_skipped_image(photos):
    read = []
    ops = [lambda data: read.append(data) or data, *TRAIN_OPS]
    resumed = list_loader(photos, ops)
    resumed.load_state_dict(state_after(list_loader(photos), 4))
    assert len(list(resumed)) == 2
    assert len(read) == 22 - 16


@pytest.mark.parametrize(("steps", "epoch", "length"), [(2, 0, 4), (2, 1, 6), (6, 0, 0), (6, 1, 6)])
def test_naming_the_loaded_epoch_keeps_its_position(photos, steps, epoch, length):
    resumed = list_loader(photos)
    resumed.load_state_dict(state_after(list_loader(photos), steps))
    resumed.set_epoch(epoch)
    assert len(list(resumed)) == length


def test_a_state_saved_after_set_epoch_starts_that_epoch(photos):
    loader, resumed = list_loader(photos), list_loader(photos)
    list(loader)
    loader.set_epoch(5)
    resumed.load_state_dict(loader.state_dict())
    assert_same_batches(list(resumed), list(loader))


@pytest.mark.parametrize("ranks", [1, 4])
@pytest.mark.parametrize("steps", [1, 2])
def test_state_of_two_ranks_resumes_on_others_with_no_sample_lost_or_repeated(
    tmp_path, ranks, steps
):
    root = write_photos(tmp_path, 22, classes=22)

    def loaders(count):
        sampler = {"batch_size": 8 // count, "num_replicas": count}
        return [list_loader(root, sampler=sampler | {"rank": rank}) for rank in range(count)]

    seen = [label for old in loaders(2) for _, labels in list(old)[:steps] for label in labels]
    state = state_after(loaders(2)[0], steps)
    for loader in loaders(ranks):
        loader.load_state_dict(state)
        for step, (_, labels) in enumerate(loader, start=steps):
            seen += labels[: loader.valid_count(step)].tolist()
    assert sorted(seen) == list(range(22))


def test_another_batch_size_resumes_only_from_the_end_of_an_epoch(photos):
    other = list_loader(photos, sampler={"batch_size": 5})
    with pytest.raises(StateError, match="same sampler and global batch size"):
        other.load_state_dict(state_after(list_loader(photos), 2))
    other.load_state_dict(state_after(list_loader(photos), 6))
    assert sum(len(labels) for _, labels in other) == 22


def test_another_order_is_refused(photos):
    with pytest.raises(StateError, match="orders differently"):
        list_loader(photos, sampler={"shuffle": False}).load_state_dict(
            state_after(list_loader(photos), 2)
        )


def test_a_state_follows_a_moved_data_set_but_not_a_changed_one(photos, tmp_path):
    state = state_after(list_loader(photos), 2)
    moved = list_loader(write_photos(tmp_path / "moved", 22))
    moved.load_state_dict(state)
    assert len(list(moved)) == 4
    with pytest.raises(StateError, match="other files or labels"):
        list_loader(write_photos(tmp_path / "changed", 22, classes=3)).load_state_dict(state)


@pytest.mark.parametrize(
    ("change", "message"), [({"version": 2}, "version 2"), ({"samples": "many"}, "damaged")]
)
def test_a_state_that_cannot_be_read_is_refused(photos, change, message):
    loader = list_loader(photos)
    with pytest.raises(StateError, match=message):
        loader.load_state_dict(loader.state_dict() | change)


def test_a_stored_version_1_state_still_resumes(photos):
    stored = {
        "version": 1,
        "seed": 7,
        "fingerprint": "3341d77a56f6ecacc24ccbde74dc5cc2",
        "epoch": 3,
        "samples": 12,
        "checksum": 4233906361,
        "complete": False,
    }
    loader = list_loader(photos, seed=0)
    loader.load_state_dict(stored)
    assert np.concatenate([labels for _, labels in loader]).tolist() == [
        0,
        0,
        1,
        1,
        0,
        0,
        2,
        3,
        2,
        0,
    ]

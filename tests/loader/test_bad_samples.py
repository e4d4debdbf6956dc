import numpy as np
import pytest

from ppdata import BadSampleError, DataError
from tests.support import EVAL_OPS, assert_same_batches, list_loader, write_photos

WORKERS = [{"num_workers": 0}, {"num_workers": 2}, {"num_workers": 2, "worker_type": "thread"}]
IN_ORDER = {"shuffle": False}


@pytest.fixture
def root(tmp_path):
    return write_photos(tmp_path, 22)


def damage(path, how):
    data = path.read_bytes()
    path.unlink()
    if how != "gone":
        path.write_bytes({"empty": b"", "text": b"<html>404</html>", "cut": data[:-300]}[how])


@pytest.mark.parametrize("how", ["gone", "empty", "text", "cut"])
@pytest.mark.parametrize("workers", WORKERS)
def test_training_replaces_a_bad_file_by_one_of_its_label(root, caplog, workers, how):
    good = np.concatenate([images for images, _ in list_loader(root, EVAL_OPS, sampler=IN_ORDER)])
    loader = list_loader(root, EVAL_OPS, sampler=IN_ORDER, **workers)
    inline = list_loader(root, EVAL_OPS, sampler=IN_ORDER)
    damage(root / "5.jpg", how)
    batches = [*loader, *loader]
    assert caplog.text.count("5.jpg") == 1
    assert (loader.stats.bad_samples, *loader.stats.bad_files) == (1, str(root / "5.jpg"))
    assert_same_batches(batches, [*inline, *inline])
    images, labels = (np.concatenate(field) for field in zip(*batches[:6], strict=True))
    assert labels.tolist() == [n % 4 for n in range(22)]
    np.testing.assert_array_equal(np.delete(images, 5, 0), np.delete(good, 5, 0))
    assert any((images[5] == good[other]).all() for other in (1, 9, 13, 17, 21))


def test_the_only_sample_of_a_label_is_replaced_together_with_its_label(tmp_path):
    loader = list_loader(write_photos(tmp_path, 3, classes=3), EVAL_OPS, sampler=IN_ORDER)
    damage(tmp_path / "0.jpg", "text")
    [(images, labels)] = loader
    assert labels[0] in (1, 2)
    np.testing.assert_array_equal(images[0], images[labels[0]])


@pytest.mark.parametrize("workers", WORKERS)
def test_too_many_bad_files_stop_training(root, workers):
    for number in (2, 19):
        damage(root / f"{number}.jpg", "text")
    assert len(list(list_loader(root, max_bad_samples=2, **workers))) == 6
    with pytest.raises(DataError, match=r"2 samples are bad, and loader.max_bad_samples is 1"):
        list(list_loader(root, **workers))


def test_a_data_set_of_only_bad_files_ends_in_an_error(root):
    for path in root.glob("*.jpg"):
        damage(path, "text")
    with pytest.raises(DataError, match="22 samples are bad"):
        list(list_loader(root, max_bad_samples=100))


@pytest.mark.parametrize("workers", WORKERS)
def test_evaluation_names_a_bad_file_and_keeps_failing(root, workers):
    damage(root / "9.jpg", "cut")
    loader = list_loader(root, EVAL_OPS, mode="Eval", **workers)
    batches = iter(loader)
    assert [next(batches)[1].tolist() for _ in range(2)] == [[0, 1, 2, 3]] * 2
    for attempt in (lambda: next(batches), lambda: next(batches), lambda: iter(loader)):
        with pytest.raises(BadSampleError, match=r"9\.jpg"):
            attempt()


def test_check_files_false_leaves_a_missing_file_to_the_epoch(root):
    damage(root / "3.jpg", "gone")
    with pytest.raises(DataError, match=r"1 of 22 listed files are missing.*3\.jpg"):
        list_loader(root)
    loader = list_loader(root, check_files=False)
    assert (len(list(loader)), loader.stats.bad_samples) == (6, 1)

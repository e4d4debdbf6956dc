import hashlib
import os
import pickle
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import ProxyHandler, build_opener

import numpy as np
import PIL.Image
import pytest

from ppdata import ConfigError, DataError, build_dataloader
from ppdata.datasets import cifar, download
from ppdata.datasets.cifar import Cifar10, Cifar100

ROWS = np.random.default_rng(0).integers(0, 256, (100, 3072), np.uint8)
FLIP = [{"RandFlipImage": {"prob": 1}}]
KEEP = [{"RandFlipImage": {"prob": 0}}]


def pack(folder, files):
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(pickle.dumps(content, 2))
    with tarfile.open(f"{folder}.tar.gz", "w:gz") as archive:
        for name in files:
            archive.add(folder / name, f"{folder.name}/{name}")
    return folder.with_name(f"{folder.name}.tar.gz")


def batch(start, stop, key=b"labels", classes=10):
    return {b"data": ROWS[start:stop], key: [number % classes for number in range(start, stop)]}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    files = {
        "data_batch_2": batch(30, 60),
        "._data_batch_1": "left by a Mac",
        "data_batch_1": batch(0, 30),
        "test_batch": batch(60, 70),
    }
    return pack(tmp_path_factory.mktemp("cifar") / "cifar-10-batches-py", files)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty download folder, and no network."""

    def refuse(*_, **__):
        raise OSError("Network is unreachable")

    monkeypatch.setattr(cifar, "DOWNLOAD_FOLDER", str(tmp_path / "cache"))
    monkeypatch.setattr(download, "urlopen", refuse)
    return tmp_path / "cache"


@pytest.fixture
def requests(archive, monkeypatch):
    """Serves the archive on the loopback interface, and lists what was asked for."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(archive.read_bytes())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(cifar, "DOWNLOAD_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(download, "urlopen", build_opener(ProxyHandler({})).open)
        yield paths
        server.shutdown()


@pytest.mark.parametrize("place", [".", "cifar-10-batches-py", "cifar-10-batches-py.tar.gz"])
def test_the_archive_and_its_folder_give_the_stored_rows(archive, place):
    dataset = Cifar10(archive.parent / place, backend="pil")
    images, labels = zip(*dataset, strict=True)
    np.testing.assert_array_equal(images, ROWS[:60].reshape(-1, 3, 32, 32), strict=True)
    assert list(labels) == [number % 10 for number in range(60)]
    np.testing.assert_array_equal(dataset.data[41][0], ROWS[41])
    assert len(Cifar10(archive.parent / place, mode="test")) == 10


def test_cifar_100_has_fine_labels(tmp_path):
    files = {"train": batch(0, 100, b"fine_labels", 100), "test": batch(0, 3, b"fine_labels")}
    dataset = Cifar100(pack(tmp_path / "cifar-100-python", files))
    assert (dataset[99][1], dataset.class_num, dataset.backend) == (99, 100, "pil")


def test_ops_get_floats_or_a_pil_image(archive):
    seen = []
    for backend in ("cv2", "pil"):
        Cifar10(archive, backend=backend, transform_ops=[lambda x: seen.append(x) or x])[0]
    assert (seen[0].dtype, seen[0].shape) == (np.float32, (32, 32, 3))
    assert isinstance(seen[1], PIL.Image.Image)
    np.testing.assert_array_equal(*seen)


def test_each_view_has_its_own_ops(archive):
    views = {"transform_ops_weak": KEEP, "transform_ops_strong": FLIP}
    assert len(Cifar10(archive, **views)[0]) == 3
    dataset = {"name": "Cifar10", "data_file": archive, "transform_ops_strong2": KEEP, **views}
    config = {"UnLabelTrain": {"dataset": dataset, "sampler": {"batch_size": 60}}}
    [[weak, strong, other, labels]] = build_dataloader(config, "UnLabelTrain", "numpy")
    np.testing.assert_array_equal(weak.reshape(60, -1), ROWS[:60])
    np.testing.assert_array_equal(strong[..., ::-1], weak)
    np.testing.assert_array_equal(other, weak)
    assert labels.dtype == np.int64
    with pytest.raises(ConfigError, match="both"):
        Cifar10(archive, transform_ops_weak=KEEP)


def test_the_labelled_subset_depends_only_on_its_seed(archive):
    subsets = []
    for global_seed, split_seed in [(1, 0), (2, 0), (1, 1)]:
        np.random.seed(global_seed)
        subsets.append(Cifar10(archive, sample_per_label=2, expand_labels=3, split_seed=split_seed))
    first, same, other = (subset.fingerprint() for subset in subsets)
    assert first == same != other
    numbers = [int((row == ROWS).all(axis=1).argmax()) for row, _ in subsets[0].data]
    assert len(set(numbers)) == 20
    assert numbers == numbers[:20] * 3
    assert [n % 10 for n in numbers] == list(subsets[0].labels) == sorted([*range(10)] * 2) * 3
    with pytest.raises(ConfigError, match="class 0 has only 6"):
        Cifar10(archive, sample_per_label=7)


def test_a_pickle_cannot_run_code_or_hold_objects(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for name, content in [("code", MakesFolder()), ("objects", np.array([None]))]:
        with pytest.raises(DataError, match="allowed"):
            Cifar10(pack(tmp_path / name, {"data_batch_1": content}))
    assert not (tmp_path / "made").exists()


def test_a_damaged_or_wrong_archive_is_an_error(archive, tmp_path):
    data = archive.read_bytes()
    flipped = data[:20_000] + bytes([data[20_000] ^ 1]) + data[20_001:]
    for damaged in (data[:-100], flipped, b"<html>"):
        (tmp_path / "damaged.tar.gz").write_bytes(damaged)
        with pytest.raises(DataError, match="cannot read"):
            Cifar10(tmp_path / "damaged.tar.gz")
    with pytest.raises(DataError, match="no train files"):
        Cifar100(archive)
    with pytest.raises(DataError, match="lacks data_batch_1"):
        Cifar10(pack(tmp_path / "gap", {"data_batch_2": batch(0, 5)}))
    with pytest.raises(DataError, match="a class below 10"):
        Cifar10(pack(tmp_path / "wide", {"data_batch_1": batch(0, 20, classes=20)}))


@pytest.mark.parametrize("may_download", [True, False])
def test_without_a_network_the_error_says_where_the_archive_goes(cache, may_download):
    with pytest.raises(DataError) as caught:
        Cifar10(download=may_download)
    assert f"the archive at {cache / 'cifar-10-python.tar.gz'}" in str(caught.value)


def test_ranks_that_start_together_download_once(archive, requests, monkeypatch):
    monkeypatch.setattr(Cifar10, "_md5", hashlib.md5(archive.read_bytes()).hexdigest())
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: len(Cifar10()), range(3))) == [60] * 3
    assert requests == ["/cifar-10-python.tar.gz"]


def test_a_download_with_another_checksum_leaves_nothing(requests, cache):
    with pytest.raises(DataError, match="checksum"):
        Cifar10()
    assert all(path.suffix == ".lock" for path in cache.iterdir())

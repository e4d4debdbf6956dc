import pytest

import ppdata
from ppdata.datasets import download
from tests.recipes import layouts


@pytest.fixture(autouse=True)
def _no_network(monkeypatch, tmp_path):
    """The CIFAR and VOC recipes download what they do not find."""

    def refuse(*_, **__):
        raise OSError("Network is unreachable")

    monkeypatch.setattr(download, "urlopen", refuse)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    """One folder that holds every layout. Do not change it."""
    folder = tmp_path_factory.mktemp("layouts")
    layouts.write_coco(folder)
    layouts.write_voc(folder)
    layouts.write_masks(folder)
    layouts.write_classes(folder)
    return folder


@pytest.fixture
def get(root):
    """`ppdata.get` on the generated files, in batches of 3 and without workers."""

    def build(name, dataset_params=None, **loader):
        dataset_params = layouts.folder_params(name, root) | (dataset_params or {})
        loader = {"batch_size": 3, "num_workers": 0, "seed": 5} | loader
        return ppdata.get(name, dataset_params, loader, device="numpy")

    return build

import importlib
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from ppdata import load_config
from ppdata.train import train

CONFIG = """
Global: {device: cpu, epochs: 3}
Arch: {name: Tiny}
Optimizer:
  name: Momentum
  lr: {name: Cosine, learning_rate: 0.1, warmup_epoch: 1}
Metric:
  Train: [TopkAcc: {topk: 1}]
  Eval: [TopkAcc: {topk: [1, 2]}]
DataLoader:
  Train:
    dataset:
      name: ImageFolderDataset
      transform_ops: &ops [DecodeImage: , NormalizeImage: {order: hwc}]
    sampler: {name: DistributedBatchSampler, batch_size: 4, shuffle: True, drop_last: False}
    loader: {num_workers: 0, use_shared_memory: True}
  Eval:
    dataset: {name: ImageFolderDataset, transform_ops: *ops}
    sampler: {name: DistributedBatchSampler, batch_size: 4, shuffle: False, drop_last: False}
    loader: {num_workers: 0, use_shared_memory: True}
"""


@pytest.fixture(scope="session")
def class_folders(tmp_path_factory):
    """Noise with a faint tint for each class: 24 images to train on and 9 to evaluate."""
    root = tmp_path_factory.mktemp("photos")
    rng = np.random.default_rng(0)
    for split, count in {"train": 8, "validation": 3}.items():
        for name, channel in {"blue": 2, "green": 1, "red": 0}.items():
            (root / split / name).mkdir(parents=True)
            for index in range(count):
                pixels = rng.integers(0, 200, (8, 8, 3), dtype=np.uint8)
                pixels[..., channel] += 50
                Image.fromarray(pixels).save(root / split / name / f"{index}.png")
    return root


@pytest.fixture
def small_models(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    return importlib.import_module("small_models")


@pytest.fixture
def config_file(class_folders, tmp_path):
    config = yaml.safe_load(CONFIG)
    config["Global"]["output_dir"] = str(tmp_path / "out")
    for mode, split in {"Train": "train", "Eval": "validation"}.items():
        config["DataLoader"][mode]["dataset"]["image_root"] = str(class_folders / split)
    path = tmp_path / "config.yaml"
    path.write_text(yaml.safe_dump(config))
    return path


@pytest.fixture
def run(config_file, small_models, tmp_path):
    """Train with some overrides, into the folder `out` of `tmp_path`."""

    def run(*overrides, out="out"):
        return train(load_config(config_file, [f"Global.output_dir={tmp_path / out}", *overrides]))

    return run

"""Generated data and configs that many tests share."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from ppdata import build_dataloader

ROOT = Path(__file__).parents[1]
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)
NORMALIZE = {"NormalizeImage": {"scale": "1.0/255.0", "order": ""}}
TRAIN_OPS = [
    {"DecodeImage": {"to_rgb": True, "channel_first": False}},
    {"RandCropImage": {"size": 16}},
    {"RandFlipImage": {"flip_code": 1}},
    NORMALIZE,
]
EVAL_OPS = [
    {"DecodeImage": None},
    {"ResizeImage": {"resize_short": 20}},
    {"CropImage": {"size": 16}},
    NORMALIZE,
]


def photo(width=64, height=48, seed=0):
    """RGB pixels with both smooth areas and fine detail."""
    rng = np.random.default_rng(seed)
    smooth = cv2.resize(rng.uniform(0, 255, (4, 4, 3)), (width, height))
    return np.clip(smooth + rng.normal(0, 12, smooth.shape), 0, 255).astype(np.uint8)


def encode(pixels, suffix=".jpg"):
    return cv2.imencode(suffix, pixels[..., ::-1])[1].tobytes()


def write_photos(folder, count, classes=4):
    """Files `0.jpg`, `1.jpg`, ... of varying sizes, and `list.txt` with label `n % classes`."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        pixels = photo(40 + number * 7 % 50, 36 + number * 11 % 40, seed=number)
        (folder / f"{number}.jpg").write_bytes(encode(pixels))
    (folder / "list.txt").write_text("".join(f"{n}.jpg {n % classes}\n" for n in range(count)))
    return folder


def normalized(pixels):
    """What NormalizeImage and the data set make of HWC pixels."""
    return ((pixels.astype(np.float32) * np.float32(1 / 255) - MEAN) / STD).transpose(2, 0, 1)


def list_config(root, ops=TRAIN_OPS, *, mode="Train", batch_ops=None, sampler=None, **loader):
    """A `DataLoader` section for `root/list.txt`."""
    dataset = {
        "name": "ImageNetDataset",
        "image_root": str(root),
        "cls_label_path": str(root / "list.txt"),
        "transform_ops": ops,
        "batch_transform_ops": batch_ops,
    }
    defaults = {"name": "DistributedBatchSampler", "batch_size": 4, "shuffle": mode == "Train"}
    return {mode: {"dataset": dataset, "sampler": defaults | (sampler or {}), "loader": loader}}


def list_loader(root, ops=TRAIN_OPS, *, mode="Train", device="numpy", seed=1, **settings):
    return build_dataloader(list_config(root, ops, mode=mode, **settings), mode, device, seed=seed)


def assert_same_batches(actual, expected):
    assert len(actual) == len(expected) > 0
    for batch, other in zip(actual, expected, strict=True):
        for field, other_field in zip(batch, other, strict=True):
            np.testing.assert_array_equal(np.asarray(field), np.asarray(other_field), strict=True)


def run_on_two_ranks(*arguments, cwd):
    """Run a script under `paddle.distributed.launch`, on the CPU over loopback."""
    if sys.platform != "linux":
        pytest.skip("Paddle has gloo only on Linux")
    command = [sys.executable, "-m", "paddle.distributed.launch", "--nproc_per_node=2"]
    command += ["--host=127.0.0.1", *arguments]
    environment = {"PADDLE_DISTRI_BACKEND": "gloo", "GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": ROOT}
    subprocess.run(command, cwd=cwd, env=os.environ | environment, check=True, timeout=300)

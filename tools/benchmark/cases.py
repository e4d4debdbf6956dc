"""The ops, samplers and data that `tools.benchmark.parts` times."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from tools.benchmark.sections import MEAN, STD

SAMPLES, IDENTITIES = 1_280_000, 100_000
LATE_EPOCH = 240
"""GridMask is at its full probability from here on."""

NORMALIZE = {"NormalizeImage": {"mean": MEAN, "std": STD, "order": ""}}
FINAL_OPS = {"NormalizeImage", "Normalize", "ToTensor", "ToCHWImage", "RandomErasing"}
FINAL_OPS |= {"HideAndSeek", "GridMask", "PCALighting"}
"""No NormalizeImage follows these."""
SHOWN = ("backend", "interpolation", "mode")

_PIL_BICUBIC = {"backend": "pil", "interpolation": "bicubic"}
_JITTER = {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1}

# PaddleClas cannot run CropWithPadding.
OPS: list[tuple[str, dict[str, Any], str]] = [
    ("DecodeImage", {}, "bytes"),
    ("DecodeImage", {"backend": "pil"}, "bytes"),
    ("ResizeImage", {"resize_short": 256}, "photo"),
    ("ResizeImage", {"resize_short": 256, **_PIL_BICUBIC}, "photo"),
    ("RandCropImage", {"size": 224}, "photo"),
    ("RandCropImage", {"size": 224, **_PIL_BICUBIC}, "photo"),
    ("CropImageAtRatio", {"size": 224, "pad": 32}, "photo"),
    ("CropImage", {"size": 192}, "array"),
    ("RandomCropImage", {"size": [192, 192]}, "array"),
    ("RandCropImageV2", {"size": [192, 192]}, "PIL"),
    ("RandFlipImage", {}, "array"),
    ("RandFlipImage", {}, "PIL"),
    ("RandomRot90", {}, "array"),
    ("RandomRotation", {"degrees": 30, "interpolation": "bilinear"}, "array"),
    ("Pad", {"padding": 10, "backend": "cv2"}, "array"),
    ("Pad", {"padding": 10}, "PIL"),
    ("Padv2", {"size": [256, 256]}, "array"),
    ("Pad_paddle_vision", {"padding": 4, "padding_mode": "reflect"}, "PIL"),
    ("Resize", {"size": 256}, "PIL"),
    ("CenterCrop", {"size": 192}, "PIL"),
    ("RandomCrop", {"size": 192}, "PIL"),
    ("RandomResizedCrop", {"size": 224}, "PIL"),
    ("RandomHorizontalFlip", {}, "PIL"),
    ("ColorJitter", _JITTER, "array"),
    ("RandomApply", {"p": 0.8, "transforms": [{"RawColorJitter": _JITTER}]}, "PIL"),
    ("RandomGrayscale", {"p": 0.2}, "PIL"),
    ("BlurImage", {}, "array"),
    ("RandomInterpolationAugment", {"prob": 1}, "array"),
    ("Cutout", {"fill_value": "none"}, "array"),
    ("AutoAugment", {}, "array"),
    ("RandAugment", {}, "array"),
    ("RandAugmentV2", {}, "array"),
    ("RandAugmentV3", {}, "array"),
    ("RandAugmentV4", {}, "array"),
    ("TimmAutoAugment", {}, "array"),
    ("AugMix", {}, "array"),
    ("NormalizeImage", NORMALIZE["NormalizeImage"], "array"),
    ("ToCHWImage", {}, "floats"),
    ("ToTensor", {}, "PIL"),
    ("Normalize", {"mean": MEAN, "std": STD}, "planes"),
    ("PCALighting", {}, "floats"),
    ("RandomErasing", {"mode": "const"}, "floats"),
    ("RandomErasing", {"mode": "pixel"}, "floats"),
    ("HideAndSeek", {}, "planes"),
    ("GridMask", {}, "planes"),
]

_EITHER = {name: {"alpha": 1.0, "prob": 0.5} for name in ("MixupOperator", "CutmixOperator")}
BATCH_OPS: list[tuple[str, dict[str, Any]]] = [
    ("MixupOperator", {"class_num": 1000}),
    ("CutmixOperator", {"class_num": 1000}),
    ("FmixOperator", {"class_num": 1000}),
    ("OpSampler", {"class_num": 1000, **_EITHER}),
    ("MixupCutmixHybrid", {"num_classes": 1000, "cutmix_alpha": 1.0}),
]

_SHUFFLED = {"batch_size": 256, "shuffle": True, "drop_last": True}
_GROUPED = {"batch_size": 256, "num_instances": 4, "drop_last": True}
_HALF = {"name": "DistributedBatchSampler", "ratio": 0.5, "shuffle": True, "drop_last": True}
SAMPLERS: list[tuple[str, dict[str, Any]]] = [
    ("DistributedBatchSampler", _SHUFFLED),
    ("BatchSampler", _SHUFFLED),
    ("RASampler", _SHUFFLED),
    ("MultiScaleSampler", {"scales": [256, 160, 192, 224, 288, 320], "first_bs": 256}),
    (
        "MixSampler",
        {"batch_size": 256, "sample_configs": [_HALF, {**_HALF}], "iter_per_epoch": 5000},
    ),
    ("PKSampler", {"sample_per_id": 4, **_SHUFFLED}),
    ("DistributedRandomIdentitySampler", _GROUPED),
    ("NaiveIdentityBatchSampler", _GROUPED),
    ("DomainShuffleBatchSampler", {"camera_to_domain": True, **_GROUPED}),
]


def inputs(path: Path) -> dict[str, Any]:
    """The file, its pixels, and the same at 224 px in each form that ops get."""
    with PIL.Image.open(path) as file:
        photo = file.convert("RGB")
    square = photo.resize((224, 224))
    floats = np.array(square, np.float32) / 255
    return {
        "bytes": path.read_bytes(),
        "photo": np.array(photo),
        "array": np.array(square),
        "PIL": square,
        "floats": floats,
        "planes": floats.transpose(2, 0, 1).copy(),
    }


class Identities:
    """A data set without images. Its columns are lists, as in PaddleClas."""

    def __init__(self, count: int = SAMPLES) -> None:
        labels = np.random.default_rng(0).integers(IDENTITIES, size=count)
        self.labels, self.cameras = labels.tolist(), (labels % 4).tolist()
        self.images = [""] * count

    def __len__(self) -> int:
        return len(self.labels)


def halves(mix_dataset: Any) -> Any:
    """Two parts without images. PaddleClas' sampler insists on its own `mix_dataset` class."""
    dataset, half = mix_dataset.__new__(mix_dataset), SAMPLES // 2
    dataset.dataset_list = [[half, 0, range(half)], [SAMPLES, half, range(half)]]
    dataset.length = SAMPLES
    return dataset


def write_long_list(root: Path) -> Path:
    """ImageNet's layout. The 1,000 folders are links to one, which spares a million files."""
    names = [f"{number:017}.JPEG" for number in range(SAMPLES // 1000)]
    (root / "files").mkdir()
    for name in names:
        (root / "files" / name).touch()
    with (root / "list.txt").open("w") as listing:
        for label in range(1000):
            os.symlink(root / "files", root / f"n{label:08}")
            listing.writelines(f"n{label:08}/{name} {label}\n" for name in names)
    return root / "list.txt"

"""The `DataLoader` sections that are timed: those of PaddleClas' ResNet50 and Swin configs."""

from pathlib import Path
from typing import Any

BATCH_SIZE = 64
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]

_DECODE = {"DecodeImage": {"to_rgb": True, "channel_first": False}}
_FLIP = {"RandFlipImage": {"flip_code": 1}}
_NORMALIZE = {"NormalizeImage": {"scale": "1.0/255.0", "mean": MEAN, "std": STD, "order": ""}}
_ERASING = {"EPSILON": 0.25, "sl": 0.02, "sh": "1.0/3.0", "r1": 0.3, "attempt": 10}
_POLICY = {"config_str": "rand-m9-mstd0.5-inc1", "interpolation": "bicubic", "img_size": 224}
_MIXING = {
    "MixupOperator": {"alpha": 0.8, "prob": 0.5},
    "CutmixOperator": {"alpha": 1.0, "prob": 0.5},
}

TRAIN: dict[str, Any] = {
    "transform_ops": [_DECODE, {"RandCropImage": {"size": 224}}, _FLIP, _NORMALIZE]
}
TRAIN_REDUCED = {"transform_ops": [{"DecodeImage": {"reduce": True}}, *TRAIN["transform_ops"][1:]]}
EVAL = {
    "transform_ops": [
        _DECODE,
        {"ResizeImage": {"resize_short": 256}},
        {"CropImage": {"size": 224}},
        _NORMALIZE,
    ]
}
HEAVY = {
    "transform_ops": [
        _DECODE,
        {"RandCropImage": {"size": 224, "interpolation": "bicubic", "backend": "pil"}},
        _FLIP,
        {"TimmAutoAugment": _POLICY},
        _NORMALIZE,
        {"RandomErasing": _ERASING | {"use_log_aspect": True, "mode": "pixel"}},
    ],
    "batch_transform_ops": [{"OpSampler": _MIXING}],
}


def config(mode: str, dataset: dict[str, Any], workers: int, **loader: Any) -> dict[str, Any]:
    sampler = {"name": "DistributedBatchSampler", "batch_size": BATCH_SIZE, "drop_last": False}
    section = {
        "dataset": dataset,
        "sampler": sampler | {"shuffle": mode == "Train"},
        "loader": {"num_workers": workers, "use_shared_memory": True, **loader},
    }
    return {mode: section, "class_num": 1000}


def listed(list_path: Path, ops: dict[str, Any]) -> dict[str, Any]:
    return {"name": "ImageNetDataset", "image_root": "/", "cls_label_path": str(list_path), **ops}

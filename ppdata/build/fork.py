"""Registering the data sets, samplers and ops that a user's fork added to `ppcls.data`."""

import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ppdata.datasets.common import CommonDataset
from ppdata.registry import BATCH_OPS, DATASETS, OPS, SAMPLERS, Registry

# PaddleClas' own names, by the file that defines them; `Alias=Class` where the two differ. A fork
# that binds one of them to anything else has replaced it.
_STOCK_NAMES = {
    "autoaugment": "RawImageNetPolicy=ImageNetPolicy",
    "batch_operators": "CutmixOperator FmixOperator MixupCutmixHybrid MixupOperator OpSampler",
    "batch_sampler": "BatchSampler DistributedBatchSampler",
    "cifar": "Cifar10 Cifar100",
    "custom_label_dataset": "CustomLabelDataset",
    "cutout": "Cutout",
    "DistributedRandomIdentitySampler": "DistributedRandomIdentitySampler",
    "face_dataset": "AdaFaceDataset FaceEvalDataset FiveFaceEvalDataset FiveValidationDataset",
    "grid": "GridMask",
    "hide_and_seek": "HideAndSeek",
    "icartoon_dataset": "ICartoonDataset",
    "imagenet_dataset": """
        ImageNetDataset ClsDataset=ImageNetDataset ShiTuRecDataset=ImageNetDataset""",
    "logo_dataset": "LogoDataset",
    "metabin_sampler": "DomainShuffleBatchSampler NaiveIdentityBatchSampler",
    "mix_dataset": "MixDataset",
    "mix_sampler": "MixSampler",
    "multi_scale_dataset": "MultiScaleDataset",
    "multi_scale_sampler": "MultiScaleSampler",
    "multilabel_dataset": "MultiLabelDataset MLClsDataset=MultiLabelDataset",
    "operators": """
        AugMix BlurImage ColorJitter CropImage CropImageAtRatio CropWithPadding DecodeImage
        NormalizeImage PCALighting Pad Padv2 RandCropImage RandCropImageV2 RandFlipImage
        RandomCropImage RandomGrayscale RandomInterpolationAugment RandomRot90 RandomRotation
        ResizeImage ToCHWImage format_data""",
    "person_dataset": "DukeMTMC MSMT17 Market1501",
    "pk_sampler": "PKSampler",
    "preprocess": """
        AutoAugment RandAugment RandAugmentV2 RandAugmentV3 RandAugmentV4 TimmAutoAugment""",
    "ra_sampler": "RASampler",
    "randaugment": """
        RandomApply RawRandAugment=RandAugment RawRandAugmentV2=RandAugmentV2
        RawRandAugmentV3=RandAugmentV3 RawRandAugmentV4=RandAugmentV4""",
    "random_erasing": "RandomErasing",
    "reader": "DataLoader",
    "timm_autoaugment": "RawTimmAutoAugment",
    "transforms": """
        CenterCrop Normalize Pad_paddle_vision=Pad RandomCrop RandomHorizontalFlip
        RandomResizedCrop Resize ToTensor""",
    "vehicle_dataset": "CompCars VeriWild",
}


def adopt_additions() -> None:
    """Register what PaddleClas would find by name and ppdata does not replace."""
    for name, kind in _additions("ppcls.data", "ppcls.data.dataloader"):
        if inspect.isclass(kind) and hasattr(kind, "__getitem__"):
            if _is_free(name, DATASETS):
                DATASETS.register(_reading_through_ppdata(kind), name)
        elif hasattr(kind, "__iter__") and _is_free(name, SAMPLERS):
            SAMPLERS.register(kind, name)
    for name, factory in _additions("ppcls.data.preprocess"):
        for registry in (OPS, BATCH_OPS):  # Only its place in a config tells which it is.
            if _is_free(name, registry):
                registry.register(factory, name)


def _additions(*modules: str) -> Iterator[tuple[str, Callable[..., Any]]]:
    for module in modules:
        for name, value in vars(sys.modules[module]).items():
            is_definition = inspect.isclass(value) or inspect.isfunction(value)
            if is_definition and _package(value) != "ppdata" and not _is_stock(name, value):
                yield name, value


def _is_stock(name: str, value: Any) -> bool:
    entry = name if name == value.__name__ else f"{name}={value.__name__}"
    names = _STOCK_NAMES.get(str(value.__module__).rpartition(".")[2], "")
    return entry in names.split() and _package(value) in ("ppcls", "paddle")


def _package(value: Any) -> str:
    return str(value.__module__).partition(".")[0]


def _is_free(name: str, registry: Registry) -> bool:
    """Whatever the user has registered stays."""
    return name not in registry or _package(registry.get(name)) == "ppdata"


def _reading_through_ppdata(kind: Any) -> Any:
    """A subclass of their CommonDataset that only lists files gets ppdata's way to read them."""
    theirs = sys.modules["ppcls.data.dataloader.common_dataset"].CommonDataset
    if kind.__getitem__ is not theirs.__getitem__:
        return kind
    members = {"__getitem__": CommonDataset.__getitem__, "__module__": kind.__module__}
    return type(kind.__name__, (kind, CommonDataset), members)

"""Registering the data sets, samplers and ops that a user's fork added to `ppcls.data`."""

import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ppdata.datasets.common import CommonDataset
from ppdata.registry import BATCH_OPS, DATASETS, OPS, SAMPLERS, Registry

# Listed, because a name that only ppdata and the fork have must mean the fork's class.
_STOCK_NAMES = """
    AdaFaceDataset Cifar10 Cifar100 ClsDataset CompCars CustomLabelDataset DukeMTMC FaceEvalDataset
    FiveFaceEvalDataset FiveValidationDataset ICartoonDataset ImageNetDataset LogoDataset
    MLClsDataset MSMT17 Market1501 MixDataset MultiLabelDataset MultiScaleDataset ShiTuRecDataset
    VeriWild

    BatchSampler DataLoader DistributedBatchSampler DistributedRandomIdentitySampler
    DomainShuffleBatchSampler MixSampler MultiScaleSampler NaiveIdentityBatchSampler PKSampler
    RASampler

    AugMix AutoAugment BlurImage CenterCrop ColorJitter CropImage CropImageAtRatio CropWithPadding
    Cutout DecodeImage GridMask HideAndSeek Normalize NormalizeImage PCALighting Pad
    Pad_paddle_vision Padv2 RandAugment RandAugmentV2 RandAugmentV3 RandAugmentV4 RandCropImage
    RandCropImageV2 RandFlipImage RandomApply RandomCrop RandomCropImage RandomErasing
    RandomGrayscale RandomHorizontalFlip RandomInterpolationAugment RandomResizedCrop RandomRot90
    RandomRotation RawImageNetPolicy RawRandAugment RawRandAugmentV2 RawRandAugmentV3
    RawRandAugmentV4 RawTimmAutoAugment Resize ResizeImage TimmAutoAugment ToCHWImage ToTensor
    format_data transform

    CutmixOperator FmixOperator MixupCutmixHybrid MixupOperator OpSampler
"""
_STOCK = frozenset(_STOCK_NAMES.split())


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
            if not (inspect.isclass(value) or inspect.isfunction(value)):
                continue
            package = _package(value)
            is_stock = name in _STOCK and package in ("ppcls", "paddle")
            if not is_stock and package != "ppdata":
                yield name, value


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

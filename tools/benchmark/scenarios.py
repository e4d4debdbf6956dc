"""Which loaders race on which data."""

import io
import pickle
import shutil
import tarfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tools.benchmark import loaders, sections
from tools.benchmark.race import Contender


@dataclass(frozen=True)
class Setup:
    images: Path
    large_images: Path | None
    paddleclas: Path | None
    samples: int
    scratch: Path

    def list_of(self, paths: Sequence[Path], samples: int) -> Path:
        """A list that repeats the files. Each line has its own cache entry, so none hits early."""
        list_path = self.scratch / f"{paths[0].name}-{samples}.txt"
        lines = (f"{path} {n % 1000}\n" for n, path in enumerate(islice(cycle(paths), samples)))
        list_path.write_text("".join(lines))
        return list_path


def jpegs(folder: Path) -> list[Path]:
    return sorted(p for p in folder.resolve().rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))


def _race_on(
    setup: Setup,
    paths: Sequence[Path],
    samples: int,
    mode: str,
    ops: dict[str, Any],
    caches: Sequence[str] = ("none", "index", "auto"),
) -> list[Contender]:
    samples = max(1, samples // sections.BATCH_SIZE) * sections.BATCH_SIZE
    list_path = setup.list_of(paths, samples)
    dataset = sections.listed(list_path, ops)
    field = []
    if setup.paddleclas:
        build = partial(loaders.paddleclas_loader, setup.paddleclas, mode, dataset)
        field.append(Contender("PaddleClas", build, samples, is_peer=True))
    if ops in (sections.TRAIN, sections.EVAL) and _has_dali():
        field.append(
            Contender("DALI CPU", partial(loaders.DaliLoader, mode, list_path), samples, True)
        )
    ours = partial(loaders.ppdata_loader, mode, dataset)
    return field + [Contender(f"ppdata {c}", partial(ours, cache=c), samples) for c in caches]


def train(setup: Setup) -> list[Contender]:
    """ResNet50.yaml, Train"""
    return _race_on(setup, jpegs(setup.images), setup.samples, "Train", sections.TRAIN)


def evaluation(setup: Setup) -> list[Contender]:
    """ResNet50.yaml, Eval"""
    return _race_on(setup, jpegs(setup.images), setup.samples, "Eval", sections.EVAL)


def heavy(setup: Setup) -> list[Contender]:
    """SwinTransformer_tiny_patch4_window7_224.yaml, Train"""
    return _race_on(setup, jpegs(setup.images), setup.samples // 2, "Train", sections.HEAVY)


def large(setup: Setup) -> list[Contender]:
    """ResNet50.yaml, Train, on camera photos"""
    if setup.large_images is None:
        return []
    paths = []
    for number, path in enumerate(jpegs(setup.large_images)):  # PaddleClas takes no spaces.
        paths.append(Path(shutil.copy(path, setup.scratch / f"{number}.jpg")))
    field = _race_on(setup, paths, 192, "Train", sections.TRAIN, ("none", "index"))
    dataset = sections.listed(setup.list_of(paths, 192), sections.TRAIN_REDUCED)
    reduced = partial(loaders.ppdata_loader, "Train", dataset, cache="index")
    return [*field, Contender("ppdata index, reduce", reduced, 192)]


def png(setup: Setup) -> list[Contender]:
    """ResNet50.yaml, Train, on the same images saved as PNG"""
    paths = []
    for number, path in enumerate(jpegs(setup.images)[:200]):
        paths.append(setup.scratch / f"{number}.png")
        # The level that libpng and Pillow write by default.
        cv2.imwrite(str(paths[-1]), cv2.imread(str(path)), [cv2.IMWRITE_PNG_COMPRESSION, 6])
    return _race_on(setup, paths, setup.samples // 2, "Train", sections.TRAIN, ("none", "auto"))


def _with_workers(count: int, setup: Setup) -> list[Contender]:
    field = _race_on(setup, jpegs(setup.images), setup.samples // 2, "Train", sections.TRAIN)
    return [
        Contender(contender.name, contender.build, contender.samples, contender.is_peer, [count])
        for contender in field
        if count or contender.name != "DALI CPU"
    ]


def no_workers(setup: Setup) -> list[Contender]:
    """ResNet50.yaml, Train, without workers"""
    return _with_workers(0, setup)


def one_worker(setup: Setup) -> list[Contender]:
    """ResNet50.yaml, Train, with one worker"""
    return _with_workers(1, setup)


def tiny(setup: Setup) -> list[Contender]:
    """32 px images in memory: padded crop, flip, normalise"""
    samples, archive = 8 * setup.samples, setup.scratch / "cifar-10-python.tar.gz"
    rows = np.random.default_rng(0).integers(0, 256, (samples, 3072), np.uint8)
    data = pickle.dumps({b"data": rows, b"labels": [n % 10 for n in range(samples)]}, protocol=4)
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        member = tarfile.TarInfo("cifar-10-batches-py/data_batch_1")
        member.size = len(data)
        tar.addfile(member, io.BytesIO(data))
    ops = [
        {"RandomCrop": {"size": 32, "padding": 4}},
        {"RandomHorizontalFlip": None},
        {"ToTensor": None},
        {"Normalize": {"mean": sections.MEAN, "std": sections.STD}},
    ]
    dataset = {"name": "Cifar10", "data_file": str(archive), "backend": "pil", "transform_ops": ops}
    return [
        Contender("paddle.io", partial(loaders.paddle_cifar_loader, archive), samples, True),
        Contender("ppdata", partial(loaders.ppdata_loader, "Train", dataset), samples),
    ]


def dali(setup: Setup) -> list[Contender]:
    """ResNet50.yaml on DALI's CPU operators, and the host's share of that on one core"""
    if not _has_dali():
        return []
    samples = max(1, setup.samples // sections.BATCH_SIZE) * sections.BATCH_SIZE
    list_path = setup.list_of(jpegs(setup.images), samples)
    field = []
    for mode, ops in (("Train", sections.TRAIN), ("Eval", sections.EVAL)):
        dataset = sections.listed(list_path, ops)
        by_hand = partial(loaders.DaliLoader, mode, list_path)
        ours = partial(loaders.ppdata_loader, mode, dataset, use_dali=True, dali_device="cpu")
        host = partial(loaders.DaliHost, mode, dataset)
        field += [
            Contender(f"DALI CPU, {mode}", by_hand, samples, is_peer=True),
            Contender(f"ppdata DALI CPU, {mode}", ours, samples),
            Contender(f"ppdata DALI host only, {mode}", host, samples, workers=[1]),
        ]
    return field


def _has_dali() -> bool:
    return bool(find_spec("nvidia") and find_spec("nvidia.dali"))


SCENARIOS: dict[str, Callable[[Setup], list[Contender]]] = {
    scenario.__name__: scenario
    for scenario in (train, evaluation, heavy, large, png, no_workers, one_worker, tiny, dali)
}

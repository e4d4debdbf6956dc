"""ppdata's loader and its peers', each built as its own users would. Imports happen on demand."""

import copy
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tools.benchmark import sections


def ppdata_loader(
    mode: str, dataset: dict[str, Any], workers: int, use_dali: bool = False, **loader: Any
) -> Any:
    from ppdata import build_dataloader

    config = sections.config(mode, dataset, workers, **loader)
    return build_dataloader(config, mode, "cpu", use_dali)


def import_paddleclas(checkout: Path) -> Any:
    sys.path.append(str(checkout))
    import ppcls.data
    from ppcls.utils import logger

    logger.init_logger()
    return ppcls.data


def paddleclas_loader(checkout: Path, mode: str, dataset: dict[str, Any], workers: int) -> Any:
    import paddle

    config = copy.deepcopy(sections.config(mode, dataset, workers))
    return import_paddleclas(checkout).build_dataloader(config, mode, paddle.set_device("cpu"))


def paddle_cifar_loader(archive: Path, workers: int) -> Any:
    import paddle
    from paddle.vision import transforms

    steps = [
        transforms.RandomCrop(32, padding=4),
        transforms.RandomHorizontalFlip(),
        # Faster than ToTensor and Normalize, for the same result.
        transforms.Transpose(),
        transforms.Normalize([255 * m for m in sections.MEAN], [255 * s for s in sections.STD]),
    ]
    dataset = paddle.vision.datasets.Cifar10(
        str(archive), transform=transforms.Compose(steps), backend="cv2"
    )
    return paddle.io.DataLoader(
        dataset, batch_size=sections.BATCH_SIZE, shuffle=True, num_workers=workers
    )


class DaliLoader:
    """The usual hand-written pipeline, on DALI's CPU operators. Its output stays in DALI."""

    def __init__(self, mode: str, list_path: Path, threads: int) -> None:
        from nvidia.dali import Pipeline, fn

        paths = [line.rpartition(" ")[0] for line in list_path.read_text().splitlines()]
        self._steps = len(paths) // sections.BATCH_SIZE
        self._pipeline = Pipeline(sections.BATCH_SIZE, threads, device_id=None)
        with self._pipeline:
            files, labels = fn.readers.file(files=paths, shuffle_after_epoch=mode == "Train")
            # Without antialiasing, as in the configs. It is also faster.
            if mode == "Train":
                images = fn.decoders.image_random_crop(files, device="cpu")
                images = fn.resize(images, size=(224, 224), antialias=False)
            else:
                images = fn.decoders.image(files, device="cpu")
                images = fn.resize(images, resize_shorter=256, antialias=False)
            images = fn.crop_mirror_normalize(
                images,
                crop=(224, 224),
                mirror=fn.random.coin_flip() if mode == "Train" else 0,
                mean=[255 * mean for mean in sections.MEAN],
                std=[255 * std for std in sections.STD],
            )
            self._pipeline.set_outputs(images, labels)
        self._pipeline.build()

    def __iter__(self) -> Iterator[Any]:
        return (self._pipeline.run() for _ in range(self._steps))


class DaliHost:
    """What the host does for ppdata's DALI path on a GPU: reading files and drawing parameters."""

    def __init__(self, mode: str, dataset: dict[str, Any], workers: int) -> None:
        from ppdata.dali.reader import Reader
        from ppdata.loader.assembler import Job, Recipe

        loader = ppdata_loader(mode, dataset, workers)
        self._reader = Reader(Recipe(loader.dataset, None, None))
        batches = enumerate(loader.batch_sampler.index_batches(0))
        self._jobs = [Job(0, 0, step, 0, batch, False) for step, batch in batches]

    def __iter__(self) -> Iterator[Any]:
        return map(self._reader.prepare, self._jobs)

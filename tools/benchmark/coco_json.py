"""Loading a generated COCO file of train2017's size, beside pycocotools."""

import argparse
import contextlib
import io
import json
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from pycocotools.coco import COCO

from ppdata.datasets.coco import COCOFormatDetectionDataset

_OBJECTS_PER_IMAGE = 860_000 / 118_000
_OUTLINES = 4096

Reader = Callable[[Path], Callable[[], object]]
"""Loads a file, and returns a function that reads every image's annotations."""


def _write(path: Path, images: int) -> None:
    """Polygons have 28 points on average, as COCO's do."""
    rng = np.random.default_rng(0)
    shapes = []
    for count in rng.integers(4, 53, _OUTLINES):
        points = rng.uniform(0, 480, (count, 2)).round(2)
        box = np.concatenate([points.min(axis=0), np.ptp(points, axis=0)]).round(2).tolist()
        shape = {"segmentation": [points.ravel().tolist()], "area": box[2] * box[3], "bbox": box}
        shapes.append(json.dumps(shape, separators=(",", ":"))[1:-1])
    files = [
        {"id": n, "file_name": f"{n:012}.jpg", "width": 640, "height": 480} for n in range(images)
    ]
    categories = [{"id": n, "name": f"class {n}"} for n in range(1, 81)]
    owners = rng.integers(images, size=round(images * _OBJECTS_PER_IMAGE)).tolist()
    objects = ",".join(
        f'{{{shapes[n % _OUTLINES]},"iscrowd":0,"image_id":{owner},'
        f'"category_id":{n % 80 + 1},"id":{n}}}'
        for n, owner in enumerate(owners)
    )
    head = json.dumps({"images": files, "categories": categories})[:-1]
    path.write_text(f'{head}, "annotations": [{objects}]}}')


def _pycocotools(path: Path) -> Callable[[], object]:
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(path)
    return lambda: sum(
        sum(found["bbox"]) for id_ in coco.imgs for found in coco.loadAnns(coco.getAnnIds(id_))
    )


def _ours(polygons: bool, path: Path) -> Callable[[], object]:
    dataset = COCOFormatDetectionDataset(
        str(path.parent), path.name, ".", tight_box_rotation=polygons
    )
    table = dataset.annotations
    return lambda: sum(table.boxes[table.rows(index)].sum() for index in range(len(dataset)))


_READERS: dict[str, Reader] = {
    "pycocotools": _pycocotools,
    "ppdata": partial(_ours, False),
    "ppdata, keeping polygons": partial(_ours, True),
}


def _private_mb() -> float:
    return psutil.Process().memory_full_info().uss / 1e6


def _measure(reader: Reader, path: Path) -> tuple[float, float, float]:
    """CPU seconds, the MB kept, and the MB that a forked worker copies by reading the boxes."""
    memory, started = _private_mb(), time.process_time()
    read_all = reader(path)
    seconds, kept = time.process_time() - started, _private_mb() - memory
    ours, theirs = multiprocessing.Pipe()
    if not (worker := os.fork()):
        memory = _private_mb()
        read_all()
        theirs.send(_private_mb() - memory)
        os._exit(0)
    theirs.close()
    copied = ours.recv()
    os.waitpid(worker, 0)
    return seconds, kept, copied


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.benchmark.coco_json", description=__doc__)
    parser.add_argument("--images", type=int, default=118_000, help="each has about 7 objects")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "instances.json")
        _write(path, arguments.images)
        print(f"\n### {arguments.images:,} images, {path.stat().st_size / 1e6:,.0f} MB of JSON\n")
        print("| Reader | CPU s | x pycocotools | MB kept | MB copied by a worker |")
        print("| --- | --: | --: | --: | --: |")
        peer_seconds = 0.0
        for name, reader in _READERS.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                seconds, kept, copied = fresh.submit(_measure, reader, path).result()
            peer_seconds = peer_seconds or seconds
            ratio = peer_seconds / seconds
            print(f"| {name} | {seconds:.1f} | {ratio:.1f} | {kept:,.0f} | {copied:,.0f} |")


if __name__ == "__main__":
    main()

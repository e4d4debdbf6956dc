"""Detection, segmentation and pose, beside super-gradients."""

import argparse
import json
import logging
import os
import subprocess
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from tools.benchmark import report, sections
from tools.benchmark.race import CORES, Contender, race
from tools.benchmark.scenarios import jpegs

_BATCH_SIZE = 8
_SCENES = 16
_RAW_IDS = 34
_QUIET = {"CONSOLE_LOG_LEVEL": "ERROR", "CRASH_HANDLER": "FALSE", "TQDM_DISABLE": "1"}

# super-gradients 3.7 has other defaults for pose, so it is given the ops of our recipe.
_BORDER = {"image_pad_value": 127, "mask_pad_value": 1}
_AFFINE = {"max_rotation": 30, "min_scale": 0.75, "max_scale": 1.5, "max_translate": 0.2}
_FLIP_INDEX = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15]
_DEKR = {"output_stride": 4, "sigma": 2, "center_sigma": 4, "bg_weight": 0.1, "offset_radius": 4}
_THEIR_POSE = {
    "min_instance_area": 128,
    "target_generator": {"DEKRTargetsGenerator": _DEKR},
    "transforms": [
        {"KeypointsLongestMaxSize": {"max_height": 640, "max_width": 640}},
        {"KeypointsPadIfNeeded": {"min_height": 640, "min_width": 640, **_BORDER}},
        {"KeypointsRandomHorizontalFlip": {"flip_index": _FLIP_INDEX}},
        {"KeypointsRandomAffineTransform": _AFFINE | _BORDER},
        "KeypointsImageStandardize",
        {"KeypointsImageNormalize": {"mean": sections.MEAN, "std": sections.STD}},
        "KeypointsImageToTensor",
    ],
}


@dataclass(frozen=True)
class Scenario:
    samples: int
    shared: dict[str, Any]
    """The data set parameters that both take."""
    theirs: dict[str, Any] = field(default_factory=dict)


def _repeated(coco: Path, kind: str, samples: int, scratch: Path) -> dict[str, str]:
    """A COCO folder that lists the annotated images again and again, each with its own id."""
    content = json.loads((coco / "annotations" / f"{kind}_val2017.json").read_bytes())
    objects = defaultdict(list)
    for annotation in content["annotations"]:
        objects[annotation["image_id"]].append(annotation)
    chosen = list(islice(cycle(i for i in content["images"] if i["id"] in objects), samples))
    content["images"] = [image | {"id": number} for number, image in enumerate(chosen)]
    pairs = ((n, found) for n, image in enumerate(chosen) for found in objects[image["id"]])
    content["annotations"] = [a | {"id": i, "image_id": n} for i, (n, a) in enumerate(pairs)]
    (scratch / "annotations").mkdir(exist_ok=True)
    (scratch / "annotations" / f"{kind}.json").write_text(json.dumps(content))
    return {"data_dir": str(scratch), "json_file": f"{kind}.json", "subdir": str(_photos(coco))}


def _photos(coco: Path) -> Path:
    return (coco / "val2017" if (coco / "val2017").is_dir() else coco / "images/val2017").resolve()


def _detection(coco: Path, samples: int, scratch: Path) -> Scenario:
    return Scenario(samples, _repeated(coco, "instances", samples, scratch))


def _pose(coco: Path, samples: int, scratch: Path) -> Scenario:
    files = _repeated(coco, "person_keypoints", samples, scratch)
    shared = {
        "data_dir": files["data_dir"],
        "images_dir": files["subdir"],
        "json_file": f"annotations/{files['json_file']}",
    }
    return Scenario(samples, shared, _THEIR_POSE)


def _cityscapes(coco: Path, samples: int, scratch: Path) -> Scenario:
    """Scenes of Cityscapes' size and format, tiled from photos, with labels in large patches."""
    photos, rng = cycle(jpegs(_photos(coco))), np.random.default_rng(0)
    for scene in range(_SCENES):
        tiles = [cv2.resize(cv2.imread(str(next(photos))), (1024, 512)) for _ in range(4)]
        pixels = np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])
        patches = cv2.resize(rng.uniform(0, _RAW_IDS, (4, 8)), (2048, 1024))
        for kind, array in ("image", pixels), ("labelIds", patches.astype(np.uint8)):
            # The level that libpng and Pillow write by default.
            cv2.imwrite(f"{scratch}/{scene}_{kind}.png", array, [cv2.IMWRITE_PNG_COMPRESSION, 6])
    samples = max(1, samples // 4 // _BATCH_SIZE) * _BATCH_SIZE
    lines = (f"{n % _SCENES}_image.png {n % _SCENES}_labelIds.png\n" for n in range(samples))
    (scratch / "scenes.lst").write_text("".join(lines))
    header = "id,name,labelid,trainid,category,catid,hasinstances,ignoreineval,color\n"
    rows = (
        f"{n},class{n},{n},{n if n < 19 else 255},any,0,False,{n >= 19},#000000\n"
        for n in range(_RAW_IDS)
    )
    (scratch / "labels.csv").write_text(header + "".join(rows))
    shared = {"root_dir": str(scratch), "list_file": "scenes.lst", "labels_csv_path": "labels.csv"}
    return Scenario(samples, shared)


SCENARIOS: dict[str, Callable[[Path, int, Path], Scenario]] = {
    "coco2017_train": _detection,
    "coco2017_val": _detection,
    "cityscapes_ddrnet_train": _cityscapes,
    "coco2017_pose_train": _pose,
}


class OurLoader:
    """Hides the cache hits: mosaic's partners make some in the first epoch too."""

    def __init__(self, name: str, scenario: Scenario, cache: str, workers: int) -> None:
        import ppdata

        logging.getLogger("ppdata").setLevel(logging.ERROR)
        loader = {"batch_size": _BATCH_SIZE, "num_workers": workers, "cache": cache}
        self._loader = ppdata.get(name, scenario.shared, loader, device="cpu")
        self.stats = SimpleNamespace(pixel_hits=0, index_hits=0, cache_bytes=0)

    def __iter__(self) -> Iterator[Any]:
        yield from self._loader
        self.stats.cache_bytes = self._loader.stats.cache_bytes


class PeerLoader:
    """The recipe of the same name, in another Python. Its batches stay there."""

    def __init__(self, python: Path, name: str, scenario: Scenario, workers: int) -> None:
        loader = {"batch_size": _BATCH_SIZE, "num_workers": workers, "persistent_workers": True}
        request = json.dumps([name, scenario.shared | scenario.theirs, loader])
        self._process = subprocess.Popen(
            [python, "-I", "-Wignore", Path(__file__).with_name("peer_process.py"), request],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _QUIET,
        )
        weakref.finalize(self, self._process.communicate)
        self._steps = int(self._answer())

    def _answer(self) -> bytes:
        assert self._process.stdout is not None
        if not (line := self._process.stdout.readline()):
            raise RuntimeError("super-gradients has stopped; its error is above")
        return line

    def __iter__(self) -> Iterator[bytes]:
        assert self._process.stdin is not None
        os.write(self._process.stdin.fileno(), b"\n")
        for _ in range(self._steps):
            yield self._answer()


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.benchmark.targets", description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"by default all: {', '.join(SCENARIOS)}")
    parser.add_argument("--coco", type=Path, required=True, help="has annotations/ and val2017/")
    parser.add_argument("--peer", type=Path, help="a Python that has super-gradients 3.7")
    parser.add_argument("--samples", type=int, default=192 * CORES, help="images in an epoch")
    parser.add_argument("--rounds", type=int, default=3, help="runs to take the median of")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"unknown scenarios: {', '.join(unknown)}")
    samples = max(1, arguments.samples // _BATCH_SIZE) * _BATCH_SIZE
    for name in arguments.scenarios or SCENARIOS:
        with tempfile.TemporaryDirectory() as scratch:
            scenario = SCENARIOS[name](arguments.coco, samples, Path(scratch))
            contenders = [
                Contender(f"ppdata {c}", partial(OurLoader, name, scenario, c), scenario.samples)
                for c in ("none", "auto")
            ]
            if arguments.peer:
                build = partial(PeerLoader, arguments.peer, name, scenario)
                contenders.insert(0, Contender("super-gradients", build, scenario.samples, True))
            print(f"\n### {name}\n\n{report.table(race(contenders, arguments.rounds))}", flush=True)


if __name__ == "__main__":
    main()

"""The files that the docs' examples name, as few and as small as they can be."""

import shutil
from unittest.mock import patch

import yaml
from PIL import Image, ImageOps

from tests.recipes import layouts
from tests.support import ROOT
from tools import make_demo_data


def write_workspace(root):
    data = root / "data"
    with patch.dict(make_demo_data.IMAGES_PER_CLASS, train=16, val=8):
        make_demo_data.make_demo_data(data / "demo")
    shutil.copytree(data / "demo/val", root / "photos", ignore=shutil.ignore_patterns("*[3-9].jpg"))
    shutil.copytree(data / "demo/train", root / "clothes/train")
    shutil.copytree(data / "demo/val", root / "clothes/validation")
    layouts.write_coco(data / "coco")
    for path in (data / "coco/images/val2017").iterdir():  # Or `ppdata check` reports a leak.
        ImageOps.invert(Image.open(path)).save(path)
    layouts.write_masks(data / "cityscapes")
    layouts.write_scenes(data / "roads", "images/{}.jpg", "masks/{}.png", (255, 0))

    shutil.copytree(ROOT / "tools", root / "tools")
    (root / "configs").mkdir()
    for path in (ROOT / "configs").glob("*.yaml"):
        config = yaml.safe_load(path.read_text(encoding="utf-8"))
        config["Global"]["epochs"] = 2
        (root / "configs" / path.name).write_text(yaml.safe_dump(config), encoding="utf-8")
    return root

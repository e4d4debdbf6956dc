"""Generate the JPEGs and list files that configs/quickstart.yaml trains on.

There are four patterns, in random colours, sizes and positions, so no single pixel tells the class.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

PATTERNS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "rows": lambda x, y: np.sin(y),
    "columns": lambda x, y: np.sin(x),
    "checks": lambda x, y: np.sin(x) * np.sin(y),
    "rings": lambda x, y: np.sin(np.hypot(x, y)),
}
IMAGES_PER_CLASS = {"train": 128, "val": 32}


def draw(pattern: str, rng: np.random.Generator) -> Image.Image:
    size = rng.integers(64, 96, size=2)
    centre = size * rng.uniform(0.3, 0.7, size=2)
    radians_per_pixel = 2 * np.pi / rng.uniform(14, 26)
    y, x = (np.indices(tuple(size)) - centre[:, None, None]) * radians_per_pixel
    dark, light = rng.uniform(0, 100, size=3), rng.uniform(155, 255, size=3)
    pixels = np.where(PATTERNS[pattern](x, y)[..., None] > 0, light, dark)
    return Image.fromarray(rng.normal(pixels, 12).clip(0, 255).astype(np.uint8))


def make_demo_data(root: Path) -> None:
    rng = np.random.default_rng(0)
    for split, count in IMAGES_PER_CLASS.items():
        lines = []
        for label, pattern in enumerate(PATTERNS):
            (root / split / pattern).mkdir(parents=True, exist_ok=True)
            for index in range(count):
                name = f"{split}/{pattern}/{index:03}.jpg"
                draw(pattern, rng).save(root / name, quality=90)
                lines.append(f"{name} {label}\n")
        (root / f"{split}_list.txt").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path("data/demo"))
    make_demo_data(parser.parse_args().root)

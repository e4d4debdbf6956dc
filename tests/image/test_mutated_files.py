"""Mutated JPEGs and PNGs, with Numba's bounds checks on. For a longer run:

NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python -m tests.image.test_mutated_files SEED COUNT
"""

import os
import random
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from ppdata.errors import BadSampleError
from ppdata.geometry import Box
from ppdata.image import decode
from ppdata.image.decode import Encoded
from tests.image import test_png
from tests.image.test_jpeg_windows import FLAGS, SAMPLINGS, forced, make_jpeg


def random_jpeg(rng):
    return make_jpeg(
        rng.randint(1, 100),
        rng.randint(1, 100),
        sampling=rng.choice(SAMPLINGS),
        quality=rng.choice([20, 85, 100]),
        noise=rng.choice([0, 10, 100]),
        grey=rng.random() < 0.2,
        optimise=rng.random() < 0.5,
        progressive=rng.random() < 0.05,
        restart=rng.choice([0, 0, 1, 5]),
        orientation=rng.choice([None, None, 3, 6]),
    )


def mutated(data, rng):
    frame, scan = max(data.find(b"\xff\xc0"), 0), data.index(b"\xff\xda")
    regions = [(2, scan), (frame, frame + 40), (scan - 6, scan + 14), *[(scan, len(data))] * 3]
    result = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 6])):
        at = rng.randrange(*rng.choice(regions))
        old = result[at : at + 1]
        length, new = rng.choice(
            [
                (1, bytes(byte ^ 1 << rng.randrange(8) for byte in old)),
                (1, bytes(byte + rng.choice([1, -1]) & 0xFF for byte in old)),
                (1, rng.randbytes(1)),
                (0, rng.randbytes(rng.randint(1, 9))),
                (0, rng.choice([b"\xff", b"\xff\0", b"\0"]) * rng.randint(1, 40)),
                (rng.choice([0, 2]), bytes([0xFF, rng.randrange(0xC0, 0xE2)])),
                (rng.randint(1, 60), b""),
                (len(result), rng.choice([b"", b"\xff\xd9"])),
            ]
        )
        result[at : at + length] = new
    return bytes(result)


def outcome(encoded, *arguments, **options):
    try:
        return encoded.decode(*arguments, **options)
    except BadSampleError:
        return None


def check(data, foreign_indexes, rng):
    try:
        encoded = Encoded(data)
    except BadSampleError:
        return "refused"
    is_bad = outcome(encoded) is None
    reduction = rng.choice([1, 1, 1, 2, 4, 8]) if encoded.reducible else 1
    whole = outcome(encoded, reduction=reduction)
    assert (whole is None) == is_bad
    if data.endswith(b"\xff\xd9") and not is_bad:
        bgr = cv2.imdecode(np.frombuffer(data, np.uint8), FLAGS[reduction])
        assert bgr is None or np.array_equal(whole, bgr[..., ::-1])

    width, height = (-(-side // reduction) for side in encoded.size)
    x, y = rng.randrange(width), rng.randrange(height)
    window = Box(x, y, rng.randint(1, width - x), rng.randint(1, height - y))
    with forced("splice"):
        index = encoded.build_index()
        for foreign in foreign_indexes:  # Any pixels will do, as long as all stays in bounds.
            with suppress(BadSampleError):
                encoded.decode(window, index=foreign, reduction=reduction)
    for route, given_index in (("stop early", None), ("splice", None), ("splice", index)):
        with forced(route):
            pixels = outcome(encoded, window, index=given_index, reduction=reduction)
        assert pixels is None if is_bad else np.array_equal(pixels, window.of(whole)), route
    return "bad" if is_bad else "good" if index is None else "indexed"


def fuzz(seed, count):
    decode.MAX_PIXELS = 1 << 20  # A mutated size would otherwise take seconds to decode.
    tally = Counter()
    with forced("splice"):
        other_index = Encoded(make_jpeg(64, 64)).build_index()
    for case in range(count):
        rng = random.Random(f"{seed}/{case}")
        original = random_jpeg(rng)
        with forced("splice"):
            stale_index = Encoded(original).build_index()
        noise = np.frombuffer(rng.randbytes(rng.choice([0, 5, 16, 64, 4096])), np.uint8)
        try:
            tally[check(mutated(original, rng), [other_index, stale_index, noise], rng)] += 1
            tally[test_png.check_a_mutated_file(rng)] += 1
        except Exception as error:
            raise AssertionError(f"seed {seed}, case {case}") from error
    return tally


def test_mutated_files_stay_in_bounds_and_fare_alike_by_every_route(tmp_path):
    run = subprocess.run(
        [sys.executable, "-m", "tests.image.test_mutated_files", "0", "3000"],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert run.returncode == 0, run.stderr[-3000:]
    assert all(kind in run.stdout for kind in ("refused", "bad", "good", "indexed"))
    assert all(f"{kind} PNG" in run.stdout for kind in ("broken", "odd", "ordinary"))


if __name__ == "__main__":
    print(dict(fuzz(int(sys.argv[1]), int(sys.argv[2]))))

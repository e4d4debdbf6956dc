"""Every real image, against OpenCV and Pillow themselves."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

from ppdata.errors import BadSampleError
from ppdata.geometry import Box, Size
from ppdata.image.decode import Encoded

SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tiff", ".webp"}


def image_files(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)


def pillow_pixels(data):
    try:
        image = Image.open(io.BytesIO(data))
        image.load()
    except OSError:
        return None
    if image.mode.startswith("I"):
        return np.dstack([np.asarray(image) // 256] * 3)
    return np.asarray(image.convert("RGBA"))[..., :3]


def test_every_file_and_a_window_of_it_equal_opencv_without_noise(real_data, capfd):
    rng = np.random.default_rng(0)
    for path in image_files(real_data):
        data = path.read_bytes()
        bgr = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
        expected = pillow_pixels(data) if bgr is None else cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
        if expected is None:
            with pytest.raises(BadSampleError):
                Encoded(data).decode()
            continue
        capfd.readouterr()

        encoded = Encoded(data)
        assert encoded.size == expected.shape[1::-1], path
        assert np.array_equal(encoded.decode(), expected), path
        size = Size(*(int(rng.integers(side) + 1) for side in encoded.size))
        window = Box.random(size, encoded.size, rng)
        for index in (None, encoded.build_index()):
            assert np.array_equal(encoded.decode(window, index=index), window.of(expected)), path
        assert not capfd.readouterr().err, path


def test_pil_backend_is_within_one_level_of_pillow(real_data):
    for path in image_files(real_data / "formats") + image_files(real_data / "imagenet")[::8]:
        data = path.read_bytes()
        expected = pillow_pixels(data)
        if expected is None:
            continue
        encoded = Encoded(data, "pil")
        assert encoded.size == expected.shape[1::-1], path
        assert np.abs(encoded.decode().astype(np.int16) - expected).max() <= 1, path


@pytest.mark.parametrize("folder", ["imagenet", "large_photos"])
def test_photos_get_an_index_of_under_8_percent(real_data, folder):
    for path in image_files(real_data / folder):
        data = path.read_bytes()
        index = Encoded(data).build_index()
        if index is None:
            assert len(data) < 20_000, path
        else:
            assert index.nbytes < 0.08 * len(data), path

"""Whole op chains, against the same steps done plainly with OpenCV and Pillow."""

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata import Box, Size, create_operators, transform
from ppdata.image.lazy import Image
from ppdata.image.steps import Crop
from tests.support import MEAN, NORMALIZE, STD, encode, list_loader, normalized, photo


def eval_ops(backend="cv2", interpolation=None):
    resize = {"resize_short": 256, "backend": backend, "interpolation": interpolation}
    decode = {"DecodeImage": {"backend": backend}}
    return [decode, {"ResizeImage": resize}, {"CropImage": {"size": 224}}, NORMALIZE]


def short_side_256(width, height):
    return round(width * 256 / min(width, height)), round(height * 256 / min(width, height))


def centre(pixels):
    top, left = (pixels.shape[0] - 224) // 2, (pixels.shape[1] - 224) // 2
    return pixels[top : top + 224, left : left + 224]


def through_loader(paths, folder, ops):
    (folder / "list.txt").write_text("".join(f"{path} 0\n" for path in paths))
    loader = list_loader(folder, ops, mode="Eval", num_workers=2, cache="none")
    return (image for images, _ in loader for image in images)


@pytest.fixture(scope="module")
def real_files(real_data):
    paths = [*(real_data / "formats").rglob("*.*"), *(real_data / "imagenet/images").iterdir()]
    return sorted(path for path in paths if cv2.imread(str(path)) is not None)


def test_the_cv2_backend_equals_opencv_on_real_files(real_files, tmp_path):
    rng = np.random.default_rng(0)
    images = through_loader(real_files, tmp_path, eval_ops())
    for path, image in zip(real_files, images, strict=True):
        pixels = cv2.imread(str(path))[..., ::-1]
        size = Size(pixels.shape[1], pixels.shape[0])
        expected = normalized(centre(cv2.resize(pixels, short_side_256(*size))))
        assert np.abs(image - expected).max() <= 1e-5, path
        box = Box.random(Size(*(int(rng.integers(1, side + 1)) for side in size)), size, rng)
        crop = Image.wrap(path.read_bytes()).crop(box).resize(Size(64, 64)).flip().pixels()
        assert (crop == cv2.resize(box.of(pixels), (64, 64))[:, ::-1]).all(), path


def test_the_pil_backend_is_within_one_grey_level_of_pillow_on_real_files(real_files, tmp_path):
    def is_comparable(path):
        try:
            with PIL.Image.open(path) as image:
                return image.mode not in ("I", "I;16", "I;16B", "F")
        except OSError:
            return False

    paths = list(filter(is_comparable, real_files))
    images = through_loader(paths, tmp_path, eval_ops("pil", "bicubic"))
    for path, image in zip(paths, images, strict=True):
        with PIL.Image.open(path) as opened:
            resized = opened.convert("RGB").resize(short_side_256(*opened.size), PIL.Image.BICUBIC)
        levels = (image.transpose(1, 2, 0) * STD + MEAN) * 255
        assert np.abs(levels - centre(np.asarray(resized))).max() <= 1.001, path


@given(
    st.integers(1, 130), st.integers(1, 130), st.booleans(), st.sampled_from([3, 4]), st.booleans()
)
def test_normalising_into_a_row_follows_the_formula(width, height, half, channels, aligned):
    width, height = (112, 100) if aligned and width > 100 else (width, height)
    pixels = photo(width, height)
    params = {"output_fp16": half, "channel_num": channels}
    [op] = create_operators([{"NormalizeImage": params}])

    def allocate(shape, dtype):
        raw = np.full(np.prod(shape) * dtype.itemsize + 128, 77, np.uint8)
        return np.ndarray(shape, dtype, raw, -raw.ctypes.data % 64 + (0 if aligned else 4))

    out = Image.wrap(pixels).then(op._step).write_planes(allocate)
    expected = np.zeros((channels, height, width), np.float16 if half else np.float32)
    expected[:3] = normalized(pixels)
    np.testing.assert_array_equal(out, expected, strict=True)
    np.testing.assert_array_equal(op(pixels).transpose(2, 0, 1), expected, strict=True)


def test_ops_give_the_same_alone_together_and_in_a_data_set(photos):
    ops = create_operators([*eval_ops(), {"ToCHWImage": None}])
    data = one_by_one = (photos / "3.jpg").read_bytes()
    for op in ops:
        one_by_one = op(one_by_one)
    resized = cv2.imread(str(photos / "3.jpg"))[..., ::-1]
    resized = cv2.resize(resized, short_side_256(resized.shape[1], resized.shape[0]))
    dataset = list_loader(photos, [*eval_ops(), {"ToCHWImage": None}]).dataset
    for result in (one_by_one, transform(data, ops), dataset[3][0]):
        np.testing.assert_array_equal(result, normalized(centre(resized)), strict=True)


@given(st.integers(8, 200), st.integers(8, 200), st.data())
def test_reduce_never_decodes_smaller_than_the_resize_needs(width, height, data):
    encoded = encode(cv2.GaussianBlur(photo(400, 304), (0, 0), 6))
    x, y = data.draw(st.integers(0, 200)), data.draw(st.integers(0, 100))
    box, size = Box(x, y, width, height), Size(24, 20)
    plain, reduced = (
        Image.wrap(encoded).decode("cv2", reduce=reduce).flip().crop(box).resize(size)
        for reduce in (False, True)
    )
    factor = reduced.source.reduction
    assert factor == max(
        f for f in (1, 2, 4, 8) if f == 1 or (width >= 24 * f and height >= 20 * f)
    )
    decoded = next(step.box for step in reduced.steps if isinstance(step, Crop))
    assert factor == 1 or (decoded.width >= 24 and decoded.height >= 20)
    assert np.abs(plain.pixels().astype(int) - reduced.pixels()).mean() < 4

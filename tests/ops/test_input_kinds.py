"""Every registered op, crossed with every kind of input."""

import inspect

import numpy as np
import PIL.Image
import pytest

from ppdata import transform
from ppdata.image.lazy import Form
from ppdata.ops.base import export
from ppdata.registry import OPS
from tests.ops.support import applied, op
from tests.support import encode, photo

PIXELS = photo(60, 44)
LATE_EPOCH = 1000
PLACES = range(4)

# Values for whichever op has a parameter of that name and no default for it.
REQUIRED = {
    "size": 24,
    "pad": 8,
    "padding": 3,
    "degrees": 30,
    "prob": 1,
    "p": 1,
    "transforms": [{"RandFlipImage": None}, {"CropImage": {"size": 20}}],
    **dict.fromkeys(["input_dim", "output_shape", "crop_size", "h", "w"], 24),
    **dict.fromkeys(["max_height", "max_width", "divisible_value", "max_rotation"], 24),
    **dict.fromkeys(["output_size", "min_height", "min_width", "pad_value", "mean", "std"], 70),
    **dict.fromkeys(["min_scale", "max_scale", "image_pad_value", "mask_pad_value"], 1),
    **dict.fromkeys(["max_translate", "probability", "value", "alphastd", "img_mean"], 0.5),
    "mode": "random",
    "config_str": "rand-m9",
}
PARAMS = {
    "ResizeImage": {"size": [30, 20]},
    "SegRescale": {"scale_factor": 0.5},
    "RandomRotation": {"degrees": 30},
    "Cutout": {"length": 16},
    "GridMask": {"d1": 8, "d2": 16, "rotate": 40},
    "RandomErasing": {"EPSILON": 1, "mode": "pixel"},
    "BlurImage": {"ratio": 1},
    "TimmAutoAugment": {"config_str": "rand-m9-mstd0.5-inc1"},
}
# Pillow's own routines serve PIL images here, and DecodeImage reads arrays as BGR.
DEPENDS_ON_KIND = {"Resize", "RandomResizedCrop", "RandomRotation", "DecodeImage"}
NEED_A_DATA_SET = {"DetectionMosaic", "DetectionMixup"}
NAMES = [name for name in OPS.names() if OPS.get(name).__module__.startswith("ppdata.")]
NAMES = [name for name in NAMES if name not in NEED_A_DATA_SET]


class Tensor:
    """What ops see of a Paddle tensor."""

    def __init__(self, array):
        self.array = array

    def numpy(self):
        return self.array


def read_only(array):
    array.flags.writeable = False
    return array


KINDS = {
    "bytes": lambda: encode(PIXELS, ".png"),
    "array": PIXELS.copy,
    "read-only": lambda: read_only(PIXELS.copy()),
    "strided": lambda: PIXELS[::-1, ::-1].copy()[::-1, ::-1],
    "PIL": lambda: PIL.Image.fromarray(PIXELS),
    "CHW": lambda: PIXELS.transpose(2, 0, 1).copy(),
    "tensor": lambda: Tensor(PIXELS.transpose(2, 0, 1).copy()),
    "mapping": lambda: {"img": PIXELS.copy(), "path": "a.png"},
}


def build(name):
    parameters = inspect.signature(OPS.get(name)).parameters.values()
    required = {p.name: REQUIRED.get(p.name) for p in parameters if p.default is p.empty}
    return op(name, **required | PARAMS.get(name, {}))


def contents(data):
    data = data["img"] if isinstance(data, dict) else getattr(data, "array", data)
    return np.array(data)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", NAMES)
def test_an_op_gives_the_same_pixels_for_any_kind_of_input_and_leaves_it_alone(name, kind):
    built = build(name)
    for place in PLACES:
        data = KINDS[kind]()
        sample = applied(built, data, place, LATE_EPOCH)
        expected = applied(built, PIXELS, place, LATE_EPOCH).image.pixels()
        planes, result = sample.image.write_planes(), export(sample)

        assert planes.shape[1:] == sample.size[::-1] == expected.shape[:2]
        if name not in DEPENDS_ON_KIND or kind not in ("PIL", "bytes"):
            np.testing.assert_array_equal(planes.transpose(1, 2, 0), expected, strict=True)
        if kind == "mapping":
            assert result["path"] == "a.png"
            result = result["img"]
        if isinstance(result, np.ndarray):
            assert result.flags.writeable
            layout = planes if sample.image.form is Form.CHW else planes.transpose(1, 2, 0)
            np.testing.assert_array_equal(result, layout, strict=True)
            result[...] = 0
        np.testing.assert_array_equal(contents(data), contents(KINDS[kind]()))


@pytest.mark.parametrize(
    ("name", "stays_pil"),
    [
        *((name, True) for name in ("RandCropImageV2", "RandFlipImage", "Pad", "Resize")),
        *((name, True) for name in ("CenterCrop", "RandomResizedCrop", "RandomCrop")),
        *((name, True) for name in ("Pad_paddle_vision", "RandomInterpolationAugment")),
        *((name, False) for name in ("ResizeImage", "RandCropImage", "NormalizeImage", "Padv2")),
        *((name, False) for name in ("CropWithPadding", "ToTensor", "Normalize", "ToCHWImage")),
    ],
)
def test_a_pil_image_comes_back_in_the_form_that_paddleclas_gives(name, stays_pil):
    assert isinstance(build(name)(KINDS["PIL"]()), PIL.Image.Image if stays_pil else np.ndarray)


@pytest.mark.parametrize("name", ["CropImage", "Pad", "RandomErasing", "Cutout", "RandomRot90"])
def test_an_array_keeps_its_layout(name):
    assert build(name)(KINDS["CHW"]()).shape[0] == 3
    assert build(name)(PIXELS).shape[2] == 3
    assert build(name)(PIXELS[..., 0]).ndim == 2


def test_a_paddle_tensor_is_an_input_like_any_other():
    paddle = pytest.importorskip("paddle")
    planes = PIXELS.transpose(2, 0, 1).astype(np.float32)
    result = transform(paddle.to_tensor(planes), [op("CropImage", size=[60, 2])])
    np.testing.assert_array_equal(result, planes[:, 21:23])


@pytest.mark.parametrize("kind", [np.array, PIL.Image.fromarray])
def test_an_op_that_is_skipped_returns_its_input(kind):
    image = kind(PIXELS)
    assert op("RandFlipImage", prob=0)(image) is image


def test_a_crop_alone_is_a_view_of_an_array_and_the_same_window_of_a_pil_image():
    crop = op("CropImage", size=[20, 10])
    assert np.shares_memory(crop(PIXELS), PIXELS)
    for image in (PIXELS, PIL.Image.fromarray(PIXELS)):
        np.testing.assert_array_equal(crop(image), PIXELS[17:27, 20:40])


@pytest.mark.parametrize("kind", [np.array, PIL.Image.fromarray])
@pytest.mark.parametrize("name", NAMES)
def test_calling_an_op_gives_what_a_list_of_that_op_gives(name, kind):
    built, results = build(name), []
    for call in (built, lambda image: transform(image, [built])):
        np.random.seed(0)
        results.append([call(kind(PIXELS)) for _ in PLACES])
    for alone, listed in zip(*results, strict=True):
        assert type(alone) is type(listed)
        np.testing.assert_array_equal(np.asarray(alone), np.asarray(listed), strict=True)

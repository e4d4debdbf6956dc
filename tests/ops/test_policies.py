"""The colour ops, RandomRotation and the policy augmentations."""

import io
import random
from collections import Counter

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata import create_operators
from ppdata.errors import ConfigError
from ppdata.geometry import Size
from ppdata.ops.context import Context
from ppdata.ops.policies.timm_config import Auto, Mix, Rand, parse_config_str
from tests.support import NORMALIZE, assert_same_batches, encode, list_loader, photo

JITTER = {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1}
TO_ARRAY = {
    "ColorJitter": JITTER,
    "PCALighting": {},
    "AugMix": {"prob": 0.8, "aug_severity": 8},
    "AutoAugment": {},
    "TimmAutoAugment": {"prob": 0.8},
    **{f"RandAugment{version}": {} for version in ("", "V2", "V3", "V4")},
}
KEEPING_PIL = {
    "RawColorJitter": JITTER,
    "RandomGrayscale": {"p": 1},
    "RandomRotation": {"prob": 1, "degrees": 40},
    "RawImageNetPolicy": {},
    "RawTimmAutoAugment": {"config_str": "augmix-m8"},
    **{f"RawRandAugment{version}": {} for version in ("", "V2", "V3", "V4")},
}
OPS = TO_ARRAY | KEEPING_PIL


def build(name, **params):
    return create_operators([{name: params}])[0]


def seeded(op, data, seed):
    np.random.seed(seed)
    return op(data)


@pytest.mark.parametrize("name", OPS)
def test_every_kind_of_input_gives_the_same_pixels(name):
    op, pixels = build(name, **OPS[name]), photo()
    for seed in range(20):
        expected = seeded(op, pixels, seed)
        assert expected.shape == pixels.shape
        assert expected.flags.writeable
        np.testing.assert_array_equal(seeded(op, encode(pixels, ".png"), seed), expected)
        mapping = seeded(op, {"img": pixels, "id": 7}, seed)
        assert mapping["id"] == 7
        np.testing.assert_array_equal(mapping["img"], expected)
        from_pil = seeded(op, PIL.Image.fromarray(pixels), seed)
        assert isinstance(from_pil, np.ndarray if name in TO_ARRAY else PIL.Image.Image)
        if name != "RandomRotation":  # Its backend depends on the kind.
            np.testing.assert_array_equal(from_pil, expected)
    np.testing.assert_array_equal(pixels, photo())


@pytest.mark.parametrize("name", sorted(OPS.keys() - {"PCALighting"}))
@pytest.mark.parametrize("shape", [(9, 7), (9, 7, 1), (9, 7, 4), (1, 1, 3)])
def test_grey_alpha_and_tiny_images_keep_their_shape(name, shape):
    op, pixels = build(name, **OPS[name]), np.full(shape, 99, np.uint8)
    assert {seeded(op, pixels, seed).shape for seed in range(40)} == {shape}


@pytest.mark.parametrize("name", OPS)
def test_batches_do_not_depend_on_the_cache(name, photos):
    ops = [{"DecodeImage": None}, {name: OPS[name]}, {"CropImage": {"size": 16}}, NORMALIZE]
    plain, cached = (list_loader(photos, ops, cache=cache) for cache in ("none", "auto"))
    assert_same_batches([*cached, *cached], [*plain, *plain])


@pytest.mark.parametrize(
    "params", [{"config_str": None}, {"config_str": "None"}, {"config_str": ""}, {"prob": 0}]
)
def test_a_timm_policy_that_is_off_draws_nothing(params):
    context = Context(0)
    assert build("TimmAutoAugment", **params).draw(Size(9, 9), context) == []
    assert not context.used


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("ColorJitter", {"hue": 0.6}, "hue"),
        ("ColorJitter", {"brightness": -1}, "brightness"),
        ("ColorJitter", {"contrast": [1.2, 0.8]}, "contrast"),
        ("RandomRotation", {}, "missing 'degrees'"),
        ("RandAugment", {"num_layers": 10**9}, "num_layers"),
        ("RandAugmentV3", {"interpolation": "lanczos"}, "bilinear or bicubic"),
        ("AugMix", {"mixture_width": 0}, "mixture_width"),
        ("TimmAutoAugment", {"config_str": "rnd-m9"}, "config_str.*did you mean 'rand'"),
        ("TimmAutoAugment", {"config_str": "rand-m9-mst0.5"}, "did you mean 'mstd'"),
        ("TimmAutoAugment", {"config_str": "rand-m9-m5"}, "twice"),
        ("TimmAutoAugment", {"config_str": "rand-m9n2"}, "letters and then a number"),
        ("TimmAutoAugment", {"config_str": "rand-n2.5"}, "integer"),
        ("TimmAutoAugment", {"config_str": "rand-w1"}, "config_str.w"),
        ("TimmAutoAugment", {"config_str": "rand-w0-n14"}, "at most once"),
        ("TimmAutoAugment", {"config_str": "augmix-a0"}, "config_str.a"),
        ("TimmAutoAugment", {"config_str": "rand" + "-" * 999}, "limit"),
    ],
)
def test_bad_parameters_are_refused_at_build(name, params, message):
    with pytest.raises(ConfigError, match=message):
        build(name, **params)


counts, tenths = st.integers(1, 13), st.integers(1, 200).map(lambda tenths: tenths / 10)
TOKENS = {
    "rand": (Rand, {"m": counts, "n": counts, "inc": st.integers(0, 1), "w": st.just(0)}),
    "augmix": (Mix, {"m": counts, "w": counts, "d": counts, "a": tenths, "b": st.just(1)}),
    "auto": (Auto, {}),
}


@pytest.mark.parametrize("family", TOKENS)
@given(data=st.data())
def test_config_str_is_read_in_any_order_and_case(family, data):
    kind, optional = TOKENS[family]
    values = data.draw(st.fixed_dictionaries({}, optional=optional | {"mstd": tenths}))
    tokens = data.draw(st.permutations([f"{key}{value}" for key, value in values.items()] + ["x"]))
    case = data.draw(st.sampled_from([str.lower, str.upper]))
    assert parse_config_str(case("-".join([family, *tokens]))) == kind(**values)


@given(st.text() | st.from_regex(r"(rand|augmix|auto)(-(m|n|w|d|a|mstd|inc|)[\d.e]{0,3}){0,3}\Z"))
def test_any_config_str_works_or_is_a_config_error(text):
    try:
        op = build("TimmAutoAugment", config_str=text)
    except ConfigError:
        return
    assert seeded(op, photo(8, 6), 0).shape == (6, 8, 3)


def test_weighted_choice_favours_rotation_and_never_repeats():
    op, context = build("TimmAutoAugment", config_str="rand-w0-n13"), Context(0)
    for _ in range(50):
        kinds = Counter(type(step).__name__ for step in op.draw(Size(9, 9), context))
        assert kinds.pop("Affine", 0) <= 5
        assert set(kinds.values()) <= {1}
    op = build("TimmAutoAugment", config_str="rand-w0-n1")
    steps = [step for _ in range(4000) for step in op.draw(Size(9, 9), context)]
    turns = sum(getattr(step, "matrix", [1])[0] != 1 for step in steps)
    assert (len(steps) / 4000, turns / len(steps)) == pytest.approx((0.5, 0.3), abs=0.03)


def test_grayscale_is_pillows_luma():
    image = PIL.Image.open(io.BytesIO(encode(photo())))
    actual = build("RandomGrayscale", p=1)(image)
    np.testing.assert_array_equal(actual, image.convert("L").convert("RGB"))


@pytest.fixture
def upstream(paddleclas, monkeypatch):
    from ppcls.data import preprocess

    def posterize(image, bits, original=PIL.ImageOps.posterize):
        """Pillow 13 refuses 0 bits, which the recipes were trained with."""
        return original(image, bits) if bits else image.point(lambda _: 0)

    def blend(first, second, alpha):
        """Pillow 13.1 rounds, where the recipes were trained with truncation."""
        start, end = (np.asarray(image, np.float32) for image in (first, second))
        mixed = start + np.float32(alpha) * (end - start)
        return PIL.Image.fromarray(mixed.clip(0, 255).astype(np.uint8))

    monkeypatch.setattr(PIL.ImageOps, "posterize", posterize)
    monkeypatch.setattr(PIL.Image, "blend", blend)
    return preprocess


def outputs(op, data, count):
    random.seed(0)
    np.random.seed(0)
    return np.stack([np.asarray(op(data)) for _ in range(count)]).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("AutoAugment", {"fillcolor": (1, 2, 3)}),
        ("RandAugment", {"num_layers": 1, "magnitude": 7, "fillcolor": (1, 2, 3)}),
        ("RandAugmentV3", {"num_layers": 1, "fillcolor": (1, 2, 3)}),
        ("RandAugmentV3", {"num_layers": 1, "magnitude": 9, "interpolation": "bilinear"}),
        ("TimmAutoAugment", {"config_str": "rand-m7-n1"}),
        ("TimmAutoAugment", {"config_str": "rand-m9-n1-inc1", "interpolation": "random"}),
        ("TimmAutoAugment", {"config_str": "rand-m15-n1-inc0", "prob": 0.8, "mean": [0.2] * 3}),
    ],
)
def test_policies_make_paddleclas_images_equally_often(upstream, name, params):
    """With fixed magnitudes there are few outcomes, so each is matched pixel for pixel."""
    pixels, count = photo(26, 20), 3000

    def outcomes(op):
        images = Counter(image.tobytes() for image in outputs(op, pixels, count))
        return np.stack([np.frombuffer(key, np.float32) for key in images]), [*images.values()]

    ours, our_counts = outcomes(build(name, **params))
    theirs, their_counts = outcomes(getattr(upstream, name)(**params))
    differences = np.abs(ours[:, None] - theirs)
    # AutoAugment equalizes after a shear, which magnifies a difference of one level.
    same = differences.mean(2) < 0.1 if name == "AutoAugment" else differences.max(2) <= 1
    assert same.any(0).all()
    assert same.any(1).all()
    actual, expected = np.array(our_counts), same @ their_counts
    assert (np.abs(actual - expected) < 4 * np.sqrt(actual + expected)).all()


def assert_same_distribution(ours, theirs, data, count=2500, levels=0):
    """Kolmogorov-Smirnov tests on summaries that respond to colour, sharpness and position."""

    def summaries(op):
        images = outputs(op, data, count)
        change = np.abs(images - np.asarray(data))
        parts = [images, images[..., 0], images[:, :4], images[:, :, -4:], change]
        parts += [np.abs(np.diff(images, axis=1)), np.abs(np.diff(images, axis=3))]
        return np.stack([part.reshape(count, -1).mean(1, np.float64) for part in parts])

    for actual, expected in zip(summaries(ours), summaries(theirs), strict=True):
        # Rounding moves the outcomes that have a mass of their own.
        slack = levels + 0.01 * expected.std()
        for first, second in (actual, expected), (expected, actual):
            below = np.searchsorted(np.sort(second), np.sort(first) + slack, "right")
            assert (np.arange(1, count + 1) - below).max() / count < 2.2 * np.sqrt(2 / count)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("ColorJitter", {"prob": 0.7, **JITTER}),
        ("ColorJitter", {"brightness": [0.2, 0.9], "hue": [-0.5, 0.1]}),
        ("PCALighting", {}),
        ("RandomRotation", {"prob": 0.7, "degrees": 90, "interpolation": "bicubic"}),
        ("RandAugment", {}),
        ("RandAugmentV2", {"magnitude": 2}),
        ("RandAugmentV2", {"magnitude": 15, "num_layers": 1, "fillcolor": (9, 99, 199)}),
        ("RandAugmentV4", {}),
        ("TimmAutoAugment", {"config_str": "rand-m7-mstd3-inc1"}),
        ("TimmAutoAugment", {"config_str": "rand-m9-w0-n3"}),
        ("TimmAutoAugment", {"config_str": "augmix-m6-w2-mstd1"}),
        ("AugMix", {"aug_severity": 5, "aug_prob_coeff": 0.5}),
        ("AugMix", {"prob": 1, "aug_prob_coeff": 1, "mixture_depth": -1, "aug_severity": 8}),
    ],
)
def test_random_ops_agree_with_paddleclas_in_distribution(upstream, name, params):
    assert_same_distribution(
        build(name, **params), getattr(upstream, name)(**params), photo(24, 24)
    )


def test_default_augmix_agrees_with_paddleclas_up_to_its_rounding(upstream):
    """Its float32 weights may sum to under 1, which darkens unchanged pixels by a level."""
    assert_same_distribution(build("AugMix"), upstream.AugMix(), photo(24, 24), levels=1)


def test_auto_is_timms_original_policy(upstream):
    from ppcls.data.preprocess.ops.timm_autoaugment import auto_augment_transform

    settings = {"img_mean": (124, 116, 104), "interpolation": PIL.Image.Resampling.BICUBIC}
    theirs = auto_augment_transform("original-mstd0.5", settings)
    ours = build("TimmAutoAugment", config_str="auto-mstd0.5")
    assert_same_distribution(ours, theirs, PIL.Image.fromarray(photo(24, 24)))


@pytest.mark.parametrize("kind", [np.asarray, PIL.Image.fromarray])
@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("params", [{}, {"expand": True}, {"center": (9, 30), "fill": (1, 2, 3)}])
def test_rotation_gives_paddleclas_pixels(upstream, kind, interpolation, params):
    params = {"prob": 1, "degrees": (-31, -31), "interpolation": interpolation, **params}
    expected = np.asarray(upstream.RandomRotation(**params)(kind(photo())), int)
    assert (
        np.abs(np.asarray(build("RandomRotation", **params)(kind(photo()))) - expected).max() <= 1
    )

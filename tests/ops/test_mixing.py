import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata import ConfigError, DataError, Size
from ppdata.ops.context import Context
from tests.ops.support import op

HYBRID = "MixupCutmixHybrid"
MIXERS = [
    ("MixupOperator", {}),
    ("CutmixOperator", {"alpha": 1}),
    ("FmixOperator", {}),
    ("FmixOperator", {"max_soft": 0.3, "reformulate": True}),
    ("OpSampler", {"MixupOperator": {"prob": 0.3}, "CutmixOperator": {"prob": 0.3}}),
    *(
        (HYBRID, {"mode": mode, "label_smoothing": 0, "prob": 0.8, **cut})
        for mode in ("batch", "pair", "elem")
        for cut in ({"cutmix_alpha": 1}, {"cutmix_minmax": [0.2, 0.8]})
    ),
]


def mixed(built, count, step=0, height=20, width=30, dtype=np.float32):
    """Mix a batch in which image i shows class i: only its channel i is lit."""
    images = np.eye(count, dtype=dtype)[..., None, None] * np.ones((height, width), dtype)
    return built.apply([images, np.arange(count), np.zeros(count)], Context(0).move_to(0, step))


@pytest.mark.parametrize(("name", "params"), MIXERS, ids=str)
@given(st.integers(1, 7), st.integers(0, 1000), st.integers(1, 20), st.integers(1, 20))
def test_labels_give_each_class_its_share_of_the_pixels(name, params, count, step, height, width):
    images, labels = mixed(op(name, count, **params), count, step, height, width)
    assert images.dtype == labels.dtype == np.float32
    one_pixel = 1 / (height * width) if name == "FmixOperator" else 0
    np.testing.assert_allclose(labels, images.mean(axis=(2, 3)), atol=one_pixel + 1e-5)
    np.testing.assert_allclose(labels.sum(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize(("name", "params"), MIXERS, ids=str)
def test_mixing_is_in_place_and_needs_little_more_than_the_labels(name, params):
    built = op(name, 100_000, **params)
    images = np.zeros((64, 3, 96, 96), np.float32)
    tracemalloc.start()
    result, labels = built.apply([images, np.arange(64) * 1500], Context(0))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result is images
    assert labels.shape == (64, 100_000)
    assert peak < labels.nbytes + images.nbytes / 4


@pytest.mark.parametrize(("mode", "distinct"), [("batch", 1), ("pair", 4), ("elem", 8)])
def test_the_mode_says_how_many_weights_are_drawn(mode, distinct):
    _, labels = mixed(op(HYBRID, 8, mode=mode, label_smoothing=0), 8)
    assert len(set(labels.diagonal())) == distinct
    np.testing.assert_allclose(labels.diagonal() + labels[:, ::-1].diagonal(), 1, atol=1e-6)


def test_labels_are_smoothed_even_when_nothing_is_mixed():
    _, labels = mixed(op(HYBRID, 4, prob=0, label_smoothing=0.2), 4)
    np.testing.assert_allclose(labels, np.eye(4) * 0.8 + 0.05, atol=1e-7)


def test_without_correct_lam_labels_count_the_clipped_part_too():
    built = op(HYBRID, 2, mixup_alpha=0, cutmix_alpha=1, correct_lam=False, label_smoothing=0)
    batches = [mixed(built, 2, step) for step in range(50)]
    missing = [labels[0, 1] - images[0, 1].mean() for images, labels in batches]
    assert min(missing) >= 0
    assert max(missing) > 0.2


def test_the_configs_class_count_wins_over_num_classes():
    assert mixed(op(HYBRID, num_classes=9), 3)[1].shape == (3, 9)
    assert mixed(op(HYBRID, 5, num_classes=9), 3)[1].shape == (3, 5)


def test_fmix_shapes_are_smooth_along_both_axes():
    rng = np.random.default_rng(0)
    masks = np.stack([op("FmixOperator", 2).draw(2, Size(64, 64), rng).mask for _ in range(100)])
    assert set(np.unique(masks)) == {0, 1}
    down, across = (np.abs(np.diff(masks, axis=axis)).mean() for axis in (1, 2))
    assert down < 0.04
    assert across == pytest.approx(down, rel=0.2)


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.uint8])
@pytest.mark.parametrize("name", ["MixupOperator", "CutmixOperator", "FmixOperator"])
def test_floats_keep_their_type_and_bytes_become_float32(name, dtype):
    images, labels = mixed(op(name, 4), 4, dtype=dtype)
    assert images.dtype == (np.float32 if dtype is np.uint8 else dtype)
    np.testing.assert_allclose(images.astype(float).mean(axis=(2, 3)), labels, atol=3e-3)


def test_soft_labels_can_be_mixed_again():
    context = Context(0)
    fields = mixed(op("MixupOperator", 5), 5)
    images, labels = op(HYBRID, 5, label_smoothing=0.1).apply(fields, context)
    np.testing.assert_allclose(labels, images.mean(axis=(2, 3)) * 0.9 + 0.02, atol=1e-5)


def test_op_sampler_picks_by_probability():
    built = op("OpSampler", 2, MixupCutmixHybrid={"prob": 0.25})
    assert 75 < sum(mixed(built, 2, step)[1].max() < 1 for step in range(400)) < 125


def test_alone_it_takes_a_list_of_samples_and_leaves_them_alone():
    samples = [(np.full((3, 4, 4), label, np.float32), label) for label in range(3)]
    for image, label in op("MixupOperator", 3)(samples):
        np.testing.assert_allclose(image, label @ np.arange(3), atol=1e-6)
    assert all((image == label).all() for image, label in samples)


def test_a_label_outside_the_classes_is_an_error():
    with pytest.raises(DataError, match="label 3 is outside 0 to 2"):
        mixed(op("MixupOperator", 3), 4)


@pytest.mark.parametrize(
    ("name", "class_num", "params", "message"),
    [
        ("MixupOperator", None, {}, "missing 'class_num'"),
        (HYBRID, None, {}, "missing 'class_num'"),
        (HYBRID, 3, {"mixup_alpha": 0}, "give a positive"),
        (HYBRID, 3, {"cutmix_minmax": [0.8, 0.2]}, "lower limit first"),
        (HYBRID, 3, {"mode": "half"}, "'batch', 'pair' or 'elem'"),
        ("CutmixOperator", 3, {"alpha": 0}, "alpha"),
        ("OpSampler", 3, {"MixupOperator": {"prob": 1}, "FmixOperator": {"prob": 1}}, "add up"),
    ],
)
def test_bad_parameters_are_refused_at_build(name, class_num, params, message):
    with pytest.raises(ConfigError, match=message):
        op(name, class_num, **params)

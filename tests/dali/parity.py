"""Comparing the two paths in grey levels."""

import numpy as np

DECODE = {"DecodeImage": None}
CROP = {"CropImage": {"size": [32, 24]}}
RANDOM_CROP = {"RandCropImage": {"size": [32, 24]}}
FLIP = {"RandFlipImage": None}
TO_FLOATS = {"NormalizeImage": {"scale": 1, "mean": [0, 0, 0], "std": [1, 1, 1]}}

# nvJPEG's inverse DCT is not libjpeg's. This allowance is an estimate, not a measurement.
_GPU_DECODER_MEAN, _GPU_DECODER_MOST = 0.75, 8


def differences(dali, native):
    """One epoch's absolute pixel differences. All else must be identical."""
    found = []
    for batch, expected in zip(dali, native, strict=True):
        images, *others = map(np.asarray, batch)
        assert (images.shape, images.dtype) == (expected[0].shape, expected[0].dtype)
        for field, expected_field in zip(others, expected[1:], strict=True):
            np.testing.assert_array_equal(field, expected_field, strict=True)
        found.append(np.abs(images.astype(np.float32) - expected[0]).ravel())
    return np.concatenate(found)


def assert_close(dali, native, mean=1e-4, most=1e-3, redone=0, level=1.0):
    """`level` is the size of a grey level in the output. `redone=None` allows any count."""
    if dali.settings.dali_device == "gpu":
        mean, most = mean + _GPU_DECODER_MEAN, most + _GPU_DECODER_MOST
    found = differences(dali, native) / level
    assert found.mean() <= mean
    assert found.max() <= most
    assert redone in (None, dali.stats.redone_batches)
    assert dali.stats.bad_files == native.stats.bad_files

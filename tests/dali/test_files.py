import io
import shutil

import cv2
import numpy as np
import PIL.Image
import pytest

from ppdata.errors import BadSampleError, DataError
from tests.dali.parity import CROP, DECODE, assert_close
from tests.support import encode, photo

SOME_CROP = {"RandomCropImage": {"size": [21, 17]}}


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def listed(folder, files):
    for number, data in enumerate(files):
        (folder / f"{number}.img").write_bytes(data)
    (folder / "list.txt").write_text("".join(f"{n}.img {n}\n" for n in range(len(files))))
    return folder


@pytest.mark.parametrize("backend", ["cv2", "pil"])
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_orientation_is_the_backends(twins, tmp_path, backend, kind):
    files = []
    for orientation in range(1, 9):
        exif = PIL.Image.Exif()
        exif[0x0112] = orientation
        files.append(saved(PIL.Image.fromarray(photo()), kind, exif=exif))
    ops = [{"DecodeImage": {"backend": backend}}, SOME_CROP]
    assert_close(*twins(listed(tmp_path, files), ops))


@pytest.mark.parametrize("backend", ["cv2", "pil"])
def test_every_format_gives_the_native_pixels_in_one_batch(twins, tmp_path, backend):
    image = PIL.Image.fromarray(photo())
    files = [
        *(saved(image.convert(mode), "JPEG") for mode in ("L", "CMYK")),
        saved(image, "JPEG", keep_rgb=True),
        *(saved(image, "JPEG", subsampling=n, progressive=n == 1) for n in range(3)),
        *(saved(image.convert(mode), "PNG") for mode in ("1", "L", "P", "RGB", "RGBA", "LA")),
        *(saved(image, kind) for kind in ("BMP", "GIF", "TIFF", "WEBP")),
        cv2.imencode(".png", photo().astype(np.uint16) * 250)[1].tobytes(),
        encode(photo())[:-2],  # Only the end marker is missing.
        encode(photo()) + b"a trailer",
    ]
    ops = [{"DecodeImage": {"backend": backend}}, SOME_CROP]
    dali, native = twins(listed(tmp_path, files), ops, sampler={"batch_size": len(files)})
    assert_close(dali, native)
    assert not dali.stats.bad_files


def test_real_files_of_unusual_forms_give_the_native_pixels(twins, real_data, tmp_path):
    files = [path.read_bytes() for path in sorted((real_data / "formats").rglob("*.*"))]
    settings = {"sampler": {"batch_size": 1}, "max_bad_samples": 9}
    assert_close(*twins(listed(tmp_path, files), [DECODE], **settings))


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_damaged_files_get_the_native_verdict_and_pixels(twins, tmp_path, suffix):
    if twins.kind == "gpu" and suffix == ".jpg":
        pytest.skip("nvJPEG may make other pixels of a damaged scan")
    rng, whole = np.random.default_rng(0), encode(photo(), suffix)
    files = [whole, b"", *(whole[:length] for length in rng.integers(len(whole), size=20))]
    for position in rng.integers(len(whole), size=40):
        files.append(whole[:position] + rng.bytes(2) + whole[position + 2 :])
    ops = [DECODE, {"Pad": {"padding": 24}}, {"RandomCropImage": {"size": 48}}]
    settings = {"sampler": {"batch_size": 1}, "max_bad_samples": len(files)}
    dali, native = twins(listed(tmp_path, files), ops, **settings)
    assert_close(dali, native, redone=None)
    assert dali.stats.bad_samples > 20


@pytest.fixture
def one_bad(photos, tmp_path):
    """Its header is sound, so only a decoder can tell."""
    root = shutil.copytree(photos, tmp_path / "photos")
    data = encode(photo(), ".png")
    (root / "5.jpg").write_bytes(data[:100] + bytes(200) + data[300:])
    return root


def test_a_batch_that_dali_fails_on_is_redone_and_the_run_goes_on(twins, one_bad, caplog):
    dali, native = twins(one_bad, [DECODE, CROP])
    for epoch in (1, 2):
        assert_close(dali, native, redone=epoch)
    assert list(dali.stats.bad_files) == [str(one_bad / "5.jpg")]
    assert caplog.text.count("natively, since DALI failed") == 1


def test_a_bad_file_among_the_trial_draws_does_not_turn_dali_off(twins, one_bad):
    (one_bad / "list.txt").write_text("5.jpg 0\n0.jpg 0\n")
    assert_close(*twins(one_bad, [DECODE, CROP]), redone=1)


def test_evaluation_names_a_bad_file(twins, one_bad):
    dali, _ = twins(one_bad, [DECODE, CROP], mode="Eval")
    with pytest.raises(BadSampleError, match=r"5\.jpg"):
        list(dali)


def test_images_of_different_sizes_are_the_native_error(twins, photos):
    dali, _ = twins(photos, [DECODE])
    with pytest.raises(DataError, match="end the op list with a fixed size"):
        list(dali)

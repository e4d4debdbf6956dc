import io
import json
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.io import savemat

from ppdata import BadSampleError, ConfigError, DataError
from ppdata.datasets.cityscapes import CityscapesDataset
from ppdata.datasets.mapillary import MapillaryDataset
from ppdata.datasets.mask_files import ValueMap, decode_mask
from ppdata.datasets.mask_folders import SegmentationDataSet, SuperviselyPersonsDataset
from ppdata.datasets.voc_masks import (
    PascalAUG2012SegmentationDataSet,
    PascalVOC2012SegmentationDataSet,
    PascalVOCAndAUGUnifiedDataset,
)
from tests.support import encode, photo

PALETTE = np.random.default_rng(0).permuted(np.tile(np.arange(256), (3, 1)), axis=1).T.astype("u1")
IMAGE = encode(photo(3, 1))


def saved(pixels, mode=None, format="PNG", dtype=np.uint8):
    image, file = PIL.Image.fromarray(np.array(pixels, dtype, ndmin=2)), io.BytesIO()
    if mode == "P":
        image.putpalette(PALETTE.tobytes())
    (image.convert(mode) if mode else image).save(file, format)
    return file.getvalue()


def matlab(pixels):
    file = io.BytesIO()
    savemat(file, {"GTcls": {"Boundaries": 0, "Segmentation": np.array(pixels, "u1", ndmin=2)}})
    return file.getvalue()


def write(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data.encode() if isinstance(data, str) else data)


def masks_of(dataset):
    """Each mask's first row."""
    assert not dataset.images.missing()
    return [
        dataset.load_mask(index, Path(path).read_bytes())[0].tolist()
        for index, path in enumerate(dataset.masks)
    ]


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=9)))
def test_every_way_to_store_a_mask_gives_its_values(mask):
    files = [saved(mask, mode) for mode in ("L", "P", "RGB", "RGBA", "LA")]
    files += [saved(mask, "P", "BMP"), saved(mask, format="TIFF", dtype="f4"), matlab(mask)]
    for data in files:
        np.testing.assert_array_equal(decode_mask(data), mask)
    np.testing.assert_array_equal(decode_mask(saved(mask > 9, dtype=bool)), mask > 9)
    wide = mask.astype(np.uint16) * 200
    np.testing.assert_array_equal(decode_mask(saved(wide, dtype=np.uint16)), wide)
    for data in (saved(mask, "P"), saved(PALETTE[mask])):
        np.testing.assert_array_equal(decode_mask(data, ValueMap(PALETTE.tolist())), mask)


@given(st.dictionaries(st.integers(0, 255), st.integers(0, 300), min_size=1, max_size=6))
def test_a_value_map_is_a_dictionary(entries):
    mapped = decode_mask(saved(list(entries)), ValueMap(entries))
    assert mapped.tolist() == [list(entries.values())]
    other = min(set(range(256)) - set(entries))
    with pytest.raises(DataError, match=f"value {other},"):
        decode_mask(saved([*entries, other]), ValueMap(entries))


@pytest.mark.parametrize("red", [(128, 0, 0), "#800000", "128, 0, 0", "(128,0,0)"])
def test_a_colour_may_be_written_in_several_ways(red):
    data = saved([[(0, 0, 0), (128, 0, 0)]])
    assert decode_mask(data, ValueMap({0: 0, red: 1})).tolist() == [[0, 1]]


@pytest.mark.parametrize("entries", [{}, {"red": 1}, {(1, 2): 0}, {1: 0, "1": 1}, {1: -1}])
def test_a_bad_value_map_is_refused(entries):
    with pytest.raises(ConfigError, match="value_map"):
        ValueMap(entries)


def test_a_mask_that_is_no_plain_label_image_is_refused():
    with pytest.raises(DataError, match="give a value_map"):
        decode_mask(saved([[(0, 0, 0), (128, 0, 0)]]))
    with pytest.raises(DataError, match="alpha"):
        decode_mask(saved([[(0, 0, 0, 0), (0, 0, 0, 255)]]))
    for data in (b"", saved(PALETTE)[:-200], matlab([1])[:150]):
        with pytest.raises(BadSampleError):
            decode_mask(data)


def test_folders_pair_by_whole_stem_and_count_the_rest(tmp_path, caplog):
    write(tmp_path, {f"images/{name}": IMAGE for name in ("a.1.JPG", "a.2.jpg", "b.jpg")})
    write(tmp_path, {"masks/a.1.png": saved([0, 255, 0]), "masks/a.2.PNG": saved([255, 0, 0])})
    dataset = SegmentationDataSet(tmp_path, value_map={0: 0, 255: 1})
    assert masks_of(dataset) == [[0, 1, 0], [1, 0, 0]]
    assert len(dataset.classes) == 2
    assert "1 images without a mask (b.jpg)" in caplog.text


@pytest.mark.parametrize("settings", [{"classes": 2}, {"value_map": [0, 255]}])
def test_a_value_outside_the_classes_names_its_file(tmp_path, settings):
    write(tmp_path, {"images/a.jpg": IMAGE, "masks/a.png": saved([0, 7, 0])})
    with pytest.raises(DataError, match=r"a\.png.*value 7"):
        SegmentationDataSet(tmp_path, **settings)[0]


def test_masks_may_lie_beside_their_images(tmp_path):
    write(tmp_path, {"a.jpg": IMAGE, "a_mask.png": saved([0, 1, 2])})
    dataset = SegmentationDataSet(tmp_path, None, "", "", target_extension="_mask.png", classes=3)
    assert masks_of(dataset) == [[0, 1, 2]]


@pytest.mark.parametrize("row", ["{},{}", "{} {}", '"{}";"{}"', "image,mask\r\n{}\t{},\r\n"])
def test_a_list_of_pairs_may_use_any_separator(tmp_path, row):
    write(tmp_path, {"i/a b.jpg": IMAGE, "m/a b.png": saved([0, 1, 255])})
    write(tmp_path, {"train.csv": row.format("i/a b.jpg", "m\\a b.png")})
    assert masks_of(SuperviselyPersonsDataset(tmp_path)) == [[0, 1, 1]]
    assert masks_of(SegmentationDataSet(tmp_path, "train.csv")) == [[0, 1, 255]]


@pytest.mark.parametrize(
    ("reader", "shown"),
    [
        (SegmentationDataSet, "masks/<name>.png"),
        (SuperviselyPersonsDataset, "train.csv"),
        (CityscapesDataset, "gtFine/train/<city>/"),
        (MapillaryDataset, "training/v1.2/labels/"),
        (PascalVOC2012SegmentationDataSet, "SegmentationClass/<id>.png"),
        (PascalAUG2012SegmentationDataSet, "cls/<id>.mat"),
    ],
)
def test_a_missing_folder_shows_the_layout(tmp_path, reader, shown):
    with pytest.raises(DataError, match=f"(?s)does not exist. Expected:.*{shown}"):
        reader(tmp_path / "absent")


def test_sbd_adds_neither_repeats_nor_validation_images(tmp_path):
    voc, sbd = tmp_path / "VOCdevkit/VOC2012", tmp_path / "benchmark_RELEASE/dataset"
    write(voc, {"ImageSets/Segmentation/train.txt": "a", "ImageSets/Segmentation/val.txt": "b"})
    write(voc, {"JPEGImages/a.jpg": IMAGE, "SegmentationClass/a.png": saved([0, 20, 255], "P")})
    write(sbd, {"train.txt": "a\nb", "val.txt": "c"})
    for value, id_ in enumerate("abc"):
        write(sbd, {f"img/{id_}.jpg": IMAGE, f"cls/{id_}.mat": matlab([value] * 3)})
    dataset = PascalVOCAndAUGUnifiedDataset(tmp_path)
    assert masks_of(dataset) == [[0, 20, 21], [2, 2, 2]]
    assert len(PascalAUG2012SegmentationDataSet(tmp_path)) == 3
    assert len(PascalVOC2012SegmentationDataSet(voc)) == 1


def test_cityscapes_needs_no_lists_and_follows_those_it_is_given(tmp_path):
    image, mask = "leftImg8bit/val/x/k_leftImg8bit.png", "gtFine/val/x/k_gtFine_labelIds.png"
    write(tmp_path, {image: IMAGE, mask: saved([0, 7, 33]), "t_labelTrainIds.png": saved([7, 255])})
    dataset = CityscapesDataset(tmp_path, "lists/val.lst", "lists/labels.csv")
    assert masks_of(dataset) == [[19, 0, 18]]
    assert dataset.get_train_ids_color_palette()[-6:] == [0, 0, 230, 119, 11, 32]
    write(tmp_path, {"lists/val.lst": f"{image} {mask}\n{image}\tt_labelTrainIds.png"})
    assert masks_of(CityscapesDataset(tmp_path, "lists/val.lst")) == [[19, 0, 18], [7, 19]]

    rows = (f"n{raw},{raw},{ {7: 1, 33: 0}.get(raw, 255) },#010203\n" for raw in range(34))
    write(tmp_path, {"own.csv": "name,id,trainId,color\n" + "".join(rows)})
    dataset = CityscapesDataset(tmp_path, labels_csv_path="own.csv", split="val")
    assert (dataset.classes, masks_of(dataset)) == (("n33", "n7"), [[2, 1, 0]])
    write(tmp_path, {"own.csv": "name,id,trainId,color\nroad,7,0,#010203"})
    with pytest.raises(DataError, match=r"own\.csv, line 2"):
        CityscapesDataset(tmp_path, labels_csv_path="own.csv", split="val")


def test_mapillary_s_version_picks_config_and_labels(tmp_path):
    labels = [{"readable": name, "color": [1, 2, 3]} for name in ("Curb Cut", "Unlabeled")]
    write(tmp_path, {"config_v2.0.json": json.dumps({"labels": labels})})
    write(tmp_path / "training", {"images/a.jpg": IMAGE, "v2.0/labels/a.png": saved([0, 1], "P")})
    dataset = MapillaryDataset(tmp_path, config_version=2.0)
    assert (dataset.classes, dataset.ignore_label) == (("Curb_Cut",), 1)
    assert dataset.apply_color_map(masks_of(dataset)).tolist() == [[[1, 2, 3]] * 2]
    write(tmp_path, {"training/images/b.jpg": IMAGE})
    with pytest.raises(DataError, match=r"without a mask \(b.jpg\)"):
        MapillaryDataset(tmp_path, config_version="2.0")


def test_real_masks_agree_with_pillow(real_data, tmp_path):
    def first_mask(dataset):
        return dataset.load_mask(0, Path(dataset.masks[0]).read_bytes())

    def stored(path):
        with PIL.Image.open(path) as image:
            return np.array(image)

    cityscapes = CityscapesDataset(real_data / "cityscapes", split="val")
    official = stored(cityscapes.masks[0].replace("labelIds", "labelTrainIds"))
    # The two files were reduced apart, so they differ along some edges.
    assert (first_mask(cityscapes) == np.minimum(official, 19)).mean() > 0.997
    for version, ignore_label in (("v1.2", 65), ("v2.0", 123)):
        mapillary = MapillaryDataset(real_data / "mapillary", None, "images", version)
        assert mapillary.ignore_label == ignore_label
        np.testing.assert_array_equal(first_mask(mapillary), stored(mapillary.masks[0]))
    folders = SegmentationDataSet(real_data / "yolo")
    assert len(folders) == 24
    np.testing.assert_array_equal(first_mask(folders), stored(folders.masks[0]))

    write(tmp_path, {"ids.txt": "2007_000063"})
    voc = PascalVOC2012SegmentationDataSet(real_data / "voc", tmp_path / "ids.txt")
    mask = first_mask(voc)
    np.testing.assert_array_equal(mask, np.minimum(stored(voc.masks[0]), 21))
    with PIL.Image.open(voc.masks[0]) as image:
        colours = np.reshape(image.getpalette(), (-1, 3))[:21]
    np.testing.assert_allclose(voc.decode_segmentation_mask(np.arange(21)) * 255, colours)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_three_equal_channels_of_16_bits_keep_their_values(suffix):
    labels = np.array([[0, 3], [300, 1]], np.uint16)
    data = cv2.imencode(suffix, np.dstack([labels] * 3))[1].tobytes()
    assert decode_mask(data).tolist() == labels.tolist()

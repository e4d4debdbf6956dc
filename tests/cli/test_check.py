import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from ppdata import DataError, build_dataloader
from tests.support import EVAL_OPS, encode, list_config, list_loader, photo, write_photos


def found(section, *keys):
    """The problems as tuples, with files by their last name."""
    short = ({**p, "file": p["file"] and Path(p["file"]).name} for p in section["problems"])
    return sorted(tuple(problem[key] for key in keys) for problem in short)


def section_of(dataset, mode="Train"):
    return {mode: {"dataset": dataset, "sampler": {"batch_size": 1}}}


@pytest.fixture
def spoiled(tmp_path):
    root = write_photos(tmp_path / "photos", 12)
    whole = encode(photo(96, 96))
    (root / "1.jpg").unlink()
    (root / "2.jpg").write_bytes(whole[: len(whole) // 2])
    (root / "3.jpg").write_text("<html>")
    (root / "4.jpg").write_bytes(whole[:1200] + whole[-600:])
    (root / "5.jpg").write_bytes(b"")
    (root / "6.jpg").write_bytes(encode(photo(), ".png")[:900])
    lines = (root / "list.txt").read_text().splitlines()
    lines[7:10] = ["7.jpg cat", "8.jpg 4", "9.jpg"]
    (root / "list.txt").write_text("\n".join(["# photos", *lines]))
    return root


@pytest.mark.parametrize("workers", [0, 2])
def test_one_run_reports_every_problem_with_its_line(run, spoiled, workers):
    outcome = run("check", list_config(spoiled) | {"class_num": 4}, "--json", "--workers", workers)
    assert (outcome.code, outcome.json["errors"]) == (1, 9)
    assert found(outcome.json["sections"][0], "line", "kind", "file") == [
        (3, "missing", "1.jpg"),
        (4, "truncated", "2.jpg"),
        (5, "corrupt", "3.jpg"),
        (6, "damaged", "4.jpg"),
        (7, "truncated", "5.jpg"),
        (8, "truncated", "6.jpg"),
        (9, "bad_entry", None),
        (10, "bad_label", "8.jpg"),
        (11, "bad_entry", None),
    ]


def test_the_cleaned_list_loads_and_never_replaces_an_input(run, spoiled):
    before = {path: path.read_bytes() for path in spoiled.iterdir()}
    config = list_config(spoiled) | {"class_num": 4}
    assert "list.txt, line 9: the label 'cat'" in run("check", config, "--clean", "good").out
    assert Path("good/train_clean.txt").read_text() == "0.jpg 0\n10.jpg 2\n11.jpg 3\n"
    assert "--force" in run("check", config, "--clean", "good").err
    config["Train"]["dataset"]["cls_label_path"] = "good/train_clean.txt"
    assert run("check", config).code == 0
    assert next(iter(build_dataloader(config, "Train", "numpy")))[0].shape == (3, 3, 16, 16)
    assert "is being checked" in run("check", config, "--clean", "good", "--force").err
    assert {path: path.read_bytes() for path in spoiled.iterdir()} == before


def test_the_loader_still_stops_at_a_bad_line_and_names_its_section(run, spoiled):
    run("check", list_config(spoiled))
    with pytest.raises(DataError, match=r"^Eval: .*line 9"):
        list_loader(spoiled, mode="Eval")


def test_a_missing_file_is_explained_by_one_that_nearly_has_its_name(run, tmp_path):
    root = write_photos(tmp_path / "photos", 2)
    (root / "1.jpg").rename(root / "1.JPG")
    if (root / "1.jpg").exists():
        pytest.skip("this file system ignores letter case")
    assert "'1.JPG' differs only in letter case" in run("check", list_config(root)).out


def test_figures_agree_with_pillow(run, photos):
    [section] = run("check", list_config(photos), "--json").json["sections"]
    images = [np.asarray(Image.open(path)) for path in photos.glob("*.jpg")]
    pixels = np.concatenate([image.reshape(-1, 3) for image in images]) / 255
    np.testing.assert_allclose([section["mean"], section["std"]], [pixels.mean(0), pixels.std(0)])
    heights = [image.shape[0] for image in images]
    spread = {"min": min(heights), "median": int(np.median(heights)), "max": max(heights)}
    assert section["sizes"]["height"] == spread
    assert [entry["count"] for entry in section["classes"]] == [6, 6, 5, 5]


def test_valid_but_unusual_jpegs_raise_no_alarm(run, tmp_path):
    root, whole = write_photos(tmp_path / "photos", 6), encode(photo())
    (root / "0.jpg").write_bytes(whole[:-2])
    (root / "1.jpg").write_bytes(whole[:-2] + bytes(40) + whole[-2:])
    (root / "2.jpg").write_bytes(whole[:20] + b"junk" + whole[20:] + b"trailer")
    Image.fromarray(photo()).convert("CMYK").save(root / "3.jpg")
    four_by_two = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, 0x421111]
    cv2.imwrite(str(root / "4.jpg"), photo(), four_by_two)
    assert run("check", list_config(root), "--json").json["errors"] == 0


def test_real_jpegs_raise_no_alarm(run, real_data):
    dataset = {"name": "ImageFolderDataset", "image_root": str(real_data / "formats")}
    [section] = run("check", section_of(dataset), "--json").json["sections"]
    assert not [name for [name] in found(section, "file") if name.endswith(".jpg")]


def test_copies_are_found_by_their_pixels_and_leave_the_training_list(run, tmp_path):
    train, query = write_photos(tmp_path / "train", 6), tmp_path / "query"
    query.mkdir()
    Image.open(train / "2.jpg").save(query / "copy.png")
    (query / "list.txt").write_text("copy.png 77\n")
    (train / "5.jpg").write_bytes((train / "0.jpg").read_bytes())
    config = list_config(train) | {"Eval": list_config(query, EVAL_OPS, mode="Query")}
    config["Eval"] |= list_config(train, EVAL_OPS, mode="Gallery")
    report = run("check", config | {"class_num": 4}, "--json", "--clean", ".").json
    assert [section["name"] for section in report["sections"]] == [
        "Train",
        "Eval.Query",
        "Eval.Gallery",
    ]
    assert found(report["sections"][0], "kind", "file") == [
        ("conflict", "5.jpg"),
        ("leak", "2.jpg"),
    ]
    assert (report["errors"], report["warnings"]) == (1, 2)
    assert "2.jpg" not in Path("train_clean.txt").read_text()
    assert Path("eval_query_clean.txt").read_text() == "copy.png 77\n"


def test_a_multi_label_list_blames_the_odd_line_even_if_it_is_the_first(run, photos):
    Path("flags.txt").write_text("0.jpg\t1,0\n1.jpg\t1,0,1\n2.jpg\t0,0,1\n3.jpg\t0,7,1\n")
    dataset = {
        "name": "MultiLabelDataset",
        "image_root": str(photos),
        "cls_label_path": "flags.txt",
    }
    [section] = run("check", section_of(dataset), "--json").json["sections"]
    assert found(section, "line", "kind") == [(1, "bad_entry"), (4, "odd_label")]
    assert [entry["count"] for entry in section["classes"]] == [1, 0, 3]


def test_ops_that_cannot_take_a_sample_or_fill_a_batch_are_reported(run, photos):
    crop = list_config(photos, [{"DecodeImage": None}, {"RandCropImageV2": {"size": 8}}])
    assert run("check", crop).code == 0
    assert "several sizes" in run("check", list_config(photos, [{"DecodeImage": None}])).out
    large = list_config(photos, [{"DecodeImage": None}, {"CropImage": {"size": 38}}])
    [section] = run("check", large, "--json").json["sections"]
    small = [path.name for path in photos.glob("*.jpg") if min(Image.open(path).size) < 38]
    assert found(section, "kind", "file") == sorted(("bad_sample", name) for name in small)


def test_a_broken_section_does_not_hide_the_others(run, spoiled):
    config = list_config(spoiled / "absent") | list_config(spoiled, mode="Eval")
    train, other = run("check", config, "--json").json["sections"]
    assert train["problem_counts"] == {"section": 1}
    assert other["problem_counts"]["truncated"] == 3


def test_parts_of_a_data_set_are_checked_with_their_own_lists(run, spoiled, photos):
    parts = [list_config(root)["Train"]["dataset"] for root in (photos, spoiled)]
    parts = [{k: v for k, v in part.items() if v is not None} for part in parts]
    mixed = {"name": "MixDataset", "datasets_config": parts}
    [section] = run("check", section_of(mixed), "--json", "--clean", ".").json["sections"]
    assert (3, "missing") in found(section, "line", "kind")
    assert [entry["samples"] for entry in section["cleaned_lists"]] == [22, 4]
    subset = {"name": "Subset", "dataset": mixed, "indices": [0, 22, 23]}
    [section] = run("check", section_of(subset), "--json").json["sections"]
    assert (section["samples"], section["bad_samples"]) == (3, 1)


def test_coco_annotations_are_judged_one_by_one(run, photos):
    boxes = [[1, 1, 9, 9], [1, 2, 3], [5, 5, 0, 4], [900, 5, 4, 4], [30, 5, 40, 4], [1, 1, 2, 2]]
    objects = [{"image_id": 0, "category_id": 1, "bbox": box} for box in boxes]
    objects[5]["category_id"] = 8
    images = [{"id": 0, "file_name": "0.jpg"}, {"id": 1, "file_name": "absent.jpg"}]
    images.append({"id": 2, "file_name": "2.jpg", "width": 5, "height": 7})
    content = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "cat"}]}
    Path("coco.json").write_text(json.dumps(content))
    dataset = {"name": "COCOFormatDetectionDataset", "data_dir": ".", "images_dir": str(photos)}
    dataset |= {"json_annotation_file": "coco.json", "ignore_empty_annotations": False}
    [section] = run("check", section_of(dataset), "--json").json["sections"]
    counts = {"bad_entry": 2, "bad_box": 2, "overshoot": 1, "missing": 1, "bad_sample": 1}
    assert section["problem_counts"] == counts
    assert "annotations[1]" in section["problems"][0]["cause"]
    assert "annotations[5] has category_id 8" in section["problems"][1]["cause"]
    assert section["classes"] == [{"label": 0, "name": "cat", "count": 4}]


def test_every_bad_yolo_line_and_voc_file_is_reported(run, tmp_path):
    write_photos(tmp_path / "JPEGImages", 3)
    for folder in "labels", "Annotations", "ImageSets/Main":
        Path(folder).mkdir(parents=True)
    Path("labels/0.txt").write_text("0 .5 .5 .2 .2\n3 .5 .5 .2 .2\n")
    Path("labels/1.txt").write_text("0 50 50 20 20\n")
    yolo = {"name": "YoloDarknetFormatDetectionDataset", "data_dir": ".", "classes": ["a"]}
    yolo |= {"images_dir": "JPEGImages", "labels_dir": "labels"}
    [section] = run("check", section_of(yolo), "--json").json["sections"]
    assert found(section, "kind", "line") == [("bad_entry", 1), ("bad_entry", 2)]
    Path("ImageSets/Main/train.txt").write_text("0\n1\n2\n3\n")
    for name, text in {0: "<annotation/>", 1: "<annotation>", 3: "<annotation/>"}.items():
        Path(f"Annotations/{name}.xml").write_text(text)
    voc = {"name": "PascalVOCDetectionDataset", "data_dir": ".", "split": "train"}
    voc["ignore_empty_annotations"] = False
    [section] = run("check", section_of(voc), "--json").json["sections"]
    assert section["problem_counts"] == {"bad_entry": 2, "missing": 1}


def test_masks_are_counted_and_stray_values_named(run):
    Path("images").mkdir()
    Path("masks").mkdir()
    for number, (value, height) in enumerate([(1, 48), (7, 48), (1, 20)]):
        Path(f"images/{number}.jpg").write_bytes(encode(photo(seed=number)))
        mask = np.zeros((height, 64), np.uint8)
        mask[:10] = value
        cv2.imwrite(f"masks/{number}.png", mask)
    dataset = {"name": "SegmentationDataSet", "root": ".", "classes": ["ground", "road"]}
    [section] = run("check", section_of(dataset), "--json").json["sections"]
    assert found(section, "kind", "file") == [("bad_mask", "1.jpg"), ("bad_mask", "2.jpg")]
    assert "the value 7" in section["problems"][0]["cause"]
    assert [entry["count"] for entry in section["classes"]] == [38 * 64, 10 * 64]


def test_a_users_data_set_is_read_and_its_prints_stay_out_of_the_json(run):
    Path("my_squares.py").write_text(
        "import numpy as np, ppdata\n"
        "print('imported')\n"
        "@ppdata.register_dataset\n"
        "class Squares:\n"
        "    def __len__(self): return 5\n"
        "    def __getitem__(self, i): return np.full((3, 8, 8), 51, np.uint8), 6 // (i - 3) % 2\n"
    )
    outcome = run("check", section_of({"name": "Squares"}), "--import", "my_squares.py", "--json")
    [section] = outcome.json["sections"]
    assert section["mean"] == pytest.approx([0.2] * 3)
    assert [p["file"] for p in section["problems"] if "ZeroDivisionError" in p["cause"]] == [
        "sample 3"
    ]


def test_class_folders_that_differ_are_an_error_and_names_cannot_drive_the_terminal(run):
    for number, folder in enumerate(["train/[red]a", "train/b\x1b[2J", "val/[red]a"]):
        Path(folder).mkdir(parents=True)
        Path(folder, "0.jpg").write_bytes(encode(photo(seed=number)))
    config = {}
    for mode, root in ("Train", "train"), ("Eval", "val"):
        config |= section_of({"name": "ImageFolderDataset", "image_root": root}, mode)
    outcome = run("check", config)
    assert outcome.code == 1
    assert "other classes than Train's" in outcome.out
    assert "0 [red]a" in outcome.out
    assert "b\\x1b[2J" in outcome.out
    assert "\x1b" not in outcome.out


@pytest.mark.parametrize(
    ("key", "ops", "cause"),
    [
        ("batch_transform_ops", [{"MixupOperator": {"class_num": 2}}], "is outside 0 to 1"),
        ("transform_ops", [*EVAL_OPS, {"RandAugment": {}}], "before normalisation"),
    ],
)
def test_a_config_that_fails_only_in_a_real_batch_is_reported(run, photos, key, ops, cause):
    config = list_config(photos)
    config["Train"]["dataset"][key] = ops
    outcome = run("check", config, "--workers", 0)
    assert outcome.code == 1
    assert cause in outcome.out

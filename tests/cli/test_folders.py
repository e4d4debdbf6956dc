from collections import Counter
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata import DataError, ImageNetDataset, build_dataloader, load_config
from ppdata.datasets.lines import name_and_label
from ppdata.datasets.listfile import ListFile
from ppdata.scaffold.writing import list_line, read_label_map
from tests.support import encode, photo

CLASSES = ["007", "#tag: a", 'it\'s "x"', "猫 é", "[b]a.jpg 1"]
FILES = ["1.jpg", "a b 2.jpg", "#,;|.JPG", "'q'.png", "é.jpg 3.jpg"]
SEEDS = count()


def write_classes(root, classes=CLASSES, files=FILES):
    for name in classes:
        (root / name).mkdir(parents=True)
        for file in files:
            (root / name / file).write_bytes(encode(photo(seed=next(SEEDS))))
    return root


def test_split_is_stratified_seeded_and_reads_back(run, tmp_path):
    root = write_classes(tmp_path / "photos")
    assert run("split", root, "--test", 0.2, "--json").json["images"] == {
        "train": 15,
        "val": 5,
        "test": 5,
    }
    names, paths = read_label_map("label_list.txt"), []
    for part, each in ("train", 3), ("val", 1), ("test", 1):
        dataset = ImageNetDataset(root, f"{part}_list.txt")
        assert [names[label] for label in dataset.labels] == [
            Path(p).parent.name for p in dataset.images
        ]
        assert Counter(dataset.labels.tolist()) == dict.fromkeys(range(5), each)
        paths += dataset.images
    assert sorted(paths) == sorted(map(str, root.glob("*/*")))
    for seed, is_same in (0, True), (1, False):
        run("split", root, "--test", 0.2, "--seed", seed, "--out", seed)
        assert (
            Path(f"{seed}/val_list.txt").read_text() == Path("val_list.txt").read_text()
        ) == is_same


@given(st.text(" \t\"'#,;|.:/\\1aé\n\x85", min_size=1, max_size=8), st.integers(0, 99))
def test_a_written_name_reads_back_or_is_refused(tmp_path_factory, stem, label):
    name, path = f"{stem}.jpg", tmp_path_factory.getbasetemp() / "round_trip.txt"
    try:
        path.write_text(list_line(name, label), encoding="utf-8")
    except DataError:
        assert "\\" in name or "\n" in name or name != name.strip()
    else:
        assert list(ListFile(str(path), ".", name_and_label).rows()) == [(1, (name, (label,)))]


@pytest.mark.parametrize("command", ["split", "init"])
def test_nothing_is_replaced_without_force(run, tmp_path, command):
    root = write_classes(tmp_path / "photos")
    Path("val_list.txt").write_text("mine")
    assert "--force" in run(command, root).err
    assert {path.name for path in tmp_path.iterdir()} == {"photos", "val_list.txt"}
    assert Path("val_list.txt").read_text() == "mine"
    assert run(command, root, "--force").code == 0


@pytest.mark.parametrize(
    "layout",
    [
        {".": CLASSES},
        {"train": CLASSES, "test": CLASSES},
        {"Train": CLASSES, "valid": CLASSES},
        {"train": CLASSES, "val": CLASSES[2:]},
    ],
)
def test_init_labels_each_image_by_its_folder(run, tmp_path, monkeypatch, layout):
    root = tmp_path / 'my: #1 "photos" \\1 é output/photos'
    for part, classes in layout.items():
        write_classes(root / part, classes)
    assert run("init", root, "--out", "2024").code == 0
    monkeypatch.chdir(root)
    assert run("check", "-c", tmp_path / "2024/config.yaml").code == 0
    config = load_config(tmp_path / "2024/config.yaml")
    for mode in "Train", "Eval":
        loader = build_dataloader(config["DataLoader"], mode, "numpy")
        folders = [Path(path).parent.name for path in loader.dataset.images]
        assert [sorted(CLASSES)[label] for label in loader.dataset.labels] == folders
        assert len(loader) > 0


def test_the_config_of_init_trains(run, tmp_path):
    run("init", write_classes(tmp_path / "photos", CLASSES[:2], FILES[:3]))
    outcome = run("train", "-c", "config.yaml", "-o", "Global.epochs=1")
    assert outcome.code == 0
    assert Path("output/photos/best_model.pdparams").is_file()


def test_layouts_that_would_give_wrong_classes_are_refused(run, tmp_path):
    write_classes(tmp_path / "divided/train", ["a", "b"])
    write_classes(tmp_path / "divided/val", ["a", "c"])
    assert "divided already" in run("split", "divided").err
    assert "lacks 1 of the validation classes" in run("init", "divided").err
    assert "two or more" in run("init", write_classes(tmp_path / "one", ["a"])).err
    assert "rename it" in run("split", write_classes(tmp_path / "odd", ["a", "b\nc"])).err
    vehicles = write_classes(tmp_path / "vehicles", ["car", "train"])
    assert run("split", vehicles, "--json").json["classes"] == ["car", "train"]


@pytest.mark.parametrize("command", ["split", "init"])
def test_an_earlier_test_list_does_not_stay_beside_lists_with_its_images(run, tmp_path, command):
    root = write_classes(tmp_path / "photos")
    run("split", root, "--test", 0.4)
    before = Path("train_list.txt").read_bytes()
    assert "test_list.txt holds out" in run(command, root, "--force").err
    assert Path("train_list.txt").read_bytes() == before
    Path("test_list.txt").write_text("elsewhere/1.jpg 0")
    assert run(command, root, "--force").code == 0


def test_init_of_the_parent_folder_keeps_the_checkpoints_under_output(run, tmp_path, monkeypatch):
    monkeypatch.chdir(write_classes(tmp_path / "photos") / "007")
    run("init", "..", "--out", tmp_path)
    assert load_config(tmp_path / "config.yaml")["Global"]["output_dir"] == "output/photos"

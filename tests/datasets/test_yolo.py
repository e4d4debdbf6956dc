import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata import ConfigError, DataError
from ppdata.datasets.yolo import YoloDarknetFormatDetectionDataset
from ppdata.datasets.yolo_labels import read_class_names, read_yolo_labels
from tests.support import encode, photo

LINE = "1 0.5 0.5 0.25 0.5"
BOX = [0.375, 0.25, 0.625, 0.75]


def build(root, labels, images=("a.jpg",), classes=("cat", "dog"), **options):
    files = {f"images/{name}": encode(photo()) for name in images}
    (root / "labels").mkdir(exist_ok=True)
    for name, data in (files | {f"labels/{n}": t.encode() for n, t in labels.items()}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return YoloDarknetFormatDetectionDataset(root, "images", "labels", classes, **options)


@given(
    rows=st.lists(st.tuples(st.integers(0, 9), *[st.floats(0, 1)] * 4), max_size=5),
    style=st.sampled_from([" .", "\t.", "  .", ",.", ", .", ";.", ";,", " ,", "\t,", "\xa0."]),
    end=st.sampled_from(["\n", "\r\n", "\r", " \n\n", " # checked\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_however_lines_are_saved_they_give_the_same_boxes(
    tmp_path_factory, rows, style, end, encoding
):
    lines = (style[:-1].join(str(n).replace(".", style[-1]) for n in row) + end for row in rows)
    path = tmp_path_factory.getbasetemp() / "saved.txt"
    path.write_bytes("".join([*lines, end]).encode(encoding))
    objects, problems = read_yolo_labels(str(path), 10)
    assert not problems
    for found, (label, x, y, w, h) in zip(objects, rows, strict=True):
        assert found.label == label
        assert found.box == tuple(np.clip([x - w / 2, y - h / 2, x + w / 2, y + h / 2], 0, 1))


@given(st.lists(st.sampled_from(["0", "1", ".5", "-1", "nan", "1e999", "x", ",", "#", "\n"])))
def test_any_text_gives_boxes_inside_the_image_or_problems(tmp_path_factory, words):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text(" ".join(words))
    for label, (left, top, right, bottom), _ in read_yolo_labels(str(path), 2).objects:
        assert label in (0, 1)
        assert 0 <= left <= right <= 1
        assert 0 <= top <= bottom <= 1


def test_an_empty_or_absent_label_file_is_background(tmp_path):
    dataset = build(tmp_path, {"a.txt": "", "c.txt": LINE}, ["a.jpg", "b.jpg", "c.jpg"])
    assert dataset.annotations.counts().tolist() == [0, 0, 1]
    assert dataset[0][1].shape == dataset[1][1].shape == (0, 5)
    assert dataset[2][1].tolist() == [[24, 12, 40, 36, 1]]


def pose_lines(joints, flag=None):
    """Boxes anywhere in the image, with joints inside them, of which some are unlabelled."""
    rng = np.random.default_rng(0)
    for _ in range(12):
        start, stop = np.sort(rng.random((2, 2)), axis=0)
        points = rng.uniform(start, stop, (joints, 2))
        points = points if flag is None else np.column_stack([points, [flag] * joints])
        points[rng.random(joints) < 0.2] = 0
        yield " ".join(map(str, [0, *(start + stop) / 2, *stop - start, *points.ravel()]))


@pytest.mark.parametrize("ignore_invalid_labels", [False, True])
@pytest.mark.parametrize(("joints", "flag"), [(17, None), (4, None), (17, 2), (4, 2), (4, 1)])
def test_pose_lines_are_not_taken_for_polygons(tmp_path, joints, flag, ignore_invalid_labels):
    labels = {"a.txt": "\n".join(pose_lines(joints, flag))}
    with pytest.raises(DataError, match=r"a\.txt.*pose labels are not read"):
        build(tmp_path, labels, ignore_invalid_labels=ignore_invalid_labels)


def test_the_user_or_the_yaml_file_can_say_what_long_lines_are(tmp_path):
    labels = {"a.txt": "\n".join(pose_lines(17))}
    assert len(build(tmp_path, labels, has_polygons=True).annotations.boxes) == 12
    (tmp_path / "data.yaml").write_text("names: [cat]\nkpt_shape: [1, 2]")
    with pytest.raises(DataError, match="has a kpt_shape"):
        build(tmp_path, {"a.txt": "0 .5 .5 .2 .2 .5 .5"}, classes=None)


@pytest.mark.parametrize("corners", [3, 4, 19])
@pytest.mark.parametrize("places", [(0.4, 0.45), (0.2, 0.8)])
def test_polygons_of_one_length_are_not_taken_for_poses(tmp_path, corners, places):
    rng, turns = np.random.default_rng(0), np.arange(corners) / corners
    lines = []
    for x, y in rng.uniform(*places, (12, 2)):
        points = x + 1j * y + 0.05 * np.exp(2j * np.pi * (turns + rng.random()))
        lines.append(" ".join(map(str, [0, *points.view(float)])))
    assert len(build(tmp_path, {"a.txt": "\n".join(lines)}).annotations.boxes) == 12


def test_boxes_without_area_are_counted(tmp_path, caplog):
    dataset = build(tmp_path, {"a.txt": f"{LINE}\n0 .5 .5 0 .1\n0 1.02 .5 .02 .1"})
    assert len(dataset[0][1]) == 1
    assert caplog.messages[0].endswith("left out 2 boxes without area in their image")


def test_a_label_file_named_for_one_image_is_not_given_to_its_namesake(tmp_path):
    labels = {"a.jpg.txt": LINE, "a.png.txt": f"{LINE}\n{LINE}", "b.png.txt": LINE}
    dataset = build(tmp_path, labels, ["a.bmp", "a.jpg", "a.png", "b.jpg"])
    assert dataset.annotations.counts().tolist() == [0, 1, 2, 1]


@pytest.mark.parametrize("ignored", range(3))
def test_classes_of_one_name_are_ignored_by_id(tmp_path, ignored):
    labels = {"a.txt": "".join(f"{label} .5 .5 .2 .2\n" for label in range(3))}
    labels["classes.txt"] = "crane\ndog\ncrane"
    dataset = build(tmp_path, labels, classes=None, class_ids_to_ignore=[ignored])
    assert dataset.annotations.classes.tolist() == [0, 1]


def test_a_class_name_that_yaml_takes_for_a_boolean_is_refused(tmp_path):
    (tmp_path / "data.yaml").write_text("names: [yes, no]")
    with pytest.raises(DataError, match="in quotes"):
        read_class_names(str(tmp_path / "data.yaml"))


def test_a_set_may_be_all_background(tmp_path):
    assert build(tmp_path, {}).annotations.boxes.shape == (0, 4)


def test_a_polygon_gives_its_bounds_and_overshoot_is_clipped(tmp_path):
    table = build(tmp_path, {"a.txt": f"{LINE}\n0 -0.01 0.25 1.01 0.25 0.5 0.75"}).annotations
    assert table.boxes.tolist() == [BOX, [0, 0.25, 1, 0.75]]


@pytest.mark.parametrize(
    "line",
    [
        *("2 .5 .5 .1 .1", "-1 .5 .5 .1 .1", "0.5 .5 .5 .1 .1", "cat .5 .5 .1 .1", "0 .5 .5 .1"),
        *("0 .5 .5 .1 .1 .9", "0 32 24 10 10", "0 nan .5 .1 .1", "0 .5 .5 -.01 .1"),
        "0,0,5,0,5,0,1,0,1",
    ],
)
def test_a_bad_line_is_named_with_file_and_line(tmp_path, caplog, line):
    labels = {"a.txt": f"{LINE}\n\n{line}\n"}
    with pytest.raises(DataError, match=r"a\.txt, line 3"):
        build(tmp_path, labels)
    assert len(build(tmp_path, labels, ignore_invalid_labels=True).annotations.boxes) == 1
    assert "a.txt, line 3" in caplog.text


def test_files_pair_by_whole_stem_in_any_case_and_at_any_depth(tmp_path, caplog):
    images = ["a.1.JPG", "a.2.png", "B.jpg", "c.jpg", "sub/a.1.jpg"]
    names = ["a.1.txt", "a.2.TXT", "b.txt", "c.jpg.txt", "sub/a.1.txt", "stray.txt"]
    dataset = build(tmp_path, {n: f"{LINE}\n" * (i + 1) for i, n in enumerate(names)}, images)
    counts = dataset.annotations.counts().tolist()
    assert {dataset.images.name(i): count for i, count in enumerate(counts)} == {
        image: i + 1 for i, image in enumerate(images)
    }
    assert "1 label files without an image (stray.txt)" in caplog.text


@pytest.mark.parametrize("name", ["other.txt", "a.xml", "train/a.txt"])
def test_misplaced_labels_are_not_taken_for_background(tmp_path, name):
    with pytest.raises(DataError, match=r"(?s)is named like an image.*labels/<name>.txt"):
        build(tmp_path, {name: LINE})


def test_classes_can_be_ignored_or_picked(tmp_path):
    labels = {"a.txt": f"0 .1 .1 .1 .1\n{LINE}"}
    for option in ({"class_ids_to_ignore": [0]}, {"class_inclusion_list": ["dog"]}):
        table = build(tmp_path, labels, **option).annotations
        assert (table.class_names, table.classes.tolist()) == (("dog",), [0])
        assert table.boxes.tolist() == [BOX]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("classes.txt", "cat\r\ndog\r\n\r\n"),
        ("../data.yaml", "nc: 2\nnames: [cat, dog]"),
        ("../data.yaml", "names:\n  1: dog\n  0: cat"),
    ],
)
def test_class_names_are_found_beside_the_labels(tmp_path, name, text):
    with pytest.raises(ConfigError, match="classes"):
        build(tmp_path, {"a.txt": LINE}, classes=None)
    assert build(tmp_path, {name: text}, classes=None).classes == ("cat", "dog")


@pytest.mark.parametrize(("name", "text"), [("a.txt", "a\n\nb"), ("a.yaml", "names: {1: a}")])
def test_a_gap_in_the_class_names_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(DataError, match=name):
        read_class_names(str(tmp_path / name))


@pytest.mark.parametrize(
    ("root", "images", "labels", "classes"),
    [
        ("yolo", "images", "labels", range(80)),
        ("yolo", "images", "polygon_labels", range(91)),
        ("roboflow_darknet", "valid", "valid", None),
    ],
)
def test_real_labels_give_a_box_for_each_line(real_data, root, images, labels, classes):
    root = real_data / root
    dataset = YoloDarknetFormatDetectionDataset(root, images, labels, classes and list(classes))
    expected = []
    for path in sorted((root / labels).glob("*.txt")):
        for line in path.read_text().splitlines():
            points = np.array(line.split()[1:], float).reshape(-1, 2)
            if len(points) == 2:
                points = points[0] + [[-0.5], [0.5]] * points[1]
            expected.append([*points.min(axis=0), *points.max(axis=0)])
    np.testing.assert_allclose(dataset.annotations.boxes, np.clip(expected, 0, 1), atol=1e-6)

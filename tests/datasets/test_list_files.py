import csv
import io
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata import DataError, ImageNetDataset, get_image_list
from ppdata.datasets.faces import FaceEvalDataset
from ppdata.datasets.files import FileList
from ppdata.datasets.lists import CustomLabelDataset, MultiLabelDataset
from ppdata.datasets.retrieval import LogoDataset, VeriWild
from tests.support import list_loader

words = st.text("abz019_-é猫(#", min_size=1, max_size=4).filter(lambda word: word[0] != "#")
segments = st.lists(words, min_size=1, max_size=3).map(" ".join)
names = st.builds(
    lambda parts, suffix: "/".join(parts) + suffix,
    st.lists(segments, min_size=1, max_size=3),
    st.sampled_from([".jpg", ".JPEG", ".png"]),
)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("lists")


def read(root, text, kind=ImageNetDataset, encoding="utf-8", **params):
    (root / "list.txt").write_bytes(text.encode(encoding))
    dataset = kind(root, root / "list.txt", **params)
    return [os.path.relpath(path, root) for path in dataset.images], dataset.labels.tolist()


@given(
    st.lists(st.tuples(names, st.integers(-1, 10**6)), min_size=1, max_size=6),
    st.sampled_from([" ", "\t", "   ", " \t ", ",", ", ", ";", "|", "\xa0", "\u3000"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n", " \n", "\n# a remark\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["{}", '"{}"', "'{}'"]),
    st.sampled_from(["/", "\\"]),
    st.booleans(),
)
def test_any_spelling_gives_the_clean_list(root, rows, gap, end, encoding, quote, slash, header):
    lines = [f"{quote.format(name.replace('/', slash))}{gap}{label}" for name, label in rows]
    text = end.join([f"image{gap}label"] * header + lines)
    assert read(root, text, encoding=encoding) == tuple(map(list, zip(*rows, strict=True)))


@given(
    st.lists(st.tuples(st.text('ab ,;"1', max_size=5), st.integers(0, 99)), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_what_the_csv_module_writes_is_read_back(root, rows, delimiter, quoting):
    rows = [(f"x{stem}.jpg", label) for stem, label in rows]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("file", "label"), *rows])
    assert read(root, text.getvalue()) == tuple(map(list, zip(*rows, strict=True)))


@given(
    st.lists(st.sampled_from([*"a1 ,;\t\"'#-.\\/\0[", ".jpg"]), max_size=9).map("".join),
    st.sampled_from([ImageNetDataset, MultiLabelDataset, VeriWild, CustomLabelDataset]),
)
def test_a_line_is_a_sample_a_remark_or_an_error_with_its_number(root, line, kind):
    try:
        found = read(root, f"a.jpg 1\n{line}\nb.jpg 2\n" + "c.jpg 3\n" * 9, kind)[0]
    except DataError as error:
        assert "line 2" in str(error) or "\0" in line  # noqa: PT017
    else:
        is_skipped = line.strip().startswith("#") or not line.strip(',;" \t')
        assert len(found) == 12 or is_skipped


@pytest.mark.parametrize(
    ("listed", "encoding"),
    [
        (["猫.jpg"], "gbk"),
        (["a.jpg", "狗/1.jpg"], "gbk"),
        (["élan.jpg"], "cp1252"),
        (["café.jpg", "Müller.jpg"], "cp1252"),
        (["猫.jpg", "é.jpg"], "utf-8"),
        (["猫.jpg"], "utf-16-le"),
    ],
)
def test_a_short_list_is_decoded_so_that_its_files_exist(tmp_path, listed, encoding):
    for name in listed:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert read(tmp_path, "".join(f"{name} 0\n" for name in listed), encoding=encoding)[0] == listed


@pytest.mark.parametrize(
    ("line", "delimiter", "name"),
    [
        ("a.jpg 3 a remark", None, "a.jpg"),
        ("a.jpg 3 mask.png", None, "a.jpg"),
        ("a.jpg 3 7", None, "a.jpg"),
        ("a.jpg 3 10,20,30,40", None, "a.jpg"),
        ("a.jpg copy.jpg 3", None, "a.jpg copy.jpg"),
        ("no suffix\t3", None, "no suffix"),
        ("plain 3", None, "plain"),
        ("#1.jpg 3", None, "#1.jpg"),
        ("it's.jpg 3.0", None, "it's.jpg"),
        ('"a b.jpg 3"', None, "a b.jpg"),
        ("a.jpg,3,7", ",", "a.jpg"),
        ("a b::3", "::", "a b"),
        ("a.jpg 3", "\t", "a.jpg"),
    ],
)
def test_odd_lines_are_read(root, line, delimiter, name):
    assert read(root, line, delimiter=delimiter) == ([name], [3])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no samples"),
        ("image,label\n", "no samples"),
        ("a.jpg 1\n\nb.jpg\n", "line 3: expected a file name and a label"),
        ("a.jpg cat\nb.jpg 1", "line 1: the label 'cat'"),
        ("a.jpg 1.5", "line 1: the label '1.5'"),
        ("a.jpg 1.000", "line 1: the label '1.000'"),
        ("a.jpg,,1", "line 1"),
        ("a.jpg\t1,0,1", "line 1: several numbers"),
        ("a.jpg 1, 0, 1", "line 1: several numbers"),
        ('"a.jpg","1","0"', "line 1: several numbers"),
        ("1 a.jpg", "line 1"),
        ("a.jpg 1\nimage label\n", "line 2"),
        ("image camera label\na.jpg 1 2", "line 1: the label must be in column 2"),
        ("image\tid\tlabel\na.jpg\t1\t2", "line 1: the label must be in column 2"),
        (f"a.jpg {10**19}", "line 1"),
    ],
)
def test_a_wrong_or_ambiguous_list_is_an_error_with_its_line(root, text, message):
    with pytest.raises(DataError, match=rf"list\.txt.*{message}"):
        read(root, text)


def test_a_first_line_that_names_a_file_is_no_header(tmp_path):
    (tmp_path / "cat").touch()
    with pytest.raises(DataError, match="line 1"):
        read(tmp_path, "cat\ndog 1\n")


@given(
    st.integers(1, 5).flatmap(
        lambda width: st.lists(
            st.tuples(names, st.lists(st.integers(-1, 12), min_size=width, max_size=width)),
            min_size=1,
            max_size=4,
        )
    ),
    st.sampled_from(["{}\t{}", "{} {}", "{},{}", '{},"{}"', '{};"{}"', '{},"[{}]"']),
    st.sampled_from([",", ", ", " "]),
)
def test_any_spelling_gives_the_clean_multi_label_list(root, rows, layout, comma):
    text = "\n".join(layout.format(name, comma.join(map(str, flags))) for name, flags in rows)
    assert read(root, text, MultiLabelDataset) == tuple(map(list, zip(*rows, strict=True)))


@pytest.mark.parametrize(
    "line",
    ["b.jpg\t1,0", "b.jpg\t1,,0", "b.jpg", "b.jpg;0,5;1", "b.jpg\t1,0.5,0", "b.jpg\t1,0,99999"],
)
def test_a_wrong_multi_label_line_is_an_error(root, line):
    with pytest.raises(DataError, match="line 2"):
        read(root, f"a.jpg\t1,0,1\n{line}", MultiLabelDataset)


def test_cameras_are_on_all_lines_or_on_none(root):
    with pytest.raises(DataError, match="line 2"):
        read(root, "a.jpg 1 2\nb.jpg 1", VeriWild)


@pytest.mark.parametrize("gap", "\t,; ")
def test_logo_lists_count_labels_from_one(root, gap):
    rows = [
        "image_id label brand name",
        "7 1 acme a.jpg",
        "image_id label brand name",
        "8 3 x b.jpg",
    ]
    assert read(root, "\n".join(rows).replace(" ", gap), LogoDataset) == (
        ["a.jpg", "b.jpg"],
        [0, 2],
    )


@given(names, names, st.integers(0, 1), st.sampled_from([" ", "\t", ",", ", ", ";"]))
def test_pairs_are_split_after_the_first_name(root, left, right, flag, gap):
    text = gap.join(["left", "right", "label\n" + left, right, str(flag)])
    (root / "pairs.txt").write_text(text, "utf-8")
    dataset = FaceEvalDataset(root, root / "pairs.txt")
    assert [files.name(0) for files in dataset.file_lists()] == [left, right]
    assert dataset.labels.tolist() == [flag]


def test_a_list_of_names_alone_may_have_a_header_and_spaces(root):
    text = 'filename\na b.jpg\n"c.jpg"\nd.jpg 3\n'
    assert read(root, text, CustomLabelDataset)[0] == ["a b.jpg", "c.jpg", "d.jpg"]
    assert get_image_list(root, root / "list.txt") == [
        str(root / name) for name in ("a b.jpg", "c.jpg", "d.jpg")
    ]


def test_missing_files_are_counted_at_build(tmp_path):
    (tmp_path / "A.jpg").touch()
    (tmp_path / "list.txt").write_text("A.jpg 0\n./A.jpg 0\nb.jpg 0\nc/d.jpg 1\n")
    with pytest.raises(DataError, match=r"2 of 4 listed files are missing, such as .*b\.jpg"):
        list_loader(tmp_path)
    assert len(list_loader(tmp_path, check_files=False).dataset) == 4


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems find these files")
@pytest.mark.parametrize(("name", "cause"), [("É.jpg", "letter case"), ("e\u0301.jpg", "accents")])
def test_a_nearly_right_name_is_explained(tmp_path, name, cause):
    (tmp_path / "é.jpg").touch()
    with pytest.raises(DataError, match=cause):
        FileList(str(tmp_path), [name]).check_exist()


def test_a_label_outside_the_classes_is_named_with_its_line(root):
    (root / "list.txt").write_text("image label\na.jpg 0\n\nb.jpg 5\n")
    with pytest.raises(DataError, match=r"b\.jpg \(.*list\.txt, line 4\)"):
        ImageNetDataset(root, root / "list.txt").check_labels(5)


@given(st.lists(st.builds("{}{}".format, st.sampled_from(["/", "/a/", "/a//"]), names), max_size=4))
def test_packed_paths_stay_the_same_paths(paths):
    assert [*map(os.path.normpath, FileList.of(paths))] == [*map(os.path.normpath, paths)]


def test_a_long_list_is_packed_in_order():
    listed = [f"é/{number}.jpg" for number in range(10_000)]
    files = FileList("/data", listed)
    assert list(files.names()) == listed
    assert files == [f"/data/{name}" for name in listed]

import hashlib
import io
import re
import tarfile
from concurrent.futures import ThreadPoolExecutor

import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata import ConfigError, DataError
from ppdata.datasets import download, voc_download
from ppdata.datasets.voc import PascalVOCDetectionDataset, PascalVOCUnifiedDetectionTrainDataset
from ppdata.datasets.voc_xml import VOC_CLASSES, read_voc_ids, read_voc_xml
from tests.support import encode, photo

SIZE = "<size><width>64</width><height>48</height></size>"


def bndbox(box):
    corners = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    return f"<bndbox>{''.join(f'<{tag}> {value} </{tag}>' for tag, value in corners)}</bndbox>"


def thing(name="cat", box=(2, 3, 20, 30), more=""):
    return f"<object>{more}<name>{name}</name>{bndbox(box)}</object>"


def xml(*parts):
    return f"<annotation>{''.join(parts)}</annotation>"


def devkit(year, splits):
    files = {}
    for split, ids in splits.items():
        files[f"ImageSets/Main/{split}.txt"] = "\n".join(ids).encode()
        for id_ in ids:
            files[f"JPEGImages/{id_}.jpg"] = encode(photo())
            files[f"Annotations/{id_}.xml"] = xml(SIZE, thing()).encode()
    return {f"VOCdevkit/VOC{year}/{name}": data for name, data in files.items()}


def write(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return str(root / name)


@given(
    objects=st.lists(
        st.tuples(
            st.sampled_from(["cat", "traffic light", "安全帽"]),
            st.lists(st.integers(0, 999) | st.floats(0, 999), min_size=4, max_size=4).map(sorted),
            st.sampled_from([None, "", "0", "1", "True"]),
        ),
        max_size=4,
    ),
    size=st.sampled_from([SIZE, "", "<size><width>0</width><height>0</height></size>"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_objects_are_read_without_their_parts(tmp_path_factory, objects, size, encoding):
    part = f"<part><name>head</name>{bndbox((1, 1, 2, 2))}</part>"
    things = (
        thing(name, box, part + ("" if flag is None else f"<difficult>{flag}</difficult>"))
        for name, box, flag in objects
    )
    text = f'\n<?xml version="1.0" encoding="UTF-8"?>{xml(size, *things)}'
    read = read_voc_xml(write(tmp_path_factory.getbasetemp(), {"a.xml": text.encode(encoding)}))
    assert read.size == ((64, 48) if size == SIZE else None)
    assert read.objects == [(name, tuple(box), f in ("1", "True")) for name, box, f in objects]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n<annotation>\n<object></annotation>", "line 3: not valid XML"),
        (xml(thing(), thing(box=(1, 2, "nan", 4))), "object 2: .*<xmax>"),
        (xml(thing(box=(1, 2, "1,234", 4))), "object 1: .*'1,234'"),
        (xml("<object><name>cat</name></object>"), "one <bndbox>"),
        (xml(thing(more="<difficult>maybe</difficult>")), "<difficult>"),
        ("<annotations><image/></annotations>", "expected <annotation>"),
        ('<!DOCTYPE a [<!ENTITY b "cat">]>' + xml(thing("&b;")), "entities"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, message):
    with pytest.raises(DataError, match=rf"a\.xml.*{message}"):
        read_voc_xml(write(tmp_path, {"a.xml": text}))


def test_ids_are_read_once_whatever_follows_them(tmp_path):
    path = write(tmp_path, {"a.txt": "001 -1\r\n\r\nmy photo.2\nc.JPG\n001  1\n"})
    assert read_voc_ids(path) == ["001", "my photo.2", "c"]


def test_own_data_needs_no_lists_and_keeps_difficult_flags(tmp_path, caplog):
    objects = thing("Helmet", more="<difficult>1</difficult>"), thing("vest"), thing("helmit")
    images = {f"JPEGImages/{name}": encode(photo()) for name in ("a.JPG", "b.png", "c.jpg")}
    write(tmp_path, images | {"Annotations/a.xml": xml(*objects), "Annotations/b.XML": xml()})
    with pytest.raises(ConfigError, match=r"all_classes_list.*Helmet"):
        PascalVOCDetectionDataset(tmp_path)
    dataset = PascalVOCDetectionDataset(
        tmp_path, all_classes_list=["vest", "helmet"], with_crowd=True
    )
    table = dataset.annotations
    assert len(dataset) == 2
    assert (table.classes.tolist(), table.difficult.tolist()) == ([1, 0], [True, False])
    assert re.search(r"1 objects .*\(helmit\), 1 images .*\(c.jpg\)", caplog.text)


def test_07_and_12_are_joined_and_share_max_num_samples(tmp_path):
    write(tmp_path, devkit(2007, {"train": "ab", "val": "cd", "test": "e"}))
    write(tmp_path, devkit(2012, {"train": "fg", "val": "hi"}))
    for limit, ids in ((None, "abcdfghi"), (5, "abcfh"), (2, "ac")):
        dataset = PascalVOCUnifiedDetectionTrainDataset(tmp_path, max_num_samples=limit)
        assert "".join(dataset.annotations.image_ids) == ids
        assert not dataset.images.missing()
    assert len(PascalVOCDetectionDataset(tmp_path, "images/test2007/")) == 1


def test_a_listed_id_must_have_its_files(tmp_path):
    write(tmp_path, devkit(2007, {"test": "ab"}))
    (tmp_path / "VOCdevkit/VOC2007/Annotations/b.xml").unlink()
    with pytest.raises(DataError, match=r"1 of 2 XML files are missing .*\(b\)"):
        PascalVOCDetectionDataset(tmp_path, "images/test2007")


def test_the_converted_layout_is_read_under_any_root(tmp_path):
    root = tmp_path / "images"
    write(root, {f"images/test2007/{name}.jpg": encode(photo()) for name in "ab"})
    write(root, {"labels/test2007/a.txt": "2.0 3.0 20.0 30.0 7\n", "labels/test2007/b.txt": ""})
    table = PascalVOCDetectionDataset(root, "images/test2007").annotations
    assert (table.boxes.tolist(), table.classes.tolist()) == ([[2, 3, 20, 30]], [7])
    write(root, {"labels/test2007/b.txt": "0 0.2 0.2 0.5 1"})
    with pytest.raises(DataError, match=r"b\.txt, line 1"):
        PascalVOCDetectionDataset(root, "images/test2007")


def test_a_missing_folder_shows_the_layout(tmp_path):
    with pytest.raises(DataError, match=r"VOCdevkit/VOC2007/ImageSets/Main/test\.txt"):
        PascalVOCDetectionDataset(tmp_path / "absent", "images/test2007/")


@pytest.fixture
def serve(monkeypatch):
    """Makes an archive of these files, and a link, what a download of VOC 2007's test set gives."""

    def serve(files):
        archive, requests = io.BytesIO(), []
        with tarfile.open(fileobj=archive, mode="w") as tar:
            link = tarfile.TarInfo("VOCdevkit/link")
            link.type, link.linkname = tarfile.SYMTYPE, "../.."
            tar.addfile(link)
            for name, data in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))

        def urlopen(url, timeout):
            requests.append(url)
            return io.BytesIO(archive.getvalue())

        md5 = hashlib.md5(archive.getvalue()).hexdigest()
        monkeypatch.setitem(voc_download.ARCHIVES, ("2007", "test"), ("test.tar", md5))
        monkeypatch.setattr(download, "urlopen", urlopen)
        return requests

    return serve


def test_ranks_download_once_between_them(tmp_path, serve):
    requests = serve(devkit(2007, {"test": "abc"}))

    def build(_):
        return len(PascalVOCDetectionDataset(tmp_path / "voc", "images/test2007", download=True))

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(build, range(4))) == [3] * 4
    assert len(requests) == 1


def test_unpacking_stays_inside_its_folder(tmp_path, serve):
    for number, name in enumerate(["VOCdevkit/../../escaped", str(tmp_path / "escaped")]):
        serve({name: b"x"})
        with pytest.raises(DataError, match="outside VOCdevkit"):
            voc_download.fetch_voc(str(tmp_path / str(number)), "2007", "test")
    serve({"VOCdevkit/link/escaped": b"x"})
    voc_download.fetch_voc(str(tmp_path / "linked"), "2007", "test")
    assert not (tmp_path / "escaped").exists()


def test_real_files_agree_with_their_text_and_images(real_data):
    dataset = PascalVOCDetectionDataset(real_data / "voc", split="val", with_crowd=True)
    table = dataset.annotations
    assert len(dataset) > 30
    for index, id_ in enumerate(table.image_ids):
        text = (real_data / f"voc/Annotations/{id_}.xml").read_text()
        text, rows = re.sub(r"(?s)<part>.*?</part>", "", text), table.rows(index)
        for column, tag in enumerate(("xmin", "ymin", "xmax", "ymax")):
            values = re.findall(f"<{tag}>(.*)</{tag}>", text)
            assert table.boxes[rows, column].tolist() == pytest.approx(list(map(float, values)))
        assert [VOC_CLASSES[n] for n in table.classes[rows]] == re.findall("<name>(.*)</", text)
        assert table.difficult[rows].sum() == text.count("<difficult>1")
        with PIL.Image.open(dataset.images[index]) as image:
            assert tuple(table.sizes[index]) == image.size

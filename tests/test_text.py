import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata.errors import DataError
from ppdata.text import MAX_LINE_LENGTH, read_lines, read_text

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("text") / "file.txt"


@given(
    st.lists(st.text("ab 1\té猫狗ßя😀", max_size=6), min_size=1, max_size=8),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(UNICODE),
)
def test_lines_keep_their_text_and_numbers(path, words, line_end, encoding):
    lines = [f"{word}.jpg 1" if word.strip() else word for word in ["first", *words]]
    path.write_bytes(line_end.join(lines).encode(encoding))
    expected = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    assert list(read_lines(path, 1000)) == expected


@pytest.mark.parametrize("encoding", [*UNICODE, "gbk"])
def test_one_chinese_name_is_found_deep_in_a_long_file(path, encoding):
    lines = [f"train/{number}.jpg 1" for number in range(20_000)]
    lines[15_000] = "训练/图片.jpg 2"
    path.write_bytes("\r\n".join(lines).encode(encoding))
    assert list(read_lines(path, 1 << 22)) == list(enumerate(lines, 1))


@pytest.mark.parametrize(
    ("text", "encoding"), [("猫.jpg", "gbk"), ("élan.jpg", "cp1252"), ("è.jpg", "utf-8")]
)
def test_a_recognised_line_settles_an_ambiguous_encoding(path, text, encoding):
    path.write_bytes(text.encode(encoding))
    assert list(read_lines(path, 100, text.__eq__)) == [(1, text)]


@pytest.mark.parametrize("encoding", [*UNICODE, "gbk"])
def test_text_comes_without_its_byte_order_mark(path, encoding):
    text = "# 训练配置\nepochs: 1\n"
    path.write_bytes(text.encode(encoding))
    assert read_text(path, 1000) == text


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
@pytest.mark.parametrize("shift", range(3))
def test_one_very_long_line_is_not_judged_by_half_a_character(path, encoding, shift):
    text = " " * shift + '"训练图片的名字",' * 30_000
    path.write_bytes(text.encode(encoding))
    assert read_text(path, 1 << 20) == text


def test_joined_files_lose_their_inner_byte_order_marks(path):
    path.write_bytes("a\n".encode("utf-8-sig") + "b\n".encode("utf-8-sig"))
    assert list(read_lines(path, 100)) == [(1, "a"), (2, "b")]


def test_a_change_of_encoding_far_into_a_file_is_an_error(path):
    path.write_bytes("图片.jpg 1\n".encode() * 30_000 + "狗.jpg 2\n".encode("gbk"))
    with pytest.raises(DataError, match="save it as UTF-8"):
        list(read_lines(path, 1 << 20))


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_a_pipe_is_read_like_a_file():
    reader, writer = os.pipe()
    os.write(writer, b"a: 1\n")
    os.close(writer)
    assert read_text(f"/dev/fd/{reader}", 100) == "a: 1\n"
    os.close(reader)


def test_oversized_input_is_refused_with_its_limit(path):
    path.write_text("a\n" + "b" * (2 * MAX_LINE_LENGTH))
    with pytest.raises(DataError, match="limit of 1,000 bytes"):
        read_text(path, 1000)
    with pytest.raises(DataError, match="line 2: longer than the limit"):
        list(read_lines(path, 1 << 30))


def test_an_unreadable_file_is_named(tmp_path):
    for name in (tmp_path, tmp_path / "absent.txt"):
        with pytest.raises(DataError, match=f"cannot read .*{name.name}"):
            read_text(name, 100)

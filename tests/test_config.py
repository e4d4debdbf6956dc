import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ppdata import ConfigError, load_config

TEXT = """\
# 用于图像分类的训练配置
Global:
  epochs: &epochs 3
  epsilon: 1e-6
  checkpoints: None
  output_dir: ./输出/模型
shared: &shared {size: 224}
ops:
  - Crop: *shared
  - Normalize: {scale: 1.0/255.0}
"""
EXPECTED = {
    "Global": {"epochs": 3, "epsilon": 1e-6, "checkpoints": None, "output_dir": "./输出/模型"},
    "shared": {"size": 224},
    "ops": [{"Crop": {"size": 224}}, {"Normalize": {"scale": "1.0/255.0"}}],
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "config.yaml"
    path.write_text(TEXT, "utf-8")
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_config_reads_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    (tmp_path / "c.yaml").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    assert load_config(tmp_path / "c.yaml") == EXPECTED


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("True", True),
        ("false", False),
        ("null", None),
        ("None", None),
        ("1e-6", 1e-6),
        ("1/255", 1 / 255),
        ("[1,2]", [1, 2]),
        ("[a, b]", ["a", "b"]),
        ("{top: 1}", {"top": 1}),
        ("gpu", "gpu"),
        ("dir", "dir"),
        ("./a/b", "./a/b"),
        ("2024-10-12", "2024-10-12"),
        ("2024_10_12", "2024_10_12"),
        ("lr=0.1", "lr=0.1"),
        ("__import__('os').getcwd()", "__import__('os').getcwd()"),
    ],
)
def test_an_override_is_a_value_and_never_code(path, text, value):
    result = load_config(path, [f"Global.epochs={text}"])["Global"]["epochs"]
    assert (result, type(result)) == (value, type(value))


@given(st.recursive(st.integers() | st.booleans() | st.floats(-1e9, 1e9), st.lists, max_leaves=5))
def test_an_override_reads_back_what_python_prints(path, value):
    assert load_config(path, [f"New.key={value!r}"])["New"]["key"] == value


@given(st.text(max_size=20))
def test_any_override_text_gives_a_config_or_a_config_error(path, text):
    try:
        config = load_config(path, [f"Global.epochs={text}"])
    except ConfigError:
        return
    assert config["shared"] == {"size": 224}


def test_an_override_changes_one_place_and_not_its_aliases(path):
    config = load_config(path, ["ops.-2.Crop.size=192"])
    assert (config["ops"][0]["Crop"], config["shared"]) == ({"size": 192}, {"size": 224})


def test_an_override_that_adds_a_key_says_so(path, caplog):
    load_config(path, ["Global.epoch=5"])
    assert "did you mean 'epochs'" in caplog.text


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("ops.2.size=1", "list of 2"),
        ("ops.Crop=1", "list of 2"),
        ("Global.checkpoints.x=1", "has no keys"),
        ("Global.epochs", "should look like"),
    ],
)
def test_a_bad_override_is_explained(path, override, message):
    with pytest.raises(ConfigError, match=message):
        load_config(path, [override])


def alias_bomb():
    return "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb:\n\tc: 2\n", "c.yaml, line 3: not valid YAML"),
        ("a: !!python/object/apply:os.getcwd []\n", "not valid YAML"),
        ("", "expected sections"),
        ("a: " + "[" * 5000 + "]" * 5000, "nested deeper"),
        (alias_bomb(), "aliases expanded"),
        ("a: &a [*a]", "aliases expanded"),
        ("#" * (2 << 20), "larger than the limit"),
    ],
    ids=["tab", "tag", "empty", "deep", "aliases", "cycle", "large"],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        load_config(tmp_path / "c.yaml")


def test_paddleclas_reads_its_configs_as_we_do(paddleclas):
    from ppcls.utils.config import parse_config

    from ppdata.config import plain_copy

    paths = sorted((paddleclas / "ppcls/configs").rglob("*.yaml"))[::10]
    assert paths
    for path in paths:
        assert yaml.dump(load_config(path)) == yaml.dump(plain_copy(parse_config(str(path)))), path

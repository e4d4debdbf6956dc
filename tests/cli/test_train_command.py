import subprocess
import sys
from pathlib import Path

import pytest

from ppdata.cli import main

ROOT = Path(__file__).parents[2]
QUICKSTART = str(ROOT / "configs/quickstart.yaml")


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


@pytest.fixture
def configs_trained(monkeypatch, tmp_path):
    configs = []
    monkeypatch.setattr(sys.modules["ppdata.cli.train"], "run_trainer", configs.append)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)
    return configs


def exit_of(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["train", "-c", QUICKSTART, *arguments])
    return stopped.value.code


def test_help_works_from_any_folder_without_importing_paddle(tmp_path):
    result = python("-X", "importtime", ROOT / "tools/train.py", "--help", cwd=tmp_path)
    assert result.returncode == 0
    assert "override" in result.stdout
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "ppdata.train.models" in imported
    assert "paddle" not in imported


def test_a_wrong_config_exits_with_its_reason_and_no_traceback(tmp_path):
    override = "Optimizer.name=Lion"
    result = python(ROOT / "tools/train.py", "-c", QUICKSTART, "-o", override, cwd=tmp_path)
    assert result.returncode == 1
    assert "Optimizer.name: 'Lion' is not supported" in result.stderr
    assert "Traceback" not in result.stderr


def test_overrides_apply_in_order(configs_trained):
    assert exit_of("-o", "Global.epochs=5", "-o", "Global.epochs=7") == 0
    assert configs_trained[0]["Global"]["epochs"] == 7


@pytest.mark.usefixtures("configs_trained")
@pytest.mark.parametrize(
    ("file", "argument"), [("by_name.py", "by_name"), ("sub/by_path.py", "sub/by_path.py")]
)
def test_import_takes_a_module_of_the_working_folder_or_a_file(file, argument, capsys):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text("print('registered')")
    assert exit_of("--import", argument) == 0
    assert capsys.readouterr().out == "registered\n"


@pytest.mark.usefixtures("configs_trained")
def test_a_missing_module_is_told_apart_from_a_module_that_misses_an_import():
    assert "no module 'absent.models'" in exit_of("--import", "absent.models")
    Path("needs_more.py").write_text("import absent")
    with pytest.raises(ModuleNotFoundError, match="absent"):
        exit_of("--import", "needs_more")


@pytest.mark.usefixtures("configs_trained")
def test_the_paddleclas_engine_says_how_to_make_it_importable(monkeypatch):
    monkeypatch.setattr("ppdata.train.paddleclas_engine.patch_paddleclas", lambda: None)
    monkeypatch.setitem(sys.modules, "ppcls.engine.engine", None)
    assert "PYTHONPATH" in exit_of("--engine", "paddleclas")


@pytest.mark.parametrize("override", ["Arch.name=SwinTransformer", "Loss.Train=[{TripletLoss: }]"])
def test_an_unknown_model_or_loss_points_to_the_paddleclas_engine(override):
    assert "--engine paddleclas" in exit_of("-o", override)

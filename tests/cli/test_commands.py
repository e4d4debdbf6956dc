"""What all commands share: recipes, failures, and doing without Paddle."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ppdata import list_recipes
from tests.support import ROOT, list_config, write_photos


def python(code, cwd):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, "-c", code], cwd=cwd, env=os.environ | {"PYTHONPATH": str(ROOT)}, **pipes
    )


def test_a_printed_recipe_is_a_config_that_gives_the_same_report(run, tmp_path):
    write_photos(tmp_path / "photos/cats", 3)
    assert run("recipes").out.split() == run("recipes", "--json").json == list_recipes()
    overrides = "-o", "dataset_params.root=photos", "-o", "dataset_params.crop_size=32"
    overrides += "-o", "DataLoader.Eval.sampler.batch_size=2"
    printed = yaml.safe_load(run("recipes", "imagenet_val", *overrides).out)
    section = printed["DataLoader"]["Eval"]
    assert {"CenterCrop": {"size": 32}} in section["dataset"]["transforms"]
    assert section["sampler"]["batch_size"] == 2
    report = run("check", "--recipe", "imagenet_val", *overrides, "--json").json
    assert report["sections"][0]["samples"] == 3
    assert run("check", printed, "--json").json == report
    assert run("preview", "--recipe", "imagenet_val", *overrides).code == 0
    assert (
        run("bench", "--recipe", "imagenet_val", *overrides, "--workers", 0, "--seconds", 0).code
        == 0
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check", "either -c"),
        ("check -c absent.yaml --json", "cannot read absent.yaml"),
        ("check -c good.yaml -o nonsense", "should look like"),
        ("check -c good.yaml -o DataLoader=3", "expected a mapping"),
        ("check -c good.yaml -o Arch.class_num=many", "class_num"),
        ("check -c good.yaml -o DataLoader.Train=3", "DataLoader.Train: expected a mapping"),
        ("check -c good.yaml --import ./own", "a module's name or a .py file"),
        ("check -c good.yaml --import absent/json.py", "no file"),
        ("check -c good.yaml -s Tran", "did you mean 'Train'"),
        ("check -c good.yaml --clean good.yaml/lists", "cannot make the folder"),
        ("check --recipe imagenet_vall", "did you mean 'imagenet_val'"),
        ("check --recipe imagenet_val --recipe cifar10_val", "second recipe"),
        ("preview -c good.yaml --out a.jpg", ".png"),
        ("preview -c good.yaml --index 22", "0 to 21"),
        ("preview -c good.yaml --font good.yaml", "font"),
        ("preview -c good.yaml --labels good.yaml", "line 1"),
        ("preview -c good.yaml -o Global.seed=x", "seed"),
        ("preview -c good.yaml -o DataLoader.Train.dataset.image_root=.", "Train: 22 of 22"),
        ("bench -c good.yaml -o DataLoader.Train.loader.num_workers=all", "num_workers"),
        (
            "bench -c good.yaml --workers 0 -o DataLoader.Train.sampler.batch_size=99 "
            "-o DataLoader.Train.sampler.drop_last=true",
            "gives no batch",
        ),
        ("split absent", "not a folder"),
        ("init .", "no images"),
        ("recipes imagenet_val -o dataset_params=3", "dataset_params"),
    ],
)
def test_a_mistake_gives_a_message_and_no_traceback(run, photos, arguments, message):
    Path("good.yaml").write_text(yaml.safe_dump({"DataLoader": list_config(photos)}))
    outcome = run(*arguments.split())
    assert outcome.code != 0
    assert message in outcome.err
    assert outcome.out == ""


def test_no_command_but_train_needs_paddle(tmp_path):
    for name in "ab":
        write_photos(tmp_path / "photos" / name, 5)
    process = python(
        "import sys; from ppdata.cli import app\n"
        "for line in ('init photos', 'split photos --force', 'check -c config.yaml -s Eval',\n"
        "    'preview -c config.yaml', 'bench -c config.yaml --seconds 0', 'recipes'):\n"
        "    assert not app(line.split(), standalone_mode=False)\n"
        "assert 'paddle' not in sys.modules",
        tmp_path,
    )
    errors = process.communicate(timeout=200)[1]
    assert process.returncode == 0, errors


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_ends_a_check_quietly(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "DataLoader: {Eval: {dataset: {name: Slow}, sampler: {batch_size: 1}}}"
    )
    process = python(
        "import signal, time, ppdata, ppdata.cli\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "@ppdata.register_dataset\n"
        "class Slow:\n"
        "    def __len__(self): return 9\n"
        "    def __getitem__(self, index): print('reading', flush=True); time.sleep(99)\n"
        "ppdata.cli.main('check -c a.yaml --workers 1'.split())",
        tmp_path,
    )
    assert process.stderr.readline() == "reading\n"
    process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert "Traceback" not in errors


def test_each_imported_file_runs_once_whatever_its_name(run):
    files = ["a/own_ops.py", "b/own_ops.py", "c/json.py", "c/own.ops.py"]
    for file in files:
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).write_text(f"print({file!r})")
    outcome = run("recipes", *(f"--import={file}" for file in files * 2))
    assert outcome.err.split() == files


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_recipe_with_a_date_in_it_is_printed(run, options):
    outcome = run("recipes", "cifar10_val", "-o", "DataLoader.days=[2024-01-31]", *options)
    assert yaml.safe_load(outcome.out)["DataLoader"]["days"] == ["2024-01-31"]

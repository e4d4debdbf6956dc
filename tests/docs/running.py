"""How each kind of example runs, in the page's own process."""

import re
import subprocess
import sys
from pathlib import Path

import yaml

import ppdata

__all__ = ["run_python", "run_sh", "run_yaml"]

_FILE_NAME = re.compile(r"# (\w+\.(?:py|yaml))")


def _save_if_named(code):
    """A block whose first line is `# name.py` is also that file, for later commands."""
    if named := _FILE_NAME.match(code):
        Path(named[1]).write_text(code, encoding="utf-8")


def run_python(code):
    _save_if_named(code)
    exec(code, vars(sys.modules["__main__"]))


def run_sh(code):
    subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)


def run_yaml(code):
    """A `Train` section or its `dataset` gives a batch, and `Hooks` are built."""
    config = yaml.safe_load(code)
    if "Hooks" in config:
        assert all(map(ppdata.build_hook, config["Hooks"]))
        return
    section = config.get("Train") or config
    section["sampler"] = section.get("sampler", {}) | {"batch_size": 2}
    assert len(next(iter(ppdata.build_dataloader({"Train": section}, "Train", "numpy")))[0]) == 2

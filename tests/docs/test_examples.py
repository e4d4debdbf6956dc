"""Every example in the README and the docs runs, page by page, on generated files.

A page's blocks run in order: `python` in one namespace, `sh` in a shell, and `yaml` as a config
that gives a batch. A block that cannot run here says why after its language, as in `sh needs-gpu`.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.workspace import write_workspace
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*) *(.*)\n((?s:.*?))^```$", re.MULTILINE)
REASONS = {"needs-install", "needs-gpu", "needs-cluster", "needs-paddleclas", "needs-peers"}


def examples(page):
    blocks = FENCE.findall(page.read_text(encoding="utf-8"))
    assert {reason for _, reason, _ in blocks} <= REASONS | {""}
    return [(language, code) for language, reason, code in blocks if language and not reason]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return write_workspace(tmp_path_factory.mktemp("workspace"))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, workspace, tmp_path):
    folder = shutil.copytree(workspace, tmp_path / "workspace", symlinks=True)
    calls = [f"run_{language}({code!r})" for language, code in examples(page)]
    script = "\n".join(["from tests.docs.running import *", *calls])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT), "GLOO_SOCKET_IFNAME": "lo"}
    result = subprocess.run([sys.executable, "-c", script], cwd=folder, env=environment)
    assert result.returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    text = FENCE.sub("", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            anchors = {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}
            assert anchor in anchors, f"{file}#{anchor}"

import subprocess
import sys

from tests.support import ROOT


def test_the_reference_page_is_current():
    # In a new process, since other tests replace registered names.
    code = "from tools.make_reference import *; assert PAGE.read_text('utf-8') == render()"
    result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, f"run `python -m tools.make_reference`\n{result.stderr}"

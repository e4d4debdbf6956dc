import subprocess
import sys

import PIL.Image
import pytest

from tests.support import ROOT

ROUND_TRIP = """
import gzip, zlib
import scipy.io
assert zlib.decompress(zlib.compress(b"pixels")) == b"pixels"
assert gzip.decompress(gzip.compress(b"labels")) == b"labels"
"""


@pytest.mark.parametrize("order", ["paddle, ppdata", "ppdata, paddle"])
def test_compression_works_whichever_is_imported_first(order):
    """Paddle 2.6 alone would crash here."""
    result = subprocess.run([sys.executable, "-c", f"import {order}{ROUND_TRIP}"], cwd=ROOT)
    assert result.returncode == 0


def test_a_palette_png_decodes_or_names_the_order_that_works(tmp_path):
    """After Paddle 2.6, OpenCV would hang."""
    PIL.Image.new("P", (5, 4)).save(tmp_path / "a.png")
    decode = "print(ppdata.create_operators(['DecodeImage'])[0](sys.stdin.buffer.read()).shape)"
    command = [sys.executable, "-c", f"import sys, paddle, ppdata; {decode}"]
    data = (tmp_path / "a.png").read_bytes()
    result = subprocess.run(command, input=data, capture_output=True, cwd=ROOT, timeout=120)
    assert b"(4, 5, 3)" in result.stdout or b"above 'import paddle'" in result.stderr

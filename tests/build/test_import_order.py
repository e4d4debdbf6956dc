import subprocess
import sys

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

import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import write_photos

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

# A shell's background job ignores Ctrl-C, and so would the programs that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real photos and annotations."""
    if not os.environ.get("PPDATA_TEST_DATA"):
        pytest.skip("PPDATA_TEST_DATA is not set")
    return Path(os.environ["PPDATA_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def paddleclas():
    """The root of a PaddleClas checkout, from which `ppcls` can be imported."""
    if not os.environ.get("PADDLECLAS_ROOT"):
        pytest.skip("PADDLECLAS_ROOT is not set")
    root = Path(os.environ["PADDLECLAS_ROOT"]).resolve()
    sys.path.append(str(root))
    return root


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A folder of 22 small JPEGs in 4 classes, with `list.txt`. Do not change it."""
    return write_photos(tmp_path_factory.mktemp("photos"), 22)

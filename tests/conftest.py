import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real photos and annotations."""
    if not os.environ.get("PPDATA_TEST_DATA"):
        pytest.skip("PPDATA_TEST_DATA is not set")
    return Path(os.environ["PPDATA_TEST_DATA"]).resolve()

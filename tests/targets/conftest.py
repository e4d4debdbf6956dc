import pytest

from tests.targets.support import write_scenes


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A folder of 12 painted images with masks. Do not change it."""
    return write_scenes(tmp_path_factory.mktemp("scenes"))

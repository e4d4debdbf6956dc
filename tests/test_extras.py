import zlib

import pytest

from ppdata.errors import MissingDependencyError
from ppdata.extras import explain_missing_extra


def test_a_zlib_that_fails_during_an_import_names_the_order_that_works():
    with (
        pytest.raises(MissingDependencyError, match="above 'import paddle'"),
        explain_missing_extra(),
    ):
        zlib.decompress(b"as if it were broken")

"""Input past a limit is refused with ppdata's own error, within little memory and CPU time."""

import json
import re

import numpy as np
import pytest

from ppdata.image.decode import Encoded
from ppdata.image.headers import declared_size
from tests.faults.oversized import CASES
from tests.faults.support import linux_only, run_script
from tests.support import encode, photo

pytestmark = linux_only

# Each case has a fork of its own, since a limit on CPU time cannot be raised again.
RUN_CAPPED = """
    import json
    from ppdata.image.jit import load_kernels
    from tests.faults.oversized import CASES
    load_kernels()
    for number, (name, (run, _)) in enumerate(CASES.items()):
        if os.fork():
            os.wait()
            continue
        (folder := arguments[0] / str(number)).mkdir()
        os.chdir(folder)
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**29,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        try:
            run(folder / name.rpartition(", ")[2])
        except Exception as error:
            is_ours = any(kind.__name__ == "PpdataError" for kind in type(error).__mro__)
            growth = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) >> 10
            print(json.dumps([name, [is_ours, repr(error), growth]]), flush=True)
        os._exit(0)
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oversized")
    lines = run_script(RUN_CAPPED, folder).splitlines()
    assert not list(folder.rglob("ran"))
    return dict(map(json.loads, lines))


@pytest.mark.parametrize("name", CASES)
def test_it_is_refused_within_512_mb_and_10_seconds_of_cpu(outcomes, name):
    assert name in outcomes, "it was accepted, or its process was killed"
    is_ours, error, megabytes = outcomes[name]
    assert is_ours, error
    assert re.search(CASES[name][1], error), error
    assert megabytes < 320


@pytest.mark.parametrize("suffix", [".pam", ".pfm", ".hdr", ".ras", ".ppm", ".bmp", ".tiff"])
def test_the_size_that_is_checked_is_the_one_that_opencv_decodes(suffix):
    pixels = photo(77, 55)
    data = encode(pixels.astype(np.float32) if suffix in (".pfm", ".hdr") else pixels, suffix)
    assert declared_size(data) == Encoded(data).size == (77, 55)

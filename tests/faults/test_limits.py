"""Input past a limit is refused with ppdata's own error, within little memory and CPU time."""

import json
import pkgutil
import re

import numpy as np
import pytest

from ppdata.image.decode import Encoded
from ppdata.image.headers import declared_size
from tests.faults.oversized import CASES
from tests.faults.support import linux_only, run_script
from tests.support import ROOT, encode, photo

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


def test_the_documented_limits_are_those_of_the_code():
    places = {
        "as stored": "image.decode:MAX_PIXELS",
        "image or mask file": "image.sources:MAX_FILE_BYTES",
        "MATLAB": "datasets.mask_files:MAX_PIXELS",
        "Class number": "datasets.mask_files:_MAX_VALUE",
        "coordinate": "datasets.coco_shapes:MAX_COORDINATE",
        "YAML file": "config:MAX_CONFIG_BYTES",
        "YAML nesting": "config:MAX_DEPTH",
        "aliases": "config:MAX_VALUES",
        "override": "config:MAX_VALUE_LENGTH",
        "expression": "params:_MAX_EXPRESSION_LENGTH",
        "recipe": "build.recipes.files:MAX_FILES",
        "border": "ops.fields:MAX_BORDER",
        "policy": "ops.policies.base:MAX_STEPS",
        "a line": "text:MAX_LINE_LENGTH",
        "list file": "datasets.listfile:MAX_LIST_BYTES",
        "pipe": "text:MAX_PIPE_BYTES",
        "JSON": "datasets.jsonfile:MAX_JSON_BYTES",
        "XML": "datasets.voc_xml:MAX_XML_BYTES",
        "YOLO": "datasets.yolo_labels:MAX_LABEL_BYTES",
        "Cityscapes": "datasets.cityscapes:_MAX_TABLE_BYTES",
        "CompCars": "datasets.retrieval:MAX_BOX_FILE_BYTES",
        "face set": "datasets.faces:MAX_CONF_BYTES",
        "pickled": "datasets.pickles:MAX_PICKLE_BYTES",
        "CIFAR": "datasets.cifar:MAX_UNPACKED_BYTES",
        "VOC": "datasets.voc_download:MAX_UNPACKED_BYTES",
        "download": "datasets.download:MAX_DOWNLOAD_BYTES",
    }
    page = (ROOT / "docs" / "reliability.md").read_text("utf-8")
    rows = re.findall(r"^\| (.+) \| ([\d,]+) \|$", page, re.MULTILINE)
    for (what, stated), (words, place) in zip(rows, places.items(), strict=True):
        assert words in what
        assert stated == f"{pkgutil.resolve_name(f'ppdata.{place}'):,}", what

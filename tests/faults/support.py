"""Running code in a process of its own, and counting what a process holds."""

import gc
import os
import subprocess
import sys
import textwrap
import threading

import psutil
import pytest

from tests.support import ROOT

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and resource limits")

WORKERS = {
    "none": {"num_workers": 0},
    "processes": {"num_workers": 2},
    "threads": {"num_workers": 2, "worker_type": "thread"},
}
with_any_workers = pytest.mark.parametrize("workers", WORKERS.values(), ids=WORKERS)

_PRELUDE = """\
import os, pathlib, resource, signal, sys, time
import psutil
from tests.support import *
arguments = [pathlib.Path(argument) for argument in sys.argv[1:]]
"""


def start_script(code, *arguments, **options):
    """The code sees `tests.support`, and the paths in `arguments`."""
    command = [sys.executable, "-c", _PRELUDE + textwrap.dedent(code), *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=environment, **pipes, **options)


def run_script(code, *arguments, **options):
    """What the code printed. It must succeed, and print no warning or error."""
    with start_script(code, *arguments, **options) as process:
        try:
            output, errors = process.communicate(timeout=300)
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, "")
    return output


def held():
    """What this process and its workers hold. Memory is in MB, and a zombie counts as a child."""
    gc.collect()
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer) and thread.finished.is_set():
            thread.join()
    own = psutil.Process()
    family = [own, *own.children()]
    return {
        "children": len(family) - 1,
        "descriptors": sum(process.num_fds() for process in family),
        "threads": threading.active_count(),
        "objects": len(gc.get_objects()),
        "memory": own.memory_info().rss / 1e6,
        "workers' memory": sum(child.memory_full_info().pss for child in family[1:]) / 1e6,
    }

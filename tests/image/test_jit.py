import numba
import numpy as np

from ppdata.image import jit


def double(values):
    return 2 * values.sum()


def test_a_kernel_is_compiled_once_and_then_read_from_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    first, second = (jit.Kernel(double, [(jit.array(numba.int64, 1),)]) for _ in range(2))
    assert first(np.arange(4)) == second(np.arange(4)) == 12
    assert (len(first.load().stats.cache_misses), len(first.load().stats.cache_hits)) == (1, 0)
    assert (len(second.load().stats.cache_misses), len(second.load().stats.cache_hits)) == (0, 1)


def test_a_kernel_works_where_nothing_can_be_written(monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)  # How Numba tries each cache folder.
    kernel = jit.Kernel(double, [(jit.array(numba.int64, 1),)])
    assert kernel(np.arange(4)) == 12
    assert kernel.load().stats.cache_path is None

"""Every test here that takes `twins` runs on DALI's CPU operators, and under `-m gpu` on a GPU."""

import pytest

from ppdata import build_dataloader
from tests.support import list_config


class Twins:
    """Builds a DALI loader and the native loader that it must agree with."""

    def __init__(self, kind):
        self.kind = kind
        self.device = "gpu" if kind == "gpu" else "numpy"

    def dali(self, config, device=None):
        mode = next(iter(config))
        config[mode]["loader"]["dali_device"] = self.kind
        return build_dataloader(config, mode, device or self.device, use_dali=True, seed=1)

    def of_config(self, config):
        native = build_dataloader(config, next(iter(config)), "numpy", seed=1)
        dali = self.dali(config)
        assert (dali.backend, native.backend) == ("dali", "native")
        return dali, native

    def __call__(self, root, ops, class_num=None, **settings):
        return self.of_config(list_config(root, ops, **settings) | {"class_num": class_num})


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def twins(request):
    pytest.importorskip("nvidia.dali")
    if request.param == "gpu":
        paddle = pytest.importorskip("paddle")
        if not (paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count()):
            pytest.skip("Paddle sees no GPU")
    return Twins(request.param)

import numpy as np
import pytest

from ppdata import ConfigError
from tests.ops.support import draws, op
from tests.support import photo


def test_the_nested_ops_run_together_or_not_at_all():
    nested = [{"CropImage": {"size": 8}}, {"Pad": {"padding": 1}}]
    sides = [
        len(result) for result in draws(op("RandomApply", p=0.8, transforms=nested), photo(), 400)
    ]
    assert set(sides) == {10, 48}
    assert 295 < sides.count(10) < 345


def test_a_nested_callable_counts_as_user_code():
    assert not op("RandomApply", p=1, transforms=["RandFlipImage"]).runs_user_code
    apply = op("RandomApply", p=1, transforms=[np.invert])
    assert apply.runs_user_code
    np.testing.assert_array_equal(apply(photo()), 255 - photo())


def test_a_mistake_in_a_nested_op_is_found_at_build_with_its_path():
    with pytest.raises(ConfigError, match=r"RandomApply\.transforms\[1\].*did you mean 'Cutout'"):
        op("RandomApply", p=0, transforms=["RandFlipImage", "Cutuot"])

import random

import numpy as np
import pytest

from ppdata.ops.global_random import keeping_global_random_state, seed_globals


@pytest.mark.parametrize("bits", [np.random.MT19937, np.random.PCG64])
@pytest.mark.parametrize("normals", [0, 1, 2, 249, 700])
def test_the_callers_streams_go_on_as_if_nothing_had_been_drawn(bits, normals):
    original, reference = np.random.get_bit_generator(), np.random.RandomState(bits(1))
    np.random.set_bit_generator(bits(1))
    random.seed(1)
    try:
        drawn = np.random.standard_normal(normals).tolist()
        with keeping_global_random_state():
            seed_globals(5, [6], 7)
            np.random.standard_normal(3)
            random.gauss(0, 1)
        drawn += np.random.standard_normal(700).tolist()
    finally:
        np.random.set_bit_generator(original)
    assert drawn == reference.standard_normal(normals + 700).tolist()
    assert random.gauss(0, 1) == random.Random(1).gauss(0, 1)

import io
import pickle

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from ppdata.datasets.pickles import unpickle

NUMBERS = arrays.integer_dtypes() | arrays.floating_dtypes() | arrays.boolean_dtypes()


@given(
    arrays.arrays(NUMBERS, arrays.array_shapes(min_dims=0, min_side=0)),
    st.sampled_from("CF"),
    st.integers(0, 5),
)
def test_arrays_are_read_as_pickle_reads_them(array, order, protocol):
    array = array.copy(order)
    data = pickle.dumps({"array": array, "again": [array], "some": [*array.flat][:2]}, protocol)
    actual, expected = unpickle(io.BytesIO(data), "latin1"), pickle.loads(data)
    np.testing.assert_equal(actual, expected)
    assert actual["array"].dtype == expected["array"].dtype

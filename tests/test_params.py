import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdata.params import parse_arithmetic

numbers = st.floats(0.001, 1000).map(lambda value: (repr(value), value))
expressions = st.recursive(
    numbers,
    lambda parts: st.one_of(
        st.tuples(parts, parts).map(lambda p: (f"({p[0][0]}+{p[1][0]})", p[0][1] + p[1][1])),
        st.tuples(parts, parts).map(lambda p: (f"({p[0][0]} * {p[1][0]})", p[0][1] * p[1][1])),
        st.tuples(parts, numbers).map(lambda p: (f"({p[0][0]}/{p[1][0]})", p[0][1] / p[1][1])),
        parts.map(lambda part: (f"-{part[0]}", -part[1])),
    ),
    max_leaves=3,
)


@given(expressions.filter(lambda expression: len(expression[0]) <= 100))
def test_arithmetic_gives_the_value_of_the_formula(expression):
    text, value = expression
    assert parse_arithmetic(text) == value


@pytest.mark.parametrize(
    "text", ["__import__('os')", "9**9**9", "1/0", "1e999", "'a'*3", "x", "", "True", "1" * 200]
)
def test_anything_but_arithmetic_is_refused(text):
    with pytest.raises(ValueError, match="expected a number"):
        parse_arithmetic(text)

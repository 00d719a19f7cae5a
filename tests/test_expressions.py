import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cosmoxr.errors import InputError
from cosmoxr.expressions import MAX_LENGTH, Expression

VALUES = {
    "z": np.array([0.05, 0.5, 2.0]),
    "tracer": np.array(["BGS", "LRG1", "Lya"], dtype=object),
    "flag": np.array([1, 0, 1]),
    "number": np.array([10, 15, 4]),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.1 < z <= 2", [False, True, True]),
        ("tracer not in ['LRG1', 'Lya']", [True, False, False]),
        ("tracer in ('LRG1')", [False, True, False]),
        ("number in [4, 10.0]", [True, False, True]),
        ("z > 1 or tracer == 'BGS'", [True, False, True]),
        ("(z > 0.1) & ~(tracer == 'Lya')", [False, True, False]),
        ("not flag", [False, True, False]),
        ("flag and\n z > 1", [False, False, True]),
        ("(z < 1) - (z < 0.1)", [0, 1, 0]),
        ("number ** -1", [0.1, 1 / 15, 0.25]),
        ("where(z > 1, log10(50 * z), -z)", [-0.05, -0.5, 2]),
    ],
)
def test_values(text, expected):
    assert_allclose(Expression(text).evaluate(VALUES), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("number == 10 or 15", "whole conditions"),
        ("tracer == 'BGS' or 'Lya'", "whole conditions"),
        ("z and flag", "whole conditions"),
        ("number == 10 | number == 4", "brackets"),
        ("z > 0 and 'LRG' in tracer", "takes a list"),
        ("number == '10'", "text with a number"),
        ("tracer == ['BGS']", "'in' or 'not in'"),
        ("z ^ 2", r"\*\*"),
        ("z = 1", "not a valid expression"),
        ("", "not arithmetic"),
        ("trace == 'BGS'", "Did you mean 'tracer'"),
        ("sqrt(z, z)", "takes 1"),
        ("print(z)", "Unknown function"),
        ("z.size", "not arithmetic"),
        ("z[0]", "not arithmetic"),
        ("tracer * 2", "do not fit"),
        ("z" + " " * MAX_LENGTH, "at most"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        Expression(text).evaluate(VALUES)


def test_names_and_labels_leave_out_functions_and_constants():
    expression = Expression("sqrt(z) > pi and tracer in ['a', 'b'] or 'c' != survey")
    assert expression.names == {"z", "tracer", "survey"}
    assert sorted(expression.labels) == [("survey", "c"), ("tracer", "a"), ("tracer", "b")]


@given(st.integers(-9, 9), st.integers(-9, 9))
def test_excess_is_negative_exactly_where_the_constraint_holds(a, b):
    excess = Expression("a + b < 0.5 and -3.5 < a or b >= 6.5").excess({"a": a, "b": b})
    assert (excess < 0) == ((a + b < 0.5 and a > -3.5) or b >= 6.5)


def test_a_constraint_must_be_an_inequality():
    with pytest.raises(InputError, match="inequality"):
        Expression("a == 1").excess({"a": 1.0})

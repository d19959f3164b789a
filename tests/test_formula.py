import pytest

from damwatch.formula import parse


def value(text, **values):
    return parse(text).value({"k": 2.0, "f": [(0, 10), (2, 20), (4, 0)]} | values)


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("k * x**2\n  + 1", 19), ("-x**2", -9), ("x / 2", 1.5), ("0.1 + 0.2", 0.3),
        ("max(x - 5, 0)", 0), ("degrees(atan(x / 3))", 45), ("1 if 2 < x <= 3 else 0", 1),
        ("f(x)", 10), ("f(x - 2)", 15), ("f(-x)", 10), ("f(x + 1)", 0), ("f(9)", 0),
    ],
)  # fmt: skip
def test_arithmetic_and_curves(text, right):
    assert value(text, x=3.0) == right


def test_variables_come_in_the_order_of_the_text():
    formula = parse("(a + 温度) * sqrt(f(b)) - c * a")
    assert (formula.variables, formula.curves) == (("a", "温度", "b", "c"), {"f"})


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("1 / (x - 3)", "divides by zero"), ("sqrt(-x)", "undefined"), ("(-x)**2.5", "undefined"),
        ("9**9**9**9", "too large"), ("1e300 * 1e300 * 0", "too large"),
    ],
)  # fmt: skip
def test_a_formula_with_no_value_says_why(text, why):
    with pytest.raises(ValueError, match=why):
        value(text, x=3.0)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "not arithmetic"), ("2x", "not arithmetic"), ("y = x", "not arithmetic"),
        ("x^2", r"x\*\*2"), ("x # mm\n+ 1", '"#"'), ("1,5 * x", "only numbers"),
        ("x.real", "only numbers"), ("'a' * 9", "only numbers"), ("[x][0]", "only numbers"),
        ("(lambda: 1)()", "only numbers"), ("f(x)(x)", "only numbers"), ("1j", "only numbers"),
        ("max(x, 1, key=f)", "only numbers"), ("log(x, 2)", "one value"), ("max(x)", "two or more"),
        ("-" * 900 + "x", "limit of 150"), ("x" * 1001, "1,000 characters"),
    ],
)  # fmt: skip
def test_anything_but_arithmetic_is_refused_before_it_runs(text, why):
    with pytest.raises(ValueError, match=why):
        parse(text)

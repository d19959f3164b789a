"""Arithmetic that an engineer writes in the settings. simpleeval evaluates it."""

import ast
import math
import operator
import threading
import warnings
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

MAX_LENGTH, MAX_TERMS = 1000, 150
OPERATORS: dict[type, Callable[..., object]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: math.pow,  # always a float, so never a complex or an endless number
    ast.USub: operator.neg, ast.UAdd: operator.pos,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
_OF_ONE = "sqrt exp log log10 sin cos tan asin acos atan radians degrees"
FUNCTIONS: dict[str, Callable[..., float]] = {name: getattr(math, name) for name in _OF_ONE.split()}
FUNCTIONS |= {"abs": abs, "min": min, "max": max}
_SYNTAX = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Call, ast.Name, ast.Load, *OPERATORS)

Curve = Sequence[tuple[float, float]]  # points, by rising x
Constants = Mapping[str, float | Curve]


class Formula(NamedTuple):
    text: str
    tree: ast.expr
    variables: tuple[str, ...]  # in the order of the text
    curves: frozenset[str]

    def check_names(self, inputs: Collection[str], constants: Constants) -> None:
        """Raise a ValueError unless each name is given once, and is of the kind that is used."""
        curves = {name for name, each in constants.items() if isinstance(each, Sequence)}
        mistakes = {
            "is under both inputs and constants": constants.keys() & inputs,
            "is neither a function nor a curve under constants": self.curves - curves,
            "is a curve, which is called as in curve(x)": curves & {*self.variables},
            "is not in the formula": {*inputs, *constants} - {*self.variables, *self.curves},
        }
        for mistake, names in mistakes.items():
            if names:
                raise ValueError(f"{min(names)} {mistake}")
        if not set(self.variables) - constants.keys():
            raise ValueError("the formula has no input")

    def value(self, names: Constants) -> float:
        """`names` has its variables and its curves. A ValueError says why there is no value."""
        evaluator = _evaluator(threading.get_ident())
        curves = {
            n: partial(_on_curve, c) for n in self.curves if isinstance(c := names[n], Sequence)
        }
        evaluator.names, evaluator.functions = names, FUNCTIONS | curves
        try:
            value = float(evaluator.eval(self.text, self.tree))
        except ZeroDivisionError:
            raise ValueError("it divides by zero") from None
        except OverflowError:
            value = math.inf
        except ValueError:
            raise ValueError("a root, a power, a logarithm or an angle is undefined") from None
        if not abs(value) < 1e12:
            raise ValueError("the result is too large")
        return round(value, 9)  # 0.1 + 0.2 must not pass a limit of 0.3


@lru_cache(maxsize=64)
def _evaluator(_thread: int) -> Any:
    """One for each thread, since it holds the names while it works."""
    from simpleeval import SimpleEval

    return SimpleEval(OPERATORS, FUNCTIONS, {})


@cache
def total(count: int) -> Formula:
    """x0 + x1 + ..., for a sum of so many links."""
    variables = tuple(f"x{number}" for number in range(count))
    text = " + ".join(variables)
    return Formula(text, ast.parse(text, mode="eval").body, variables, frozenset())


@cache
def parse(text: str) -> Formula:
    """A ValueError says what is wrong with the text."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"is longer than the limit of {MAX_LENGTH:,} characters")
    if "#" in text:  # the rest would be dropped as a comment
        raise ValueError('cannot hold "#"')
    text = " ".join(text.split())
    try:
        with warnings.catch_warnings(action="error"):
            tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError('is not arithmetic such as "a * x**2 + b"') from None
    nodes = list(ast.walk(tree))
    if sum(isinstance(node, ast.expr) for node in nodes) > MAX_TERMS:
        raise ValueError(f"has more than the limit of {MAX_TERMS} names, numbers and operations")
    for node in nodes:
        _check(node)
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = sorted((n for n in nodes if isinstance(n, ast.Name)), key=lambda name: name.col_offset)
    variables = dict.fromkeys(name.id for name in names if name not in called)
    curves = frozenset(name.id for name in names if name in called) - FUNCTIONS.keys()
    return Formula(text, tree, tuple(variables), curves)


def _check(node: ast.AST) -> None:
    match node:
        case ast.Constant(value=float(value)) if math.isfinite(value):
            pass
        case ast.Constant(value=int(value)) if abs(value) < 1e300:
            node.value = float(value)
        case ast.Call(func=ast.Name(id=name), args=arguments):
            several = name in ("min", "max")
            if not (len(arguments) > 1 if several else len(arguments) == 1):
                raise ValueError(
                    f"{name}() takes {'two or more values' if several else 'one value'}"
                )
        case ast.BitXor():
            raise ValueError('has "^"; write a power as "x**2"')
        case _ if isinstance(node, ast.Call) or not isinstance(node, _SYNTAX):
            raise ValueError("may hold only numbers, names, + - * / **, functions, and if ... else")


def _on_curve(points: Curve, x: float) -> float:
    """Straight lines between the points, and level beyond the ends."""
    after = bisect_right(points, x, key=lambda point: point[0])
    if after in (0, len(points)):
        return points[max(after - 1, 0)][1]
    (x0, y0), (x1, y1) = points[after - 1], points[after]
    return y0 + (y1 - y0) * (x - x0) / (x1 - x0)

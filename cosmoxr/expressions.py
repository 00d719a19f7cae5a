"""Arithmetic and conditions typed by users, evaluated on arrays without running Python code."""

import ast
from collections.abc import Callable
from functools import reduce
from itertools import pairwise, permutations
from typing import Any

import numpy as np

from cosmoxr.errors import InputError, unknown
from cosmoxr.typing import Values

MAX_LENGTH = 20_000

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in (
        *("abs", "sqrt", "exp", "log", "log10", "log1p", "sin", "cos", "tan", "tanh", "radians", "degrees"),
        *("minimum", "maximum", "where", "isfinite", "isnan"),
    )
}
_CONSTANTS = {"pi": np.pi, "true": True, "false": False}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: lambda left, right: np.add(left, right, dtype=float),
    ast.Sub: lambda left, right: np.subtract(left, right, dtype=float),
    ast.Mult: lambda left, right: np.multiply(left, right, dtype=float),
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
    ast.UAdd: lambda value: np.positive(value, dtype=float),
    ast.USub: lambda value: np.negative(value, dtype=float),
    ast.Not: np.logical_not,
    ast.Invert: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.In: np.isin,
    ast.NotIn: lambda value, options: np.isin(value, options, invert=True),
}


class Expression:
    """An expression of named arrays, such as ``"w0 + wa < 0"`` or ``"tracer not in ['LRG1', 'LRG2']"``.

    Attributes
    ----------
    text : str
    names : frozenset of str
        The variables that it reads.
    labels : list of (str, str)
        Each variable that it tests for equality with a text, and that text.
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or len(text) > MAX_LENGTH:
            raise InputError(f"An expression is text of at most {MAX_LENGTH} characters, not {text!r:.60}.")
        self.text = text.strip()
        try:
            self._tree = ast.parse(f"({self.text}\n)", mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise self._refusal(f"it is not a valid expression ({error.args[0]})") from None
        nodes = list(ast.walk(self._tree))
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        read = {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}
        self.names = frozenset(read - _CONSTANTS.keys())
        self.labels = [
            (variable.id, label.value)
            for node in nodes
            if isinstance(node, ast.Compare)
            and isinstance(node.ops[0], ast.Eq | ast.NotEq | ast.In | ast.NotIn)
            for variable, other in permutations((node.left, node.comparators[0]))
            if isinstance(variable, ast.Name)
            for label in getattr(other, "elts", [other])
            if isinstance(label, ast.Constant) and isinstance(label.value, str)
        ]

    def evaluate(self, values: Values) -> Any:
        """Return the value of the expression, element by element."""
        return self._guarded(self._value, values)

    def excess(self, values: Values) -> Any:
        """Return by how much an inequality is violated: positive where it fails, negative where it holds."""
        return self._guarded(self._excess, values)

    def _guarded(self, walk: Callable[[ast.expr, Values], Any], values: Values) -> Any:
        try:
            with np.errstate(all="ignore"):
                return walk(self._tree, values)
        except InputError:
            raise
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise self._refusal(f"its parts do not fit together ({error})") from None

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"Cannot use {self.text[:200]!r}: {reason}.")

    def _value(self, node: ast.expr, values: Values) -> Any:
        def each(*nodes: ast.expr) -> list[Any]:
            return [self._value(part, values) for part in nodes]

        match node:
            case ast.Constant(value=bool() | int() | float() | str() as constant):
                return constant
            case ast.Name(id=name) if name in values:
                return values[name]
            case ast.Name(id=name) if name in _CONSTANTS:
                return _CONSTANTS[name]
            case ast.Name(id=name):
                raise InputError(f"In {self.text!r}: {unknown('name', name, values)}")
            case ast.UnaryOp(op=op, operand=operand):
                return self._apply(op, each(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return self._apply(op, each(left, right))
            case ast.BoolOp(op=op, values=operands):
                return reduce(lambda *pair: self._apply(op, list(pair)), each(*operands))
            case ast.Compare(left=left, ops=ops, comparators=rest):
                tests = zip(ops, pairwise([left, *rest]), strict=True)
                return reduce(np.logical_and, (self._compare(op, *pair, values) for op, pair in tests))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                if name not in _FUNCTIONS:
                    raise InputError(f"In {self.text!r}: {unknown('function', name, _FUNCTIONS)}")
                # A further argument would be a ufunc's `out`, and overwrite a column.
                if len(arguments) != (count := getattr(_FUNCTIONS[name], "nin", 3)):
                    raise self._refusal(f"{name} takes {count} argument(s)")
                return _FUNCTIONS[name](*each(*arguments))
            case ast.BinOp(op=ast.BitXor()):
                raise self._refusal("write a power as **")
        raise self._refusal(f"{ast.unparse(node)!r} is not arithmetic, a comparison or a known function")

    def _apply(self, op: ast.AST, operands: list[Any]) -> Any:
        # & and | bind tighter than a comparison, so `a == 1 | b == 2` would mean something else.
        if isinstance(op, ast.BitAnd | ast.BitOr) and any(np.asarray(x).dtype != bool for x in operands):
            raise self._refusal("join conditions with 'and' or 'or', or put each in brackets")
        # `a == 1 or 2` would always hold. A column of zeros and ones is a condition; a constant is none.
        if isinstance(op, ast.boolop | ast.Not | ast.Invert):
            for operand in map(np.asarray, operands):
                if operand.dtype != bool and not (operand.ndim and np.isin(operand, (0, 1)).all()):
                    raise self._refusal("'and', 'or' and 'not' take whole conditions; for a choice, use 'in'")
        return _OPERATORS[type(op)](*operands)

    def _compare(self, op: ast.cmpop, left: ast.expr, right: ast.expr, values: Values) -> Any:
        if type(op) not in _OPERATORS:
            raise self._refusal("compare with == or !=")
        is_list = isinstance(right, ast.List | ast.Tuple | ast.Set)
        options = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
        if is_list and not isinstance(op, ast.In | ast.NotIn):
            raise self._refusal("test against a list with 'in' or 'not in'")
        if isinstance(op, ast.In | ast.NotIn) and not (is_list or isinstance(right, ast.Constant)):
            raise self._refusal("'in' takes a list, as in \"tracer in ['LRG1', 'LRG2']\"")
        value, *others = (self._value(node, values) for node in (left, *options))
        if len({np.asarray(x).dtype.kind in "OUT" for x in (value, *others)}) > 1:
            raise self._refusal("it compares text with a number")
        if is_list:
            return _OPERATORS[type(op)](value, np.array(others, dtype=object))
        return _OPERATORS[type(op)](value, others[0])

    def _excess(self, node: ast.expr, values: Values) -> Any:
        match node:
            case ast.BoolOp(op=op, values=operands):
                combine = np.maximum if isinstance(op, ast.And) else np.minimum
                return reduce(combine, (self._excess(operand, values) for operand in operands))
            case ast.Compare(left=left, ops=ops, comparators=rest) if all(
                isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for op in ops
            ):
                sides = pairwise(self._value(side, values) for side in (left, *rest))
                gaps = [
                    a - b if isinstance(op, ast.Lt | ast.LtE) else b - a
                    for op, (a, b) in zip(ops, sides, strict=True)
                ]
                return reduce(np.maximum, gaps)
        raise self._refusal("a constraint is an inequality, such as 'w0 + wa < 0'")

"""Angles that depend on the inputs, as formulas in OpenQASM's notation.

Qiskit binds one set of numbers at a time. A formula is worked out for whole arrays of them.
"""

import ast
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from qiskit.circuit import ParameterExpression

from qrc_hw.errors import InputError

Formula = str  # such as "2*arccos(input_1)"

FUNCTIONS = ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "exp", "log", "abs", "sign", "conj")
QISKIT_SPELLINGS = {"asin": "arcsin", "acos": "arccos", "atan": "arctan"}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}
_INPUT = "input_"
_TRIAL_VALUES = np.array([0.0, 1.0, -0.731, 0.377, 2.913])


def input_name(channel: int) -> str:
    """What formulas call the channel with this index."""
    return f"{_INPUT}{channel + 1}"


def as_angle(value: Any) -> float | Formula:
    """A gate's angle, whose parameters are named by `input_name`, as a number or a formula.

    Raises:
        InputError: unless it is real and finite.
    """
    if isinstance(value, ParameterExpression) and value.parameters:
        formula = re.sub(r"\w+", lambda word: QISKIT_SPELLINGS.get(word[0], word[0]), str(value))
        if re.search(r"\di|\binf\b|NaN", formula):
            raise InputError(f"the angle {formula} is not a real number")
        # Parameters that cancel, as in s − s, leave a formula without any.
        return formula if channels_of(formula) else as_angle(evaluated(formula, np.zeros(0)))
    number = complex(value)
    if number.imag or not np.isfinite(number):
        raise InputError(f"the angle {value} is not a real number")
    return number.real


def channels_of(formula: Formula) -> list[int]:
    """The indices of the channels that a formula holds, ascending."""
    return sorted({int(number) - 1 for number in re.findall(rf"{_INPUT}(\d+)", formula)})


def evaluated(formula: Formula, values: np.ndarray) -> np.ndarray:
    """The angles (…) for the inputs (…, n_channels). They are not finite where it is undefined."""

    def value_of(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float() as number):
                return np.float64(number)
            case ast.Name(id=name):
                return values[..., channels_of(name)[0]]
            case ast.UnaryOp(op=sign, operand=operand):
                return _OPERATORS[type(sign)](value_of(operand))
            case ast.BinOp(left=left, op=between, right=right):
                return _OPERATORS[type(between)](value_of(left), value_of(right))
            case ast.Call(func=ast.Name(id=name), args=[argument]) if name in FUNCTIONS:
                return getattr(np, name)(value_of(argument))
        raise InputError(f"the angle {formula} cannot be worked out")

    with np.errstate(all="ignore"):
        return value_of(_parsed(formula))


def as_line(formula: Formula) -> tuple[float, float, Formula]:
    """The formula as offset + gain·x. If it is linear in one input, x is that, and else itself."""
    channel, *others = channels_of(formula)
    if not others and not any(
        isinstance(n, ast.Call | ast.Pow) for n in ast.walk(_parsed(formula))
    ):
        # It is a ratio of polynomials, which lies on a line at these points only if it is one.
        found = evaluated(formula, np.outer(_TRIAL_VALUES, np.ones(channel + 1)))
        offset, gain = float(found[0]), float(found[1]) - float(found[0])
        is_finite = np.isfinite(found).all()
        if is_finite and np.allclose(found, offset + gain * _TRIAL_VALUES, rtol=1e-13, atol=1e-13):
            return offset, gain, input_name(channel)
    return 0.0, 1.0, formula


@lru_cache(maxsize=4096)
def _parsed(formula: Formula) -> ast.expr:
    return ast.parse(formula, mode="eval").body

"""Band arithmetic. The text is parsed and walked, never run."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np

from prospect.errors import InputError, suggestion
from prospect.evidence.imagery.tables import WAVELENGTHS

_OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
_SIGNS = {ast.USub: np.negative, ast.UAdd: np.positive}
_FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "log": np.log,
    "min": np.minimum,
    "max": np.maximum,
}
_ALLOWED = f"Use band names, numbers, + - * / **, brackets and {', '.join(_FUNCTIONS)}."


class Formula:
    def __init__(self, text: str) -> None:
        self.text = " ".join(text.split())
        self.roles: set[str] = set()
        try:
            self.tree = self._compile(ast.parse(self.text.lower().replace("^", "**"), mode="eval").body)
        except InputError:
            raise
        except (SyntaxError, ValueError, OverflowError, RecursionError):
            raise InputError(f"The formula '{self.text}' cannot be read. {_ALLOWED}") from None
        if not self.roles:
            raise InputError(f"The formula '{self.text}' uses no band. {_ALLOWED}")

    def _compile(self, node: ast.expr) -> Any:
        """A band's role, a number, or a NumPy function with its arguments."""
        match node:
            case ast.Name(id=role) if role in WAVELENGTHS:
                self.roles.add(role)
                return role
            case ast.Name(id=name):
                raise InputError(f"In '{self.text}', '{name}' is no band. {suggestion(name, WAVELENGTHS)}")
            case ast.Constant(value=int() | float() as number) if abs(number) < 1e30:
                return np.float32(number)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return _OPERATORS[type(operator)], self._compile(left), self._compile(right)
            case ast.UnaryOp(sign, operand) if type(sign) in _SIGNS:
                return _SIGNS[type(sign)], self._compile(operand)
            case ast.Call(ast.Name(id=name), arguments, []) if name in _FUNCTIONS:
                if len(arguments) == _FUNCTIONS[name].nin:
                    return _FUNCTIONS[name], *map(self._compile, arguments)
        raise InputError(f"In '{self.text}', '{ast.unparse(node)}' is not allowed. {_ALLOWED}")

    def __call__(self, bands: Mapping[str, np.ndarray]) -> np.ndarray:
        """NaN where a band is not above zero, which is noise that a ratio would make an anomaly."""
        positive = {role: np.where(bands[role] > 0, bands[role], np.nan) for role in self.roles}
        with np.errstate(all="ignore"):
            values = _evaluate(self.tree, positive)
        return np.where(np.isfinite(values), values, np.nan)


def _evaluate(tree: Any, bands: Mapping[str, np.ndarray]) -> np.ndarray:
    if isinstance(tree, tuple):
        return tree[0](*(_evaluate(argument, bands) for argument in tree[1:]))
    return bands[tree] if isinstance(tree, str) else tree

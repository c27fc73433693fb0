"""SymPy's expressions and matrices, which a test gets as copies.

Behind a handle, one could not go through `sympy.simplify`, and would be trusted to say what it equals. So the
student's process writes it out, as in "Pow(Symbol('x'), Integer(2))", and the grader builds it again from
SymPy's own classes, with nothing evaluated as Python. It is not plain data: equal ones may differ in form.
"""

import ast
import sys
from typing import Any

# Any other class would parse a text that it is given.
_TAKE_A_TEXT = ("Symbol", "Dummy", "Wild", "Function", "Float", "Str")


def is_expression(value: object) -> bool:
    sympy = sys.modules.get("sympy")
    return sympy is not None and isinstance(value, sympy.Basic | sympy.MatrixBase)


def written_out(expression: object) -> str:
    return str(sys.modules["sympy"].srepr(expression))


def rebuilt(text: str) -> Any:
    """Raises unless the text is of the kind that `written_out` gives."""
    return _built(ast.parse(text, mode="eval").body)


def _built(node: ast.expr) -> Any:
    match node:
        case ast.Constant(int() | float() | None):
            return node.value
        case ast.UnaryOp(ast.USub(), operand):
            return -_built(operand)
        case ast.List(items):
            return [*map(_built, items)]
        case ast.Tuple(items):
            return tuple(map(_built, items))
        case ast.Name(name):
            return _named(name)
        case ast.Call(ast.Name(name), [ast.Constant(str(text))], keywords) if name in _TAKE_A_TEXT:
            return _named(name)(text, **{str(one.arg): _built(one.value) for one in keywords})
        case ast.Call(ast.Name("Mul"), arguments, []):
            *others, last = map(_built, arguments)
            product = _named("Mul")
            # A number times a sum, as `factor` leaves it, would be multiplied out.
            is_factored = last.is_Add and all(one.is_Rational for one in others)
            return product(product(*others), last, evaluate=False) if is_factored else product(*others, last)
        case ast.Call(function, arguments, []):
            return _built(function)(*map(_built, arguments))
    raise ValueError("not an expression")


def _named(name: str) -> Any:
    """One of SymPy's constants, such as `pi`, or one of its classes of expressions."""
    import sympy

    for module in (sympy, sympy.core.symbol, sympy.functions.elementary.piecewise, sympy.S):
        found = getattr(module, name, None)
        if is_expression(found) or (
            isinstance(found, type) and issubclass(found, sympy.Basic | sympy.MatrixBase)
        ):
            return found
    raise ValueError("not one of SymPy's")

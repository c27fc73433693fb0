"""Which globals a statement may change without binding them. Used only where cheaper signs leave a doubt."""

import ast
import re

# Calls that neither change nor keep their arguments.
_READERS = frozenset(
    "print len range float int abs round str isinstance clip log log1p exp sum dot maximum minimum".split()  # noqa: SIM905
)
# Any other decorator may remember earlier calls, as a cache does.
_PLAIN_DECORATORS = {"vectorize", "jit", "njit", "errstate"}
# Calls whose result is a constant or a function, if their arguments are.
_CONSTANT_MAKERS = _READERS | {"finfo", "float64", "float32", "sqrt", "pow", "partial", *_PLAIN_DECORATORS}
CHANGING_CALL = re.compile(
    r"(?:set|register|configure|init)(?:_\w*)?|(?:set|del)attr|setdefault|append|extend|insert|update|add|pop|clear"
)


def _root(node: ast.AST) -> ast.Name | None:
    """The `a` of `a.b[0].c`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node if isinstance(node, ast.Name) else None


def _callee(node: ast.expr) -> str:
    """The `f` of `f`, `a.f` and `a.f(x)`."""
    function = node.func if isinstance(node, ast.Call) else node
    return getattr(function, "attr", None) or getattr(function, "id", "")


def exposed(tree: ast.AST) -> set[str]:
    """The names that are used for more than their value: changed, called, passed on or kept."""
    only_read: list[ast.AST] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare | ast.FormattedValue):
            only_read += ast.iter_child_nodes(node)
        elif isinstance(node, ast.Call) and _callee(node) in _READERS:
            only_read += node.args
    harmless = set(map(_root, only_read))
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in harmless}


def altered(tree: ast.AST) -> set[str]:
    """The names that are plainly changed in place: `a.b = 1`, `a[0] = 1`, `a.update(b)`, `set_mode(1)`."""
    targets: list[ast.AST] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            targets.append(node)
        calls = [node.value] if isinstance(node, ast.Expr) else getattr(node, "decorator_list", [])
        for call in calls:
            if not isinstance(call, ast.Call):
                targets += [call] if getattr(call, "attr", None) == "register" else []
            elif CHANGING_CALL.fullmatch(name := _callee(call)):
                targets += call.args[:1] if name.endswith("attr") else [call.func]
    return {root.id for root in map(_root, targets) if root}


def makes_state(tree: ast.AST) -> bool:
    """Whether running it may create an object that can change later, such as a list or an instance."""
    pending = [tree]
    while pending:
        match node := pending.pop():
            case ast.FunctionDef() if not set(map(_callee, node.decorator_list)) <= _PLAIN_DECORATORS:
                return True
            case ast.Lambda() | ast.FunctionDef():
                pending += filter(None, [*node.args.defaults, *node.args.kw_defaults])
            case ast.Call() if _callee(node) not in _CONSTANT_MAKERS:
                return True
            case ast.List() | ast.Dict() | ast.Set() | ast.ClassDef() | ast.Subscript() | ast.comprehension():
                return True
            case _:
                pending += ast.iter_child_nodes(node)
    return False

"""Fingerprints of an author's sources, the same under any Python version, layout or line ends.

They are stored, so a change to how they are made would make every built assignment stale.
The exceptions are f-strings that Pythons parse differently: one that is joined to a u"..." literal, and on
3.12 alone, a raw one with a backslash in its format, or one with "#", "!=" or nesting in a {name=} field.
"""

import ast
import hashlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from grader.model.author_files import blaming

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Any other field is left out while it is empty or false, as one that a later Python adds is in older code.
_FIELDS_WHERE_ZERO_COUNTS = {"value", "level", "is_async", "simple"}


def digest(*parts: str | bytes) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8) + data)
    return hasher.hexdigest()[:24]


def of_files(paths: Iterable[Path]) -> str:
    return digest(*(path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b"" for path in paths))


def of_notebook(path: Path) -> str:
    """Of its cells' text, kinds and marks. Running it and saving it changes nothing."""
    import json

    try:
        cells = json.loads(path.read_bytes(), strict=False)["cells"]
        marks = ([cell.get("metadata", {}).get(key) for key in ("nbgrader", "tags")] for cell in cells)
        texts = ((cell["cell_type"], "".join(cell["source"])) for cell in cells)
        return digest(
            json.dumps(
                [(*text, *(one or None for one in mark)) for text, mark in zip(texts, marks, strict=True)],
                sort_keys=True,
            )
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        return of_files([path])


def of_code(path: Path, *, names: Collection[str] | None = None, line: int | None = None) -> str:
    """Of a whole file; or only of these names, or of the statement on this line, with what they use."""
    return digest(*_spell_file(path, names, line, seen=set()))


def _spell_file(
    path: Path, names: Collection[str] | None, line: int | None, seen: set[Path]
) -> Iterator[str]:
    if path in seen or not path.is_file():
        return
    seen.add(path)
    with blaming(path.parent, otherwise=str(path)):
        statements = ast.parse(path.read_bytes(), str(path)).body
    if names is not None or line is not None:
        statements = used_statements(statements, names or (), line or 0)
    for statement in statements:
        yield from _spell(statement)
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for module in (getattr(statement, "module", None), *(alias.name for alias in statement.names)):
                yield from _spell_file(path.with_name(f"{module}.py"), None, None, seen)


def used_statements(statements: list[ast.stmt], names: Collection[str], line: int = 0) -> list[ast.stmt]:
    """Those that give these names their values, or lie on this line, and all that they use in turn."""
    affecting: dict[str, list[ast.stmt]] = {}
    for statement in statements:
        for name in _affects(statement):
            affecting.setdefault(name, []).append(statement)
    waiting = [one for one in statements if one.lineno <= line <= (one.end_lineno or 0)]
    waiting += [one for name in (*names, "*") for one in affecting.pop(name, ())]
    used: set[ast.stmt] = set()
    while waiting:
        if (statement := waiting.pop()) not in used:
            used.add(statement)
            for node in ast.walk(statement):
                waiting += affecting.pop(node.id, ()) if isinstance(node, ast.Name) else ()
    return [statement for statement in statements if statement in used]


def _affects(statement: ast.stmt) -> set[str]:
    """The names that a statement binds, or changes through an attribute or item."""
    if isinstance(statement, _DEFINITIONS):
        return {statement.name}
    names = set()
    for node in ast.walk(statement):
        match node:
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.Name(id=name, ctx=ast.Store()) | ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                names.add(name)
            case (
                ast.Subscript(value=ast.Name(id=name), ctx=ast.Store())
                | ast.Attribute(value=ast.Name(id=name), ctx=ast.Store())
                | ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name))))
            ):
                names.add(name)
    return names


def _spell(node: object) -> Iterator[str]:
    """A syntax tree as words: on any Python, those that 3.11 gives. Docstrings are left out."""
    match node:
        case ast.Expr(value=ast.Constant(value=str())) | ast.Constant(value=""):
            pass
        case ast.AST():
            yield type(node).__name__
            for name, value in ast.iter_fields(_as_in_3_11(node)):
                if value or (name in _FIELDS_WHERE_ZERO_COUNTS and value is not None):
                    yield name
                    yield from _spell(value)
            yield ")"
        case list():
            for item in node:
                yield from _spell(item)
        case _:
            yield ascii(node)


def _as_in_3_11(node: ast.AST) -> ast.AST:
    """From 3.12 on, an f-string's text may come in several pieces, with empty ones, or as a bare format."""
    if isinstance(node, ast.FormattedValue) and isinstance(node.format_spec, ast.Constant):
        return ast.FormattedValue(node.value, node.conversion, ast.JoinedStr([node.format_spec]))
    if not isinstance(node, ast.JoinedStr):
        return node
    values: list[ast.expr] = []
    for piece in node.values:
        match values[-1:], piece:
            case _, ast.Constant(value=""):
                pass
            case [ast.Constant(value=str(before), kind=kind)], ast.Constant(value=str(text)):
                values[-1] = ast.Constant(before + text, kind)
            case _:
                values.append(piece)
    return ast.JoinedStr(values)

"""A file as separately compiled top-level statements, so that a syntax error spoils only one."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from types import CodeType

from grader.intake.sources import STRING_OR_COMMENT
from grader.loading import bytecode, magics
from grader.model.submission import Cell, Place, Problem

MAX_LINE_SHOWN = 200
_UNCLOSED = "a string that starts here or below is never closed"

_OPENER = r"(?:async +def|def|class|import|from)[ \t]"
_TOKEN = re.compile(
    STRING_OR_COMMENT.pattern + r"|\(|\[|\{|\)|\]|\}|\\\n|\n(?=[^\s#])(?!(?:else|elif|except|finally)\b)",
    re.DOTALL,
)
_BLANK = re.compile(r"(?:[ \t\f]*(?:#.*)?(?:\n|\Z))*\f*")
_NEXT_DEFINITION = re.compile(rf"\n(?={_OPENER}|@\w)")
_HEADER = re.compile(r"(?:@.*?\n)??(?:async +def|def|class)[ \t]+(\w+)", re.DOTALL)
_IMPORT = re.compile(r"(?:from +([\w.]+) +import +(\w+|\*)|import +([\w.]+))(?: +as +\w+)?\s*(?:#.*\s*)*")
_MAIN_GUARD = re.compile(r"""if[ (]+__name__ *== *["']__main__["'][ )]*:""")


class Statement:
    """One top-level statement. Its `code` is None if it has a syntax error, which is then its `error`."""

    __slots__ = (
        "binds",
        "cell",
        "code",
        "defines",
        "error",
        "file",
        "imports",
        "line",
        "reads",
        "sets",
        "text",
    )

    def __init__(self, file: str, cell: int | None, line: int, text: str) -> None:
        self.file, self.cell, self.line, self.text = file, cell, line, text
        self.code: CodeType | None = None
        self.error: Problem | None = None
        self.binds: set[str] = set()
        self.reads: set[str] = set()  # globals, read by the functions inside it too
        self.sets: set[str] = set()  # globals that the functions inside it bind
        header = _HEADER.match(text)
        self.defines = header[1] if header else None
        # The module, and the name taken from it, if any.
        self.imports: tuple[str, str | None] | None = None
        if not header and (match := _IMPORT.fullmatch(text)):
            self.imports = (match[1] or match[3], match[2])

    def compile(self, flags: int = 0) -> CodeType:
        code = compile(self.text, label(self.file, self.cell), "exec", flags, dont_inherit=True, optimize=0)
        return bytecode.moved(code, self.line - 1) if self.line > 1 else code

    def place(self, line: int = 1) -> Place:
        """Its first line, or another counted from there."""
        return Place(self.file, self.line + line - 1, self.cell, shown_line(self.text, line))

    def codes(self) -> list[CodeType]:
        return [self.code, *bytecode.inner(self.code)] if self.code else []


def mentions(statements: Iterable[Statement]) -> set[str]:
    """Their globals, attributes and imported names, with that of `getattr(module, "name")`."""
    names: set[str] = set()
    for statement in statements:
        for code in statement.codes():
            names.update(code.co_names)
            if "getattr" in code.co_names:
                names.update(value for value in code.co_consts if isinstance(value, str))
    return names


@cache
def tree(statement: Statement) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(statement.text)


def label(file: str, cell: int | None) -> str:
    """The file name that tracebacks and warnings show."""
    return file if cell is None else f"{file}, cell {cell}"


def shown_line(text: str, line: int) -> str:
    return "".join(text.split("\n", line)[line - 1 : line]).strip()[:MAX_LINE_SHOWN]


def read_statements(file: str, cells: Sequence[Cell]) -> list[Statement]:
    statements: list[Statement] = []
    flags = 0
    with warnings.catch_warnings(action="ignore"):
        for cell in cells:
            for statement in _split(file, cell.number, 1, magics.python_of(cell)):
                if statement.code and statement.imports == ("__future__", "annotations"):
                    flags = lazy_annotations()
                if flags and statement.code:
                    statement.code = statement.compile(flags)
                if statement.error:
                    _blame_unfinished_function(statement, statements)
                statements.append(statement)
    return statements


def guarded_statements(file: str, cells: Sequence[Cell]) -> list[Statement]:
    """What stands under `if __name__ == "__main__"`, as if it were at the top level."""
    statements: list[Statement] = []
    for cell in cells:
        text = magics.python_of(cell) if "__main__" in cell.text else ""
        for guard in re.finditer(rf"(?m)^{_MAIN_GUARD.pattern}[ \t]*(?:#.*)?(?=\n)", text):
            body = magics.dedented(text[guard.end() : _end_of_statement(text, guard.start())])
            with warnings.catch_warnings(action="ignore"):
                statements += _split(file, cell.number, text.count("\n", 0, guard.end()) + 1, body)
    return statements


def lazy_annotations() -> int:
    """The compiler flag under which annotations are not evaluated."""
    import __future__

    return __future__.annotations.compiler_flag


def _split(file: str, cell: int | None, line: int, text: str) -> Iterator[Statement]:
    start = 0
    while True:
        first = blank.end() if (blank := _BLANK.match(text, start)) else start
        if first == len(text):
            return
        line += text.count("\n", start, first)
        start = first
        end = _end_of_statement(text, start)
        statement = Statement(file, cell, line, text[start:end])
        try:
            statement.code = statement.compile()
        except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError) as error:
            # Only the parser knows a magic from a continued line that starts with "%".
            if rewritten := _without_magic(statement.text, getattr(error, "lineno", None) or 1):
                text, start = rewritten + text[end:], 0
                continue
            if cut := _stray_indent(statement, error):
                yield from _split(file, cell, line, statement.text[:cut])
                line += statement.text.count("\n", 0, cut)
                start += cut
                continue
            if cut := _swallowed_definition(statement, error):
                end = start + cut
                statement.text = text[start:end]
            _mark_broken(statement, error)
            yield statement
        else:
            yield from _parts(statement)
        line += text.count("\n", start, end)
        start = end


def _end_of_statement(text: str, start: int) -> int:
    depth = 0
    decorating = text[start] == "@"
    first_break = 0  # where the statement ends if one of its brackets is never closed
    for token in _TOKEN.finditer(text, start):
        at = token.start()
        character = text[at]
        if character in "([{":
            depth += 1
        elif character in ")]}":
            depth = max(depth - 1, 0)
            first_break = first_break if depth else 0
        elif character == "\n":
            if depth:
                first_break = first_break or at + 1
                if text.startswith(("def ", "class ", "import "), at + 1):
                    return first_break
            elif decorating:
                decorating = text[at + 1] == "@"
            else:
                return at + 1
    return first_break or len(text)


def _without_magic(text: str, line: int) -> str | None:
    lines = text.split("\n")
    python = magics.rewrite_line(lines[line - 1]) if line <= len(lines) else None
    if python is None:
        return None
    while lines[line - 1].endswith("\\") and line < len(lines) and not python.endswith("\\"):
        lines[line - 1] = ""
        line += 1
    lines[line - 1] = python
    return "\n".join(lines)


def _stray_indent(statement: Statement, error: Exception) -> int | None:
    """Where a line starts that is indented by mistake, below a whole import or assignment."""
    text = statement.text
    if not isinstance(error, IndentationError) or error.msg != "unexpected indent" or statement.defines:
        return None
    above = text.split("\n")[: (error.lineno or 1) - 1]
    cut = sum(len(line) + 1 for line in above)
    in_block = above and STRING_OR_COMMENT.sub("", above[0]).rstrip().endswith(":")
    # A line that starts with an operator was meant to go on from the one above.
    return cut if not in_block and re.match(r"[ \t]+[^\W\d]", text[cut:]) else None


def _swallowed_definition(statement: Statement, error: Exception) -> int | None:
    """Where the next definition starts, if an unclosed string has run over it."""
    if "unicode error" in str(error):  # a closed string, such as the LaTeX of an exported text cell
        return None
    header = _HEADER.match(statement.text)
    match = _NEXT_DEFINITION.search(statement.text, header.end() if header else 0)
    return match.end() if match else None


def _mark_broken(statement: Statement, error: Exception) -> None:
    text = statement.text
    last = text.rstrip().count("\n") + 1
    line = getattr(error, "lineno", None) or 1
    message = error.msg if isinstance(error, SyntaxError) else str(error) or "this code is too complex"
    message = re.sub(r"(?<=line )\d+", lambda match: str(int(match[0]) + statement.line - 1), message)
    if line > last:  # the error was found in code that an unclosed string had turned inside out
        line, message = text.count("\n", 0, max(text.find('"""'), text.find("'''"), 0)) + 1, _UNCLOSED
    statement.error = Problem(f"{type(error).__name__}: {message[:MAX_LINE_SHOWN]}", statement.place(line))
    statement.imports = None
    if statement.defines:
        statement.binds = {statement.defines}
    elif not _MAIN_GUARD.match(text):
        code = STRING_OR_COMMENT.sub("", text)
        # `cost = cost(X` is a try of the function, not a new definition.
        assigned = re.findall(r"\A(\w+) *=(?!.*\b\1\b)", code)
        statement.binds = {*re.findall(r"\bdef +(\w+)", code), *assigned}


def _blame_unfinished_function(broken: Statement, earlier: Sequence[Statement]) -> None:
    """A line that lost its indentation cuts a function short, and leaves its `return` outside."""
    if broken.defines or not re.search(r"(?m)^\s*return\b", broken.text):
        return
    function = next((statement for statement in reversed(earlier) if statement.defines), None)
    if (
        function
        and function.code
        and function.cell == broken.cell
        and not re.search(r"\breturn\b", STRING_OR_COMMENT.sub("", function.text))
    ):
        function.code, function.error = None, broken.error


def _parts(statement: Statement) -> Iterator[Statement]:
    """The statement with its names filled in, or those that it is made of: each can then fail alone."""
    text = statement.text
    if not statement.defines and not statement.imports:
        if _MAIN_GUARD.match(text) and "\nel" not in text:
            return
        several = ";" in text or text.startswith(("import", "from", "get_ipython"))
        if several and (pieces := _pieces(text)) and pieces != [(1, text)]:
            for line, piece in pieces:
                yield from _split(statement.file, statement.cell, statement.line + line - 1, piece)
            return
    top, *functions = statement.codes()
    statement.binds = bytecode.names(top, bytecode.BINDS)
    statement.reads = bytecode.names(top, bytecode.READS)
    for code in functions:
        statement.reads |= bytecode.names(code, bytecode.READS)
        if "global" in text or ":=" in text:
            statement.sets |= bytecode.names(code, bytecode.BINDS_GLOBAL)
    yield statement


def _pieces(text: str) -> list[tuple[int, str]]:
    match nodes := ast.parse(text).body:
        case [_, _, *_]:
            return [(node.lineno, ast.get_source_segment(text, node) or "") for node in nodes]
        case [ast.Import(names=[_, _, *_]) as node]:
            return [(alias.lineno, f"import {ast.unparse(alias)}") for alias in node.names]
        case [ast.ImportFrom(module=module, names=names, level=level)]:
            source = "." * level + (module or "")
            return [(alias.lineno, f"from {source} import {ast.unparse(alias)}") for alias in names]
        case [ast.Expr(ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython")), method), arguments))]:
            texts = [str(value.value) for value in arguments if isinstance(value, ast.Constant)]
            if code := magics.exported_magic(method, texts):
                return [(1, code)]
    return []

"""A file as separately compiled top-level statements, so that a syntax error spoils only one."""

import __future__

import ast
import keyword
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import suppress
from functools import cached_property
from types import CodeType
from typing import Literal

from msgspec import Struct

from grader.intake.sources import STRING_OR_COMMENT
from grader.loading import ipython
from grader.loading.dependencies import Usage, analyse, estimate
from grader.loading.endless_loops import add_loop_checks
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
_NAME = r"[^\s#,;(\\]+"
_IMPORT = re.compile(rf"(?:from ({_NAME}) import ({_NAME})|import ({_NAME}))(?: as ({_NAME}))?\s*(?:#.*\s*)*")
_ASSIGNMENT = re.compile(r"(\w+(?:, *\w+)*) *=(?!=) *")
_PLAIN_HEADER = re.compile(r"""def \w+\((?:[^()=]|= *(?:[-\d.'"]|None|True|False))*\) *(?:->[^:(]*)?:""")
_SETS_ATTRIBUTE = re.compile(r"\.\w+ *[-+*/%@&|^]{0,2}=(?!=)")
_MAIN_GUARD = re.compile(r"""if[ (]+__name__ *== *["']__main__["'][ )]*:""")
_MAIN_BLOCK = re.compile(rf"(?m)^{_MAIN_GUARD.pattern}[ \t]*(?:#.*)?(?=\n)")
# Markdown or HTML, a word alone on its line, or three words in a row that cannot be Python.
_WORD = rf"\b(?!(?:{'|'.join(keyword.kwlist)})\b)[^\W\d]\w*"
_PROSE = rf"(?m)\A(?:[*`$<|]|[->+] |\d+\. |{_WORD}[:.!]? *$)|{_WORD} +{_WORD},? +[^\W\d]"
_NOT_COMPILED = (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError)


class Source(Struct, frozen=True, eq=False):
    """A file of code: the author's given code or data module, or the student's graded file or helper."""

    file: str
    cells: tuple[Cell, ...]
    kind: Literal["given", "data", "graded", "helper"]

    @property
    def is_module(self) -> bool:
        return self.kind in ("data", "helper")

    @property
    def is_authors(self) -> bool:
        return self.kind in ("given", "data")

    def label(self, cell: int | None) -> str:
        """The file name that its code objects have: a path from the graded file's folder."""
        name = self.file.rpartition("/")[2] if self.kind == "graded" else self.file
        name = f"./{name}" if self.kind == "data" else name  # apart from the student's own copy
        return name if cell is None else f"{name}, cell {cell}"


class Statement:
    """One top-level statement, which starts on `line` of its cell or script."""

    code: CodeType | None = None  # once it is compiled
    error: Problem | None = None  # its syntax error
    imports: tuple[str, str | None] | None = None  # the module, and the name taken from it, if any
    estimate: Usage | None = None  # a cheap stand-in for `usage`, which plain statements have
    quoted = False  # whether it stands in prose, and would replace what the student defined earlier
    lazy_annotations = False

    def __init__(self, source: Source, cell: int | None, line: int, text: str) -> None:
        self.source, self.file, self.cell, self.line, self.text = source, source.file, cell, line, text
        header = _HEADER.match(text)
        self.defines = header[1] if header else None  # the name of its function or class

    @cached_property
    def syntax(self) -> ast.Module:
        """Its syntax tree, with lines counted from its own first."""
        return _parse(self.text)

    @cached_property
    def usage(self) -> Usage:
        return analyse(self.syntax)

    @property
    def rough_usage(self) -> Usage:
        """Its estimate if it has one, which spares it the analysis."""
        return self.estimate or self.usage

    @property
    def binds(self) -> Set[str]:
        return self.rough_usage.binds

    def tree(self) -> ast.Module:
        """A new syntax tree of it, with the line numbers of its cell or script."""
        return ast.increment_lineno(_parse(self.text), self.line - 1)

    def place(self, line: int = 1) -> Place:
        """Its first line, or another counted from there."""
        return Place(self.file, self.line + line - 1, self.cell, shown_line(self.text, line))

    def compile(self, *, lazy_annotations: bool = False) -> CodeType:
        flags = __future__.annotations.compiler_flag if lazy_annotations or self.lazy_annotations else 0
        source: str | ast.Module = self.text
        if self.defines and "while" in self.text:
            tree = _parse(self.text)
            source = tree if add_loop_checks(tree, (cell.text for cell in self.source.cells)) else source
        code = compile(source, self.source.label(self.cell), "exec", flags, dont_inherit=True, optimize=0)
        return _moved(code, self.line - 1) if self.line > 1 else code


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def _moved(code: CodeType, lines: int) -> CodeType:
    """The same code, this many lines further down its file."""
    constants = [_moved(value, lines) if type(value) is CodeType else value for value in code.co_consts]
    return code.replace(co_firstlineno=code.co_firstlineno + lines, co_consts=tuple(constants))


def shown_line(text: str, line: int) -> str:
    return "".join(text.split("\n", line)[line - 1 : line]).strip()[:MAX_LINE_SHOWN]


def read_statements(source: Source) -> list[Statement]:
    """All but the block under `if __name__ == "__main__"`. The caller silences the compiler's warnings."""
    statements: list[Statement] = []
    lazy_annotations = False
    for cell in source.cells:
        first = len(statements)
        for statement in _split(source, cell.number, 1, ipython.python_of(cell)):
            if lazy_annotations:
                statement.lazy_annotations, statement.code = True, None
            lazy_annotations |= statement.imports == ("__future__", "annotations")
            if statement.error:
                _blame_unfinished_function(statement, statements)
            statements.append(statement)
        if any(statement.error for statement in statements[first:]):
            _mark_quoted_code(statements, first, cell)
    return statements


def guarded_statements(source: Source) -> list[Statement]:
    """What stands under `if __name__ == "__main__"`, as if it were at the top level."""
    statements: list[Statement] = []
    for cell in source.cells:
        if "__main__" in cell.text:
            text = ipython.python_of(cell)
            for guard in _MAIN_BLOCK.finditer(text):
                body = ipython.dedented(text[guard.end() : _end_of_statement(text, guard.start())])
                statements += _split(source, cell.number, text.count("\n", 0, guard.end()) + 1, body)
    return statements


def compile_all(statements: Iterable[Statement]) -> None:
    """Give each its `code`, or else its `error`: the parser lets some errors through."""
    for statement in statements:
        if not statement.code and not statement.error:
            try:
                statement.code = statement.compile()
            except _NOT_COMPILED as error:
                statement.error = _syntax_problem(statement, error)


def _split(source: Source, cell: int | None, line: int, text: str) -> Iterator[Statement]:
    start = 0
    while True:
        first = blank.end() if (blank := _BLANK.match(text, start)) else start
        if first == len(text):
            return
        line += text.count("\n", start, first)
        start = first
        end = _end_of_statement(text, start)
        statement = Statement(source, cell, line, text[start:end])
        try:
            _check_syntax(statement)
        except _NOT_COMPILED as error:
            # Only the parser knows a magic from a continued line that starts with "%".
            if rewritten := _without_magic(statement.text, getattr(error, "lineno", None) or 1):
                text, start = rewritten + text[end:], 0
                continue
            if cut := _stray_indent(statement, error):
                yield from _split(source, cell, line, statement.text[:cut])
                line += statement.text.count("\n", 0, cut)
                start += cut
                continue
            if cut := _swallowed_definition(statement, error):
                end = start + cut
                statement.text = text[start:end]
            _mark_broken(statement, _syntax_problem(statement, error))
            yield statement
        else:
            yield from _parts(statement)
        line += text.count("\n", start, end)
        start = end


def _check_syntax(statement: Statement) -> None:
    """Raise its syntax error, if any. A plain statement gets an estimate, and is spared a syntax tree."""
    text = statement.text
    if statement.defines:
        code = statement.code = statement.compile()
        plain = _PLAIN_HEADER.match(text) and not _SETS_ATTRIBUTE.search(text)
        if plain and "global" not in text and "import" not in text and code.co_names[-1] == statement.defines:
            statement.estimate = estimate(code, {statement.defines}, acts=False)
        return
    if match := _IMPORT.fullmatch(text):
        statement.code = statement.compile()
        module, name = statement.imports = match[1] or match[3], match[2]
        path = f"{module}.{name or ''}".strip(".").split(".")
        binds = {match[4] or name or path[0]} - {"*"}
        statement.estimate = Usage(binds, mentions=set(path), packages={path[0]})
        return
    match = _ASSIGNMENT.match(text)
    targets, value = (match[1].replace(",", " ").split(), text[match.end() :]) if match else ([], text)
    if ":=" not in text and all(name.isidentifier() and not keyword.iskeyword(name) for name in targets):
        with suppress(*_NOT_COMPILED):  # then it is more than `names = expression`
            code = compile(value, "", "eval", dont_inherit=True)
            acts = bool(code.co_names) or any(sign in value for sign in ("*", "<<", " for "))
            statement.estimate = estimate(code, set(targets), acts=acts)
    if not statement.estimate:
        statement.syntax = ast.parse(text)
        if "return" in text:  # only the compiler refuses one outside a function
            statement.code = statement.compile()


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
    python = ipython.rewrite_line(lines[line - 1]) if line <= len(lines) else None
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


def _syntax_problem(statement: Statement, error: Exception) -> Problem:
    text = statement.text
    last = text.rstrip().count("\n") + 1
    line = getattr(error, "lineno", None) or 1
    message = error.msg if isinstance(error, SyntaxError) else str(error) or "this code is too complex"
    message = re.sub(r"(?<=line )\d+", lambda match: str(int(match[0]) + statement.line - 1), message)
    if line > last:  # the error was found in code that an unclosed string had turned inside out
        line, message = text.count("\n", 0, max(text.find('"""'), text.find("'''"), 0)) + 1, _UNCLOSED
    kind = type(error).__name__
    return Problem(f"{kind}: {message[:MAX_LINE_SHOWN]}", statement.place(line), exception=kind)


def _mark_broken(statement: Statement, error: Problem) -> None:
    """It counts as binding the names that it seems to, so that their error is reported."""
    binds: set[str] = set()
    if statement.defines:
        binds = {statement.defines}
    elif not _MAIN_GUARD.match(statement.text):
        code = STRING_OR_COMMENT.sub("", statement.text)
        # `cost = cost(X` is a try of the function, not a new definition.
        binds = {*re.findall(r"\bdef +(\w+)", code), *re.findall(r"\A(\w+) *=(?!.*\b\1\b)", code)}
    statement.code, statement.estimate, statement.error, statement.usage = None, None, error, Usage(binds)


def _blame_unfinished_function(broken: Statement, earlier: Sequence[Statement]) -> None:
    """A line that lost its indentation cuts a function short, and leaves its `return` outside."""
    if broken.defines or not re.search(r"(?m)^\s*return\b", broken.text):
        return
    function = next((statement for statement in reversed(earlier) if statement.defines), None)
    if (
        function
        and broken.error
        and not function.error
        and function.cell == broken.cell
        and not re.search(r"\breturn\b", STRING_OR_COMMENT.sub("", function.text))
    ):
        _mark_broken(function, broken.error)


def _mark_quoted_code(statements: list[Statement], first: int, cell: Cell) -> None:
    """Find the code that prose quotes, as a hint does. The cell's statements start at `first`.

    In a notebook such a cell cannot have run, so all that follows the prose in it counts as quoted.
    """
    quoted: list[Statement] = []
    for at, statement in enumerate(statements[first:], first):
        # "Hint" alone is valid Python, and then only the indented line below it is an error.
        broken = [s for s in statements[at : at + 2] if s.error and (s is statement or s.text[0].isspace())]
        if broken and not statement.defines and _is_prose(statement):
            if cell.number is not None:
                quoted = statements[first if cell.text.lstrip("\n")[:1].isspace() else at :]
                break
            quoted += broken
    in_prose = set(quoted)
    bound: set[str] = set()
    for statement in statements if in_prose else ():
        if statement in in_prose:
            statement.quoted = not bound.isdisjoint(statement.binds)
        elif not statement.error and not is_stub(statement):
            bound |= statement.binds


def _is_prose(statement: Statement) -> bool:
    # An apostrophe would open a string, so the first line is read as it stands.
    line, _, rest = re.split(r"\bdef ", statement.text)[0].partition("\n")
    line = re.sub(r"""#.*|(?<!\w)(["']).*\1""", "", line)
    return bool(re.search(_PROSE, f"{line}\n{STRING_OR_COMMENT.sub('', rest)}"))


def is_stub(statement: Statement) -> bool:
    return "NotImplementedError" in statement.rough_usage.reads


def _parts(statement: Statement) -> Iterator[Statement]:
    """The statement, or those that it is made of: each can then fail alone."""
    text = statement.text
    if not statement.defines and not statement.estimate:
        if _MAIN_GUARD.match(text) and "\nel" not in text:
            return
        if pieces := _pieces(text, statement.syntax.body):
            for line, piece in pieces:
                yield from _split(statement.source, statement.cell, statement.line + line - 1, piece)
            return
    yield statement


def _pieces(text: str, nodes: Sequence[ast.stmt]) -> list[tuple[int, str]]:
    match nodes:
        case [_, _, *_] if ";" in text:
            return [(node.lineno, ast.get_source_segment(text, node) or "") for node in nodes]
        case [ast.Import(names=names)]:
            return [(alias.lineno, f"import {ast.unparse(alias)}") for alias in names]
        case [ast.ImportFrom(module=module, names=names, level=level)]:
            source = "." * level + (module or "")
            return [(alias.lineno, f"from {source} import {ast.unparse(alias)}") for alias in names]
        case [ast.Expr(ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython")), method), arguments))]:
            texts = [str(value.value) for value in arguments if isinstance(value, ast.Constant)]
            if code := ipython.exported_magic(method, texts):
                return [(1, code)]
    return []

"""Finds the top-level statement that a live function or global came from."""

import ast
import linecache
import re
from collections.abc import Iterable
from pathlib import Path
from types import CodeType

from grader.loading.statements import Source, Statement, read_statements
from grader.model.submission import Cell


class Sources:
    """Statements, by the file name that their code objects have. What is in `given` is the author's."""

    def __init__(self, statements: Iterable[Statement], given: str = "") -> None:
        self._given = given
        self._files: dict[str, list[Statement]] = {}
        self._trees: dict[Statement, ast.Module] = {}
        for statement in statements:
            self._files.setdefault(statement.source.label(statement.cell), []).append(statement)

    def holding(self, code: CodeType) -> Statement | None:
        """The statement that this was compiled from, or None for a library's code."""
        above = [one for one in self._statements(code.co_filename) if one.line <= code.co_firstlineno]
        return max(reversed(above), key=lambda one: one.line, default=None)

    def binding(self, name: str) -> Statement | None:
        """The statement that gives a global its value, if no other top-level code mentions it."""
        mention = re.compile(rf"\b{name}\b")
        found = [
            statement
            for filename in self._filenames()
            for statement in self._statements(filename)
            if not statement.defines and not statement.imports and mention.search(statement.text)
        ]
        if found and all(one.text.strip() == found[-1].text.strip() for one in found):
            return found[-1] if name in found[-1].binds else None
        return None

    def last_binding(self, name: str) -> Statement | None:
        """The student's last statement that binds a global."""
        statements = (one for filename in self._filenames() for one in self._statements(filename))
        found = [one for one in statements if name in one.binds and not one.source.is_authors]
        return found[-1] if found else None

    def tree(self, statement: Statement) -> ast.Module:
        if statement not in self._trees:
            self._trees[statement] = statement.tree()
        return self._trees[statement]

    def is_students(self, statement: Statement, part: ast.AST | None = None) -> bool:
        """Whether the student wrote or changed the statement, or `part` of it if that is a method."""
        text = statement.text
        if isinstance(part, ast.FunctionDef) and part.end_lineno:
            lines = text.split("\n")[part.lineno - statement.line : part.end_lineno - statement.line + 1]
            text = "\n".join(lines) if part.col_offset else text
        return not statement.source.is_authors and text.strip() not in self._given

    def _filenames(self) -> list[str]:
        return list(self._files)

    def _statements(self, filename: str) -> list[Statement]:
        return self._files.get(filename, [])


class LiveSources(Sources):
    """For code that Python itself has loaded: a running notebook's cells, and the files in some folders."""

    def __init__(self, *folders: Path, given: str = "") -> None:
        super().__init__((), given)
        self._folders = folders

    def _filenames(self) -> list[str]:
        return list(dict.fromkeys([*filter(is_cell, list(linecache.cache)), *self._files]))

    def _statements(self, filename: str) -> list[Statement]:
        if filename not in self._files:
            path = Path(filename)
            ours = any(map(path.is_relative_to, self._folders)) and "site-packages" not in path.parts
            if ours:
                linecache.checkcache(filename)
            text = "".join(linecache.getlines(filename)) if ours or is_cell(filename) else ""
            self._files[filename] = read_statements(Source(filename, (Cell(None, text),), "helper"))
        return self._files[filename]


def is_cell(filename: str) -> bool:
    """Whether it is one of the names under which IPython keeps a cell's code."""
    return bool(re.search(r"ipython-input-|ipykernel_\d+[/\\]", filename))

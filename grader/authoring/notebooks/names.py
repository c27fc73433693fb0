"""Works out, for each test cell, which names are the grader's and which are read from the student's state.

What the author's given cells import or define is the grader's own, so that a student cannot replace it.
Whatever else the notebook binds is the student's.
"""

import ast
import builtins
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct

from grader.authoring.notebooks.source import Source, SourceCell, SourceTest, statements_in
from grader.execution.held_objects import origin_of
from grader.loading.dependencies import Usage, analyse
from grader.loading.statements import Statement
from grader.model.notebook import CellTest
from grader.questions.cell_environment import nose_tools, string_literals

_BY_NAME = frozenset({"dir", "globals", "locals", "vars", "eval", "exec", "getattr"})
_FILE_NAME = re.compile(r"[\w./ -]{1,200}\.[A-Za-z]\w{0,7}")
_FILE_WORDS = re.compile(
    r"open|load|read|write|save|dump|exists|isfile|is_file|listdir|glob|connect|genfromtxt|^to_|Path|remove"
)
_PLOTTING_MODULES = ("matplotlib.pyplot", "pylab")


class _Binding(Struct, frozen=True):
    """What last bound a name. The student must make a `required` import, and the grader then uses its own."""

    owner: Literal["student", "author", "required", "test"]
    text: str = ""  # the statement that makes it in the grader
    reads: frozenset[str] = frozenset()
    is_function: bool = False


class Names:
    """The bindings of one source notebook at one place. `advance` moves it down the notebook.

    With `public`, the hidden parts of earlier tests do not count. `local_modules` lie beside the notebook.
    """

    def __init__(self, source: Source, local_modules: Collection[str], *, public: bool) -> None:
        self._source, self._public, self._local_modules = source, public, local_modules
        self._position = 0
        self._bindings: dict[str, _Binding] = {}
        self._own = [statements_in("" if cell.role == "test" else cell.code) for cell in source.cells]
        self._read_in_functions = {
            node.id for found in self._own for one in found for node in one.usage.late_reads
        }

    def advance(self, position: int) -> None:
        for at in range(self._position, position):
            cell = self._source.cells[at]
            if cell.role == "test":
                self._add_test_cell(cell)
            for statement in self._own[at]:
                self._add(statement, cell)
        self._position = position

    def _add(self, statement: Statement, cell: SourceCell) -> None:
        usage = statement.usage
        is_given = cell.role != "answer"
        if statement.imports and not is_given:
            stub = [one.text.strip() for one in statements_in(cell.stub or "")]
            is_given = statement.text.strip() in stub
        for name in usage.reads if usage.acts else ():  # it may change what a test has bound
            if name in self._bindings and self._bindings[name].owner == "test":
                self._bindings[name] = _Binding("student")
        if statement.imports:
            for name, binding in _imported(statement):
                if is_given or binding.owner == "student":
                    self._bindings[name] = binding
                elif self._bindings.get(name) != binding:
                    # The import is part of the solution, so no public test may hold it.
                    self._bindings[name] = (
                        _Binding("student") if self._public else _Binding("required", binding.text)
                    )
        elif is_given and self._is_code(statement):
            binding = _Binding("author", statement.text, frozenset(usage.reads), is_function=True)
            self._bindings |= dict.fromkeys(usage.binds, binding)
        else:
            self._bindings |= dict.fromkeys(usage.binds | usage.sets, _Binding("student"))

    def _add_test_cell(self, cell: SourceCell) -> None:
        for statement in statements_in((cell.stub if self._public else cell.solution) or ""):
            usage = statement.usage
            if statement.imports:
                self._bindings |= _imported(statement)
            for name in () if statement.imports else usage.binds:
                before = self._bindings.get(name)
                if before and before.owner != "test" and name in self._read_in_functions:
                    self._bindings[name] = _Binding("student")  # a stand-in, which the test puts back
                elif self._is_code(statement):
                    self._bindings[name] = _Binding("author", statement.text, frozenset(usage.reads))
                else:
                    self._bindings[name] = _Binding("test")

    def _is_code(self, statement: Statement) -> bool:
        """Whether it only defines a function, or gives another name to something of a library's."""
        match statement.syntax.body:
            case [ast.FunctionDef(decorator_list=[])] | [ast.Assign([ast.Name()], ast.Lambda())]:
                return not statement.usage.sets
            case [ast.Assign([ast.Name()], value)]:
                text = ast.unparse(value)
                root = self._bindings.get(text.partition(".")[0].removesuffix("()"))
                is_alias = re.fullmatch(r"\w+(\.\w+)+|[\w.]*TestCase\(\)", text)
                return bool(is_alias and root and root.owner == "author" and not root.is_function)
        return False

    def resolve(
        self, test: SourceTest, code: str, *, given_functions: bool = True
    ) -> tuple[CellTest, set[str]]:
        """The test with this code, and the names that it takes from earlier tests.

        Without `given_functions`, the functions of the author's given cells are the student's.
        """
        tree = ast.parse(code)
        usage, literals = analyse(tree), string_literals(tree)
        # The student's functions that the test replaces, by `mock.patch` or by binding their names.
        replaced = {
            text.removeprefix("__main__.") for text in literals if re.fullmatch(r"__main__\.\w+", text)
        }
        pending = sorted(usage.reads | replaced)
        if self._source.tool == "nbgrader":
            replaced |= usage.binds & self._read_in_functions
        naming = [text for text in sorted(literals) if usage.reads & _BY_NAME or "AUTOTEST" in text]
        pending += [word for text in naming for word in re.findall(r"\w+", text) if word in self._bindings]

        needed: set[str] = set()  # the author's statements
        reads, inherited, imports = set(), set(), {}
        for name in pending:
            binding = self._bindings.get(name)
            if binding is None:
                reads |= {name} - usage.binds - vars(builtins).keys()
            elif binding.owner == "test":
                inherited.add(name)
            elif binding.owner == "student" or (
                binding.is_function and (name in replaced or not given_functions)
            ):
                reads.add(name)
            elif binding.text not in needed:
                needed.add(binding.text)
                pending += binding.reads
                if binding.owner == "required":
                    imports[name] = origin_of(_run_import(binding.text).get(name))
        in_order = dict.fromkeys(
            binding.text for binding in self._bindings.values() if binding.text in needed
        )
        setup = sorted(in_order, key=lambda text: not text.startswith(("import ", "from ")))
        files, opens_files = self._files_in(ast.parse("\n".join([*setup, code])))
        resolved = CellTest(
            title=test.title,
            code=code,
            points=test.points,
            printed=test.printed,
            message=test.message,
            setup=tuple(setup),
            reads=tuple(sorted(reads)),
            imports=imports,
            files=files,
            opens_files=opens_files,
            shared_at_once=tuple(sorted(replaced | self._forbidden(tree))),
            shared_after=self._shared_after(test, usage, code),
        )
        return resolved, inherited

    def _forbidden(self, tree: ast.Module) -> set[str]:
        """A test that sets `sorted = None` means to keep the student's code from using it."""
        emptied = {
            ast.unparse(node.targets[0])
            for node in ast.walk(tree)
            if isinstance(node, ast.Assign) and ast.unparse(node.value) == "None"
        }
        given = {name for name, binding in self._bindings.items() if binding.owner == "author"}
        return emptied & (given | vars(builtins).keys()) if self._source.tool == "nbgrader" else set()

    def _shared_after(self, test: SourceTest, usage: Usage, code: str) -> tuple[str, ...]:
        """What the student's kernel would have too; of the hidden part, only what the reference uses."""
        if self._source.tool != "nbgrader":
            return ()
        public = {one.text.strip() for one in statements_in(test.public or "")}
        hidden = {
            name for one in statements_in(code) if one.text.strip() not in public for name in one.usage.binds
        }
        needed, rebound = set(self._read_in_functions), set[str]()
        for statement in (one for found in self._own[self._position :] for one in found):
            needed |= statement.usage.reads - rebound
            rebound |= statement.usage.binds
        return tuple(sorted(usage.binds - (hidden - needed)))

    def _files_in(self, tree: ast.Module) -> tuple[tuple[str, ...], bool]:
        """The files that the code names, and whether it may open any."""
        usage = analyse(tree)
        if not (any(map(_FILE_WORDS.search, usage.mentions)) or usage.packages & set(self._local_modules)):
            return (), False
        names = {text.removeprefix("./") for text in string_literals(tree) if _FILE_NAME.fullmatch(text)}
        return tuple(sorted(names)), True


def _run_import(text: str) -> dict[str, Any]:
    names: dict[str, Any] = {}
    with suppress(Exception):
        exec(text, names)
    return names


def _imported(statement: Statement) -> Iterator[tuple[str, _Binding]]:
    assert statement.imports
    module, taken = statement.imports
    if taken != "*":
        yield from (
            (name, _Binding("author", statement.text.partition("#")[0].strip())) for name in statement.binds
        )
        return
    names = vars(nose_tools()) if module == "nose.tools" else _run_import(statement.text)
    for name, value in names.items():
        draws = module in _PLOTTING_MODULES and getattr(value, "__module__", "") == _PLOTTING_MODULES[0]
        if not name.startswith("__"):
            yield name, _Binding("student") if draws else _Binding("author", f"from {module} import {name}")

"""Runs a student's notebook from the top with no kernel, pausing at each question's place.

Only the statements that the questions need are run. As in Jupyter, an error ends its cell and no other, and
a cell with a syntax error does nothing.
"""

import ast
import base64
import io
import linecache
import random
import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from msgspec import Struct, structs

from grader.loading import ipython
from grader.loading.dependencies import Plan, Usage
from grader.loading.problems import Explainer
from grader.loading.statements import Source, Statement, compile_all, guarded_statements, read_statements
from grader.model.notebook import RunRequest, Shown, Step
from grader.model.submission import Cell, Place, Problem
from grader.values.tree import to_wire

MODULE = "__main__"
MOST_FIGURES = 6  # of one cell
_STATEMENTS_IN_A_STEP = 100_000
_LARGEST_INCHES = 12
_DOTS_PER_INCH = 80


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_DRAWING = _words(
    "plt pyplot sns seaborn px plot hist scatter bar barh boxplot imshow subplots figure gca gcf"
    " interact interactive"
)
_SHOWING = _DRAWING | _words("print display show head tail describe info")
_RANDOM = _words("seed random rand randn randint choice shuffle permutation sample rvs train_test_split")
# A statement that mentions one of these does more than show something.
_CHANGING = _RANDOM | _words(
    "next pop append extend insert remove update sort read readline inplace savefig fit"
    " reverse clear add discard popitem setdefault fill resize send fit_transform fit_predict"
)
_WRITING = _words(
    "open write write_text dump save savez savetxt savefig to_csv to_json to_excel mkdir makedirs"
)
_ALWAYS_RUN = ("raise", "sys.path", "path.append", "path.insert", "os.chdir")
_DEFINED = re.compile(r"\b(?:def|class) +(\w+)")
_PYLAB = re.compile(r"(?m)^%pylab\b.*")
_PYLAB_IMPORTS = "import numpy, matplotlib; import matplotlib.pyplot as plt; from pylab import *"
_TOOLS = re.compile(r"(?:import (?:otter|grader)\b|grader *= *otter\.|grader\.(?:check|check_all|export)\()")


class _Cell(Struct):
    step: Step
    source: Source
    statements: list[Statement]
    error: Problem | None  # a syntax error, which keeps all of it from running


def _usage(statement: Statement) -> Usage:
    return statement.estimate or statement.usage


def statements_of(source: Source) -> list[Statement]:
    """What a kernel would run of one cell, but for the calls of a grading tool."""
    (cell,) = source.cells
    if "%pylab" in cell.text:
        source = structs.replace(source, cells=(Cell(cell.number, _PYLAB.sub(_PYLAB_IMPORTS, cell.text)),))
    statements = sorted([*read_statements(source), *guarded_statements(source)], key=lambda one: one.line)
    return [one for one in statements if not _TOOLS.match(one.text)]


def warm_up() -> None:
    """Do once, in a fork server, what a student's first table and first figure would otherwise each do."""
    with suppress(Exception):
        if pandas := sys.modules.get("pandas"):
            table = pandas.read_csv(io.StringIO("a,b\n1.5,x\n2.5,y"))
            to_wire([table[table["a"] > 1].groupby("b").mean(), repr(table)])
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.plot([0, 1], label="line")
            pyplot.legend()
            _as_png(pyplot.gcf())
            pyplot.close("all")


class NotebookState:
    """A notebook's globals at some place. A live kernel's are wherever the student has run it to."""

    left_out = False  # whether a statement of the student's is not run, though it might matter

    def __init__(self, namespace: dict[str, Any], explain: Callable[[BaseException], Problem]) -> None:
        self.namespace, self.explain = namespace, explain

    def run_to(
        self, position: int, announce: Callable[[int, Place], None], *, show: bool
    ) -> tuple[dict[int, Problem], dict[int, Shown]]:
        """Run the steps above this position. Gives their errors, and what the marked ones showed."""
        return {}, {}


class NotebookRunner(NotebookState):
    """One run, in a scratch folder. Making it reads the cells and plans what to run."""

    def __init__(self, request: RunRequest, printed: Callable[[], str]) -> None:
        self._request, self._printed = request, printed
        self._explainer = Explainer()
        with warnings.catch_warnings(action="ignore"):  # of the compiler
            self._cells = [self._read(step) for step in request.steps]
            self._leave_out_tests()
            self._kept, self.left_out = self._plan()
            compile_all(self._kept)
        self._position = 0
        self._figures: list[str] | None = None  # while a cell that a person will mark is running
        module = sys.modules[MODULE] = ModuleType(MODULE)
        super().__init__(vars(module), self._explainer.explain)
        self.namespace.update(ipython.NOTEBOOK_BUILTINS)
        ipython.disable_debuggers(set().union(*(_usage(statement).mentions for statement in self._kept)))
        _import_from_here()
        if any("sqlite" in one.text for one in self._kept):
            _open_databases_without_locks()
        random.seed(0)
        np.random.seed(0)

    def _read(self, step: Step) -> _Cell:
        source = Source(self._request.file, (Cell(step.number, step.text),), "graded")
        statements = statements_of(source)
        self._explainer.add_file(MODULE, source, statements)
        errors = (statement.error for statement in statements if step.number is not None)
        return _Cell(step, source, statements, next(filter(None, errors), None))

    def _leave_out_tests(self) -> None:
        """Of a test cell that the grader runs, only the imports and new functions are also run here."""
        own = {
            name
            for cell in self._cells
            if not cell.step.test
            for one in cell.statements
            for name in one.binds
        }
        for at, cell in enumerate(self._cells):
            step = cell.step
            if step.test and at in self._request.tested:
                cell.statements = [
                    one for one in cell.statements if one.imports or (one.defines and one.defines not in own)
                ]
            elif step.test_text:
                released = "" if step.test else step.test_text
                cell.statements = [
                    one
                    for one in cell.statements
                    if not one.text.startswith("assert") and one.text.strip() not in released
                ]

    def _plan(self) -> tuple[set[Statement], bool]:
        """The statements to run, and whether one of the student's own that is left out might matter."""
        request = self._request
        every = [one for cell in self._cells for one in cell.statements]
        if request.everything:
            return set(every), False
        # Methods too: `print(account.withdraw(5))` does more than print.
        functions = {name for one in every if one.defines for name in _DEFINED.findall(one.text)}
        forced = {one for at in request.shown for one in self._cells[at].statements}
        seeded = request.seeds.generators is not None or any("seed" in _usage(one).mentions for one in every)
        signs = (_RANDOM if seeded else frozenset()) | (_WRITING if request.writes_files else frozenset())
        forced |= {
            one
            for one in every
            if one.text.startswith(_ALWAYS_RUN)
            or (_usage(one).acts and not signs.isdisjoint(_usage(one).mentions))
        }
        showing = {one for one in every if one not in forced and _only_shows(one, functions)}
        while True:
            wanted = set(request.wanted).union(*(_usage(one).reads for one in forced))
            kept = Plan([one for one in every if one not in showing], wanted, hurried=False).kept | forced
            if not (drawing := self._drawing_on_needed_figures(kept, showing)):
                break
            showing -= drawing
            forced |= drawing
        left_out = any(
            _usage(one).acts and not (one in kept or one in showing or one.defines or one.binds)
            for cell in self._cells
            if cell.step.changed
            for one in cell.statements
        )
        return kept, left_out

    def _drawing_on_needed_figures(self, kept: set[Statement], showing: set[Statement]) -> set[Statement]:
        """Such as `plt.xlabel("t")` in the cell of a needed `ax = plt.gca()`, and `ax.plot(t)` anywhere."""
        found: set[Statement] = set()
        names: set[str] = set()
        for cell in self._cells:
            makers = [
                one
                for one in cell.statements
                if one in kept
                and not (one.imports or one.defines)
                and _usage(one).mentions & (_DRAWING | names)
            ]
            names.update(name for one in makers for name in one.binds)
            has_figure = any(one.binds for one in makers)
            for one in showing.intersection(cell.statements):
                if _usage(one).reads & names or (has_figure and _usage(one).mentions & _DRAWING):
                    found.add(one)
        return found

    def run_to(
        self, position: int, announce: Callable[[int, Place], None], *, show: bool
    ) -> tuple[dict[int, Problem], dict[int, Shown]]:
        failures, shown = {}, {}
        for at in range(self._position, position):
            self._figures = [] if show and at in self._request.shown else None
            self._printed()
            if problem := self._run_cell(at, announce):
                failures[at] = problem
            self._close_figures()
            if self._figures is not None:
                shown[at] = Shown(self._printed(), tuple(self._figures))
        self._position, self._figures = max(position, self._position), None
        self.seed()
        return failures, shown

    def seed(self) -> None:
        seeds = self._request.seeds
        self.namespace.update(seeds.variables)
        if seeds.generators is not None:
            random.seed(seeds.generators)
            np.random.seed(seeds.generators)

    def _run_cell(self, at: int, announce: Callable[[int, Place], None]) -> Problem | None:
        cell = self._cells[at]
        _write_file(cell.step.text)
        kept = [(number, one) for number, one in enumerate(cell.statements) if one in self._kept]
        if kept:
            self.seed()
            label = cell.source.label(cell.step.number)  # for `inspect.getsource`
            linecache.cache[label] = 0, None, [f"{line}\n" for line in cell.step.text.split("\n")], label
        first = ending = cell.error
        for number, statement in kept:
            index = at * _STATEMENTS_IN_A_STEP + number
            problem = ending or statement.error
            if not problem and index in self._request.skip:
                problem = Problem(self._request.skip[index], statement.place())
            if not problem:
                announce(index, statement.place())
                problem = self._run_statement(statement, is_last=statement is cell.statements[-1])
            if problem:
                self._explainer.add_failure(MODULE, statement, problem)
                # The student's own machine may have the package, and a script has no cells to end.
                if not statement.imports:
                    first = first or problem
                    ending = problem if cell.step.number is not None else None
        return first

    def _run_statement(self, statement: Statement, *, is_last: bool) -> Problem | None:
        assert statement.code
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            # Not the bound method: choosing a backend sets an attribute of `show`.
            vars(pyplot)["show"] = lambda *_, **__: self._show()
        try:
            if is_last and self._figures is not None and isinstance(statement.syntax.body[0], ast.Expr):
                self._show_value(statement)
            else:
                exec(statement.code, self.namespace)
        except BaseException as error:
            problem = self.explain(error)
            return structs.replace(problem, place=problem.place or statement.place())
        return None

    def _show_value(self, statement: Statement) -> None:
        """Run a cell's last expression, and show its value as Jupyter would."""
        expression: Any = statement.tree().body[0]
        code = compile(ast.Expression(expression.value), statement.source.label(statement.cell), "eval")
        value = eval(code, self.namespace)
        pyplot = sys.modules.get("matplotlib.pyplot")
        if pyplot and isinstance(value, pyplot.Figure) and not pyplot.get_fignums():
            self._keep_figure(value)
        elif (
            value is not None
            and not (pyplot and pyplot.get_fignums())
            and not statement.text.rstrip().endswith(";")
        ):
            print(repr(value))

    def _show(self) -> None:
        """`plt.show`. What a test has drawn by a call stays open, for the test to look at."""
        if self._figures is not None:
            self._close_figures()

    def _close_figures(self) -> None:
        """Jupyter shows the open figures at the end of each cell, and closes them."""
        pyplot = sys.modules.get("matplotlib.pyplot")
        with suppress(Exception):
            if pyplot and (numbers := pyplot.get_fignums()):
                for number in numbers if self._figures is not None else ():
                    self._keep_figure(pyplot.figure(number))
                pyplot.close("all")

    def _keep_figure(self, figure: Any) -> None:
        if self._figures is not None and len(self._figures) < MOST_FIGURES and figure.axes:
            try:
                self._figures.append(_as_png(figure))
            except Exception as error:
                print(f"A figure could not be drawn. {self.explain(error).message}")


def _as_png(figure: Any) -> str:
    image = io.BytesIO()
    dots = _DOTS_PER_INCH * min(1, _LARGEST_INCHES / max(figure.get_size_inches()))
    figure.savefig(image, format="png", dpi=dots, metadata={"Software": None}, **_margins(figure))
    return base64.b64encode(image.getvalue()).decode()


def _margins(figure: Any) -> dict[str, Any]:
    """Fitting the picture takes a second drawing, so it is done only if something may stick out."""
    legends = figure.legends or any(axes.get_legend() for axes in figure.axes)
    width, height = figure.get_size_inches()
    turned = any(label.get_rotation() for axes in figure.axes for label in axes.get_xticklabels()[:1])
    return {"bbox_inches": "tight"} if legends or turned or min(width, height) < 4.5 else {}


def _only_shows(statement: Statement, functions: Collection[str]) -> bool:
    """Whether it is an expression that only prints, draws or is looked at."""
    usage = _usage(statement)
    if statement.error or statement.imports or usage.binds or not usage.mentions.isdisjoint(_CHANGING):
        return False
    if not usage.mentions.isdisjoint(functions) and "interact" not in usage.mentions:
        return False
    match statement.syntax.body:
        case [ast.Expr(ast.Call(function))]:
            return not _SHOWING.isdisjoint(_names_in(function))
        case [ast.Expr(value)]:
            return not any(isinstance(node, ast.Call) for node in ast.walk(value))
    return False


def _names_in(node: ast.expr) -> Iterator[str]:
    """The `f` and `a` of `a.b[0].c().f`, and `plot` if it is among the attributes."""
    if isinstance(node, ast.Attribute):
        yield node.attr
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
        yield from ["plot"] * (isinstance(node, ast.Attribute) and node.attr == "plot")
    yield getattr(node, "id", "")


def _write_file(text: str) -> None:
    """Do what a `%%writefile` cell does."""
    if magic := re.match(r"\s*%%(?:write)?file +(-a +|--append +)?(\S+) *\n", text):
        with (
            suppress(OSError),
            Path(magic[2].strip("\"'")).open("a" if magic[1] else "w", encoding="utf-8") as file,
        ):
            file.write(text[magic.end() :] + "\n")


def _open_databases_without_locks() -> None:
    """The sandbox allows no lock on a file, and nothing else uses the files of a scratch folder."""
    import sqlite3

    connect = sqlite3.dbapi2.connect

    def unlocked(database: Any, *args: Any, **kwargs: Any) -> Any:
        if not kwargs.get("uri") and str(database) not in ("", ":memory:"):
            database, kwargs["uri"] = f"{Path(database).absolute().as_uri()}?nolock=1", True
        return connect(database, *args, **kwargs)

    vars(sqlite3)["connect"] = vars(sqlite3.dbapi2)["connect"] = unlocked


def _import_from_here() -> None:
    """Let the modules beside the notebook be imported, afresh if this process has run one before."""
    folder = str(Path.cwd())
    if folder in sys.path:
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(folder):
                del sys.modules[name]
    else:
        sys.path.insert(0, folder)
    sys.path_importer_cache.pop(folder, None)
    sys.dont_write_bytecode = True

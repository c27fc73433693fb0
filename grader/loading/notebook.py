"""Runs a student's notebook from the top with no kernel, pausing at each question's place.

Only the statements that `notebook_plan.py` picks are run. As in Jupyter, an error ends its cell and no other,
and a cell with a syntax error does nothing.
"""

import ast
import base64
import io
import linecache
import random
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from msgspec import structs

from grader.loading import ipython
from grader.loading.notebook_plan import plan, read_steps
from grader.loading.problems import Explainer
from grader.loading.statements import Statement, compile_all
from grader.model.notebook import RunRequest, Shown
from grader.model.submission import Place, Problem
from grader.values.tree import to_wire

MODULE = "__main__"
_MOST_FIGURES = 6  # of one cell
_STATEMENTS_IN_A_STEP = 100_000
_MOST_WORKERS = 8  # of a pool
_LARGEST_INCHES = 12
_DOTS_PER_INCH = 80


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
            self._cells = read_steps(request)
            self._kept, self.left_out = plan(self._cells, request)
            compile_all(self._kept)
        for cell in self._cells:
            self._explainer.add_file(MODULE, cell.source, cell.statements)
        self._position = 0
        self._figures: list[str] | None = None  # while a cell that a person will mark is running
        module = sys.modules[MODULE] = ModuleType(MODULE)
        super().__init__(vars(module), self._explainer.explain)
        self.namespace.update(ipython.NOTEBOOK_BUILTINS)
        mentioned: set[str] = set().union(*(statement.rough_usage.mentions for statement in self._kept))
        ipython.disable_debuggers(mentioned)
        sys.path.insert(0, str(Path.cwd()))  # for the modules beside the notebook
        sys.path_importer_cache.pop(sys.path[0], None)
        sys.dont_write_bytecode = True
        if any("sqlite" in one.text for one in self._kept):
            _open_databases_without_locks()
        if not mentioned.isdisjoint(("multiprocessing", "ProcessPoolExecutor")):
            _run_pools_in_threads()
        random.seed(0)
        np.random.seed(0)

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
        self._seed()
        return failures, shown

    def _seed(self) -> None:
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
            self._seed()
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
        has_figures = bool(pyplot and pyplot.get_fignums())
        if pyplot and isinstance(value, pyplot.Figure) and not has_figures:
            self._keep_figure(value)
        elif not (value is None or has_figures or statement.text.rstrip().endswith(";")):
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
        if self._figures is not None and len(self._figures) < _MOST_FIGURES and figure.axes:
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


def _write_file(text: str) -> None:
    """Do what a `%%writefile` cell does."""
    if written := ipython.written_file(text):
        path, appends, content = written
        with suppress(OSError), Path(path).open("a" if appends else "w", encoding="utf-8") as file:
            file.write(content)


def _run_pools_in_threads() -> None:
    """The sandbox allows no process and no shared lock. Threads give the same answers, only no sooner."""
    import concurrent.futures
    import multiprocessing.context
    import multiprocessing.pool
    import threading

    def pool(
        processes: int | None = None, initializer: Any = None, initargs: Any = (), *_: Any, **__: Any
    ) -> Any:
        return multiprocessing.pool.ThreadPool(min(processes or 2, _MOST_WORKERS), initializer, initargs)

    class Executor(concurrent.futures.ThreadPoolExecutor):
        def __init__(
            self, max_workers: int | None = None, mp_context: Any = None, *args: Any, **kwargs: Any
        ) -> None:
            super().__init__(min(max_workers or 2, _MOST_WORKERS), "", *args, **kwargs)

    context: Any = multiprocessing.context.BaseContext
    context.Lock, context.Pool = staticmethod(threading.Lock), staticmethod(pool)
    vars(multiprocessing)["Pool"], vars(concurrent.futures)["ProcessPoolExecutor"] = pool, Executor


def _open_databases_without_locks() -> None:
    """The sandbox allows no lock on a file, and nothing else uses the files of a scratch folder."""
    import sqlite3

    connect = sqlite3.dbapi2.connect

    def unlocked(database: Any, *args: Any, **kwargs: Any) -> Any:
        if not kwargs.get("uri") and str(database) not in ("", ":memory:"):
            database, kwargs["uri"] = f"{Path(database).absolute().as_uri()}?nolock=1", True
        return connect(database, *args, **kwargs)

    vars(sqlite3)["connect"] = vars(sqlite3.dbapi2)["connect"] = unlocked

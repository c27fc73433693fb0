"""Reads a notebook's cells, and decides which of their statements a run needs.

`dependencies.Plan` follows the names. What is added here is what only a notebook has: statements that merely
show something, figures that are drawn over several statements, and test cells.
"""

import ast
import re
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct, structs

from grader.loading.dependencies import RANDOM, WRITES_FILES, Plan, words
from grader.loading.statements import Source, Statement, guarded_statements, read_statements
from grader.model.notebook import RunRequest, Step
from grader.model.submission import Cell, Problem

_DRAWING = words(
    "plt pyplot sns seaborn px plot hist scatter bar barh boxplot imshow subplots figure gca gcf"
    " interact interactive"
)
_SHOWING = _DRAWING | words("print display show head tail describe info")
_RANDOM = RANDOM | words("permutation sample rvs train_test_split")
_WRITING = WRITES_FILES | words("open savefig to_json to_excel mkdir makedirs")
# A statement that mentions one of these does more than show something.
_CHANGING = _RANDOM | words(
    "next pop append extend insert remove update sort read readline inplace savefig fit"
    " reverse clear add discard popitem setdefault fill resize send fit_transform fit_predict"
)
_ALWAYS_RUN = ("raise", "sys.path", "path.append", "path.insert", "os.chdir")
_DEFINED = re.compile(r"\b(?:def|class) +(\w+)")
_PYLAB = re.compile(r"(?m)^%pylab\b.*")
_PYLAB_IMPORTS = "import numpy, matplotlib; import matplotlib.pyplot as plt; from pylab import *"
_TOOLS = re.compile(r"(?:import (?:otter|grader)\b|grader *= *otter\.|grader\.(?:check|check_all|export)\()")


class CodeCell(Struct):
    """One step of a run, as statements."""

    step: Step
    source: Source
    statements: list[Statement]
    error: Problem | None  # a syntax error, which keeps all of it from running


def statements_of(source: Source) -> list[Statement]:
    """What a kernel would run of one cell, but for the calls of a grading tool."""
    (cell,) = source.cells
    if "%pylab" in cell.text:
        source = structs.replace(source, cells=(Cell(cell.number, _PYLAB.sub(_PYLAB_IMPORTS, cell.text)),))
    statements = sorted([*read_statements(source), *guarded_statements(source)], key=lambda one: one.line)
    return [one for one in statements if not _TOOLS.match(one.text)]


def read_steps(request: RunRequest) -> list[CodeCell]:
    """Of a test cell that the grader runs, only the imports and new functions are left to run here too."""
    cells = []
    for step in request.steps:
        source = Source(request.file, (Cell(step.number, step.text),), "graded")
        statements = statements_of(source)
        errors = (statement.error for statement in statements if step.number is not None)
        cells.append(CodeCell(step, source, statements, next(filter(None, errors), None)))
    own = {name for cell in cells if not cell.step.test for one in cell.statements for name in one.binds}
    for at, cell in enumerate(cells):
        step = cell.step
        if step.test and at in request.tested:
            cell.statements = [
                one for one in cell.statements if one.imports or (one.defines and one.defines not in own)
            ]
        elif step.test_text:  # a test that is not asked now, or what the student typed into one
            released = "" if step.test else step.test_text
            cell.statements = [
                one
                for one in cell.statements
                if not one.text.startswith("assert") and one.text.strip() not in released
            ]
    return cells


def plan(cells: Sequence[CodeCell], request: RunRequest) -> tuple[set[Statement], bool]:
    """The statements to run, and whether one of the student's own that is left out might matter."""
    every = [one for cell in cells for one in cell.statements]
    if request.everything:
        return set(every), False
    is_seeded = request.seeds.generators is not None or any(
        "seed" in one.rough_usage.mentions for one in every
    )
    signs = {*(_RANDOM if is_seeded else ()), *(_WRITING if request.writes_files else ())}
    forced = {one for at in request.shown for one in cells[at].statements}
    forced |= {one for one in every if one.text.startswith(_ALWAYS_RUN)}
    forced |= {
        one for one in every if one.rough_usage.acts and not signs.isdisjoint(one.rough_usage.mentions)
    }
    # Methods too: `print(account.withdraw(5))` does more than print.
    functions = {name for one in every if one.defines for name in _DEFINED.findall(one.text)}
    showing = {one for one in every if one not in forced and _only_shows(one, functions)}
    while True:
        wanted = request.wanted.union(*(one.rough_usage.reads for one in forced))
        kept = Plan([one for one in every if one not in showing], wanted, hurried=False).kept | forced
        if not (drawing := _drawing_on_needed_figures(cells, kept, showing)):
            break
        showing -= drawing
        forced |= drawing
    own = {one for cell in cells if cell.step.changed for one in cell.statements}
    return kept, any(one.rough_usage.acts and not (one.defines or one.binds) for one in own - kept - showing)


def _drawing_on_needed_figures(
    cells: Sequence[CodeCell], kept: set[Statement], showing: set[Statement]
) -> set[Statement]:
    """Such as `plt.xlabel("t")` in the cell of a needed `ax = plt.gca()`, and `ax.plot(t)` anywhere."""
    found: set[Statement] = set()
    figures: set[str] = set()  # the names that may hold a figure, or a part of one
    for cell in cells:
        acting = (one for one in cell.statements if one in kept and not (one.imports or one.defines))
        made = {
            name for one in acting if one.rough_usage.mentions & (_DRAWING | figures) for name in one.binds
        }
        figures |= made
        for one in showing.intersection(cell.statements):
            if one.rough_usage.reads & figures or (made and one.rough_usage.mentions & _DRAWING):
                found.add(one)
    return found


def _only_shows(statement: Statement, functions: Collection[str]) -> bool:
    """Whether it is an expression that only prints, draws or is looked at."""
    usage = statement.rough_usage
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
        if isinstance(node, ast.Attribute) and node.attr == "plot":
            yield "plot"
    yield getattr(node, "id", "")

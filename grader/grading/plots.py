"""Figures drawn from a student's own functions. Only numbers cross over: the grader runs matplotlib."""

import base64
import io
import re
from copy import deepcopy
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from grader.errors import UsageError
from grader.execution.connection import StudentModule, problem_of
from grader.execution.limits import Stopped, TimeBudget
from grader.execution.remote_session import Exposure
from grader.grading.run import SubmissionRun
from grader.model.declarations import Figure
from grader.model.names import resolve
from grader.model.result import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SECONDS = 10
_MOST_NUMBERS = 200_000
_BITS = 10  # finer than a pixel, and coarse enough that right answers share one drawing

# Each student's page and result hold the drawings, and matplotlib writes six decimals of each point.
_GEOMETRY = re.compile(rb' (?:d|x|y)="[^"]*"')
_FINE_DIGITS = re.compile(rb"(\.\d\d)\d+")
_INDENT = re.compile(rb"\s*\n\s*")

_Rounded = tuple[tuple[str, tuple[int, ...], str, bytes], ...]


def draw_plots(run: SubmissionRun) -> tuple[Plot, ...]:
    budget = TimeBudget(_SECONDS)
    failed = {outcome.check.exercise for outcome in run.outcomes() if not outcome.passed}
    return tuple(_plot(run, figure, budget, failed) for figure in run.assignment.figures)


def _plot(run: SubmissionRun, figure: Figure, budget: TimeBudget, failed: set[str]) -> Plot:
    """`failed` are the exercises that fail a public check."""
    needs = [resolve(word, run.exercises) for word in figure.needs]
    for name in needs:
        if run.exercises[name].ended or run.exercises[name].sample_error:
            return Plot(figure.title, None, f"It appears once {name} runs.")
    connection = run.connection(budget, Exposure.SHOWN)
    try:
        try:
            values = deepcopy(dict(figure.values(StudentModule(lambda: connection))))
        finally:
            connection.undo_changes()  # the figure's own points serve the next student too
        arrays = {
            name: np.asarray(value, complex if np.iscomplexobj(value) else float)
            for name, value in values.items()
        }
        if sum(array.size for array in arrays.values()) > _MOST_NUMBERS:
            raise ValueError
        rounded = tuple(
            (name, array.shape, array.dtype.str, _rounded(array.ravel().view(float)).tobytes())
            for name, array in arrays.items()
        )
        wrong = [name for name in needs if name in failed]
        return Plot(figure.title, _draw(figure.draw, rounded, bool(wrong)), _caption(figure, wrong))
    except (Stopped, Exception) as error:  # an odd answer can break a drawing in any way
        if cause := error if isinstance(error, Stopped) else problem_of(error):
            return Plot(
                figure.title, None, f"Your code stopped before it could be drawn. {cause.message[:300]}"
            )
        if isinstance(error, ImportError):
            raise UsageError(f"The assignment's plots need {error.name}, which is not installed.") from error
        return Plot(
            figure.title, None, f"It cannot be drawn from what your code returned ({type(error).__name__})."
        )


def _caption(figure: Figure, wrong: list[str]) -> str:
    """The author's caption describes the right answer, which a wrong one's figure may contradict."""
    if not wrong:
        return figure.caption
    warning = f"Drawn from your {' and '.join(wrong)}, which {'are' if wrong[1:] else 'is'} not right yet."
    return (
        f"{warning} With a right answer it would show this: {figure.caption}" if figure.caption else warning
    )


def _widen(axes: "Axes") -> None:
    """Stretch the limits that an author fixed for the right answer, until they hold all that was drawn."""
    from matplotlib.ticker import AutoLocator, ScalarFormatter

    for axis, drawn in ((axes.xaxis, axes.dataLim.intervalx), (axes.yaxis, axes.dataLim.intervaly)):
        low, high = sorted(axis.get_view_interval())
        if not np.isfinite(drawn).all() or (low <= drawn[0] and drawn[1] <= high):
            continue
        start, end = min(low, drawn[0]), max(high, drawn[1])
        if axis.get_scale() == "linear":
            margin = (end - start) / 30
            start, end = start - margin * (start < low), end + margin * (end > high)
            axis.set_major_locator(AutoLocator())
            axis.set_major_formatter(ScalarFormatter())
        elif start <= 0:
            start = low
        limits = (end, start) if axis.get_inverted() else (start, end)
        (axes.set_xlim if axis is axes.xaxis else axes.set_ylim)(limits)


def _rounded(array: np.ndarray) -> np.ndarray:
    """Each number keeps its leading bits, and noise around zero is dropped."""
    largest = np.abs(array[np.isfinite(array)]).max(initial=0)
    fractions, exponents = np.frexp(np.where(np.abs(array) < 1e-9 * largest, 0, array))
    return np.ldexp(np.round(fractions * 2**_BITS), exponents - _BITS) + 0.0  # type: ignore[no-any-return]


@lru_cache(maxsize=128)
def _draw(draw: object, values: _Rounded, is_wrong: bool) -> str:
    import matplotlib
    import matplotlib.figure

    assert callable(draw)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "numgrader"}):
        figure = matplotlib.figure.Figure(figsize=(7, 3.5))
        draw(figure, **{name: np.frombuffer(data, kind).reshape(shape) for name, shape, kind, data in values})
        for axes in figure.axes if is_wrong else ():
            _widen(axes)
        image = io.BytesIO()
        figure.savefig(
            image, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None}
        )
    svg = _GEOMETRY.sub(lambda found: _FINE_DIGITS.sub(rb"\1", found[0]), image.getvalue())
    return f"data:image/svg+xml;base64,{base64.b64encode(_INDENT.sub(b' ', svg)).decode()}"

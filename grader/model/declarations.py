"""The authors' API: what they declare in an assignment's `checks.py`, `plots.py` and `mistakes.py`.

docs/assignment-reference.md explains each option.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from grader.model.author_files import run_file
from grader.model.names import NAME, resolve, short_name
from grader.values import tensors
from grader.values.tolerance import ATOL, RTOL

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_SECONDS, _SECONDS_TO_COMPILE = 3, 20

Visibility = Literal["visible", "hidden", "after_due_date", "after_published"]
Function = TypeVar("Function", bound=Callable[..., Any])


class Term(Struct, frozen=True):
    """A part of a formula that earns its own points and is blamed on its own.

    One term has no `off`: it is what remains when all others are switched off. In the three mappings, a value
    replaces that argument (filling its shape), and a function is applied to it.
    """

    name: str
    label: str = ""  # as in "Your ... is right"; the name by default
    weight: float = 1
    off: Mapping[str, Any] = {}  # arguments that switch the term off and change nothing else
    zero_at: Mapping[str, Any] = {}  # other arguments at which it is zero
    unmoved_by: Mapping[str, Any] = {}  # changes that leave it as it is
    adds: bool = True  # False if the answer is not the plain sum of this term and the others


class Gradient(Struct, frozen=True):
    """Checks an answer against central differences of the reference function named `of`.

    `wrt` names the parameter for each returned value, with None for a value that is not a gradient. A
    parameter may be a dict of arrays. For a layer, `upstream` names the gradient of the loss by its output.
    """

    of: str
    wrt: str | Sequence[str | None]
    weight: float = 1
    upstream: str | None = None


class Advice(Struct, frozen=True):
    """Shown, at no cost in points, with a right answer that goes wrong on these arguments."""

    message: str
    cases: Sequence[tuple[Any, ...]]


class Exercise(Struct, frozen=True):
    """The arguments of one call of `exercise`."""

    name: str
    inputs: "SearchStrategy[Any] | None"
    points: float
    cover: "tuple[SearchStrategy[Any], ...]"
    cover_once: "tuple[SearchStrategy[Any], ...]"
    cases: int
    returns: tuple[str, ...]
    terms: tuple[Term, ...]
    sizes: dict[str, tuple[str, int]]
    gradient: Gradient | None
    advice: tuple[Advice, ...]
    weight: float
    rtol: float
    atol: float
    is_rtol_default: bool  # only then do large numbers get a narrower tolerance
    seconds: float
    call: Callable[..., Any] | None
    judge: Callable[..., Any] | None
    any_shape: bool
    seeded: bool
    may_change: tuple[str, ...]
    ordered: bool | None
    line: int  # of the top-level statement that declared it
    forbid: tuple[str, ...] = ()
    loops: bool = True
    uses: dict[str, str] = {}  # set by `reference.on_reference`


class Settings(Struct, frozen=True):
    """The arguments of `assignment`."""

    title: str = ""
    packages: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    memory_mb: Annotated[int, msgspec.Meta(gt=0)] = 1024
    visibility: Visibility = "after_published"
    follow_through: bool = True
    pinpoint: bool = True
    cell_seconds: Annotated[float, msgspec.Meta(gt=0)] = 20


class Variable(Struct, frozen=True):
    """The arguments of one call of `variable`."""

    name: str
    points: Annotated[float, msgspec.Meta(ge=0)]
    question: str
    choices: tuple[str, ...]
    rtol: Annotated[float, msgspec.Meta(ge=0)]
    atol: Annotated[float, msgspec.Meta(ge=0)]
    is_rtol_default: bool
    ordered: bool
    line: int


class Written(Struct, frozen=True):
    """The arguments of one call of `written`."""

    name: str
    points: Annotated[float, msgspec.Meta(ge=0)]
    prompt: str


class Figure(Struct, frozen=True):
    """The arguments of one call of `plot`, and the function that it decorates."""

    title: str
    caption: str
    needs: tuple[str, ...]
    values: Callable[[Any], Mapping[str, Any]]
    draw: Callable[..., Any]


class Mistake(Struct, frozen=True):
    """A known mistake. Students get its values on some cases, and never its code."""

    exercises: tuple[str, ...]
    title: str
    message: str
    where: str | None
    whole: bool  # whether `function` gives the whole answer, or only the term `where`
    function: Callable[..., Any]
    place: str  # the file and line that declared it


class Declarations:
    """All that one of an author's files declares."""

    def __init__(self, path: Path) -> None:
        """Run the file, and keep what it declares."""
        self.path = path
        self.settings = Settings()
        self.exercises: dict[str, Exercise] = {}
        self.variables: dict[str, Variable] = {}
        self.written: dict[str, Written] = {}
        self.figures: list[Figure] = []
        self.mistakes: list[Mistake] = []
        token = _current.set(self)
        try:
            # A notebook assignment needs no checks.py.
            self.module = run_file(path) if path.exists() else ModuleType(path.stem)
        finally:
            _current.reset(token)
        for name, one in self.exercises.items():
            if one.gradient:
                cost = resolve(one.gradient.of, self.exercises)
                if cost not in self.exercises and ":" not in cost:  # it lies beside the exercise
                    cost = name.removesuffix(short_name(name)) + cost
                self.exercises[name] = replace(one, gradient=replace(one.gradient, of=cost))

    @property
    def names(self) -> list[str]:
        """Of the exercises, variables and written questions."""
        return [*self.exercises, *self.variables, *self.written]

    @contextmanager
    def unimportable(self) -> Iterator[None]:
        """Make pickle send this file's functions whole: a student's process cannot import it."""
        shared = sys.modules.pop(self.path.stem, None)
        try:
            yield
        finally:
            if shared:
                sys.modules[self.path.stem] = shared


_current: ContextVar[Declarations | None] = ContextVar("declarations", default=None)


def assignment(
    title: str = "",
    *,
    packages: Sequence[str] = (),
    data: Sequence[str] = (),
    memory_mb: int = 1024,
    visibility: Visibility = "after_published",
    follow_through: bool = True,
    pinpoint: bool = True,
    cell_seconds: float = 20,
) -> None:
    """Settings for the whole assignment.

    `packages` are modules that answers may import beyond NumPy, such as "scipy.optimize". `data` are files in
    the assignment's folder that answers may read. `visibility` is when Gradescope shows the hidden results.
    Without `follow_through`, a slip costs points in every exercise that it makes wrong.
    `pinpoint=False` keeps feedback from pointing to the faulty line, as in an exam.
    `cell_seconds` is the time limit of each statement of a notebook, and of each of its tests.
    """
    given = {
        "title": title,
        "packages": _names(packages),
        "data": _names(data),
        "memory_mb": memory_mb,
        "visibility": visibility,
        "follow_through": follow_through,
        "pinpoint": pinpoint,
        "cell_seconds": cell_seconds,
    }
    settings = msgspec.convert(given, Settings)
    if declarations := _current.get():
        if declarations.exercises and _compiles(settings):
            raise ValueError(
                "call assignment() before the exercises, whose time limits depend on its packages"
            )
        declarations.settings = settings


def exercise(
    name: str,
    inputs: "SearchStrategy[Any] | None" = None,
    *,
    points: float,
    cover: "Sequence[SearchStrategy[Any]]" = (),
    cover_once: "Sequence[SearchStrategy[Any]]" = (),
    cases: int = 100,
    returns: Sequence[str] = (),
    terms: Sequence[Term] = (),
    sizes: Mapping[str, tuple[str, int]] | None = None,
    gradient: Gradient | None = None,
    advice: Sequence[Advice] = (),
    weight: float = 1,
    rtol: float | None = None,
    atol: float = ATOL,
    seconds: float | None = None,
    call: Callable[..., Any] | None = None,
    judge: Callable[..., Any] | None = None,
    any_shape: bool = False,
    seeded: bool = False,
    may_change: Sequence[str] = (),
    ordered: bool | None = None,
    forbid: Sequence[str] = (),
    loops: bool = True,
) -> None:
    """Grade the reference's function, class or method `name` on arguments drawn from `inputs`."""
    declarations = _current.get()
    if declarations is None:
        return  # checks.py was imported for its strategies
    default_seconds = _SECONDS_TO_COMPILE if _compiles(declarations.settings) else _SECONDS
    declared = Exercise(
        name=name,
        inputs=inputs,
        points=points,
        cover=tuple(cover),
        cover_once=tuple(cover_once),
        cases=cases,
        returns=_names(returns),
        terms=tuple(terms),
        sizes=dict(sizes or {}),
        gradient=gradient,
        advice=tuple(advice),
        weight=weight,
        rtol=RTOL if rtol is None else rtol,
        atol=atol,
        is_rtol_default=rtol is None,
        seconds=default_seconds if seconds is None else seconds,
        call=call,
        judge=judge,
        any_shape=any_shape,
        seeded=seeded,
        may_change=_names(may_change),
        ordered=ordered,
        forbid=_names(forbid),
        loops=loops,
        line=_top_level_line(declarations.path),
    )
    _validate(declared)
    _require_new(name, declarations)
    declarations.exercises[name] = declared


def variable(
    name: str,
    *,
    points: float,
    question: str = "",
    choices: Sequence[object] = (),
    rtol: float | None = None,
    atol: float = ATOL,
    ordered: bool = False,
) -> None:
    """Grade the variable `name` by comparing it with the reference's own.

    `question` is the notebook's question at whose end it is judged, if several bind it. With `choices`, the
    answer is one or more of them. With `ordered`, rows that have labels must come in the reference's order.
    """
    if declarations := _current.get():
        given = {
            "name": name,
            "points": points,
            "question": question,
            "choices": [*map(str, choices)],
            "rtol": RTOL if rtol is None else rtol,
            "atol": atol,
            "is_rtol_default": rtol is None,
            "ordered": ordered,
            "line": _top_level_line(declarations.path),
        }
        _require_new(name, declarations)
        declarations.variables[name] = msgspec.convert(given, Variable)


def written(name: str, *, points: float, prompt: str = "") -> None:
    """Have a person mark the text that a script's variable `name` holds.

    Markers see `prompt`, or else the handout's section on it.
    """
    if declarations := _current.get():
        _require_new(name, declarations)
        declarations.written[name] = msgspec.convert(
            {"name": name, "points": points, "prompt": prompt}, Written
        )


def _require_new(name: str, declarations: Declarations) -> None:
    if name in declarations.names:
        raise ValueError(f"the exercise {name!r} is declared twice")


def plot(
    title: str, values: Callable[[Any], Mapping[str, Any]], *, needs: Sequence[str], caption: str = ""
) -> Callable[[Function], Function]:
    """Put a figure in each student's page, drawn from their own functions.

    `values(student)` calls the exercises in `needs` and gives arrays by name. The decorated function gets a
    matplotlib figure, and those arrays as keyword arguments.
    """

    def declare(draw: Function) -> Function:
        if declarations := _current.get():
            declarations.figures.append(Figure(title, caption, _names(needs), values, draw))
        return draw

    return declare


def _compiles(settings: Settings) -> bool:
    """Whether answers use a library that compiles for each shape, which takes far longer than a call."""
    return any(adapter.COMPILES for adapter in tensors.declared_in(settings.packages))


def _names(names: Sequence[str]) -> tuple[str, ...]:
    """One name will do for a list of them."""
    return (names,) if isinstance(names, str) else tuple(names)


def _top_level_line(path: Path) -> int:
    """The line of the file's top-level statement that is running."""
    frame = sys._getframe()
    while frame.f_back and (frame.f_code.co_name, frame.f_code.co_filename) != ("<module>", str(path)):
        frame = frame.f_back
    return frame.f_lineno


def _validate(declared: Exercise) -> None:
    from hypothesis.strategies import SearchStrategy

    terms = declared.terms
    positive = {key: getattr(declared, key) for key in ("cases", "seconds")}
    amounts = {key: getattr(declared, key) for key in ("points", "weight", "rtol", "atol")}
    amounts |= {f"the weight of {term.name}": term.weight for term in terms}
    strategies = [
        *([declared.inputs] if declared.weight or declared.inputs is not None else []),
        *declared.cover,
        *declared.cover_once,
    ]
    rules = {
        "the first argument is the function's name, as a string": isinstance(declared.name, str),
        'a name is "function", "Class.method" or "package.module:function"': bool(
            NAME.fullmatch(str(declared.name))
        ),
        "inputs and cover take Hypothesis strategies; call a composite strategy, as in problems()": all(
            isinstance(strategy, SearchStrategy) for strategy in strategies
        ),
        **{f"{key} must be above 0": isinstance(n, int | float) and n > 0 for key, n in positive.items()},
        **{f"{key} must be 0 or more": isinstance(n, int | float) and n >= 0 for key, n in amounts.items()},
        "with weight=0 only tests count, so there are no terms, gradient, judge or advice": bool(
            declared.weight or not (terms or declared.gradient or declared.judge or declared.advice)
        ),
        "of two or more terms, exactly one has no `off`": (
            not terms or (len(terms) > 1 and sum(not term.off for term in terms) == 1)
        ),
        "each term needs a name of its own, other than 'interface'": (
            len({term.name for term in terms} - {"interface"}) == len(terms)
        ),
        "an answer that is judged by a property has no terms or gradient": not (
            declared.judge and (terms or declared.gradient)
        ),
        'forbid takes names, as in forbid=["numpy.var"]': all(
            isinstance(one, str) for one in declared.forbid
        ),
        "loops is True or False": isinstance(declared.loops, bool),
        "any_shape needs a judge": bool(declared.judge) or not declared.any_shape,
    }
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise ValueError("; ".join(broken))


def wrong_answer(
    exercises: str | Sequence[str], title: str, message: str, *, where: str | None = None
) -> Callable[[Function], Function]:
    """Declare a wrong version of a whole exercise. A student whose answers match it is told `message`.

    `title` names it on the class's page, and `where` is the term at fault.
    """
    return _mistake_decorator(exercises, title, message, where, whole=True)


def wrong_term(
    exercises: str | Sequence[str], term: str, title: str, message: str
) -> Callable[[Function], Function]:
    """Declare a wrong version of one term. It takes the exercise's arguments, and gives that term alone.

    It is recognised at any simple scale, and beside a mistake in another term.
    """
    return _mistake_decorator(exercises, title, message, term, whole=False)


def _mistake_decorator(
    exercises: str | Sequence[str], title: str, message: str, where: str | None, *, whole: bool
) -> Callable[[Function], Function]:
    if not (isinstance(title, str) and isinstance(message, str)):
        raise TypeError("a mistake's title and message are strings")
    caller = sys._getframe(2)
    place = f"{caller.f_code.co_filename}, line {caller.f_lineno}"

    def declare(function: Function) -> Function:
        if declarations := _current.get():
            declarations.mistakes.append(
                Mistake(_names(exercises), title, message, where, whole, function, place)
            )
        return function

    return declare

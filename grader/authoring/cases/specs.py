"""Checks a declaration against the reference, and reduces it to the plain data that a check needs."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from grader.execution.calls import caller
from grader.execution.forbidden import Forbidden
from grader.model.assignment import ExerciseSpec, GradientSpec, TermSpec
from grader.model.course import Folders
from grader.model.declarations import Exercise
from grader.model.fingerprints import used_statements
from grader.model.names import split_name
from grader.model.reference import read_package

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def function_named(reference: ModuleType, name: str) -> Callable[..., Any]:
    function = getattr(reference, name, None)
    if not callable(function):
        raise LookupError(f"the reference {reference.__file__} defines no function or class {name}")
    return function  # type: ignore[no-any-return]


def names_used(folders: Folders, exercise: Exercise) -> set[str]:
    """The names, attributes, short strings and keywords ("key=") in a function and in all that it uses.

    "==" stands for any test of equality.
    """
    names = set()
    wanted = [exercise.name, *exercise.uses.values()]
    sources: list[str | bytes] = [*read_package(folders.hidden, wanted).values()]
    trees = [ast.parse(source) for source in sources or [folders.reference.read_bytes()]]
    statements = [statement for tree in trees for statement in tree.body]
    for statement in used_statements(statements, {split_name(name).definition for name in wanted}):
        for node in ast.walk(statement):
            match node:
                case ast.Name(id=word) | ast.Attribute(attr=word) | ast.Constant(value=str(word)) if (
                    len(word) < 30
                ):
                    names.add(word.lstrip("+-"))
                case ast.keyword(arg=str(word)):
                    names.add(f"{word}=")
                case ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn() | ast.Not():
                    names.add("==")
    return names


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return [one for one in inspect.signature(function).parameters.values() if one.kind in _POSITIONAL]


def case_parameters(exercise: Exercise, reference: ModuleType) -> tuple[str, ...]:
    function = function_named(reference, exercise.name)
    if exercise.call:
        return tuple(one.name for one in parameters_of(exercise.call)[1:])
    if inspect.isclass(function):
        kind = "method" if split_name(exercise.name).method else "class"
        raise TypeError(f"{exercise.name} is a {kind}: say how to use it, with call=")
    return tuple(one.name for one in parameters_of(function))


class Cost(NamedTuple):
    """The reference's function that an exercise is the gradient of, and the arguments that it takes."""

    function: Callable[..., Any]
    parameters: list[str]


def cost_of(exercise: Exercise, exercises: Mapping[str, Exercise], reference: ModuleType) -> Cost | None:
    """A cost that is an exercise too is called as that one is, if these cases have what its `call` needs."""
    if exercise.gradient is None:
        return None
    function, other = function_named(reference, exercise.gradient.of), exercises.get(exercise.gradient.of)
    available = case_parameters(exercise, reference)

    def needed(parameters: Sequence[inspect.Parameter]) -> list[str]:
        return [one.name for one in parameters if one.name in available or one.default is one.empty]

    if other and other.call and set(names := needed(parameters_of(other.call)[1:])) <= set(available):
        return Cost(caller(function, other.call, seeded=exercise.seeded), names)
    return Cost(caller(function, None, seeded=exercise.seeded), needed(parameters_of(function)))


def spec_of(
    exercise: Exercise,
    reference: ModuleType,
    answers: Sequence[Any],
    names: Collection[str],
    cost: Cost | None = None,
) -> ExerciseSpec:
    """`answers` are some of the reference's, and `names` are those that its code uses."""
    function = function_named(reference, exercise.name)
    is_bare_class = inspect.isclass(function) and not exercise.call and not exercise.weight
    parameters = () if is_bare_class else case_parameters(exercise, reference)
    for term in exercise.terms:
        _require_known([*term.off, *term.zero_at, *term.unmoved_by], parameters)
    _require_known([*exercise.may_change, *(name for name, _ in exercise.sizes.values())], parameters)
    for name in exercise.forbid:
        try:
            Forbidden(name)
        except (ImportError, AttributeError, ValueError):
            raise LookupError(
                f'forbid names {name!r}, which does not exist. Write it in full, as in "numpy.var"'
            ) from None
    returns = _part_names(exercise.returns, answers)
    return ExerciseSpec(
        exercise.name,
        exercise.points,
        exercise.weight,
        exercise.seconds,
        parameters,
        returns,
        tuple(
            TermSpec(one.name, one.label or one.name, one.weight, tuple(one.off), one.adds)
            for one in exercise.terms
        ),
        _gradient_spec(exercise, cost, parameters, max(len(returns), 1)),
        _call_source(exercise.call) if exercise.call else None,
        exercise.judge is not None,
        exercise.any_shape,
        exercise.seeded,
        exercise.may_change,
        order_counts(exercise, answers, names),
        uses=exercise.uses,
        forbid=exercise.forbid,
        loops=exercise.loops,
    )


def order_counts(exercise: Exercise, answers: Sequence[Any], names: Collection[str]) -> bool:
    """Labelled rows may come in any order only where the reference's is a by-product of grouping."""
    if exercise.ordered is not None:
        return exercise.ordered
    if any(re.search(r"sort(?!=)|nlargest|nsmallest", name) for name in names):
        return True
    tables = list(_tables_in(answers))
    labelled = [table for table in tables if type(table.index).__name__ != "RangeIndex" or table.index.name]
    ascending = all(table.index.is_monotonic_increasing for table in labelled)
    return not (labelled and (ascending or "value_counts" in names))


def _tables_in(value: Any) -> Iterator[Any]:
    if hasattr(value, "iloc"):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tables_in(item)


def _require_known(names: Iterable[str], parameters: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in parameters]:
        raise LookupError(f"{unknown[0]!r} is not one of the parameters ({', '.join(parameters)})")


def _part_names(declared: tuple[str, ...], answers: Sequence[Any]) -> tuple[str, ...]:
    if not answers or (not declared and len({type(one) is tuple and len(one) for one in answers}) > 1):
        return ()  # tuples of several lengths are sequences, and have no parts
    answer = answers[0]
    if isinstance(answer, dict) and declared:
        if set(declared) != set(answer):
            raise ValueError(f"returns= names {declared}, but the reference's keys are {tuple(answer)}")
        return tuple(sorted(declared))
    if not isinstance(answer, tuple) or len(answer) < 2:
        if declared:
            raise ValueError(
                "returns= names the parts of a tuple or a dict, which the reference does not always give"
            )
        return ()
    if declared and len(declared) != len(answer):
        raise ValueError(f"returns= names {len(declared)} values, but the reference returns {len(answer)}")
    return declared or tuple(f"result[{index}]" for index in range(len(answer)))


def _gradient_spec(
    exercise: Exercise, cost: Cost | None, parameters: tuple[str, ...], parts: int
) -> GradientSpec | None:
    gradient = exercise.gradient
    if gradient is None or cost is None:
        return None
    wrt = (gradient.wrt,) if isinstance(gradient.wrt, str) else tuple(gradient.wrt)
    if len(wrt) != parts:
        raise ValueError(f"wrt= needs an entry for each of the {parts} returned values")
    if gradient.of == exercise.name and None not in wrt:
        raise ValueError("wrt= needs None in the place of the returned cost")
    _require_known([*filter(None, (*wrt, gradient.upstream)), *cost.parameters], parameters)
    return GradientSpec(
        gradient.of,
        tuple(None if name is None else parameters.index(name) for name in wrt),
        tuple(map(parameters.index, cost.parameters)),
        gradient.weight,
        parameters.index(gradient.upstream) if gradient.upstream else None,
    )


def _call_source(call: Callable[..., Any]) -> str:
    """Python that defines `call`, for a student to paste."""
    call = call.func if isinstance(call, partial) else call
    code = call.__code__
    module = Path(code.co_filename)
    if code.co_name == "<lambda>":
        nodes = ast.walk(ast.parse(module.read_bytes()))
        found = [
            node for node in nodes if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno
        ]
        own = next(node for node in found if len(node.args.args) == code.co_argcount)
        source = f"call = {ast.unparse(own)}"
    else:
        source = f"{textwrap.dedent(inspect.getsource(call))}call = {code.co_name}"
    used = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    used -= {*code.co_varnames, *code.co_cellvars}
    needed = sorted(used & set(call.__globals__) - {"np", "call", code.co_name})
    return f"from {module.stem} import {', '.join(needed)}\n{source}" if needed else source

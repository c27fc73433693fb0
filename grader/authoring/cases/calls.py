"""Finds which other exercises the reference's version of an exercise calls. Follow-through needs to know."""

import inspect
import sys
from collections.abc import Collection, Mapping, Sequence
from types import CodeType, FrameType, ModuleType

from msgspec.structs import replace

from grader.authoring.cases.evaluator import Case, Evaluator
from grader.model.assignment import ExerciseSpec
from grader.model.names import split_name

_MOST_CASES = 20


def exercises_called(
    evaluator: Evaluator, cases: Sequence[Case], reference: ModuleType, exercises: Collection[str]
) -> tuple[str, ...]:
    """The functions and methods among `exercises` that run on these cases, directly or not."""
    seen: set[CodeType] = set()

    def note(frame: FrameType, event: str, argument: object) -> None:
        seen.add(frame.f_code)

    earlier = sys.gettrace()
    sys.settrace(note)
    try:
        for case in cases[:_MOST_CASES]:
            evaluator.answer(case)
    finally:
        sys.settrace(earlier)
    return tuple(name for name, code in _functions(reference, exercises).items() if code in seen)


def exercises_named(
    words: Collection[str], reference: ModuleType, exercises: Collection[str]
) -> tuple[str, ...]:
    """For an exercise that has no cases to run: those whose names are among the words of its code."""
    return tuple(name for name, code in _functions(reference, exercises).items() if code.co_name in words)


def without_cycles(specs: Sequence[ExerciseSpec]) -> tuple[ExerciseSpec, ...]:
    """No exercise builds on one that leads back to it, or the reference would answer the exercise itself."""
    calls = {spec.name: spec.calls for spec in specs}

    def reached_from(name: str) -> list[str]:
        reached = [name]
        for one in reached:
            reached += [other for other in calls.get(one, ()) if other not in reached]
        return reached

    return tuple(
        replace(spec, calls=tuple(one for one in spec.calls if spec.name not in reached_from(one)))
        for spec in specs
    )


def _functions(reference: ModuleType, exercises: Collection[str]) -> Mapping[str, CodeType]:
    """A whole class has no code of its own, and is left out: its objects could not pass between processes."""
    codes = {}
    for name in exercises:
        function, method = getattr(reference, name, None), split_name(name).method
        function = inspect.unwrap(getattr(function, method) if method else function)  # type: ignore[arg-type]
        if inspect.isfunction(function) or inspect.ismethod(function):
            codes[name] = function.__code__
    return codes

"""The smallest public case that an answer gets wrong, with a snippet that reproduces it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from grader.execution.arguments import Arguments
from grader.grading.stored.cases import Cases
from grader.grading.verdicts.comparing import Comparison
from grader.model.assignment import ExerciseSpec
from grader.model.result import Counterexample
from grader.values import forms

_MOST_SHOWN = 400  # numbers in an answer
_DIGITS = 10


def smallest_failure(comparison: Comparison) -> Counterexample | None:
    failing = (
        comparison.raised
        or comparison.miscalculated
        or comparison.misshapen
        or sorted(comparison.changed.values())
        or ([0] if comparison.aligned.order else [])
    )
    if not failing:
        return None
    case, answers = failing[0], comparison.answers
    if comparison.aligned.order and not (
        comparison.raised or comparison.miscalculated or comparison.misshapen
    ):
        differs = ~comparison.cases.close(answers.numbers)
        case = int(comparison.cases.case_of[differs.argmax()])
    form, numbers = answers.forms[case], answers.numbers[answers.starts[case] : answers.starts[case + 1]]
    if form == forms.RAISED:
        got = None
    elif len(numbers) > _MOST_SHOWN or len(str(form)) > 10 * _MOST_SHOWN or _has_long_empty_axis(form):
        got = forms.describe(form)
    else:
        listed = numbers.tolist()
        if _only_integers(_shown(comparison.cases.expected[case])):
            listed = [int(one) if isinstance(one, float) and one.is_integer() else one for one in listed]
        got = _shown(forms.rebuild(form, iter(listed)), _noise(comparison.cases))
    return counterexample(comparison.spec, comparison.cases, case, got, tuple(comparison.changed))


def counterexample(
    spec: ExerciseSpec, cases: Cases, case: int, got: Any, watch: tuple[str, ...] = ()
) -> Counterexample:
    arguments, expected = cases.arguments[case], _shown(cases.expected[case], _noise(cases))
    return Counterexample(
        {name: _shown(value) for name, value in zip(spec.parameters, arguments, strict=False)},
        expected,
        got,
        snippet(spec, arguments, f"should be {expected!r}"[:200], watch),
    )


def snippet(spec: ExerciseSpec, arguments: Arguments, comment: str, watch: tuple[str, ...] = ()) -> str:
    names = spec.parameters[: len(arguments)]
    lines = [f"{name} = {_literal(value)}" for name, value in zip(names, arguments, strict=True)]
    if any("pd." in line for line in lines):
        lines.insert(0, "import pandas as pd")
    if spec.seeded:
        lines.append("import random; random.seed(0); np.random.seed(0)")
    call = f"{spec.name}({', '.join(names)})"
    if spec.call:
        lines.append(spec.call)
        call = f"call({', '.join([spec.name, *names])})"
    lines.append(f"print({call})  # {comment}")
    lines += [f"print({name})  # should be as it was" for name in watch]
    return "\n".join(["import numpy as np", *lines])


def _has_long_empty_axis(form: forms.Form) -> bool:
    if isinstance(form, str):
        return False
    if forms.is_shape(form):
        return 0 in form
    return any(map(_has_long_empty_axis, form.values() if isinstance(form, dict) else form))


def _noise(cases: Cases) -> float:
    return float(cases.tolerance.min(initial=1)) / 100


def _only_integers(shown: Any) -> bool:
    if isinstance(shown, dict | list):
        return all(map(_only_integers, shown.values() if isinstance(shown, dict) else shown))
    return type(shown) is int


def _shown(value: Any, noise: float | None = None) -> Any:
    """As strict JSON. With `noise`, it is rounded, and what is nearer to zero than that is zero."""
    if hasattr(value, "columns"):
        value = dict(value.items())
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _shown(item, noise) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_shown(item, noise) for item in value]
    if isinstance(value, complex):
        return f"{float(_shown(value.real, noise)):.6g}{float(_shown(value.imag, noise)):+.6g}j"
    if isinstance(value, float):
        if not math.isfinite(value):
            return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[repr(value)]
        if noise is None or abs(value) > 1e300:
            return value
        return 0.0 if abs(value) < noise else float(f"{value:.{_DIGITS}g}")
    if isinstance(value, int) and abs(value) >= 2**63:  # more than most readers of JSON can hold
        return str(value)
    return value if value is None or isinstance(value, int | str) else str(value)


def _literal(value: Any) -> str:
    if hasattr(value, "columns"):
        return f"pd.DataFrame({_literal(value.to_dict('list'))}, index={_literal(list(value.index))})"
    if hasattr(value, "iloc"):
        return f"pd.Series({_literal(value.tolist())}, index={_literal(list(value.index))})"
    if isinstance(value, np.ndarray):
        if value.size == 0:
            return f"np.zeros({value.shape}, dtype={value.dtype.name!r})"
        usual = value.dtype.name in ("float64", "int64", "bool", "complex128") or value.dtype.kind == "U"
        return f"np.array({_literal(value.tolist())}{'' if usual else f', dtype={value.dtype.name!r}'})"
    if isinstance(value, np.generic):
        return _literal(value.item())
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_literal(key)}: {_literal(item)}' for key, item in value.items())}}}"
    return f"float('{value}')" if isinstance(value, float) and not math.isfinite(value) else repr(value)

"""What an exception most likely means, where its own words are of little help to a learner."""

import re

from grader.model.assignment import ExerciseSpec
from grader.model.result import Finding
from grader.model.submission import Problem

_HINTS = {
    r"EOFError": Finding(
        "interface",
        "It seems to call input(), but nobody types while it is checked: use its arguments.",
        "it calls input()",
    ),
    r"TypeError: (ufunc 'bitwise_xor'|unsupported operand type\(s\) for \^)": Finding(
        None, "In Python, ^ is not a power. Write ** for that.", "^ in place of **"
    ),
    r"TypeError: '(int|float|numpy\.\w+)' object is not callable": Finding(
        None,
        "A number or array is called like a function. Look for a missing *, as in 2(a + b).",
        "a missing *",
    ),
}


def hints_for(spec: ExerciseSpec, problem: Problem) -> list[Finding]:
    error = problem.message
    if re.match(rf"TypeError: {spec.name}\(\) (takes|missing) .*(positional|keyword-only) argument", error):
        message = f"Your function should take ({', '.join(spec.parameters)}), by position and in that order."
        return [Finding("interface", message, "the parameters were changed")]
    if spec.call and problem.place is None:
        message = "The error arose where the check uses your code, as the example's snippet shows."
        if "'NoneType' object" in error:
            message += " Something returned None: look for a missing return, such as `return self`."
        return [Finding("interface", message, "it cannot be used as the check uses it")]
    return [finding for pattern, finding in _HINTS.items() if re.match(pattern, error)]

"""What is wrong with how an answer is handed back: its type, shape or order, or a changed argument."""

from grader.grading.stored.cases import split
from grader.grading.verdicts.comparing import Comparison
from grader.model.result import Finding
from grader.values import forms


def interface_findings(comparison: Comparison) -> list[Finding]:
    findings = []
    names, order = comparison.spec.returns, comparison.aligned.order
    if order:
        returned = ", ".join(names[order.index(place)] for place in range(len(names)))
        message = f"You return ({returned}), but the order should be ({', '.join(names)})."
        findings.append(Finding("interface", message, "the returned values are in the wrong order"))
    # The largest case tells most: at size 1, many wrong shapes look alike.
    for case in reversed(comparison.misshapen):
        if finding := _wrong_form(comparison, case):
            findings.append(finding)
            break
    if comparison.changed:
        changed = " and ".join(comparison.changed)
        message = (
            f"Your function changes the caller's {changed}. Operators such as += and assignments to an entry "
            "work in place: use a copy, or a new name."
        )
        findings.append(Finding("interface", message, "an argument is changed"))
    return findings


def _wrong_form(comparison: Comparison, case: int) -> Finding | None:
    got, expected = comparison.answers.forms[case], comparison.cases.forms[case]
    names = comparison.spec.returns
    if got == "None":
        message = "Your function returns None. Check that it ends with a return, rather than a print."
        return Finding("interface", message, "nothing is returned")
    parts = split(got, names)
    if parts is None or isinstance(got, dict) != isinstance(expected, dict):
        is_tuple = names and not isinstance(expected, dict)
        wanted = f"{len(names)} values, ({', '.join(names)})" if is_tuple else forms.describe(expected)
        message = f"Your function should return {wanted}, but it returns {forms.describe(got)}."
        return Finding("interface", message, "the wrong things are returned")
    for part, place in enumerate(comparison.aligned.order or range(len(parts))):
        right, given = comparison.cases.parts[case][part], parts[place]
        if given == right:
            continue
        subject = names[part] if names else "Your answer"
        if isinstance(right, str) and isinstance(given, str):
            return Finding(None, f"{subject} should be {forms.describe(right)}, not {forms.describe(given)}.")
        message = f"{subject} should be {forms.describe(right)}, but it is {forms.describe(given)}"
        return Finding(
            "interface", f"{message}{_sizes(comparison, case)}.{_hint(given, right)}", _title(given)
        )
    return None


def _sizes(comparison: Comparison, case: int) -> str:
    arguments = zip(comparison.spec.parameters, comparison.cases.arguments[case], strict=False)
    shapes = [f"{name} has shape {value.shape}" for name, value in arguments if getattr(value, "ndim", 0)]
    return f", when {shapes[0]}" if shapes else ""


def _hint(given: forms.Form, right: forms.Form) -> str:
    if not (forms.is_shape(given) and forms.is_shape(right)):
        return ""
    if forms.size(given) == forms.size(right):
        return " It has the right number of entries: look for a reshape, a transpose or an extra axis."
    if len(given) > len(right):
        return " Look for a sum that is missing, or arrays that broadcast against each other."
    gaps = [one - other for one, other in zip(given, right, strict=False)]
    if len(given) == len(right) and sum(map(abs, gaps)) == 1:
        item = "entry" if len(gaps) == 1 else "row" if gaps[0] else "column"
        return f" It has one {item} too {'many' if sum(gaps) > 0 else 'few'}: check the first and the last."
    return " Look for a sum over too many axes." if len(given) < len(right) else ""


def _title(given: forms.Form) -> str:
    return "the answer has the wrong shape" if forms.is_shape(given) else "the answer has the wrong type"

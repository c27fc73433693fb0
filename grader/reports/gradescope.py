"""The public and hidden results of one submission as Gradescope's results.json."""

from grader.errors import UsageError
from grader.model.result import ExerciseResult, Result
from grader.reports.inert import inert
from grader.reports.phrases import heading, status_of
from grader.reports.stored import readable_json
from grader.reports.terminal import render_explanation, render_remarks

VISIBILITIES = ("visible", "after_due_date", "after_published", "hidden")

_FAULT = (
    "NOT GRADED: the autograder failed, through no fault of yours. Gradescope needs a number, "
    "so the 0 is a placeholder and not your score. Please tell your instructor."
)
_NOTHING_TO_GRADE = (
    "NOT GRADED: this submission could not be graded. Gradescope needs a number, "
    "so the 0 is a placeholder. Mend what is reported here and submit again, or ask your instructor."
)


def results_json(public: Result, hidden: Result, visibility: str) -> bytes:
    """What shows at once comes from `public` alone, but for the fact that `hidden` was not graded."""
    if visibility not in VISIBILITIES:
        raise UsageError(f"Gradescope's visibility is one of {', '.join(VISIBILITIES)}, not {visibility!r}.")
    tests = [_test(exercise, "public checks, no points", "visible") for exercise in public.exercises]
    notice = ""
    if hidden.score is None:
        notice = _FAULT if any(flag.kind == "grader_fault" for flag in hidden.flags) else _NOTHING_TO_GRADE
        tests.insert(0, {"name": "Not graded", "status": "failed", "output": notice, "visibility": "visible"})
    else:
        tests += [
            _test(each, "hidden checks", visibility) | {"score": each.score, "max_score": each.max_score}
            for each in hidden.exercises
        ]
    if flags := [flag.message for flag in hidden.flags if flag not in public.flags]:
        output = inert("\n".join(flags))
        tests.append({"name": "Needs a look", "status": "failed", "output": output, "visibility": visibility})
    graded_file = f"Graded file: {public.file}" if public.file else "No file was graded."
    receipt = public.receipt
    late = f"Submitted after the due date, at {receipt.submitted_at}. This score deducts nothing for that."
    paragraphs = (
        notice,
        f"{heading(public)}\n{graded_file}",
        late if receipt.late else "",
        render_remarks(public),
    )
    return readable_json(
        {
            "score": hidden.score or 0,
            "output": inert("\n\n".join(filter(None, paragraphs))),
            "output_format": "text",
            "test_output_format": "text",
            "test_name_format": "text",
            "visibility": "visible",
            "stdout_visibility": "hidden",
            "extra_data": {
                "graded": hidden.score is not None,
                "version": hidden.version,
                "late": receipt.late,
            },
            "tests": tests,
        }
    )


def _test(exercise: ExerciseResult, kind: str, visibility: str) -> dict[str, object]:
    return {
        "name": f"{exercise.name} ({kind})",
        "status": "passed" if status_of(exercise) == "passed" else "failed",
        "output": render_explanation(exercise),
        "visibility": visibility,
    }

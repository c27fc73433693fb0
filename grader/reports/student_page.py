"""One student's result as a self-contained HTML page."""

from functools import lru_cache

from grader.model.result import CheckResult, ExerciseResult, Result, Status
from grader.model.submission import Cell, Place
from grader.reports.feedback import check_message, example_rows
from grader.reports.inert import unix_newlines
from grader.reports.pages import page_template
from grader.reports.phrases import status_of, tally

Run = tuple[str, str | None]  # some lines of code, and an anchor if they are one marked line


def student_page(result: Result) -> str:
    errors = [exercise.error for exercise in result.exercises if exercise.error]
    places = [problem.place for problem in (*errors, *result.notes) if problem.place]
    anchors = {place: _anchor(place.cell, place.line) for place in places if _is_listed(place, result)}
    return page_template("student").render(
        result=result,
        tally=tally(result),
        facts=_facts(result),
        exercises=[_exercise(exercise) for exercise in result.exercises],
        anchors=anchors,
        listings=[
            _listing(cell, {place.line for place in anchors if place.cell == cell.number})
            for cell in result.code
            if cell.text.strip()
        ],
    )


def _exercise(
    exercise: ExerciseResult,
) -> tuple[ExerciseResult, Status, list[tuple[CheckResult, str]], list[tuple[str, str]]]:
    example = exercise.counterexample
    return (
        exercise,
        status_of(exercise),
        [(check, check_message(check, exercise)) for check in exercise.checks],
        example_rows(example, raised=exercise.error is not None) if example else [],
    )


def _facts(result: Result) -> list[tuple[str, str]]:
    receipt = result.receipt
    submitted = (receipt.submitted_at or "").replace("T", " "), "late" if receipt.late else ""
    facts = {
        "File": result.file,
        "Replacement from staff": receipt.replacement,
        "Submitted": ", ".join(filter(None, submitted)),
        "Commit": receipt.commit,
        "Email": receipt.identity.email,
        "Checks": result.checks,
        "Version": result.version,
    }
    return [(label, value) for label, value in facts.items() if value]


def _is_listed(place: Place, result: Result) -> bool:
    """False for a line of another of the student's files."""
    return place.file == result.file and any(
        cell.number == place.cell and 1 <= place.line <= len(_lines(cell)) for cell in result.code
    )


def _listing(cell: Cell, marked: set[int]) -> tuple[int | None, str, list[Run]]:
    """A cell in a few runs of lines, since a template's loop over each line would cost too much."""
    lines = _lines(cell)
    runs: list[Run] = []
    start = 0
    for number in sorted(marked):
        runs.append(("\n".join([*lines[start : number - 1], ""]), None))
        runs.append((f"{lines[number - 1]}\n", _anchor(cell.number, number)))
        start = number
    runs.append(("\n".join(lines[start:]), None))
    return cell.number, _line_numbers(len(lines)), runs


def _lines(cell: Cell) -> list[str]:
    return unix_newlines(cell.text).rstrip().split("\n")


@lru_cache(maxsize=128)
def _line_numbers(count: int) -> str:
    return "\n".join(map(str, range(1, count + 1)))


def _anchor(cell: int | None, line: int) -> str:
    return f"line-{line}" if cell is None else f"cell-{cell}-line-{line}"

"""Writes the files to upload, and says what is in them."""

from collections.abc import Iterator
from pathlib import Path

from grader.classroom.gradebooks.columns import choose_column, column_points
from grader.classroom.gradebooks.filling import fill
from grader.classroom.gradebooks.results import current_results, in_full, stale_results
from grader.errors import UsageError
from grader.files import write_whole
from grader.intake import people
from grader.intake.tables import read_sheet
from grader.reports.phrases import counted


def export(
    folder: Path,
    gradebook: Path,
    out: Path,
    *,
    title: str | None,
    points: float | None,
    feedback: Path | None,
) -> list[str]:
    """Returns the lines to show."""
    inputs = [gradebook, folder / "adjustments.csv", folder / "grades.csv"]
    _require_new(out, inputs)
    results = current_results(folder)
    stale = stale_results(folder, results)
    sheet = read_sheet(gradebook, people.recognise, people.EXPECTED)
    names = {name for result in results.values() for name in (result.assignment, result.title) if name}
    column = choose_column(sheet, title, names)
    points = column_points(column, points)
    filling = fill(sheet, column, points, results, stale)
    files = {out: sheet.edited(column.index, filling.cells)}
    lines = [f"{out}: {counted(len(filling.cells), 'score')} in {column.title!r}, out of {points:g}."]
    if not filling.matched:
        lines.append("Nobody was matched. Grade again with a --roster that has names beside these ids.")

    if feedback:
        from grader.classroom.gradebooks.moodle_feedback import feedback_zip, has_feedback

        _require_new(feedback, [*inputs, out])
        due = [results[s] for s in filling.matched if has_feedback(results[s]) and s not in stale]
        if not due or not people.is_moodle_worksheet(sheet):
            raise UsageError("--feedback needs results from Moodle's download, and its grading worksheet.")
        files[feedback] = feedback_zip(in_full(folder, result) for result in due)
        lines.append(f"{feedback}: {counted(len(due), 'feedback page')}.")

    for path, content in files.items():
        _write(path, content)
    return [*lines, *_section("Changed", filling.notes), *_section("Left as they were", filling.kept)]


def _require_new(path: Path, inputs: list[Path]) -> None:
    for other in inputs:
        if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
            raise UsageError(f"Writing {path} would overwrite {other}. Give another name.")


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error


def _section(title: str, remarks: list[tuple[str, str]]) -> Iterator[str]:
    if remarks:
        yield f"\n{title} ({len(remarks):,}):"
        yield from (f"  {who}: {remark}" for who, remark in remarks)

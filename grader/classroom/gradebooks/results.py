"""A graded class's results as they stand now."""

from pathlib import Path

from msgspec.structs import replace

from grader.classroom.adjustments import adjusted, read_adjustments
from grader.errors import UsageError
from grader.intake.replacements import find_replacements
from grader.model.result import Result
from grader.reports.stored import file_stem, read_result


def current_results(folder: Path) -> dict[str, Result]:
    """Each student's score with today's adjustments, and without what only a page shows."""
    paths = [path for path in sorted((folder / "students").glob("*.json")) if not path.name.startswith(".")]
    results = {
        result.student: replace(result, exercises=(), code=(), output="", plots=())
        for result in map(read_result, paths)
    }
    if not results:
        raise UsageError(f"{folder} holds no results. Give the --out folder of grader grade.")
    if not (folder / "grades.csv").exists():  # a run removes it before its first change, and writes it last
        raise UsageError(f"{folder} has no grades.csv, so grading has not finished. Run grader grade again.")
    graded = {
        (result.assignment, result.version) for result in results.values() if result.raw_score is not None
    }
    if len(graded) > 1:
        raise UsageError(f"{folder} mixes assignments, or versions of one. Grade the whole class again.")
    adjustments = read_adjustments(folder / "adjustments.csv", results)
    return {student: adjusted(result, adjustments.get(student, ())) for student, result in results.items()}


def in_full(folder: Path, current: Result) -> Result:
    return adjusted(
        read_result(folder / "students" / f"{file_stem(current.student)}.json"), current.adjustments
    )


def stale_results(folder: Path, results: dict[str, Result]) -> dict[str, str]:
    """The students whose replacement file came, went or changed after they were graded."""
    names = {s: entry.name for s, entry in find_replacements(folder / "replacements", results).items()}
    graded_at = (folder / "grades.csv").stat().st_mtime
    return {
        student: "must be graded again, because their replacement file has changed"
        for student, result in results.items()
        if names.get(student) != result.receipt.replacement
        or (student in names and _changed_at(folder / "replacements" / names[student]) > graded_at)
    }


def _changed_at(path: Path) -> float:
    return max(each.lstat().st_mtime for each in (path, *path.rglob("*")))

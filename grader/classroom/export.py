"""`grader export`: fills a class's scores into a course site's gradebook, and says what it left out."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grader.classroom.adjustments import adjusted, read_adjustments
from grader.classroom.gradebook import Column, choose_column, column_points
from grader.errors import UsageError
from grader.files import file_stem, write_whole
from grader.intake import people
from grader.intake.people import match, read_people
from grader.intake.replacements import find_replacements
from grader.intake.tables import Row, Sheet, heading, number, read_sheet
from grader.model.result import Result, read_result
from grader.reports import text as phrases
from grader.reports.pages import student_page
from grader.reports.text import counted

# What the sites write where there is no grade yet. Any other word is a mark, such as EX, that staff gave.
_UNGRADED = re.compile(r"(?:needsgrading|needsmarking|inprogress|readytopost)\d*|")
_GROUP = ("group", "gruppe", "groupe", "grupo", "gruppo", "groep")


_MAY_BE_WRONG = {"ambiguous_identity", "grader_fault"}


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


class Filling(Struct, frozen=True):
    cells: dict[Row, str]  # the scores to post
    matched: list[str]  # the students who have a row
    kept: list[tuple[str, str]]  # who was left as they were, and why
    notes: list[tuple[str, str]]  # whose earlier grade was replaced, or whose score was capped


def fill(
    sheet: Sheet, column: Column, points: float, results: Mapping[str, Result], stale: Mapping[str, str]
) -> Filling:
    """`stale` says for a student why their result is out of date."""
    people = read_people(sheet)
    rows = list(people)
    groups = _groups(sheet, rows, results)
    alone = {student: result.receipt.identity for student, result in results.items() if student not in groups}
    matches = match(alone, list(people.values()))
    places = [*matches.rows.items(), *((group, row) for group, members in groups.items() for row in members)]
    filling = Filling({}, [*matches.rows, *groups], [], [])
    mark = _decimal_mark(sheet, column)
    titles = [heading(cell) for cell in sheet.header.cells]
    changeable = titles.index("gradecanbechanged") if "gradecanbechanged" in titles else None

    for student in alone:
        if student not in matches.rows:
            doubt = "cannot be told from a namesake" if student in matches.doubtful else "matches no row"
            filling.kept.append((student, f"{doubt} in the gradebook"))
    for student, position in places:
        result, row = results[student], rows[position]
        old = row[column.index]
        if reason := stale.get(student) or _reason_to_keep(result, old, heading(row[changeable]) == "no"):
            filling.kept.append((student, reason))
            continue
        assert result.score is not None
        score = round(result.score / result.max_score * points + 1e-9, 2)  # a half rounds up
        if column.capped and score > points:
            filling.notes.append((student, f"{score:g} is capped at {points:g}, as Moodle takes no more"))
            score = points
        new = phrases.points(score).replace(".", mark)
        if number(old) not in (None, score):
            filling.notes.append((student, f"{old} is replaced by {new}"))
        filling.cells[row] = old if number(old) == score else new

    accounted = {position for _, position in places}.union(*matches.doubtful.values())
    filling.kept.extend(
        (f"{person.name or person.email or min(person.ids.values())} (line {row.line})", "has no result")
        for position, (row, person) in enumerate(people.items())
        if position not in accounted
    )
    return filling


def _groups(sheet: Sheet, rows: list[Row], results: Mapping[str, Result]) -> dict[str, list[int]]:
    """The members' rows for each submission that Moodle named after a group."""
    column = next((i for i, cell in enumerate(sheet.header.cells) if heading(cell) in _GROUP), None)
    members: dict[str, list[int]] = {}
    for position, row in enumerate(rows):
        if name := heading(row[column]):
            members.setdefault(name, []).append(position)
    identities = {student: result.receipt.identity for student, result in results.items()}
    names = {s: heading(who.name or "") for s, who in identities.items() if who.site == "moodle"}
    counts = Counter(names.values())
    return {
        student: members[name] for student, name in names.items() if name in members and counts[name] == 1
    }


def _reason_to_keep(result: Result, old: str, locked: bool) -> str | None:
    if number(old) is None and not _UNGRADED.fullmatch(heading(old)):
        return f"is marked {old} in the gradebook"
    if locked:
        return "has a locked grade"
    if result.flags:
        kinds = ", ".join(dict.fromkeys(phrases.flag_title(flag.kind) for flag in result.flags))
        return f"is flagged: {kinds} ({phrases.out_of(result.score, result.max_score)})"
    return "was not graded" if result.score is None or not result.max_score else None


def _decimal_mark(sheet: Sheet, column: Column) -> str:
    """The one that the file uses nearest to the column. Failing that, semicolons go with commas."""
    own = [column.points, *(row[column.index] for row in sheet.rows)]
    later = (cell for row in sheet.rows for cell in row.cells[3:])  # past ids, which may look like numbers
    for cells in (own, later):
        for cell in cells:
            if found := re.fullmatch(r"\d+([.,])\d\d?(?:\d{3})?", cell):
                return found[1]
    return "," if sheet.separator == ";" else "."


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


def has_feedback(result: Result) -> bool:
    return bool(result.receipt.site_folder) and _MAY_BE_WRONG.isdisjoint(flag.kind for flag in result.flags)


def feedback_zip(results: Iterable[Result]) -> bytes:
    """Each student's page, in the folder that their submission came in."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for result in results:
            archive.writestr(f"{result.receipt.site_folder}/feedback.html", student_page(result))
    return content.getvalue()

"""`grader export`: fills a class's scores into a course site's gradebook, and says what it left out."""

import io
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from grader.classroom.folder import current_standings
from grader.classroom.gradebook import Gradebook, GradeColumn, column_points
from grader.errors import UsageError
from grader.files import write_whole
from grader.intake import people
from grader.intake.tables import TableRow, number, read_sheet
from grader.model.result import Result
from grader.reports import text
from grader.reports.pages import student_page

Remark = tuple[str, str]  # whom it is about, and what it says

# With one of these flags, a page may be somebody else's or out of date.
_NO_FEEDBACK = {"ambiguous_identity", "grader_fault", "not_graded"}


class Options(Struct, frozen=True):
    column: str | None  # the title of the column to fill
    points: float | None  # that column's points
    scale: bool | None  # whether scores are scaled to those points; None if staff have not said
    drafts: bool  # whether to post a score for work that Moodle holds as a draft
    feedback: Path | None  # where to write Moodle's or Brightspace's feedback zip


class Filling(Struct, frozen=True):
    """What to write in a gradebook's column, and what to tell staff about it."""

    students: dict[TableRow, str]  # whose row each is
    cells: dict[TableRow, str]  # the scores that may be posted
    notes: list[str]
    changed: list[Remark]
    kept: list[Remark]


def export(folder: Path, source: Path, out: Path, options: Options) -> list[str]:
    """Fills in a copy of the gradebook `source`, and returns the lines to show."""
    inputs = [source, folder / "adjustments.csv", folder / "grades.csv", folder / "record.sqlite"]
    _require_new(out, inputs)
    with current_standings(folder) as standings:
        results = {each.id: standings.result(each) for each in standings.in_class}
        _require_points(results)
        gradebook = Gradebook(read_sheet(source, people.recognise, people.EXPECTED))
        names = {name for result in results.values() for name in (result.assignment, result.title) if name}
        column = gradebook.choose_column(options.column, names)
        points = column_points(column, options.points)
        filling = fill_column(results, gradebook, column, points, scale=options.scale, drafts=options.drafts)
        files = {out: gradebook.sheet.edited(column.index, filling.cells)}
        scores = text.counted(len(filling.cells), "score")
        lines = [f"{out}: {scores} in {column.title!r}, out of {points:g}.", *filling.notes]
        if options.feedback:
            _require_new(options.feedback, [*inputs, out])
            site = "moodle" if gradebook.is_worksheet else "brightspace"
            due = [
                each
                for each in dict.fromkeys(filling.students.values())
                if _has_feedback(results[each], site)
            ]
            if not due:
                raise UsageError(
                    "--feedback needs results from Moodle's download with its grading worksheet, "
                    "or from Brightspace's download."
                )
            whole = (standings.result(standings.by_sender[each], whole=True) for each in due)
            files[options.feedback] = _feedback_zip(whole)
            lines.append(f"{options.feedback}: {text.counted(len(due), 'feedback page')}.")
    for path, content in files.items():
        _write(path, content)
    return [*lines, *listed("Changed", filling.changed), *listed("Left as they were", filling.kept)]


def fill_column(
    results: Mapping[str, Result],
    gradebook: Gradebook,
    column: GradeColumn,
    points: float,
    *,
    scale: bool | None,
    drafts: bool = False,
) -> Filling:
    """Decides every score that leaves the grader, whether in a file or through Canvas's API."""
    _require_points(results)
    total = max(result.max_score for result in results.values())
    scaled = _is_scaled(results.values(), total, points, scale)

    students, kept = _students_by_row(gradebook, results)
    reasons = gradebook.reasons_to_keep(column, post_drafts=drafts)
    scores: dict[TableRow, tuple[str, float]] = {}
    for row, student in students.items():
        result = results[student]
        if reason := reasons.get(row) or _reason_to_hold(result):
            kept.append((student, reason))
        elif result.score is not None:
            scores[row] = student, result.score / result.max_score * points if scaled else result.score
    cells, changed = _cells(column, points, scores, gradebook.decimal_mark(column))

    notes = []
    if total != points:
        how = "scaled" if scaled else "not scaled"
        notes.append(f"Scores are {how} from the assignment's {total:g} points to the column's {points:g}.")
    if not students:
        notes.append("Nobody was matched. Grade again with a --roster that has names beside these ids.")
    return Filling(students, cells, notes, changed, kept)


def _require_points(results: Mapping[str, Result]) -> None:
    if {result.max_score for result in results.values() if result.exercises} == {0}:
        raise UsageError("The assignment is for practice: it has 0 points, so there are no scores to post.")


def _is_scaled(results: Iterable[Result], total: float, points: float, wanted: bool | None) -> bool:
    """A column with more points than the assignment may weigh it more, or have room for another part."""
    if wanted is False and points < total:
        raise UsageError(f"Scores out of {total:g} do not fit a column of {points:g}. Leave out --no-scale.")
    example = next((each for each in results if each.adjustments and each.score), None)
    if wanted is None and 0 < total < points and example and example.score:
        raise UsageError(
            f"The assignment has {total:g} points and the column {points:g}, and there are adjustments. "
            f"So {example.student}'s score of {text.points(example.score)} can be posted in two ways:\n"
            f"  --no-scale posts it as it is. Give this if the other {points - total:g} points are for "
            "a part that you mark by adjustments.\n"
            f"  --scale posts {text.points(example.score / total * points)}."
        )
    return wanted is not False


def _students_by_row(
    gradebook: Gradebook, results: Mapping[str, Result]
) -> tuple[dict[TableRow, str], list[Remark]]:
    """Whose score belongs in each row, and a remark on each student and row that is left over."""
    rows = list(gradebook.people)
    identities = {student: result.receipt.identity for student, result in results.items()}
    names = {student: who.name for student, who in identities.items() if who.site == "moodle" and who.name}
    groups, namesakes = gradebook.moodle_groups(set(names.values())), Counter(names.values())
    alone = {student: who for student, who in identities.items() if names.get(student) not in groups}
    matches = people.match(alone, list(gradebook.people.values()))

    claims: dict[TableRow, list[str]] = defaultdict(list)
    doubtful = {
        rows[position]
        for positions in set(map(frozenset, matches.doubtful.values()))
        for position in positions
    }
    remarks = []
    for student in results:
        if student in matches.rows:
            claims[rows[matches.rows[student]]].append(student)
        elif student in alone:
            doubt = "cannot be told from a namesake" if student in matches.doubtful else "matches no row"
            remarks.append((student, f"{doubt} in the gradebook"))
        elif len(fitting := groups[names[student]]) == 1 and namesakes[names[student]] == 1:
            for row in fitting[0]:
                claims[row].append(student)
        else:
            remarks.append((student, "cannot be told from another group in the gradebook"))
            doubtful.update(*fitting)

    students = {}
    for row, person in gradebook.people.items():
        claimants = [each for each in claims[row] if _is_claim(results[each])] or claims[row][:1]
        if len(claimants) == 1:
            students[row] = claimants[0]
        elif claimants or row not in doubtful:
            who = person.name or person.email or min(person.ids.values())
            who += f" (line {row.line})" if row.line else ""
            remarks.append(
                (who, f"has the results of {' and '.join(claimants)}" if claimants else "has no result")
            )
    return students, remarks


def _is_claim(result: Result) -> bool:
    """False for a member of a Moodle group who is in the results only as having handed in nothing."""
    return result.score is not None or bool(result.adjustments)


def _reason_to_hold(result: Result) -> str | None:
    if result.flags:
        return f"is flagged: {text.flag_titles(result.flags)} ({text.out_of(result.score, result.max_score)})"
    if result.unmarked:
        return f"has {text.counted(len(result.unmarked), 'unmarked answer')}"
    return "was not graded" if result.score is None or not result.max_score else None


def _cells(
    column: GradeColumn, points: float, scores: Mapping[TableRow, tuple[str, float]], decimal_mark: str
) -> tuple[dict[TableRow, str], list[Remark]]:
    """What to write in each row, and a remark on each score that is capped or replaces a grade."""
    cells, remarks = {}, []
    for row, (student, exact) in scores.items():
        old, score = row[column.index], round(exact + 1e-9, 2)  # a half rounds up
        if column.capped and score > points:
            remarks.append((student, f"{score:g} is capped at {points:g}, as Moodle takes no more"))
            score = points
        new = text.points(score).replace(".", decimal_mark)
        if number(old) not in (None, score):
            remarks.append((student, f"{old} is replaced by {new}"))
        cells[row] = old if number(old) == score else new
    return cells, remarks


def _has_feedback(result: Result, site: str) -> bool:
    from_site = result.receipt.site_folder and result.receipt.identity.site == site
    return bool(from_site) and _NO_FEEDBACK.isdisjoint(flag.kind for flag in result.flags)


def _feedback_zip(results: Iterable[Result]) -> bytes:
    """Each page in the folder that the submission came in, by whose name the site knows the student."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for result in results:
            folder = result.receipt.site_folder or ""
            gap = "" if folder.endswith("- ") else "/"  # Brightspace's flat download has prefixes instead
            archive.writestr(f"{folder}{gap}feedback.html", student_page(result))
    return content.getvalue()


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


def listed(title: str, remarks: list[Remark]) -> Iterator[str]:
    """The lines that show some remarks under a title, or none if there are none."""
    if remarks := list(dict.fromkeys(remarks)):  # a group has several rows
        yield f"\n{title} ({len(remarks):,}):"
        yield from (f"  {who}: {remark}" for who, remark in remarks)

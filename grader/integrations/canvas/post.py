"""`grader canvas post`: gives each student their score, and their page as the attachment of a comment.

The scores are export's: Canvas's grades are laid out as a gradebook, and `fill_column` fills it in. Nothing
about a post is stored here. Each run compares the record with Canvas, and sends only the difference. A
comment ends with the digest of its page, which is how a later run knows that the student has that page.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from grader.classroom.export import Remark, fill_column
from grader.classroom.folder import current_standings
from grader.classroom.gradebook import Gradebook, GradeColumn
from grader.classroom.record import StoredAttempt
from grader.errors import UsageError
from grader.intake.tables import Sheet, TableRow
from grader.integrations.canvas.api import (
    AssignmentDetails,
    CanvasAssignment,
    Comment,
    Group,
    Submission,
    User,
)
from grader.integrations.canvas.connection import CanvasError, Outages
from grader.model.result import Result
from grader.reports import text
from grader.reports.pages import student_page

_HEADER = ("ID", "Student", "SIS User ID", "SIS Login ID", "Grade")
_TAKES_POINTS = ("points", "percent", "letter_grade", "gpa_scale")
_COMMENT = "Your feedback is attached. Download the file and open it in a browser. (numgrader page {})"
_DIGEST = re.compile(r"\(numgrader page ([0-9a-f]{12})\)")


class Grade(Struct, frozen=True):
    """What one student should have in Canvas."""

    student: str
    found: Submission  # what they had when the plan was made
    score: str
    page: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.page).hexdigest()[:12]

    def has_score(self, submission: Submission) -> bool:
        return submission.entered_score == float(self.score)

    def has_page(self, submission: Submission) -> bool:
        return bool(self.comments_with_page(submission))

    def comments_with_page(self, submission: Submission) -> list[Comment]:
        """The comments that hold it, earliest first. One that a later page follows is outdated."""
        found: list[Comment] = []
        for comment in sorted(submission.submission_comments, key=lambda comment: comment.id):
            if comment.author_id != submission.user_id and (page := _DIGEST.search(comment.comment or "")):
                found = [*found, comment] if page[1] == self.digest else []
        return found

    def is_posted(self, submission: Submission) -> bool:
        return self.has_score(submission) and self.has_page(submission)


class PostPlan(Struct, frozen=True):
    assignment: AssignmentDetails
    to_post: list[Grade]
    up_to_date: int
    notes: list[str]
    kept: list[Remark]


def plan_post(canvas: CanvasAssignment, folder: Path, scale: bool | None) -> PostPlan:
    """Works out what would change. It only reads."""
    with current_standings(folder) as standings:
        # Scores and pages are of one moment, though markers may be at work.
        results = {each.id: standings.result(each, whole=True) for each in standings.in_class}
        attempts = {each.id: _from_canvas(standings.possible_attempts(each)) for each in standings.in_class}
    assignment = canvas.details()
    points = _points(assignment)
    submissions = canvas.submissions("submission_comments")
    _require_same_assignment(assignment, submissions, attempts.values())
    groups = canvas.groups(assignment) if assignment.is_graded_by_group else {}
    deducts = any(each.late for each in submissions) and canvas.deducts_for_lateness()

    rows = {_row(each): each for each in submissions}
    sheet = Sheet(Path(), ",".join(_HEADER), "utf-8", ",", TableRow(0, 0, _HEADER), tuple(rows))
    column = GradeColumn(_HEADER.index("Grade"), assignment.name, f"{points:.2f}")
    filling = fill_column(results, Gradebook(sheet), column, points, scale=scale)

    grades, kept = {}, list(filling.kept)
    is_from_canvas = any(attempts.values())
    for row, score in filling.cells.items():
        student, submission = filling.students[row], rows[row]
        if is_from_canvas and not _is_in_record(submission, attempts[student]):
            kept.append((student, "has an attempt in Canvas that the record lacks. Fetch and grade again."))
        elif deducts and _would_lose_points(submission, results[student]):
            advice = "In Canvas, change the status from Late to None."
            kept.append((student, f"is graded as on time, but Canvas would deduct for lateness. {advice}"))
        else:
            page = student_page(results[student]).encode()
            grades[submission.user_id] = Grade(student, submission, score, page)
    kept += _hold_uneven_groups(grades, submissions, groups)
    to_post = [grade for grade in grades.values() if not grade.is_posted(grade.found)]
    return PostPlan(assignment, to_post, len(grades) - len(to_post), filling.notes, kept)


def _points(assignment: AssignmentDetails) -> float:
    name = repr(assignment.name)
    if not assignment.published:
        raise UsageError(f"{name} is not published, so Canvas takes no grades for it.")
    if assignment.moderated_grading and not assignment.grades_published:
        raise UsageError(f"{name} is moderated, so Canvas takes no grades until the moderator releases them.")
    if assignment.grading_type not in _TAKES_POINTS or not (assignment.points_possible or 0) > 0:
        raise UsageError(f"{name} is not graded in points. In Canvas, give it points and display them.")
    return assignment.points_possible or 0


def _row(submission: Submission) -> TableRow:
    user = submission.user or User(submission.user_id)
    grade = (
        "EX" if submission.excused else "" if submission.entered_score is None else submission.entered_score
    )
    cells = (user.id, user.sortable_name or user.name, user.sis_user_id, user.login_id)
    return TableRow(0, 0, (*(str(cell or "") for cell in cells), str(grade)))


def _from_canvas(attempts: Mapping[int, StoredAttempt]) -> list[StoredAttempt]:
    return [each for each in attempts.values() if each.receipt.identity.site == "canvas"]


def _is_in_record(submission: Submission, attempts: list[StoredAttempt]) -> bool:
    """Whether the record has the student's latest attempt: by its time, or from a download by its files."""
    if not submission.submitted_at:
        return True
    time, newest = submission.submitted_at.isoformat(), max((e.id for e in submission.uploads), default=0)
    return any(
        each.receipt.submitted_at == time if each.receipt.submitted_at else each.order == float(newest)
        for each in attempts
    )


def _require_same_assignment(
    assignment: AssignmentDetails, submissions: list[Submission], attempts: Iterable[list[StoredAttempt]]
) -> None:
    """Another assignment's address would post to all those who have not yet handed that one in."""
    known = [attempt for own in attempts for attempt in own]
    if known and not any(each.submitted_at and _is_in_record(each, known) for each in submissions):
        raise UsageError(
            f"None of the graded work is a current submission to {assignment.name!r}. "
            "Check the address, or fetch and grade again. To fill in another column, use grader export."
        )


def _would_lose_points(submission: Submission, result: Result) -> bool:
    """Canvas goes by the latest attempt and its own dates, whichever attempt the score is for."""
    return submission.late and result.receipt.late is False and bool(result.score)


def _hold_uneven_groups(
    grades: dict[int, Grade], submissions: list[Submission], groups: Mapping[int, Group]
) -> list[Remark]:
    """Takes out of `grades` each group in which one member's score would overwrite another's."""
    members = defaultdict(list)
    for submission in submissions:
        if submission.user_id in groups and not submission.excused:
            members[groups[submission.user_id]].append(submission.user_id)
    remarks = []
    for group, users in members.items():
        if len({float(grades[user].score) if user in grades else None for user in users}) > 1:
            reason = (
                f"is in {group.name}, to whose members Canvas gives one grade, and not all of them have this "
                'one. Settle that, or tick "Assign Grades to Each Student Individually" in Canvas.'
            )
            remarks += [(grades.pop(user).student, reason) for user in users if user in grades]
    return remarks


def describe(grade: Grade) -> Remark:
    """What will change for a student, under the name that Canvas has for them."""
    found = grade.found
    old, new = found.entered_score, text.points(float(grade.score))
    score = (
        new if old is None else f"{new} stays" if grade.has_score(found) else f"{old:g} is replaced by {new}"
    )
    name = found.user.name if found.user and found.user.name else f"user {found.user_id}"
    return f"{grade.student} ({name})", score if grade.has_page(found) else f"{score}, with a new page"


class PostOutcome(Struct, frozen=True):
    """What Canvas shows after a post."""

    posted: int
    failed: list[Remark]
    deducted: list[Remark]


def post(canvas: CanvasAssignment, plan: PostPlan, on_progress: Callable[[int, int], object]) -> PostOutcome:
    """Sends the plan one student at a time, and then reads back what arrived."""
    reasons: dict[str, str] = {}
    outages = Outages()
    for done, grade in enumerate(plan.to_post):
        on_progress(done, len(plan.to_post))
        failure = None
        try:
            _send(canvas, grade)
        except CanvasError as error:
            failure, reasons[grade.student] = error, str(error)
        outages.note(grade.student, failure)
        if outages.too_many:
            raise UsageError(f"{failure} Run this again to go on: nothing is posted twice.")
    try:
        now = {each.user_id: each for each in canvas.submissions("submission_comments")}
    except CanvasError as error:
        raise UsageError(f"{error} What was sent could not be read back. Run this again to see.") from None
    failed, deducted = [], []
    for grade in plan.to_post:
        submission = now.get(grade.found.user_id)
        if not (submission and grade.is_posted(submission)):
            failed.append((grade.student, reasons.get(grade.student, "Canvas does not show what was sent.")))
            continue
        _delete_repeats(canvas, grade, submission)
        if submission.points_deducted:
            deducted.append((grade.student, f"{submission.points_deducted:g} of {float(grade.score):g}"))
    return PostOutcome(len(plan.to_post) - len(failed), failed, deducted)


def _delete_repeats(canvas: CanvasAssignment, grade: Grade, submission: Submission) -> None:
    """A post from another machine may have added the same comment at the same moment. Both keep the first."""
    for comment in grade.comments_with_page(submission)[1:]:
        if comment.comment == _COMMENT.format(grade.digest):  # otherwise staff have added to it
            with suppress(CanvasError):  # the other post may have deleted it
                canvas.delete_comment(submission.user_id, comment)


def _send(canvas: CanvasAssignment, grade: Grade) -> None:
    before, user, file = grade.found, grade.found.user_id, None
    if not grade.has_page(before):
        file = canvas.upload_page(user, f"feedback-{user}-{grade.digest}.html", grade.page)
    # Staff may have been slow to say yes, and a large class takes minutes.
    now = canvas.submission(user)
    was_regraded = now.entered_score != before.entered_score and not grade.has_score(now)
    if now.excused or now.submitted_at != before.submitted_at or was_regraded:
        raise CanvasError("The grade or the submission has changed in Canvas since it was listed.", 409)
    score, file = None if grade.has_score(now) else grade.score, None if grade.has_page(now) else file
    if score is not None or file is not None:
        canvas.update(now, score, _COMMENT.format(grade.digest), file)

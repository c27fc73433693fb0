"""The calls that we make to Canvas's REST API about one assignment, and the fields that we read of each."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import TypeVar
from urllib.parse import urljoin

import msgspec
from canvasapi.paginated_list import PaginatedList
from msgspec import Struct

from grader.files import PARTIAL_SUFFIX
from grader.integrations.canvas.connection import Address, CanvasConnection, CanvasError, plain_errors

Decoded = TypeVar("Decoded")

_CHUNK_BYTES = 1 << 16


class AssignmentDetails(Struct, frozen=True):
    name: str
    points_possible: float | None = None
    grading_type: str = "points"
    due_at: datetime | None = None  # without any student's or section's own date
    published: bool = True
    group_category_id: int | None = None
    grade_group_students_individually: bool | None = None
    moderated_grading: bool | None = None
    grades_published: bool | None = None
    post_manually: bool | None = None

    @property
    def is_graded_by_group(self) -> bool:
        """Whether Canvas gives one member's grade to all the others who are not excused."""
        return bool(self.group_category_id and not self.grade_group_students_individually)


class User(Struct, frozen=True):
    id: int
    name: str | None = None
    sortable_name: str | None = None
    sis_user_id: str | None = None
    login_id: str | None = None


class Attachment(Struct, frozen=True):
    id: int
    display_name: str | None = None
    size: int | None = None
    url: str | None = None  # it may be signed, so it is neither stored nor shown


class Comment(Struct, frozen=True):
    id: int
    author_id: int | None = None
    comment: str | None = None


class Submission(Struct, frozen=True):
    """A student's place in the assignment, with their latest attempt. Each earlier one has this form too."""

    user_id: int
    user: User | None = None  # missing while grading is anonymous
    attempt: int | None = None
    submitted_at: datetime | None = None
    submission_type: str | None = None
    attachments: list[Attachment] = []
    body: str | None = None
    url: str | None = None
    late: bool = False
    cached_due_date: datetime | None = None  # the student's own
    excused: bool | None = None
    entered_score: float | None = None  # before the late policy's deduction
    points_deducted: float | None = None
    submission_history: list["Submission"] = []
    submission_comments: list[Comment] = []

    @property
    def uploads(self) -> list[Attachment]:
        """The student's own files. A link's attachment is Canvas's picture of the page."""
        return self.attachments if self.submission_type == "online_upload" else []


class Group(Struct, frozen=True):
    id: int
    name: str
    group_category_id: int | None = None


class _Section(Struct):
    name: str
    students: list[User] | None = None


class _LatePolicy(Struct):
    late_submission_deduction_enabled: bool = False


class _LatePolicyAnswer(Struct):
    late_policy: _LatePolicy


class _UploadTicket(Struct):
    upload_url: str
    upload_params: dict[str, object] = {}


class CanvasAssignment:
    """One assignment on one site. Requests go one at a time, which Canvas rarely throttles."""

    def __init__(self, address: Address, token: str) -> None:
        self.address = address
        self._connection = CanvasConnection(address.site, token)
        self._course = f"courses/{address.course}"
        self._path = f"{self._course}/assignments/{address.assignment}"

    def details(self) -> AssignmentDetails:
        return self._call(AssignmentDetails, "GET", self._path, {"override_assignment_dates": False})

    def submissions(self, *included: str) -> list[Submission]:
        """One for each student who has the assignment, without Canvas's own Test Student."""
        made_up = self._list(User, f"{self._course}/users", {"enrollment_type[]": "student_view"})
        listed = self._list(Submission, f"{self._path}/submissions", {"include[]": ["user", *included]})
        found = {each.user_id: each for each in listed}
        for user in made_up:
            found.pop(user.id, None)
        if not found:
            raise CanvasError(f"Canvas lists no students for {self.address}.")
        return list(found.values())

    def submission(self, user: int) -> Submission:
        path = f"{self._path}/submissions/{user}"
        return self._call(Submission, "GET", path, {"include[]": "submission_comments"})

    def groups(self, assignment: AssignmentDetails) -> dict[int, Group]:
        """Each member's group, as it is now. A submission only names the group that it once had."""
        if not assignment.group_category_id:
            return {}
        return {
            user.id: group
            for group in self._list(Group, f"{self._course}/groups", {})
            if group.group_category_id == assignment.group_category_id
            for user in self._list(User, f"groups/{group.id}/users", {})
        }

    def sections(self) -> dict[int, str]:
        """Each student's section, or their several joined by commas."""
        names: dict[int, dict[str, None]] = defaultdict(dict)
        for section in self._list(_Section, f"{self._course}/sections", {"include[]": "students"}):
            for user in section.students or ():
                names[user.id][section.name] = None
        return {user: ", ".join(own) for user, own in names.items()}

    def deducts_for_lateness(self) -> bool:
        try:
            answer = self._call(_LatePolicyAnswer, "GET", f"{self._course}/late_policy", {})
        except CanvasError as error:
            if error.status != 404:  # the course has no policy
                raise
            return False
        return answer.late_policy.late_submission_deduction_enabled

    def download(self, attachment: Attachment, path: Path) -> None:
        """The file appears only when it is whole, and no more is read than the size that Canvas stated."""
        if not attachment.url:
            raise CanvasError("Canvas gives no address for the file.", 404)
        partial, left = Path(f"{path}{PARTIAL_SUFFIX}"), attachment.size or 0
        try:
            with (
                plain_errors(),
                self._connection.session.get(attachment.url, stream=True) as response,
                partial.open("wb") as file,
            ):
                for chunk in response.iter_content(_CHUNK_BYTES):
                    if (left := left - len(chunk)) < 0:
                        break
                    file.write(chunk)
            if left:  # such as a page that asks us to log in
                raise CanvasError("The file does not have the size that Canvas states.", response.status_code)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def upload_page(self, user: int, name: str, page: bytes) -> int:
        """Gives the file's id, for a comment. canvasapi's uploader lacks the third step's 201 form."""
        announced = {"name": name, "size": len(page), "content_type": "text/html", "on_duplicate": "rename"}
        ticket = self._call(
            _UploadTicket, "POST", f"{self._path}/submissions/{user}/comments/files", announced
        )
        session = self._connection.session
        with plain_errors():
            files = {"file": (name, page, "text/html")}
            response = session.post(
                ticket.upload_url, ticket.upload_params, files=files, allow_redirects=False
            )
            if location := response.headers.get("Location"):
                response = session.get(urljoin(response.url, location))
            return msgspec.convert(response.json(), Attachment).id

    def update(self, submission: Submission, score: str | None, comment: str, file: int | None) -> None:
        """Sets the score, if there is one, and adds the comment with the file, if there is one."""
        fields: dict[str, object] = {}
        if score is not None:
            # Without the second, "4" would be a grade of a GPA scale.
            fields |= {"submission[posted_grade]": score, "prefer_points_over_scheme": True}
        if file is not None:
            fields |= {"comment[text_comment]": comment, "comment[file_ids][]": file}
            fields |= {"comment[attempt]": submission.attempt, "comment[group_comment]": False}
        self._call(Submission, "PUT", f"{self._path}/submissions/{submission.user_id}", fields)

    def delete_comment(self, user: int, comment: Comment) -> None:
        self._call(Comment, "DELETE", f"{self._path}/submissions/{user}/comments/{comment.id}", {})

    def _call(self, kind: type[Decoded], method: str, path: str, fields: Mapping[str, object]) -> Decoded:
        with plain_errors():
            response = self._connection.request(method, path, _kwargs=list(fields.items()))
            return msgspec.convert(response.json(), kind)

    def _list(self, kind: type[Decoded], path: str, fields: Mapping[str, object]) -> list[Decoded]:
        def convert(_: object, element: object) -> Decoded:
            return msgspec.convert(element, kind)

        with plain_errors():
            return list(PaginatedList(convert, self._connection, "GET", path, **fields))

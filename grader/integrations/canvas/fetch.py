"""`grader canvas fetch`: gets every attempt at an assignment into a folder that `grader grade` reads."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grader.errors import UsageError
from grader.files import folder_lock, write_whole
from grader.intake import limits
from grader.intake.entries import DiskEntry
from grader.intake.filenames import is_code_or_archive
from grader.intake.sites import read_listing
from grader.intake.sites.canvas_api import (
    FILES,
    LIST,
    CanvasListing,
    ListedAttempt,
    ListedFile,
    ListedStudent,
    safe_name,
)
from grader.integrations.canvas.api import AssignmentDetails, Attachment, CanvasAssignment, Group, Submission
from grader.integrations.canvas.connection import CanvasError, Outages
from grader.model.formats import readable_json
from grader.model.submission import Identity

_STUDENT_BYTES = 3 * limits.TOTAL_BYTES  # all of one student's attempts, of which Canvas allows any number

_Sources = dict[str, Attachment | bytes]  # by the name that each is stored under; bytes are typed text


class Fetch(Struct, frozen=True):
    """What a fetch did."""

    title: str
    students: list[ListedStudent]
    downloaded: int  # files, in this run
    failures: dict[str, str]  # why, by student


def fetch_submissions(
    canvas: CanvasAssignment, out: Path, on_progress: Callable[[int, int], object]
) -> Fetch:
    _require_ours(out, str(canvas.address))
    assignment = canvas.details()
    submissions = canvas.submissions("submission_history")
    sources: _Sources = {}
    students = _students(assignment, submissions, canvas.groups(assignment), canvas.sections(), sources)
    out.mkdir(parents=True, exist_ok=True)
    with folder_lock(out):
        write_whole(
            out / LIST, readable_json(CanvasListing(assignment=str(canvas.address), students=students))
        )
        (out / FILES).mkdir(exist_ok=True)
        downloaded, failures = _download(canvas, students, sources, out / FILES, on_progress)
    return Fetch(assignment.name, students, downloaded, failures)


def _require_ours(out: Path, address: str) -> None:
    if (out / LIST).exists():
        if (
            held := read_listing(DiskEntry.at(out / LIST), CanvasListing, "canvas fetch").assignment
        ) != address:
            raise UsageError(f"{out} holds the submissions of {held}. Use another --out.")
    elif out.exists() and any(not path.name.startswith((".", LIST)) for path in out.iterdir()):
        raise UsageError(f"{out} holds files that were not fetched. Use an empty folder for --out.")


def _students(
    assignment: AssignmentDetails,
    submissions: list[Submission],
    groups: Mapping[int, Group],
    sections: Mapping[int, str],
    sources: _Sources,
) -> list[ListedStudent]:
    attempts = {each.user_id: _attempts(each, sources) for each in submissions}
    if assignment.is_graded_by_group:
        _share_with_newcomers(attempts, groups)
    students = []
    for submission in submissions:
        user, number, due = submission.user, submission.user_id, submission.cached_due_date
        if submission.excused and not attempts[number]:
            continue  # nothing is missing, so nobody should be asked to give a zero
        ids = {"student_id": user.sis_user_id, "username": user.login_id} if user else {}
        known = {"canvas_id": str(number)} | {kind: value for kind, value in ids.items() if value}
        # The name that Canvas's download gives, so that a student has one id either way.
        name = re.sub(r"\W", "", (user.sortable_name or user.name or "").lower()) if user else "anon"
        students.append(
            ListedStudent(
                student=f"{name}_{number}",
                identity=Identity(user.name if user else None, site="canvas", ids=known),
                attempts=attempts[number],
                group=groups[number].name if number in groups else None,
                section=sections.get(number, ""),
                due=due if due != assignment.due_at else None,
            )
        )
    return students


def _share_with_newcomers(attempts: dict[int, list[ListedAttempt]], groups: Mapping[int, Group]) -> None:
    """Canvas copies an attempt to those who are members at the time, but grades later members with them."""
    members = defaultdict(list)
    for user in attempts.keys() & groups.keys():
        members[groups[user]].append(user)
    for users in members.values():
        works = sorted((attempts[user] for user in users if attempts[user]), key=len)
        if len({work[-1].submitted_at for work in works}) == 1:
            attempts.update((user, works[0]) for user in users if not attempts[user])


def _attempts(submission: Submission, sources: _Sources) -> list[ListedAttempt]:
    """The earliest first. The latest have first call on the student's share of the disk."""
    versions = {e.submitted_at: e for e in (*submission.submission_history, submission) if e.submitted_at}
    attempts, room = [], _STUDENT_BYTES
    fetched: set[ListedFile] = set()
    for time, version in sorted(versions.items(), reverse=True):
        files = sorted(_files(version, sources), key=lambda file: file.size)
        new = _worth_fetching(files) - fetched
        for file in files:
            if file in new and file.size <= room:
                room -= file.size
                fetched.add(file)
        files = [file if file in fetched else replace(file, stored=None) for file in files]
        attempts.append(ListedAttempt(time, version.late, files))
    return attempts[::-1]


def _files(version: Submission, sources: _Sources) -> list[ListedFile]:
    files = []
    for upload in version.uploads:
        name = upload.display_name or ""
        plain = re.sub(r"[^A-Za-z0-9._-]", "_", name)[-80:].rstrip(".")
        sources[stored := f"{upload.id}_{plain}"] = upload
        files.append(ListedFile(name, upload.size or 0, stored, upload.id))
    if not files:  # text, a link or a recording, which the download has as a page too
        name = "link.html" if version.url else "text.html"
        typed = (version.url or version.body or "").encode(errors="replace")
        sources[stored := f"{version.user_id}_{version.submitted_at:%Y%m%d%H%M%S}_{name}"] = typed
        files.append(ListedFile(name, len(typed), stored))
    return files


def _worth_fetching(files: list[ListedFile]) -> set[ListedFile]:
    """Without those of an attempt's files that grading would refuse or pass over."""
    data = {file: file.size for file in files if not is_code_or_archive(safe_name(file.name))}
    wanted, room = set(limits.data_that_fits(data)), limits.TOTAL_BYTES
    for file in sorted({*files} - {*data}, key=lambda file: (file.size, file.attachment)):
        room -= file.size
        if room >= 0 and file.size <= limits.FILE_BYTES:
            wanted.add(file)
    return wanted


def _download(
    canvas: CanvasAssignment,
    students: list[ListedStudent],
    sources: _Sources,
    folder: Path,
    on_progress: Callable[[int, int], object],
) -> tuple[int, dict[str, str]]:
    """Gets the files that are not there yet. An attachment never changes, and a group's is got once."""
    owners: dict[ListedFile, list[str]] = defaultdict(list)
    for student in students:
        for file in (file for attempt in reversed(student.attempts) for file in attempt.files):
            if file.stored and not _is_there(folder / file.stored, file.size):
                owners[file].append(student.student)
    downloaded, failures, outages = 0, {}, Outages()
    for done, (file, waiting) in enumerate(owners.items()):
        on_progress(done, len(owners))
        assert file.stored
        source, failure = sources[file.stored], None
        try:
            if isinstance(source, bytes):
                write_whole(folder / file.stored, source)
            else:
                canvas.download(source, folder / file.stored)
            downloaded += 1
        except CanvasError as error:
            failure = error
            failures.update(dict.fromkeys(waiting, f"{safe_name(file.name)} was not fetched. {error}"))
        outages.note(waiting[0], failure)
        if outages.too_many:
            raise UsageError(f"{failure} Run this again to go on: the files fetched so far are kept.")
    return downloaded, failures


def _is_there(path: Path, size: int) -> bool:
    return path.is_file() and path.stat().st_size == size

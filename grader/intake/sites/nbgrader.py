"""nbgrader: `submitted/<student>/<assignment>/`, with a `timestamp.txt`."""

from datetime import UTC, datetime

from grader.errors import UsageError
from grader.intake.entries import Entry, small_text
from grader.intake.filenames import contents, fold, stem
from grader.intake.sites import Attempt, Folder, Taken
from grader.model.submission import Identity, Receipt

_TIMESTAMP = "timestamp.txt"


def take(folder: Folder) -> Taken:
    folders = {entry: contents(entry) for entry in folder.entries if entry.kind == "folder"}
    students = {s: inside for s, inside in folders.items() if all(e.kind == "folder" for e in inside)}
    if 2 * len(students) < len(folders):
        return [], set()
    files = {work: contents(work) for inside in students.values() for work in inside}
    stamped = sum(any(file.name == _TIMESTAMP for file in inside) for inside in files.values())
    if not files or (folder.name != "submitted" and 2 * stamped <= len(files)):
        return [], set()
    fitting = _assignment_ids(files, folder.assignment)
    if len(fitting) > 1 and stamped and (len(students) > 1 or folder.name == "submitted"):
        raise UsageError(
            f"This nbgrader folder holds several assignments ({', '.join(sorted(fitting)[:10])}), and none "
            f"is named {folder.assignment}. Give a copy that holds only the one to grade."
        )
    if len(fitting) > 1:
        return [], set()
    works = {
        s: next((work for work in inside if work.name in fitting), None) for s, inside in students.items()
    }
    taken = [student for student, work in works.items() if stamped or work]
    return [_attempt(student, works[student], files) for student in taken], set(taken)


def _assignment_ids(files: dict[Entry, list[Entry]], assignment: str) -> set[str]:
    ids = {folder.name for folder in files}
    named = {name for name in ids if fold(name) == fold(assignment)}
    holding = {
        f.name for f, inside in files.items() if any(fold(stem(e)) == fold(assignment) for e in inside)
    }
    return named or holding or ids


def _attempt(student: Entry, folder: Entry | None, files: dict[Entry, list[Entry]]) -> Attempt:
    inside = files[folder] if folder else []
    time = next((_time(file) for file in inside if file.name == _TIMESTAMP), None)
    identity = Identity(site="nbgrader", ids={"nbgrader_id": student.name})
    return Attempt(
        student=student.name,
        owner=f"nbgrader {student.name}",
        parts=(("", folder),) if folder else (),
        receipt=Receipt(identity, time.isoformat() if time else None),
        order=time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else 0,
    )


def _time(file: Entry) -> datetime | None:
    try:
        day, clock, *zone = small_text(file).split()
        return datetime.fromisoformat(f"{day}T{clock}{'Z' if zone in (['UTC'], ['GMT']) else ''}")
    except ValueError:
        return None

"""nbgrader: `submitted/<student>/<assignment>/`, with a `timestamp.txt`."""

from datetime import UTC, datetime

from grader.errors import SubmissionError, UsageError
from grader.intake import limits
from grader.intake.attempts import Attempt, contents
from grader.intake.entries import Entry
from grader.intake.filenames import fold, stem
from grader.model.submission import Identity, Receipt

_TIMESTAMP = "timestamp.txt"


def take(folders: dict[Entry, list[Entry]], container: str, assignment: str) -> dict[Entry, list[Attempt]]:
    """`folders` gives what each folder of the class holds."""
    students = {s: inside for s, inside in folders.items() if all(e.kind == "folder" for e in inside)}
    if 2 * len(students) < len(folders):
        return {}
    files = {folder: contents(folder) for inside in students.values() for folder in inside}
    stamped = sum(any(file.name == _TIMESTAMP for file in inside) for inside in files.values())
    if not files or (container != "submitted" and 2 * stamped <= len(files)):
        return {}
    fitting = _assignment_ids(files, assignment)
    if len(fitting) > 1 and stamped:
        raise UsageError(
            f"This nbgrader folder holds several assignments ({', '.join(sorted(fitting)[:10])}), and none "
            f"is named {assignment}. Give a copy that holds only the one to grade."
        )
    if len(fitting) > 1:
        return {}
    [wanted] = fitting
    return {
        student: [_attempt(student, next((f for f in inside if f.name == wanted), None), files)]
        for student, inside in students.items()
        if stamped or any(folder.name == wanted for folder in inside)
    }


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
        day, clock, *zone = file.read(limits.MB).decode("utf-8-sig").split()
        return datetime.fromisoformat(f"{day}T{clock}{'Z' if zone in (['UTC'], ['GMT']) else ''}")
    except (SubmissionError, ValueError):
        return None

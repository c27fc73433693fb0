"""Gradescope: grading the one submission in its container, and the results.json that it shows.

The autograder's zip is made in authoring/release/. Its scripts call `grader gradescope`, which runs this.
"""

import sys
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from grader.classroom.jobs import LocalJobs, Setup
from grader.classroom.run import grade_work, read_work
from grader.errors import UsageError
from grader.files import write_whole
from grader.grading.results import fault_result
from grader.intake.student_files import choose_work, read_folder
from grader.model.assignment import Manifest
from grader.model.course import Folders
from grader.model.formats import readable_json
from grader.model.result import ExerciseResult, Result
from grader.model.submission import Flag, Receipt
from grader.reports.terminal import render_explanation, render_remarks
from grader.reports.text import heading, inert, status_of

VISIBILITIES = ("visible", "after_due_date", "after_published", "hidden")

_FAULT = (
    "NOT GRADED: the autograder failed, through no fault of yours. Gradescope needs a number, "
    "so the 0 is a placeholder and not your score. Please tell your instructor."
)
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.stat")
_GRADESCOPE_DEFAULT_MB = 768
_OURS_MB = 368  # our own processes, the assignment's packages and Gradescope's harness
_LEAST_MB = 64
_NO_LIMIT = 2**60


def grade_submission(root: Path, name: str) -> None:
    """`root` is /autograder. Each results.json is whole, and says more than the one before."""
    folders = Folders.find(root / "source" / "course", name)
    manifest = folders.require_built()
    receipt = read_receipt(root / "submission_metadata.json")
    # The folder above is closed too: Gradescope keeps earlier results there, hidden ones included.
    private = (root, root / "source", root / "submission", root / "results")
    memory = memory_for_student(manifest.memory_mb)
    print(f"Students' code may use {memory} MB. The assignment allows {manifest.memory_mb} MB.")
    setup = Setup(str(folders.public), str(folders.hidden), True, tuple(map(str, private)), memory_mb=memory)
    results = root / "results" / "results.json"

    public = _graded(root / "submission", receipt, manifest, replace(setup, public_only=True))
    unfinished = fault_result(manifest, "submission", "it stopped during the hidden checks.")
    write_whole(results, results_json(public, unfinished, manifest.visibility))
    hidden = _graded(root / "submission", receipt, manifest, setup)
    if memory < manifest.memory_mb and _ran_out_of_memory(hidden):
        message = (
            f"It ran out of memory at {memory} MB here, though the assignment allows {manifest.memory_mb} MB."
        )
        hidden = replace(hidden, flags=(*hidden.flags, Flag("refused", message)))
    write_whole(results, results_json(public, hidden, manifest.visibility))


def rehearse(root: Path, name: str) -> None:
    """Raises UsageError unless the reference gets full marks, which a job sees to before it takes any work.

    There is no sandbox: the code is the instructor's own, and an image's build may not allow one.
    """
    folders = Folders.find(root / "source" / "course", name)
    folders.require_built()
    with closing(LocalJobs(Setup(str(folders.public), str(folders.hidden), False, ()), 1)) as jobs:
        jobs.prove(1)
    print(f"The reference of {name} gets full marks.")


def _ran_out_of_memory(result: Result) -> bool:
    problems = (*result.notes, *(exercise.error for exercise in result.exercises))
    return any(problem and problem.exception == "MemoryError" for problem in problems)


def _graded(submission: Path, receipt: Receipt, manifest: Manifest, setup: Setup) -> Result:
    """One job at a time, so that two never share the container's memory."""
    try:
        with closing(LocalJobs(setup, 1)) as jobs:
            jobs.prove(1)
            work = read_work(
                "submission", lambda: choose_work(read_folder(submission), manifest)[0], manifest
            )
            return replace(grade_work("submission", work, manifest, jobs), receipt=receipt)
    except UsageError as error:
        print(inert(str(error)), file=sys.stderr)  # only staff see it, and it may quote a hidden check
        return fault_result(manifest, "submission", "staff can read why in the autograder's output.")


def results_json(public: Result, hidden: Result, visibility: str) -> bytes:
    """What shows at once comes from `public` alone, but for the fact that `hidden` was not graded."""
    if visibility not in VISIBILITIES:
        raise UsageError(f"Gradescope's visibility is one of {', '.join(VISIBILITIES)}, not {visibility!r}.")
    tests = [
        _test(exercise, public.file, "public checks, no points", "visible") for exercise in public.exercises
    ]
    notice = ""
    if hidden.score is None:
        notice = _FAULT
        tests.insert(0, {"name": "Not graded", "status": "failed", "output": notice, "visibility": "visible"})
    else:
        tests += [
            _test(each, hidden.file, "hidden checks", visibility)
            | {"score": each.score, "max_score": each.max_score}
            for each in hidden.exercises
            if each.status != "unmarked"  # staff mark those in Gradescope, which adds their points
        ]
    if flags := [flag.message for flag in hidden.flags if flag not in public.flags]:
        output = inert("\n".join(flags))
        tests.append({"name": "Needs a look", "status": "failed", "output": output, "visibility": visibility})
    graded_file = f"Graded file: {public.file}" if public.file else "No file was graded."
    receipt = public.receipt
    late = f"Submitted after the due date, at {receipt.submitted_at}. This score deducts nothing for that."
    paragraphs = (
        notice,
        f"{heading(public)}\n{graded_file}",
        late if receipt.late else "",
        render_remarks(public),
    )
    return readable_json(
        {
            "score": hidden.score or 0,
            "output": inert("\n\n".join(filter(None, paragraphs))),
            "output_format": "text",
            "test_output_format": "text",
            "test_name_format": "text",
            "visibility": "visible",
            "stdout_visibility": "hidden",
            "extra_data": {
                "graded": hidden.score is not None,
                "version": hidden.version,
                "late": receipt.late,
            },
            "tests": tests,
        }
    )


def _test(exercise: ExerciseResult, file: str | None, kind: str, visibility: str) -> dict[str, object]:
    if exercise.status == "unmarked":
        name = f"{exercise.name} (marked by staff, not in this score)"
        return {"name": name, "output": render_explanation(exercise, file), "visibility": visibility}
    return {
        "name": f"{exercise.name} ({kind})",
        "status": "passed" if status_of(exercise) == "passed" else "failed",
        "output": render_explanation(exercise, file),
        "visibility": visibility,
    }


_Time = Annotated[datetime, msgspec.Meta(tz=True)]


class _Dates(Struct, frozen=True):
    due_date: _Time | None = None


class _User(Struct, frozen=True):
    assignment: _Dates | None = None  # this student's own, with any extension


class _Metadata(Struct, frozen=True):
    created_at: _Time  # not the time now, because a regrade runs later
    assignment: _Dates | None = None
    users: list[_User] = []


def read_receipt(path: Path) -> Receipt:
    """Lateness, from submission_metadata.json. No score depends on it, so a damaged file is no fault."""
    try:
        metadata = msgspec.json.decode(path.read_bytes(), type=_Metadata)
    except (OSError, msgspec.DecodeError) as error:
        print(f"Lateness is not known: {error}", file=sys.stderr)
        return Receipt()
    own = [user.assignment or metadata.assignment for user in metadata.users] or [metadata.assignment]
    due = max((dates.due_date for dates in own if dates and dates.due_date), default=None)
    submitted = metadata.created_at
    return Receipt(
        submitted_at=submitted.isoformat(timespec="seconds"), late=submitted > due if due else None
    )


def memory_for_student(allowed_mb: int) -> int:
    """How much of the container's memory a student's code can have, with no process killed for it."""
    return min(allowed_mb, max((_limit_mb() or _GRADESCOPE_DEFAULT_MB) - _OURS_MB, _LEAST_MB))


def _limit_mb() -> int | None:
    """From version 2 of cgroups, or from version 1, whose statistics include the limits of parent groups."""
    lines = [
        line for path in map(Path, _LIMIT_FILES) if path.is_file() for line in path.read_bytes().splitlines()
    ]
    values = (line.removeprefix(b"hierarchical_memory_limit ") for line in lines)
    return next((int(value) // 2**20 for value in values if value.isdigit() and int(value) < _NO_LIMIT), None)

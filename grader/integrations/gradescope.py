"""Grades the one submission in a Gradescope container."""

import sys
from contextlib import closing
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from grader.classroom.jobs import LocalJobs, Setup
from grader.classroom.marking import Marker
from grader.errors import UsageError
from grader.files import write_whole
from grader.grading.results import fault_result
from grader.intake.student_files import read_folder
from grader.integrations.container import memory_for_student
from grader.integrations.lateness import read_receipt
from grader.model.assignment import Manifest
from grader.model.course import Folders
from grader.model.result import Result
from grader.model.submission import Flag, Submission
from grader.reports.gradescope import results_json
from grader.reports.inert import inert


def grade_submission(root: Path, name: str) -> None:
    """`root` is /autograder. Each results.json is whole, and says more than the one before."""
    folders = Folders.find(root / "source" / "course", name)
    manifest = folders.require_built()
    receipt = read_receipt(root / "submission_metadata.json")
    submission = Submission("submission", partial(read_folder, root / "submission"), receipt)
    # The folder above is closed too: Gradescope keeps earlier results there, hidden ones included.
    private = (root, root / "source", root / "submission", root / "results")
    memory = memory_for_student(manifest.memory_mb)
    print(f"Students' code may use {memory} MB. The assignment allows {manifest.memory_mb} MB.")
    setup = Setup(str(folders.public), str(folders.hidden), True, tuple(map(str, private)), memory_mb=memory)
    results = root / "results" / "results.json"

    public = _graded(submission, manifest, replace(setup, public_only=True))
    unfinished = fault_result(manifest, submission.student, "it stopped during the hidden checks.")
    write_whole(results, results_json(public, unfinished, manifest.visibility))
    hidden = _graded(submission, manifest, setup)
    if memory < manifest.memory_mb and _ran_out_of_memory(hidden):
        message = (
            f"It ran out of memory at {memory} MB here, though the assignment allows {manifest.memory_mb} MB."
        )
        hidden = replace(hidden, flags=(*hidden.flags, Flag("refused", message)))
    write_whole(results, results_json(public, hidden, manifest.visibility))


def rehearse(root: Path, name: str) -> None:
    """Grade the reference. It is the instructor's own code, and an image's build may not allow a sandbox."""
    folders = Folders.find(root / "source" / "course", name)
    manifest = folders.require_built()
    reference = Submission("reference", lambda: {folders.reference.name: folders.reference.read_bytes()})
    result = _graded(reference, manifest, Setup(str(folders.public), str(folders.hidden), False, ()))
    if not result.passed:
        from grader.reports.terminal import render

        raise UsageError(f"The reference does not get full marks here.\n{render(result, colour=False)}")
    print(f"The reference of {name} gets full marks.")


def _ran_out_of_memory(result: Result) -> bool:
    problems = (*result.notes, *(exercise.error for exercise in result.exercises))
    return any(problem and "MemoryError" in problem.message for problem in problems)


def _graded(submission: Submission, manifest: Manifest, setup: Setup) -> Result:
    """One job at a time, so that two never share the container's memory."""
    try:
        with closing(LocalJobs(setup, 1)) as jobs:
            jobs.prove(1)
            return Marker(manifest, "", jobs).mark(submission, None)[0]
    except UsageError as error:
        print(inert(str(error)), file=sys.stderr)  # only staff see it, and it may quote a hidden check
        return fault_result(manifest, submission.student, "staff can read why in the autograder's output.")

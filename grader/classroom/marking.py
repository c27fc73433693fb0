"""From one submission to its result, reusing an earlier result if nothing that it depends on has changed."""

import msgspec
from msgspec.structs import replace

from grader.classroom.jobs import GraderFaultError, Pool, Task
from grader.errors import SubmissionError
from grader.grading.results import bare_result, fault_result, unreadable_result
from grader.intake.file_choice import choose
from grader.model import fingerprints
from grader.model.assignment import Manifest
from grader.model.result import Result
from grader.model.submission import Flag, Submission

# Nothing in the submission or the assignment has to change for these to be mended.
_WORTH_RETRYING = ("grader_fault", "missing_package")
_OUTDATED = Flag(
    "outdated",
    "This result is from an earlier assignment or grader, and its submission was not in the latest run.",
)


class Marker:
    def __init__(self, manifest: Manifest, context: str, graders: Pool) -> None:
        self._manifest, self._context, self._graders = manifest, context, graders
        self._exercises = [spec.name for spec in manifest.exercises]

    def mark(self, submission: Submission, old: Result | None) -> tuple[Result, bool]:
        """The result, and whether code had to be run for it."""
        manifest, student = self._manifest, submission.student
        if submission.read is None and submission.earlier and old:
            return self._carried_over(old, submission), False
        if submission.read is None:
            return self._stamped(bare_result(manifest, student, None, hidden=True), submission), False
        try:
            work = choose(
                submission.read(),
                assignment=manifest.name,
                exercises=self._exercises,
                stub=manifest.stub,
            )
        except SubmissionError as error:
            return self._stamped(unreadable_result(manifest, student, error, hidden=True), submission), False
        digest = fingerprints.digest(msgspec.msgpack.encode((student, work, submission.flags)))
        if old and old.fingerprint == f"{self._context}:{digest}" and not _worth_retrying(old):
            return replace(old, receipt=submission.receipt), False
        try:
            result = self._graders.grade(Task(student, work))
        except GraderFaultError as error:
            result = fault_result(manifest, student, str(error))
        return self._stamped(result, submission, digest), True

    def _carried_over(self, old: Result, submission: Submission) -> Result:
        flags = [
            *submission.flags,
            *(flag for flag in old.flags if flag.kind not in ("not_on_roster", "outdated")),
        ]
        if not old.fingerprint.startswith(f"{self._context}:"):
            flags.append(_OUTDATED)
        return replace(old, receipt=submission.receipt, flags=tuple(dict.fromkeys(flags)))

    def _stamped(self, result: Result, submission: Submission, digest: str = "") -> Result:
        flags = (*submission.flags, *result.flags)
        return replace(
            result, receipt=submission.receipt, flags=flags, fingerprint=f"{self._context}:{digest}"
        )


def _worth_retrying(result: Result) -> bool:
    return any(flag.kind in _WORTH_RETRYING for flag in result.flags)

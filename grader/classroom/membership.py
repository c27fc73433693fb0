"""Who is in a class that has been graded in several runs, perhaps on different files."""

from collections.abc import Collection, Sequence
from pathlib import Path

from grader.classroom.folder import ResultsFolder
from grader.model import fingerprints
from grader.model.result import Result
from grader.model.submission import Submission


class Membership:
    """The folder records which paths each student came from. A run speaks only for those it is given."""

    def __init__(self, folder: ResultsFolder, paths: Sequence[Path]) -> None:
        self._folder = folder
        self._given = sorted(fingerprints.digest(bytes(path.resolve()))[:8] for path in paths)
        self._origins = folder.origins()

    def earlier(self) -> list[Submission]:
        """Those who handed something in through other paths."""
        ours = {student for student in self._origins if self._speaks_for(student)}
        results = filter(was_handed_in, self._folder.results_except(ours))
        return [Submission(result.student, None, result.receipt, earlier=True) for result in results]

    def is_displaced(self, old: Result, new: Result) -> bool:
        """Whether other work, from other paths, has taken this id: it may be a namesake's."""
        return (
            old.student in self._origins
            and not self._speaks_for(old.student)
            and bool(old.code)
            and old.code != new.code
        )

    def after(self, submissions: Collection[Submission], gone: Collection[str]) -> dict[str, list[str]]:
        """The record for the next run, which may have to finish this one."""
        return dict.fromkeys(gone, self._given) | {
            one.student: self._origins.get(one.student, ["unknown"]) if one.earlier else self._given
            for one in submissions
        }

    def _speaks_for(self, student: str) -> bool:
        return {*self._origins[student]} <= {*self._given}


def was_handed_in(result: Result) -> bool:
    return all(flag.kind != "no_submission" for flag in result.flags)

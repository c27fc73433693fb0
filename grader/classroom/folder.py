"""A results folder: its record, the files that staff edit there, and its views.

A *view* is a file that is written from the record: a student's JSON and page, grades.csv and index.html.
A view is removed before the change that outdates it is committed, and written after. So whenever a
command is killed, each view that exists agrees with the record.
"""

import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from msgspec.msgpack import encode
from msgspec.structs import replace

from grader.classroom.arrivals import receive_replacements
from grader.classroom.migration import has_earlier_run, migrate
from grader.classroom.record import FILE_NAME, ClassRecord, brief
from grader.classroom.standings import Standing, Standings
from grader.classroom.students import follow_roster
from grader.errors import UsageError
from grader.files import PARTIAL_SUFFIX, file_stem, folder_lock, write_whole
from grader.model import fingerprints
from grader.model.result import Result, for_student, to_json
from grader.reports.class_tables import grades_csv
from grader.reports.overview import StudentRow, row_of
from grader.reports.pages import class_page, student_page

ScoreChange = tuple[str, float | None, float | str | None]  # a student, their old score, and what it is now

LOCK_NAME = ".lock"
LOCK_SECONDS = 2  # `grader review` holds the lock for a moment at a time, and a run until it ends


class ResultsFolder:
    """Use `open_folder`. Then change `record`, and call `settle` and `finish`."""

    def __init__(self, path: Path, record: ClassRecord) -> None:
        self.path, self.record = path, record
        self.replacements = path / "replacements"
        self.adjustments = path / "adjustments.csv"
        self.class_reports = path / "grades.csv", path / "index.html"
        self._rows: dict[str, StudentRow] = {}

    def standings(self) -> Standings:
        """Where everyone stands, with the roster, the replacements and the adjustments as they are now."""
        roster = follow_roster(self.record)
        receive_replacements(self.record, self.replacements)
        return Standings(self.record, roster, self.adjustments)

    def commit(self, standings: Standings, to_grade: Collection[Standing] = ()) -> list[Standing]:
        """Make the changes last. Gives those, apart from `to_grade`, whose views must be written."""
        record, stamps = self.record, self.record.view_stamps()
        for name in ("students", "withdrawn"):
            for partial in (self.path / name).glob(f"*{PARTIAL_SUFFIX}"):
                partial.unlink()
        self._rows, outdated = {}, []
        for standing in (*standings.in_class, *standings.withdrawn):
            if standing not in to_grade:
                result = standings.result(standing)
                if not standing.student.withdrawal:
                    self._rows[standing.id] = row_of(result)
                if stamps.get(standing.id) != self._stamp(standing, result):
                    outdated.append(standing)
        current = {each.id for each in (*standings.in_class, *standings.withdrawn)}
        current -= {each.id for each in (*outdated, *to_grade)}
        removed = [student for student in record.senders if student not in current]
        for report in self.class_reports:
            report.unlink(missing_ok=True)
        present = {path for name in ("students", "withdrawn") for path in self._listing(name)}
        for student in removed if present else ():
            for view in present.intersection((*self._views(student, False), *self._views(student, True))):
                Path(view).unlink()
        record.remove_view_stamps(student for student in removed if student in stamps)
        for standing in standings.dropped:
            record.remove_sender(standing.student.senders[0])
        record.save_settings()
        record.commit()
        return outdated

    def commit_marks(self, students: Iterable[Standing]) -> None:
        """As `commit`, after it, and far quicker, for a change to the marks of these students alone."""
        views = (view for standing in students for view in self._views(standing.id, False))
        for view in (*map(str, self.class_reports), *views):
            with suppress(FileNotFoundError):
                # Deleting thousands of files can take seconds. Writing the view again uses this one up.
                os.replace(view, view + PARTIAL_SUFFIX)  # noqa: PTH105
        self.record.commit()

    def write_views(self, standings: Standings, students: Iterable[Standing]) -> None:
        """Write the files of students whose results are committed."""
        for standing in students:
            result, withdrawal = standings.result(standing, whole=True), standing.student.withdrawal
            views = self._views(standing.id, bool(withdrawal))
            if not withdrawal:
                write_whole(Path(views[1]), student_page(result).encode())
                write_whole(Path(views[0]), to_json(for_student(result)))
                self._rows[standing.id] = row_of(result)
            elif not withdrawal.automatic:  # release 0.1 left a file of its own there
                (self.path / "withdrawn").mkdir(exist_ok=True)
                write_whole(Path(views[0]), to_json(for_student(result)))
            self.record.save_view_stamp(standing.id, self._stamp(standing, result))

    def settle(self) -> Standings:
        """After a change that needs no grading: commit it, and write the students' views that it outdates."""
        standings = self.standings()
        self.write_views(standings, self.commit(standings))
        return standings

    def rows(self) -> list[StudentRow]:
        """Each student's, as of their last views."""
        return [row for _, row in sorted(self._rows.items())]

    def finish(
        self, reports: tuple[bytes, bytes] | None = None
    ) -> tuple[list[StudentRow], list[ScoreChange]]:
        """Write the class's reports. Gives its rows, and the scores that changed since the last reports.

        `reports` are those of `render_reports`, for a caller who has made them already.
        """
        rows, settings = self.rows(), self.record.settings
        table, page = reports or render_reports(rows)
        write_whole(self.class_reports[1], page)
        write_whole(self.class_reports[0], table)  # last, since it shows that the run finished
        before, settings.reported = settings.reported, {row.student: row.score for row in rows}
        self.record.save_settings()
        self.record.commit()
        now = settings.reported
        changes = [(one, old, now.get(one, "not in the class")) for one, old in sorted(before.items())]
        return rows, [change for change in changes if change[1] != change[2]]

    def _views(self, student: str, withdrawn: bool) -> tuple[str, ...]:
        """Paths as text, since a `Path` for each would cost a large class more than all else here."""
        stem = f"{self.path}/{'withdrawn' if withdrawn else 'students'}/{file_stem(student)}"
        return (f"{stem}.json",) if withdrawn else (f"{stem}.json", f"{stem}.html")

    def _listing(self, name: str) -> list[str]:
        folder = self.path / name
        return [f"{self.path}/{name}/{each.name}" for each in folder.iterdir()] if folder.is_dir() else []

    def _stamp(self, standing: Standing, result: Result) -> str:
        """It changes with the result, and when one of the files is edited or lost."""
        files = []
        for view in self._views(standing.id, bool(standing.student.withdrawal)):
            with suppress(FileNotFoundError):
                status = os.stat(view)  # noqa: PTH116
                files.append((status.st_size, status.st_mtime_ns))
        # The fingerprint stands for all that the checks gave.
        outline = replace(brief(replace(result, exercises=())), notes=())
        marks = [exercise.mark for exercise in result.exercises]
        return fingerprints.digest(encode((outline, marks, self.record.settings.context, files)))


def render_reports(rows: list[StudentRow]) -> tuple[bytes, bytes]:
    """The contents of grades.csv and index.html."""
    return grades_csv(rows), class_page(rows).encode()


@contextmanager
def open_folder(
    path: Path, *, assignment: str | None = None, writing: bool = True
) -> Iterator[ResultsFolder]:
    """Open a folder's record, migrating the folder if it is from release 0.1.

    With `assignment`, the folder may be new. Without `writing`, nothing may be committed, and a run
    that is going on is no obstacle.
    """
    file = path / FILE_NAME
    if not (assignment or file.exists() or (path / "students").is_dir()):
        raise _no_results(path)
    # An archived folder can still be read. Whatever is worked out for it then stays in memory.
    in_memory = not writing and not file.exists() and not os.access(path, os.W_OK)
    try:
        with ExitStack() as stack:
            if writing or not (file.exists() or in_memory):
                path.mkdir(parents=True, exist_ok=True)
                stack.enter_context(folder_lock(path, LOCK_NAME, LOCK_SECONDS))
                stack.callback(_remove_if_empty, file)
            record = stack.enter_context(closing(ClassRecord(None if in_memory else file)))
            folder = ResultsFolder(path, record)
            if not record.settings.blank:
                migrate(record, path)
                _require_ours(folder, assignment)
                record.save_settings()
                record.commit()
            if assignment and record.settings.blank and record.settings.blank.assignment != assignment:
                held = record.settings.blank.assignment
                raise UsageError(f"{path} holds the results of {held}. Use another --out.")
            record.settings.run += 1
            if writing:
                (path / "students").mkdir(exist_ok=True)
            yield folder
    except sqlite3.Error as error:
        raise UsageError(
            f"The record {file} cannot be used: {error}. If the disk is full, make room and try again. "
            "If the file is damaged, put back a copy."
        ) from error


def _remove_if_empty(file: Path) -> None:
    """SQLite makes the file at once, even if the folder is then refused."""
    if file.exists() and not file.stat().st_size:
        file.unlink()


def _require_ours(folder: ResultsFolder, assignment: str | None) -> None:
    """Refuse files of the user's own that a view would replace."""
    if folder.record.settings.blank:
        return
    if not assignment:
        raise _no_results(folder.path)
    in_the_way = [*filter(Path.exists, folder.class_reports), *folder.path.glob("students/*")]
    if in_the_way and not has_earlier_run(folder.path):
        raise UsageError(f"{in_the_way[0]} is not from an earlier run, and is in the way. Use another --out.")


def _no_results(path: Path) -> UsageError:
    return UsageError(f"{path} holds no results. Give the --out folder of grader grade.")


def current_results(path: Path) -> dict[str, Result]:
    """The brief result of each student in the class. One with no flags and nothing unmarked may be posted."""
    with current_standings(path) as standings:
        return {each.id: standings.result(each) for each in standings.in_class}


@contextmanager
def current_standings(path: Path) -> Iterator[Standings]:
    """The standings of a class whose last run finished."""
    with open_folder(path, writing=False) as folder:
        if folder.record.settings.is_grading:
            raise UsageError(f"Grading has not finished in {path}. Wait, or run grader grade again.")
        standings = folder.standings()
        if not standings.in_class:
            raise UsageError(f"{path} has no students, or all of them are withdrawn.")
        yield standings

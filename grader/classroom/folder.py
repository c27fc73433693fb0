"""The folder that a class is graded into. A run may be killed at any moment, and leaves it true."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from grader.errors import UsageError
from grader.files import PARTIAL_SUFFIX, file_stem, write_whole
from grader.model import fingerprints
from grader.model.formats import LaterFormatError
from grader.model.result import FORMAT, Result, read_result, to_json
from grader.reports.class_tables import grades_csv
from grader.reports.overview import Row
from grader.reports.pages import class_page, student_page

ScoreChange = tuple[str, float | None, float | None]


class _Origins(msgspec.Struct, frozen=True):
    """For each student, a digest of each path that was given to the run that last found them."""

    format: int = FORMAT
    students: dict[str, list[str]] = {}


class ResultsFolder:
    def __init__(self, path: Path, assignment: str) -> None:
        self.path, self._assignment = path, assignment
        self.replacements = path / "replacements"
        self.adjustments = path / "adjustments.csv"
        self.withdrawn = path / "withdrawn"
        self._roster = path / ".roster.csv"
        self._students = path / "students"
        self._class_reports = path / "grades.csv", path / "index.html"
        self._changes = path / ".changes"  # outlives a kill, so that the next run still lists them
        self._origins = path / ".origins.json"
        self._writing = threading.Lock()
        self._reports_are_current = True
        self._present: set[str] = set()

    @contextmanager
    def locked(self) -> Iterator[None]:
        self._students.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise UsageError(
                f"Another run is grading into {self.path}. Wait for it, or use another --out."
            ) from None
        try:
            for partial in (
                *self.path.glob(f"*{PARTIAL_SUFFIX}"),
                *self._students.glob(f"*{PARTIAL_SUFFIX}"),
            ):
                partial.unlink()
            self._present = {path.name for path in self._students.iterdir()}
            self._claim()
            yield
        finally:
            lock.release()

    def _claim(self) -> None:
        """Refuse another assignment's results, and files of the user's own that a report would replace."""
        if next(self.results_except(set()), None) or self._origins.exists():
            return
        in_the_way = [*filter(Path.exists, self._class_reports), *self._students.iterdir()]
        if in_the_way:
            raise UsageError(
                f"{in_the_way[0]} is not from an earlier run, and is in the way. Use another --out."
            )
        self.record_origins({})

    def stored(self, student: str) -> tuple[Result | None, bool]:
        """A student's result from an earlier run, and whether their page is there too."""
        stem = file_stem(student)
        if f"{stem}.json" not in self._present:
            return None, False
        return self._read(self._students / f"{stem}.json"), f"{stem}.html" in self._present

    def results_except(self, students: set[str]) -> Iterator[Result]:
        others = self._present - {f"{file_stem(student)}.json" for student in students}
        for name in sorted(name for name in others if name.endswith(".json")):
            result = self._read(self._students / name)
            if result and name == f"{file_stem(result.student)}.json":
                yield result

    def store(self, result: Result, old: Result | None) -> None:
        page, data, stem = student_page(result).encode(), to_json(result), file_stem(result.student)
        self._before_changing(result.student, old, result.score)
        # The result goes last: until it is there, the next run does this student again.
        write_whole(self._students / f"{stem}.html", page)
        write_whole(self._students / f"{stem}.json", data)

    def set_aside(self, result: Result) -> None:
        """Keep a copy of a result that is about to go. Its name is of its content, so it replaces nothing."""
        data = to_json(result)
        self.withdrawn.mkdir(exist_ok=True)
        write_whole(
            self.withdrawn / f"{file_stem(result.student)}-{fingerprints.digest(data)[:8]}.json", data
        )

    def withdraw(self, result: Result) -> None:
        self._before_changing(result.student, result, None)
        if result.score is not None:
            self.set_aside(result)
        for suffix in ("html", "json"):
            (self._students / f"{file_stem(result.student)}.{suffix}").unlink(missing_ok=True)

    def earlier_roster(self) -> Path | None:
        return self._roster if self._roster.is_file() else None

    def keep_roster(self, roster: Path) -> None:
        write_whole(self._roster, roster.read_bytes())

    def origins(self) -> dict[str, list[str]]:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._origins.read_bytes(), type=_Origins).students
        return {}

    def record_origins(self, origins: dict[str, list[str]]) -> None:
        write_whole(self._origins, msgspec.json.encode(_Origins(students=origins)))

    def finish(self, rows: Sequence[Row]) -> list[ScoreChange]:
        """Write the class's reports, and give the scores that changed since they were last written."""
        table, page = self._class_reports
        write_whole(page, class_page(rows).encode())
        write_whole(table, grades_csv(rows))
        before: dict[str, float | None] = {}
        for line in self._changes.read_bytes().splitlines() if self._changes.exists() else []:
            with suppress(msgspec.DecodeError):  # a kill can cut the last line short
                before.setdefault(*msgspec.json.decode(line, type=tuple[str, float | None]))
        self._changes.unlink(missing_ok=True)
        now = {row.student: row.score for row in rows}
        return [
            (student, old, now.get(student))
            for student, old in sorted(before.items())
            if old != now.get(student)
        ]

    def _before_changing(self, student: str, old: Result | None, score: float | None) -> None:
        with self._writing:
            if self._reports_are_current:
                for report in self._class_reports:
                    report.unlink(missing_ok=True)
                self._reports_are_current = False
            if old and old.score != score:
                with self._changes.open("ab") as changes:
                    changes.write(b"\n" + msgspec.json.encode((student, old.score)))

    def _read(self, path: Path) -> Result | None:
        """None if it is damaged, so that it is graded again."""
        try:
            result = read_result(path)
        except UsageError as error:
            if isinstance(error.__cause__, LaterFormatError):
                raise
            return None
        if result.assignment != self._assignment:
            raise UsageError(f"{self.path} holds the results of {result.assignment}. Use another --out.")
        return result

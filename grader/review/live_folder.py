"""A results folder that stays open while `grader review` runs, and that other commands can still use.

The class is kept in memory, so that a request costs little, and is read again when anything else has
changed it. The folder is locked only during a request. A change is committed before it is confirmed, and
the views that it outdates are removed with it; a thread writes them again when the markers pause.
"""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from grader.classroom.folder import LOCK_NAME, LOCK_SECONDS, ResultsFolder, render_reports
from grader.classroom.marking import Marking
from grader.classroom.record import FILE_NAME, ClassRecord
from grader.classroom.standings import Standing
from grader.errors import UsageError
from grader.reports.overview import StudentRow, row_of

_PAUSE_SECONDS = 0.5  # without a request, before views are written
_BATCH = 20  # students whose views are written at once; a request may have to wait for that


class BusyError(UsageError):
    """Another command has the folder."""


class LiveFolder:
    """Use `transaction` for all access. It is safe to share between threads."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._turn = threading.RLock()
        self._file_lock = FileLock(path / LOCK_NAME, LOCK_SECONDS)
        self._open: tuple[ResultsFolder, Marking] | None = None
        self._inputs: object = None
        self._unwritten: dict[Standing, None] = {}  # students whose views are missing
        self._lacks_reports = False  # grades.csv and index.html
        self._last_request = 0.0
        self._stopping = threading.Event()
        self._writer = threading.Thread(target=self._write_in_pauses, daemon=True)
        # `Settings.markers`, as last committed. Reading it needs no lock, so a stranger's request is cheap.
        self.invited: dict[str, str] = {}

    def __enter__(self) -> "LiveFolder":
        with self.transaction():
            self._writer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._writer.join()
        try:
            while self._write_some():
                pass
        except BusyError:
            pass  # the command that has the folder writes them
        finally:
            with self._turn:
                self._drop()

    @contextmanager
    def transaction(self, *, is_request: bool = True) -> Iterator[Marking]:
        """The class as it is now. What is changed is committed at the end, or not at all after an error."""
        if is_request:
            self._last_request = time.monotonic()
        try:
            with self._turn, self._file_lock:
                folder, marking = self._current()
                before = marking.record.version()
                try:
                    yield marking
                except UsageError:
                    # A refusal that changed nothing need not cost a reading of the whole class.
                    if marking.record.version() == before:
                        marking.record.commit()
                    else:
                        self._drop()
                    raise
                except BaseException:
                    self._drop()
                    raise
                self._commit(folder, marking)
        except Timeout:
            raise BusyError(f"Another command is using {self.path}. Try again when it has ended.") from None
        except (sqlite3.Error, OSError) as error:
            with self._turn:
                self._drop()
            raise BusyError(f"{self.path} cannot be used: {error}. Is the disk full?") from error

    def _current(self) -> tuple[ResultsFolder, Marking]:
        if self._open and self._inputs != self._inputs_now(self._open[0]):
            self._drop()
        if not self._open:
            file = self.path / FILE_NAME
            file.stat()  # SQLite would make an empty one
            folder = ResultsFolder(self.path, ClassRecord(file))
            try:
                folder.record.settings.run += 1
                self._settle(folder)
                self._finish(folder)
            except BaseException:
                folder.record.close()
                self._open = None
                raise
        assert self._open
        return self._open

    def _settle(self, folder: ResultsFolder) -> None:
        """Work everything out afresh, commit, and bring the students' views up to date."""
        self._inputs = self._inputs_now(folder)
        (self.path / "students").mkdir(exist_ok=True)
        self._open = folder, Marking(folder.settle())
        self._unwritten, self._lacks_reports = {}, True

    def _finish(self, folder: ResultsFolder, reports: tuple[bytes, bytes] | None = None) -> None:
        folder.finish(reports)
        self._lacks_reports = False

    def _inputs_now(self, folder: ResultsFolder) -> object:
        """It differs once another command has changed the record, or staff have edited their files."""
        edited = [each for each in (folder.adjustments, *folder.replacements.rglob("*")) if each.exists()]
        stamps = [(each, each.stat().st_mtime_ns, each.stat().st_size) for each in edited]
        return folder.record.version()[0], (self.path / FILE_NAME).stat().st_ino, stamps

    def _commit(self, folder: ResultsFolder, marking: Marking) -> None:
        if marking.changed:
            # Those who are waiting have no views to remove.
            folder.commit_marks(each for each in marking.changed if each not in self._unwritten)
            self._unwritten.update(dict.fromkeys(marking.changed))
            self._lacks_reports = True
            marking.changed.clear()
        else:
            marking.record.commit()
        self.invited = dict(marking.record.settings.markers)

    def _drop(self) -> None:
        """Forget the class, with all that was not committed."""
        if self._open:
            self._open[0].record.close()
        self._open, self._unwritten = None, {}

    def commit_decisions(self) -> Marking:
        """Within a transaction, after decisions, which can change anything. Gives the class as it is now."""
        assert self._open
        self._settle(self._open[0])
        return self._open[1]

    def rows(self) -> list[StudentRow]:
        """Within a transaction: each student's row of the class's page."""
        assert self._open
        folder, marking = self._open
        fresh = {each.id: row_of(marking.standings.result(each)) for each in self._unwritten}
        return [fresh.get(row.student, row) for row in folder.rows()]

    def _write_in_pauses(self) -> None:
        while not self._stopping.wait(_PAUSE_SECONDS / 5):
            try:
                # Waiting between batches lets another command take the folder.
                while time.monotonic() - self._last_request > _PAUSE_SECONDS and self._write_some():
                    if self._stopping.wait(0.01):
                        return
            except UsageError as error:
                if error.__cause__:
                    logging.warning("The views could not be written. %s", error)

    def _write_some(self) -> bool:
        """Write a few of the missing views. False if there were none."""
        if not (self._open and self._lacks_reports):
            return False
        with self.transaction(is_request=False) as marking:
            assert self._open
            folder, record = self._open[0], marking.record
            if batch := list(self._unwritten)[:_BATCH]:
                folder.write_views(marking.standings, batch)
                for standing in batch:
                    del self._unwritten[standing]
                return True
            rows, versions = folder.rows(), (len(record.marks), len(record.rubrics))
        reports = render_reports(rows)  # for a large class this is slow, so no request waits for it
        with self.transaction(is_request=False) as later:
            if later is marking and versions == (len(record.marks), len(record.rubrics)):
                self._finish(folder, reports)
        return True

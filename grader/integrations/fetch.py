"""`grader fetch`: gets a class's git repositories into a folder that `grader grade` reads."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from threading import Event

from msgspec.structs import replace

from grader.errors import UsageError
from grader.files import file_stem, folder_lock, write_whole
from grader.intake.entries import DiskEntry
from grader.intake.sites import read_listing
from grader.intake.sites.fetched import LIST, Fetched, FetchListing
from grader.integrations.git import FetchError, Repository, write_commit
from grader.integrations.repository_list import Listed
from grader.model.formats import readable_json
from grader.model.submission import Flag

_AT_ONCE = 4
_SUFFIX = "-repository"  # so that no id names the list, or a folder that grading passes over
_INTERRUPTED = Flag("not_fetched", "The fetch was interrupted. Staff: run `grader fetch` again.")


def fetch_class(
    listed: Sequence[Listed], out: Path, token_host: str, on_progress: Callable[[int, int], object]
) -> list[Fetched]:
    out = out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    if not (out / LIST).exists() and any(not path.name.startswith(".") for path in out.iterdir()):
        raise UsageError(f"{out} holds files that were not fetched. Use an empty folder for --out.")
    with folder_lock(out):
        pending = _cleared(listed, out)
        fetched = _fetch_all(listed, pending, out, token_host, on_progress)
        _write_list(fetched, out)
    return fetched


def _cleared(listed: Sequence[Listed], out: Path) -> list[Fetched]:
    """From here on, a run that is killed leaves every student flagged, and nobody with older files."""
    path = out / LIST
    earlier = read_listing(DiskEntry.at(path), FetchListing, "fetch").students if path.exists() else []
    pending = [
        Fetched(each.student, each.identity, file_stem(each.student) + _SUFFIX, flags=(_INTERRUPTED,))
        for each in listed
    ]
    _write_list([replace(each, commit=None, flags=(_INTERRUPTED,)) for each in earlier] or pending, out)
    for name in {each.folder for each in earlier} & {each.name for each in out.iterdir()}:
        shutil.rmtree(out / name)
    if taken := [each.folder for each in pending if (out / each.folder).exists()]:
        raise UsageError(f"{out / taken[0]} is in the way, and was not fetched. Move it.")
    _write_list(pending, out)
    return pending


def _fetch_all(
    listed: Sequence[Listed],
    pending: list[Fetched],
    out: Path,
    token_host: str,
    on_progress: Callable[[int, int], object],
) -> list[Fetched]:
    stopping = Event()
    started = datetime.now(UTC)  # one time for all, so that nobody is late for their place in the list

    def fetch(entry: Listed, student: Fetched) -> Fetched:
        try:
            if entry.url is None:
                return replace(student, flags=entry.flags)
            with tempfile.TemporaryDirectory(prefix="numgrader-", ignore_cleanup_errors=True) as scratch:
                repository = Repository(Path(scratch), stopping)
                commit = repository.fetch(entry.url, entry.ref, token_host)
                flags = write_commit(repository, commit, out / student.folder)
            return replace(student, commit=commit, flags=(*entry.flags, *flags), fetched_at=started)
        except FetchError as error:
            shutil.rmtree(out / student.folder, ignore_errors=True)
            return replace(student, flags=(Flag("not_fetched", f"The repository was not fetched. {error}"),))

    threads = ThreadPoolExecutor(_AT_ONCE)
    try:
        fetched = []
        for student in threads.map(fetch, listed, pending):
            fetched.append(student)
            on_progress(len(fetched), len(listed))
        return fetched
    finally:
        stopping.set()
        threads.shutdown(cancel_futures=True)


def _write_list(students: list[Fetched], out: Path) -> None:
    write_whole(out / LIST, readable_json(FetchListing(students=students)))

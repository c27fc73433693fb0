"""Gets the files of one commit from a student's repository, which may be hostile.

git runs within limits of time, size and memory, and nothing is checked out: the files are written as plain
bytes, so no link, hook, filter or attribute has any effect.
"""

import io
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import NamedTuple

import psutil

from grader.errors import SubmissionError
from grader.intake import limits
from grader.intake.filenames import is_code, is_code_or_archive
from grader.model.submission import Flag

TOKEN_VARIABLE = "GRADER_GIT_TOKEN"

SECONDS = 300
MEMORY_BYTES = 2000 * limits.MB
_TICK_SECONDS = 0.05
_MESSAGE_LENGTH = 300

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "fetch.unpackLimit=1",  # one pack, whose size can be watched
    *("gc.auto=0", "maintenance.auto=false"),
)
_VARIABLES = {"GIT_ALLOW_PROTOCOL": "https:ssh:file", "GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}
# Set while a git hook runs. They would lead us into the instructor's own repository.
_OF_ANOTHER_REPOSITORY = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_INDEX_FILE",
)
_TOKEN_HELPER = f'!f() {{ echo username=x-access-token; echo "password=${TOKEN_VARIABLE}"; }}; f'


_LISTING_BYTES = 300 * limits.ENTRIES  # a few nested trees can spell out billions of paths
_HEADER_BYTES = 100
_LINK, _SUBMODULE = "120000", "160000"
# Grading skips hidden folders, among which are `..` and `.git`, and installed packages.
_SKIPPED = re.compile(r"(^|/)(\.[^/]*|site-packages|node_modules|__pycache__)/")
_COURSE_FILE = re.compile(r"(^|/)solutions/[^/]+/build\.json$")


class FetchError(SubmissionError):
    pass


class Repository:
    """A bare repository of our own, in an empty folder, so no configuration of the student's applies."""

    def __init__(self, folder: Path, stopping: Event) -> None:
        self._folder, self._stopping = folder, stopping
        self._deadline = time.monotonic() + SECONDS
        self.run("init", "--quiet", "--bare", "--template=")

    def fetch(self, url: str, ref: str, token_host: str) -> str:
        """Get one commit without its history, and give its id."""
        # git asks the helper only for this host, after a redirect too. The empty value drops other helpers,
        # which could store the token.
        helpers = ("", _TOKEN_HELPER) if os.environ.get(TOKEN_VARIABLE) else ()
        settings = [
            word for each in helpers for word in ("-c", f"credential.https://{token_host}.helper={each}")
        ]
        options = ("--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules")
        self.run(*settings, "fetch", *options, "--", url, ref)
        return self.run("rev-parse", "--verify", "FETCH_HEAD^{commit}").decode().strip()

    def run(self, *arguments: str, given: bytes = b"", most_bytes: int = limits.MB) -> bytes:
        """Its output, of which there may be `most_bytes`."""
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        inherited = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
        with (
            tempfile.TemporaryFile() as stdin,
            tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as stderr,
        ):
            stdin.write(given)
            stdin.seek(0)
            process = subprocess.Popen(
                ["git", f"--git-dir={self._folder}", *settings, *arguments],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env=inherited | _VARIABLES,
                start_new_session=True,  # with no terminal, ssh cannot wait for an answer
            )
            try:
                while True:
                    finished = _has_finished(process)
                    self._enforce(process, stdout.tell() + stderr.tell() > most_bytes)
                    if finished:
                        break
            finally:
                for each in _family(process):
                    with suppress(psutil.Error):
                        each.kill()
                process.wait()
            stdout.seek(0)
            stderr.seek(0)
            if process.returncode:
                raise FetchError(f"git says: {_complaint(stderr.read())}")
            return stdout.read()

    def _enforce(self, process: subprocess.Popen[bytes], says_too_much: bool) -> None:
        if self._stopping.is_set():
            raise FetchError("The fetch was stopped.")
        if time.monotonic() > self._deadline:
            raise FetchError(f"It took more than {SECONDS} s.")
        if says_too_much:
            raise FetchError("It holds too many files.")
        with suppress(OSError, psutil.Error):  # files and processes come and go
            if sum(path.stat().st_size for path in self._folder.glob("objects/pack/*")) > limits.TOTAL_BYTES:
                raise FetchError(f"Its commit is past the limit of {limits.TOTAL_BYTES // limits.MB} MB.")
            if sum(each.memory_info().rss for each in _family(process)) > MEMORY_BYTES:
                raise FetchError(f"Unpacking it needs more than {MEMORY_BYTES // limits.MB:,} MB of memory.")


def _has_finished(process: subprocess.Popen[bytes]) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(_TICK_SECONDS)
        return True
    return False


def _family(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    with suppress(psutil.Error):
        if process.returncode is None:
            git = psutil.Process(process.pid)
            return [*git.children(recursive=True), git]
    return []


def _complaint(stderr: bytes) -> str:
    text = " ".join(stderr.decode(errors="replace").split())
    token = os.environ.get(TOKEN_VARIABLE)
    return (text.replace(token, "***") if token else text)[:_MESSAGE_LENGTH]


class _Item(NamedTuple):
    mode: str
    object: str
    size: int
    path: str


def write_commit(repository: Repository, commit: str, folder: Path) -> tuple[Flag, ...]:
    """Gives a flag if what was left out could be the student's work."""
    items = [item for item in _items(repository, commit) if not _SKIPPED.search(item.path)]
    if any(_COURSE_FILE.search(item.path) for item in items):
        # Or a student who listed the course's own repository would get the reference on their page.
        raise FetchError("It is a course's repository, with solutions/ in it.")
    files = _worth_reading([item for item in items if item.mode not in (_LINK, _SUBMODULE)])
    left_out = _left_out(items)
    if not files or (left_out and not any(is_code(item.path) for item in files)):
        raise FetchError(left_out or "It holds no files.")
    total = sum(item.size for item in files)
    if total > limits.TOTAL_BYTES or len(files) > limits.ENTRIES:
        most = f"{limits.TOTAL_BYTES // limits.MB} MB or {limits.ENTRIES:,} files"
        raise FetchError(f"It is past the limit of {most}.")
    wanted = "".join(f"{item.object}\n" for item in files).encode()
    most_bytes = total + _HEADER_BYTES * len(files)
    contents = io.BytesIO(repository.run("cat-file", "--batch", given=wanted, most_bytes=most_bytes))
    for item in files:
        contents.readline()
        _write(folder, item.path, contents.read(item.size + 1)[:-1])
    return (Flag("not_fetched", f"{left_out} The rest was graded."),) if left_out else ()


def _left_out(items: list[_Item]) -> str:
    for item in items:
        if item.mode == _SUBMODULE or (item.mode == _LINK and is_code(item.path)):
            return f"{_shown(item.path)} is a link or a submodule, which is not followed."
    return ""


def _items(repository: Repository, commit: str) -> Iterator[_Item]:
    listing = repository.run("ls-tree", "-r", "-l", "-z", commit, most_bytes=_LISTING_BYTES)
    for line in listing.split(b"\0")[:-1]:
        details, _, path = line.partition(b"\t")
        mode, _, name, size = details.decode().split()
        yield _Item(mode, name, int(size) if size.isdigit() else 0, path.decode(errors="replace"))


def _worth_reading(files: list[_Item]) -> list[_Item]:
    """All code, and no more other files than grading could use."""
    data = {item: item.size for item in files if not is_code_or_archive(item.path)}
    return [item for item in files if item not in data] + limits.data_that_fits(data)


def _write(folder: Path, name: str, content: bytes) -> None:
    path = Path(os.path.normpath(folder / name))
    if folder not in path.parents or name.count("/") > limits.FOLDER_DEPTH:
        raise FetchError(f"Its file {_shown(name)} lies outside it, or too deep.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise FetchError(f"Its file {_shown(name)} could not be written: {error.strerror}.") from error


def _shown(path: str) -> str:
    return repr(path[:100])

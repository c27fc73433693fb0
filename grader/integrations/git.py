"""Runs git on a repository that may be hostile, within limits and without ever checking it out."""

import os
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from threading import Event

import psutil

from grader.errors import SubmissionError
from grader.intake import limits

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

"""The commit of a git clone, read from its files: git itself would obey the student's configuration."""

import re

from grader.errors import SubmissionError
from grader.intake import limits
from grader.intake.entries import Entry

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def head_commit(git: Entry) -> str | None:
    head = _text(git, "HEAD")
    if head.startswith("ref: "):
        ref = head.removeprefix("ref: ")
        head = _text(git, ref) or _packed(git, ref)
    return head if _COMMIT.fullmatch(head) else None


def _packed(git: Entry, ref: str) -> str:
    lines = (line.partition(" ") for line in _text(git, "packed-refs").splitlines())
    return next((commit for commit, _, name in lines if name == ref), "")


def _text(folder: Entry, path: str) -> str:
    entry: Entry | None = folder
    try:
        for name in path.split("/"):
            entry = entry and entry.child(name)
        return entry.read(limits.MB).decode("utf-8", "replace").strip() if entry else ""
    except SubmissionError:
        return ""

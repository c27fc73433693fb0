"""What `grader check` adds on a student's push."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from grader.files import write_whole
from grader.model.result import Result
from grader.reports import classroom50, github


@contextmanager
def commands_stopped() -> Iterator[None]:
    """Our reports are inert already. This also covers whatever an assignment's own tests print."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def tell_github(result: Result, checked: Path) -> None:
    folder = checked if checked.is_dir() else checked.parent
    workspace = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    inside = folder.resolve().is_relative_to(workspace)
    print(
        github.annotations(result, folder.resolve().relative_to(workspace).as_posix() if inside else ""),
        end="",
    )
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("ab") as file:
            file.write(github.job_summary(result).encode())


def tell_classroom50(result: Result) -> None:
    write_whole(Path("result.json"), classroom50.result_json(result, os.environ))
    write_whole(Path("release-body.md"), github.job_summary(result).encode())

"""Classroom 50: the result.json and the release's text that its runner publishes."""

import math
import os
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from grader.errors import UsageError
from grader.files import write_whole
from grader.integrations.github import job_summary
from grader.model.formats import readable_json
from grader.model.result import Result
from grader.reports.text import status_of

_VARIABLES = {
    "classroom": "CLASSROOM",
    "assignment": "ASSIGNMENT",
    "submission": "SUBMISSION_TAG",
    "commit": "COMMIT_URL",
    "release": "RELEASE_URL",
}


def tell_classroom50(result: Result) -> None:
    write_whole(Path("result.json"), result_json(result, os.environ))
    write_whole(Path("release-body.md"), job_summary(result).encode())


def result_json(result: Result, environment: Mapping[str, str]) -> bytes:
    if unset := [name for name in _VARIABLES.values() if not environment.get(name)]:
        raise UsageError(f"result.json needs variables that Classroom 50's runner sets: {', '.join(unset)}.")
    checked = [each for each in result.exercises if each.status != "unmarked"]
    unmarked_points = sum(each.max_score for each in result.exercises if each.status == "unmarked")
    total = _whole(result.score or 0, result.max_score - unmarked_points)
    tests = [
        {"test-name": each.name, "passed": status_of(each) == "passed", **_whole(each.score, each.max_score)}
        for each in checked
    ]
    if result.score is None or not tests:
        # The format has no blank score, and a result with no tests would read as a pass.
        tests = [{"test-name": "not graded: see the job's log", "passed": False, **total}]
    return readable_json(
        {
            "schema": "classroom50/result/v1",
            **{key: environment[name] for key, name in _VARIABLES.items()},
            "review": environment.get("REVIEW_URL") or environment["COMMIT_URL"],
            # Required by the schema; the runner replaces it with the commit's date.
            "datetime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            **total,
            "tests": tests,
        }
    )


def _whole(score: float, max_score: float) -> dict[str, int]:
    """The format holds only integers. Rounding never turns partial credit into full marks."""
    top = math.ceil(round(max_score, 6))
    return {"score": top if score >= max_score else max(min(round(score), top - 1), 0), "max-score": top}

"""Runs in a peer's own environment: grades in long-lived workers, and times each student."""

import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import mkdtemp
from typing import Any


@cache
def _course(module: str, cases: Path) -> Any:
    """One for each worker, so that they never wait for one another's database."""
    return import_module(module).Course(Path(mkdtemp(dir=cases.parent)), cases)


def _grade(module: str, cases: Path, submission: Path) -> tuple[float, list[str]]:
    course = _course(module, cases)
    handed_in = course.hand_in(submission)
    start = time.perf_counter()
    lost_points = course.grade(handed_in)
    return time.perf_counter() - start, lost_points


def main(module: str, jobs: str, cases: str, results: str, local: str, *files: str) -> None:
    """Grade `files` into `results`, and lay out the first of them in `local` for a student's own check."""
    first, *_ = submissions = [Path(file) for file in files]
    with ProcessPoolExecutor(int(jobs), initializer=_grade, initargs=(module, Path(cases), first)) as pool:
        graded = {str(file): pool.submit(_grade, module, Path(cases), file) for file in submissions}
    Path(results).write_text(json.dumps({file: job.result() for file, job in graded.items()}), "utf-8")
    import_module(module).Course(Path(local), Path(cases)).prepare_local_check(first)


if __name__ == "__main__":
    main(*sys.argv[1:])

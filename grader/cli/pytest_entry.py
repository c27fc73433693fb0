"""Plain `pytest` in an assignment's folder: the same checks as `grader check`, in pytest's own reports.

pytest loads this module in every project where numgrader is installed, so it imports little.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from grader.grading.plugin import FIND_BENCH

if TYPE_CHECKING:
    from grader.grading.items import Bench

pytest_plugins = ["grader.grading.plugin"]


def pytest_configure(config: pytest.Config) -> None:
    benches: dict[Path, Bench | None] = {}

    def find_bench(folder: Path) -> "Bench | None":
        if folder not in benches:
            manifest = folder / "assignment.json"
            benches[folder] = None
            if manifest.is_file() and b'"numgrader_format"' in manifest.read_bytes():
                from grader.cli.pytest_run import PytestRun

                run = PytestRun(folder, config)
                config.pluginmanager.register(run)
                benches[folder] = run.bench
        return benches[folder]

    config.stash[FIND_BENCH] = find_bench

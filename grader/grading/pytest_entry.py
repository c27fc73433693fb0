"""The entry point that pytest loads, in every project where numgrader is installed.

It imports little, and adds no option, marker or fixture until it finds an assignment.
"""

from pathlib import Path

import pytest

_FOUND = pytest.StashKey[set[Path]]()


def pytest_load_initial_conftests(early_config: pytest.Config, parser: pytest.Parser) -> None:
    named = [Path(str(word).partition("::")[0]) for word in early_config.known_args_namespace.file_or_dir]
    if any(_is_assignment(folder) for path in named or [Path()] for folder in (path, path.parent)):
        parser.getgroup("numgrader").addoption(
            "--fuzz", action="store_true", dest="numgrader_fuzz", help="add checks on fresh inputs"
        )


@pytest.hookimpl(tryfirst=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    folder, found = file_path.parent, parent.config.stash.setdefault(_FOUND, set())
    if folder in found or not _is_assignment(folder):
        return None
    found.add(folder)
    from grader.grading.pytest_plugin import plain_pytest_driver

    # It was registered too late to be asked about this file.
    return plain_pytest_driver(folder, parent.config).pytest_collect_file(file_path, parent)


def _is_assignment(folder: Path) -> bool:
    manifest = folder / "assignment.json"
    return manifest.is_file() and b'"numgrader_format"' in manifest.read_bytes()

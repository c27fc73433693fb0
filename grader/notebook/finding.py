"""Which copy of the checks a notebook uses: the folder's, unless its set-up cell brought a later one."""

from pathlib import Path

from grader.errors import UsageError
from grader.model.assignment import FILE_NAME, Manifest, read_stored, version_number

# From the set-up cell: the folder where it ran, and the copy that it unpacked.
_from_setup: list[Path] = []


def remember(beside: Path, embedded: Path) -> None:
    _from_setup[:] = beside, embedded


def newest() -> tuple[Path, Manifest]:
    folders = [folder for folder in (Path.cwd(), *_from_setup) if _holds_checks(folder)]
    if not folders:
        raise UsageError(
            f"There is no {FILE_NAME} in {Path.cwd()}. Run the notebook's first cell, "
            "or open the notebook in the assignment's folder."
        )
    found = [(folder, read_stored(folder / FILE_NAME, Manifest)) for folder in folders]
    ours = [(folder, manifest) for folder, manifest in found if manifest.name == found[-1][1].name]
    return max(ours, key=lambda one: version_number(one[1].version))


def _holds_checks(folder: Path) -> bool:
    path = folder / FILE_NAME
    return path.is_file() and b'"numgrader_format"' in path.read_bytes()

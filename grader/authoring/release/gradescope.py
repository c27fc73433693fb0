"""The zip that Gradescope builds its autograder from."""

from pathlib import Path

from grader.authoring.release.bundle import zipped
from grader.authoring.release.workflows import installation, rendered
from grader.grading.results import fault_result
from grader.integrations.gradescope import results_json
from grader.model.assignment import Manifest
from grader.model.course import Folders

_SCRIPTS = ("setup.sh", "run_autograder")
_DEADLINE_SECONDS = 570  # within Gradescope's default of ten minutes, after which it shows nothing
# The public run and the hidden one, on half a processor, with as much again for loading and diagnosis.
_SECONDS_FOR_EACH_ALLOWED = 8


def autograder_zip(folders: Folders) -> bytes:
    manifest = folders.require_built()
    allowed = sum(spec.seconds for spec in manifest.exercises)
    deadline = max(_DEADLINE_SECONDS, round(allowed * _SECONDS_FOR_EACH_ALLOWED))
    files = {
        **{name: rendered(f"gradescope_{name}", name=manifest.name, deadline=deadline) for name in _SCRIPTS},
        "conda_forge.py": rendered("conda_forge.py.in"),
        "not_graded.json": _not_graded(manifest),
        **installation(manifest, "install"),
        **_files_in(folders.public, f"course/assignments/{folders.name}"),
        **_files_in(folders.hidden, f"course/solutions/{folders.name}"),
        **{
            f"course/assignments/{folders.name}/{name}": (folders.public / name).read_bytes()
            for name in manifest.data  # these may lie behind a link
        },
    }
    return zipped(dict(sorted(files.items())), executable=_SCRIPTS)


def _not_graded(manifest: Manifest) -> bytes:
    result = fault_result(manifest, "", "it stopped before it had a result.")
    return results_json(result, result, manifest.visibility)


def _files_in(folder: Path, prefix: str) -> dict[str, bytes]:
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        f"{prefix}/{path.as_posix()}": (folder / path).read_bytes()
        for path in paths
        if not any(part.startswith(".") or part == "__pycache__" for part in path.parts)
    }

"""The files that set up CI: for a student's repository, and for the instructor's."""

from pathlib import Path

import jinja2

from grader.authoring.release.wheel import requirements, wheel, zipped
from grader.grading.results import fault_result
from grader.integrations.gradescope import results_json
from grader.model.assignment import Manifest
from grader.model.course import Folders

PYTHON = "3.12"

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    variable_start_string="<<",  # GitHub's own expressions use braces
    variable_end_string=">>",
    comment_start_string="<#",
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)


def student_workflows(manifest: Manifest) -> dict[str, bytes]:
    """By path in the released folder."""
    templates = {
        ".github/workflows/check.yml": "student_github.yml",
        ".gitlab-ci.yml": "student_gitlab.yml",
        # In a hidden folder, so that it is never taken for the student's work.
        ".classroom50/autograder.py": "classroom50_autograder.py.in",
    }
    return {path: rendered(template, name=manifest.name) for path, template in templates.items()}


def instructor_workflow(manifest: Manifest) -> dict[str, bytes]:
    """By path in the course. Each assignment keeps the grader that it was last given."""
    name, home = manifest.name, f".github/numgrader/{manifest.name}"
    workflow = rendered("instructor_github.yml", name=name, home=home)
    return {f".github/workflows/grade-{name}.yml": workflow, **installation(manifest, home)}


def installation(manifest: Manifest, folder: str) -> dict[str, bytes]:
    """What `pip install FOLDER/*.whl -r FOLDER/requirements.txt` needs, the grader being on no index."""
    file_name, content = wheel()
    listed = "".join(f"{line}\n" for line in requirements(manifest))
    return {f"{folder}/{file_name}": content, f"{folder}/requirements.txt": listed.encode()}


def rendered(template: str, **values: object) -> bytes:
    return _TEMPLATES.get_template(template).render(python=PYTHON, **values).encode()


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

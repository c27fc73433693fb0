"""The files that run the grader on a service: students' CI, the instructor's workflow, and Gradescope."""

import io
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path

import jinja2

from grader.authoring.release.wheel import build_wheel, requirements
from grader.model.assignment import Manifest
from grader.model.course import Folders
from grader.model.release import PYTHON

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    variable_start_string="<<",  # GitHub's own expressions use braces
    variable_end_string=">>",
    comment_start_string="<#",
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
_STUDENT_WORKFLOWS = {
    ".github/workflows/check.yml": "student_github.yml",
    ".gitlab-ci.yml": "student_gitlab.yml",
    # In a hidden folder, so that it is never taken for the student's work.
    ".classroom50/autograder.py": "classroom50_autograder.py.in",
}
_SCRIPTS = ("setup.sh", "run_autograder")
_DEADLINE_SECONDS = 570  # within Gradescope's default of ten minutes, after which it shows nothing
# The public run and the hidden one, on half a processor, with as much again for loading and diagnosis.
_SECONDS_FOR_EACH_ALLOWED = 8


def student_workflows(manifest: Manifest) -> dict[str, bytes]:
    """The files that check a student's work on each push, by path in the released folder."""
    return {path: rendered(template, name=manifest.name) for path, template in _STUDENT_WORKFLOWS.items()}


def instructor_workflow(manifest: Manifest) -> dict[str, bytes]:
    """The files that grade a class on GitHub, by path in the course. Each assignment has its own grader."""
    name, home = manifest.name, f".github/numgrader/{manifest.name}"
    workflow = rendered("instructor_github.yml", name=name, home=home)
    return {f".github/workflows/grade-{name}.yml": workflow, **_installation(manifest, home)}


def autograder_zip(folders: Folders) -> bytes:
    """The zip that Gradescope builds its autograder from. It holds the solutions."""
    from grader.grading.results import fault_result
    from grader.integrations.gradescope import results_json

    manifest = folders.require_built()
    # A notebook's time limit is for each statement, and few of its questions would use it up.
    in_notebook = {one.name for one in manifest.notebook.questions[2:]} if manifest.notebook else set()
    allowed = sum(spec.seconds for spec in manifest.exercises if spec.name not in in_notebook)
    deadline = max(_DEADLINE_SECONDS, round(allowed * _SECONDS_FOR_EACH_ALLOWED))
    not_graded = fault_result(manifest, "", "it stopped before it had a result.")
    files = {name: rendered(f"gradescope_{name}", name=manifest.name, deadline=deadline) for name in _SCRIPTS}
    files["conda_forge.py"] = rendered("conda_forge.py.in")
    files["not_graded.json"] = results_json(not_graded, not_graded, manifest.visibility)
    data = [folders.public / name for name in manifest.data]  # these may lie behind a link
    for path in (*folders.public.rglob("*"), *folders.hidden.rglob("*"), *data):
        name = path.relative_to(folders.course).as_posix()
        if path.is_file() and (path in data or not ("/." in name or "/__pycache__/" in name)):
            files[f"course/{name}"] = path.read_bytes()
    return zipped(files | _installation(manifest, "install"), executable=_SCRIPTS)


def _installation(manifest: Manifest, folder: str) -> dict[str, bytes]:
    """What `pip install FOLDER/*.whl -r FOLDER/requirements.txt` needs."""
    wheel_name, wheel = build_wheel(for_students=False)
    listed = "".join(f"{line}\n" for line in requirements(manifest))
    return {f"{folder}/{wheel_name}": wheel, f"{folder}/requirements.txt": listed.encode()}


def rendered(template: str, **values: object) -> bytes:
    """A file of templates/, filled in. `python` is always the minor version that runs the grader."""
    return _TEMPLATES.get_template(template).render(python=PYTHON, **values).encode()


def zipped(files: Mapping[str, bytes], executable: Collection[str] = ()) -> bytes:
    """A zip that has the same bytes at any time, and Unix modes even if it is made on Windows."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in sorted(files.items()):
            entry = zipfile.ZipInfo(name)  # dated 1980
            entry.create_system = 3
            entry.external_attr = (0o100755 if name in executable else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()

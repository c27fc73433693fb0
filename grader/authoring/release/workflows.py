"""The files that set up CI: for a student's repository, and for the instructor's."""

from pathlib import Path

import jinja2

from grader.authoring.release.bundle import requirements, wheel
from grader.model.assignment import Manifest

PYTHON = "3.12"

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("workflow_templates")),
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

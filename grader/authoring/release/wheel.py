"""The running grader as a wheel, and the requirements that reproduce its environment.

The grader is on no package index, so each release carries it. Making the wheel needs no network.
"""

import re
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

import grader
from grader.errors import UsageError
from grader.execution.launchers import write_files
from grader.files import package_files
from grader.model import fingerprints
from grader.model.assignment import Manifest

_STUDENTS_LIBRARIES = {
    "numpy",
    "pytest",
    "hypothesis",
    "msgspec",
    "cloudpickle",
    "psutil",
    "jinja2",
    "termcolor",
}
# The first cell of a notebook that 0.1 released imports this from the wheel in the student's folder.
_FOR_EARLIER_NOTEBOOKS = {
    "grader/notebook/finding.py": b"from grader.notebook.check import use_release as remember\n"
}


def dependencies() -> list[str]:
    """The grader's own requirements, without those of its extras."""
    return sorted(line for line in _installed().requires or () if "extra ==" not in line)


def build_wheel(*, for_students: bool) -> tuple[str, bytes]:
    """The wheel's file name and content, which are the same for the same grader.

    The students' wheel holds the same code, but requires only the libraries that `check` and `update` use.
    """
    students = [line for line in dependencies() if re.split(r"[^\w.-]", line)[0] in _STUDENTS_LIBRARIES]
    required = students if for_students else dependencies()
    if required == students and not for_students:
        raise UsageError(
            "This grader was installed from a students' folder. Install it from its source first."
        )
    files, installed = package_files() | _FOR_EARLIER_NOTEBOOKS, _installed()
    # pip leaves an installed package alone unless the version differs, so the version names the content.
    content = fingerprints.digest(*files, *files.values(), *required)
    project = {
        "name": installed.name,
        "version": f"{grader.__version__}+g{content[:8]}",
        "description": installed.metadata["Summary"],
        "requires-python": installed.metadata["Requires-Python"],
        "dependencies": required,
        "scripts": {one.name: one.value for one in installed.entry_points.select(group="console_scripts")},
        "entry-points": {
            "pytest11": {one.name: one.value for one in installed.entry_points.select(group="pytest11")}
        },
    }
    # Without ignore-vcs, a .gitignore above the temporary folder could leave files out.
    config = {"project": project, "tool": {"hatch": {"build": {"packages": ["grader"], "ignore-vcs": True}}}}
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), files)
        (wheel,) = map(Path, WheelBuilder(folder, config=config).build(versions=["standard"]))
        return wheel.name, wheel.read_bytes()


def graded_with(manifest: Manifest) -> dict[str, str]:
    """The installed version of NumPy, and of each distribution that provides a declared package."""
    modules = {name.partition(".")[0] for name in manifest.packages} - {*sys.stdlib_module_names, "grader"}
    providers = metadata.packages_distributions() if modules else {}
    if missing := modules - providers.keys():
        raise UsageError(f"The assignment needs {min(missing)}, which is not installed.")
    names = {"numpy", *(name.lower() for module in modules for name in providers[module])}
    return {name: metadata.version(name).partition("+")[0] for name in sorted(names)}  # no "+cpu" on an index


def requirements(manifest: Manifest) -> list[str]:
    """The lines of a requirements file for the assignment's packages, at the grader's versions.

    A version is asked for only on the Pythons that it was made for: on others, pip would try to compile it.
    """
    lines = []
    for name, version in graded_with(manifest).items():
        listed = re.findall(
            r"Python :: 3\.(\d+)", " ".join(metadata.metadata(name).get_all("Classifier", ()))
        )
        minors = [*map(int, listed), sys.version_info.minor]
        first, last = f'"3.{min(minors)}"', f'"3.{max(minors)}"'
        lines.append(f"{name}=={version}; python_version >= {first} and python_version <= {last}")
        lines.append(f"{name}; python_version < {first} or python_version > {last}")
    return lines + ["matplotlib"] * manifest.plots


def _installed() -> metadata.Distribution:
    try:
        return metadata.distribution("numgrader")
    except metadata.PackageNotFoundError:
        raise UsageError("The grader must be installed to be released: run `pip install .` first.") from None

"""A small course to release, and fresh environments to install a release in."""

import os
import sys

import nbformat
from support.commands import grader, run, write_files

REFERENCE = """import numpy as np


def scaled(x):
    factor = 1  # to be read from factor.csv
    # BEGIN SOLUTION
    return np.loadtxt("factor.csv") * factor * np.asarray(x)
    # END SOLUTION


def total(x):
    # BEGIN SOLUTION
    return float(np.sum(np.square(x)))
    # END SOLUTION
"""
CHECKS = """from sizes import LENGTH

from grader import assignment, exercise
from grader.strategies import dense

assignment("Sums", data=["factor.csv"])
exercise("scaled", dense(LENGTH), points=4, cases=10, seconds=1)
exercise("total", dense(LENGTH), points=6, cases=10, seconds=60)
"""
HANDOUT = (
    "# Sums\n\n![a sum](pictures/a%20sum.svg) Fill in [the stub](sums.py).\n\n## Task\n\nAdd the squares.\n"
)
PUBLIC, HIDDEN = "assignments/sums", "solutions/sums"


def small_course(folder):
    files = {
        f"{HIDDEN}/sums.py": REFERENCE,
        f"{PUBLIC}/checks.py": CHECKS,
        f"{PUBLIC}/sizes.py": "from limits.lengths import LENGTH\n",
        f"{PUBLIC}/limits/lengths.py": "LENGTH = 3\n",
        f"{PUBLIC}/factor.csv": "2.5\n",
        f"{PUBLIC}/README.md": HANDOUT,
        f"{PUBLIC}/pictures/a sum.svg": "<svg/>",
    }
    grader("build", "sums", cwd=write_files(folder, files))
    return folder


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def fix_in_mid_week(course):
    """The handout and the stub's given lines change, and so do the cases."""
    edit(course / PUBLIC / "README.md", "the squares", "the absolute values")
    edit(course / HIDDEN / "sums.py", "factor = 1  #", "factor = 1.0  #")
    edit(course / HIDDEN / "sums.py", "np.square(x)", "np.abs(x)")
    grader("build", "sums", cwd=course)


def release(course, out, name="sums", *arguments, **options):
    return grader("release", name, "--out", out, "--course", course, *arguments, **options)


def with_cells(source, target, *cells):
    notebook = nbformat.read(source, 4)
    notebook.cells += map(nbformat.v4.new_code_cell, cells)
    nbformat.write(notebook, target)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def uv(*arguments, **options):
    return run(sys.executable, "-m", "uv", *arguments, **options)


def environment(folder, *packages):
    """The Python of a new virtual environment that holds only these."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    uv("pip", "install", "--python", python, *packages, cwd=folder)
    return python

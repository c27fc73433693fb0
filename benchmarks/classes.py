"""Write a made-up class to a folder, as scripts and notebooks."""

import argparse
import base64
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.students import Student, make_students
from grader.execution.launchers import write_files

FORMS = ("mixed", "scripts", "notebooks", "plots")
PLOTS, PLOT_BYTES = 30, 75_000  # 3 MB in base64

_PROSE = (
    "A model with many features can follow the noise in its training set. Adding "
    "$\\frac{\\lambda}{2m} \\sum_j w_j^2$ to the cost makes large weights expensive, so fits are smoother.\n"
    "Here $m$ counts the examples and $n$ the features. The intercept $b$ is left alone.\n\n"
    "**My notes:** check the shapes first, then try a tiny example by hand, then try $\\lambda = 0$."
)


@dataclass(frozen=True)
class Class:
    assignment: str
    folder: Path
    students: list[Student]


def write_class(folder: Path, assignment: str, students: Iterable[Student], form: str = "mixed") -> Class:
    folder.mkdir(parents=True)
    written = Class(assignment, folder, list(students))
    for number, student in enumerate(written.students):
        if student.package:
            write_files(
                folder / student.name, {path: text.encode() for path, text in student.package.items()}
            )
        # In pairs, since right and wrong alternate.
        elif form == "scripts" or (form == "mixed" and number % 4 < 2):
            (folder / f"{student.name}.py").write_text(student.script, encoding="utf-8")
        else:
            (folder / f"{student.name}.ipynb").write_text(
                notebook(student, form == "plots"), encoding="utf-8"
            )
    return written


def notebook(student: Student, plots: bool = False) -> str:
    """As Jupyter saves it: with prose, a magic and outputs."""
    cells = [_code("%precision 6")]
    for source in student.cells:
        if source.startswith("def "):
            cells.append({"cell_type": "markdown", "source": _PROSE.splitlines(keepends=True)})
        printed = {"output_type": "stream", "name": "stdout", "text": ["0.6180339887498949\n"]}
        cells.append(_code(source, *[printed] * ("print(" in source)))
    random = Random(student.name)
    for _ in range(PLOTS if plots else 0):
        # Noise is as incompressible as a real PNG.
        image = base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.randbytes(PLOT_BYTES)).decode()
        data = {"image/png": image, "text/plain": ["<Figure size 640x480 with 1 Axes>"]}
        source = "import matplotlib.pyplot as plt\n\nplt.plot(np.random.rand(100))\nplt.show()"
        cells.append(_code(source, {"output_type": "display_data", "data": data, "metadata": {}}))
    content = {
        "cells": [{**cell, "id": f"cell{index}", "metadata": {}} for index, cell in enumerate(cells)],
        "metadata": {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(content, indent=1)


def _code(source: str, *outputs: dict[str, Any]) -> dict[str, Any]:
    lines = source.splitlines(keepends=True)
    return {"cell_type": "code", "execution_count": 1, "outputs": outputs, "source": lines}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.classes", description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--assignment", default="regularization")
    parser.add_argument("--students", type=int, default=1000)
    parser.add_argument("--form", choices=FORMS, default="mixed", help="plots: notebooks of 3 MB")
    parser.add_argument("--only-loops", action="store_true", help="regularization only")
    parser.add_argument("--endless", action="store_true", help="one in ten never ends; regularization only")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} already exists")
    students = make_students(
        options.assignment,
        options.students,
        only_loops=options.only_loops,
        endless=options.endless,
        seed=options.seed,
    )
    write_class(options.folder, options.assignment, students, options.form)


if __name__ == "__main__":
    main()

"""Grade source notebooks with slips in their answers, beside the tool that each was written for.

It prints each score that differs, and the CPU time that one more student costs. The peers run the notebooks
with no sandbox, so give it only notebooks that you have read.
"""

import argparse
import json
import os
import random
import re
import resource
import shutil
import sqlite3
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from tabulate import tabulate

from benchmarks.measuring import run
from grader.authoring.notebooks.source import Source, read_source

Scores = dict[str, float]  # by student

_SLIPS = (
    (r"(?<![\w.'\"])\d+(?![\w.'\"])", "7"),
    (r" \+ ", " - "),
    (r" \* ", " + "),
    (r" - ", " + "),
    (r"\*\*", "*"),
)
_COPIES = 4  # of the class, for our own timing: one student is too quick to measure
# A slip can make a loop endless, and the peers set no limits of their own.
_LIMITS = ("prlimit", f"--data={3 * 2**30}", "--cpu=120")
_RIGHT = "right"


def slips_of(source: Source, count: int) -> dict[str, tuple[str, str]]:
    """For each made-up student, a line of the solution and what they write instead."""
    tested = {question.name for question in source.questions if not question.written} | {""}
    cells = [
        one
        for one in source.cells
        if one.role == "answer" and one.raw.kind == "code" and one.question in tested
    ]
    cells = [one for one in cells if "while " not in (one.solution or "")]
    lines = [
        line for one in cells for line in (one.solution or "").split("\n") if line not in (one.stub or "")
    ]
    codes = [line for line in lines if not line.lstrip().startswith("#")]
    changed = {(line, re.sub(old, new, line, count=1)) for line in codes for old, new in _SLIPS}
    slips = sorted(pair for pair in changed if pair[0].partition("#")[0] != pair[1].partition("#")[0])
    chosen = random.Random(0).sample(slips, min(count, len(slips)))
    return {_RIGHT: ("", "")} | {f"slip{number}": slip for number, slip in enumerate(chosen, 1)}


def with_slip(notebook: Path, slip: tuple[str, str]) -> str:
    content = json.loads(notebook.read_bytes())
    for cell in content["cells"]:
        lines = "".join(cell["source"]).split("\n")
        if slip[0] and cell["cell_type"] == "code" and slip[0] in lines:
            lines[lines.index(slip[0])] = slip[1]
            cell["source"] = "\n".join(lines)
            break
    return json.dumps(content)


def cpu_seconds(action: Callable[[], object]) -> float:
    """Of the processes that it starts and waits for."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    action()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


class Peer:
    """Otter or nbgrader, set up for one notebook. `solution` is what a right student hands in."""

    def __init__(self, source: Source, folder: Path, programs: Path) -> None:
        self._folder, self._programs, self._name = folder, programs, source.path.name
        self.is_otter = source.tool == "Otter"
        if self.is_otter:
            self._run("otter", "assign", source.path.resolve(), "dist", "--no-pdfs", "--no-run-tests")
            self.solution = folder / "dist/autograder" / self._name
            return
        others = [path.name for path in source.path.parent.glob("*.ipynb") if path != source.path]
        shutil.copytree(source.path.parent, folder / "source/hw", ignore=lambda *_: others)
        for path in source.settings_files:
            if path.suffix == ".yml":
                shutil.copy(path, folder)
        self._run("nbgrader", "update", "source")
        self._run("nbgrader", "generate_assignment", "hw")
        self.solution = folder / "source/hw" / self._name

    def _run(self, program: str, *arguments: str | Path) -> None:
        path = f"{self._programs}{os.pathsep}{os.environ['PATH']}"
        run([*_LIMITS, self._programs / program, *arguments], self._folder, variables={"PATH": path})

    def grade(self, students: dict[str, str]) -> tuple[Scores, float]:
        """The automatic scores, and the cost of one more student."""
        for student, text in students.items():
            (path := self._folder / "submitted" / student / "hw" / self._name).parent.mkdir(parents=True)
            path.write_text(text, "utf-8")
        if self.is_otter:
            scores: Scores = {}
            return scores, cpu_seconds(
                lambda: scores.update({one: self._by_otter(one) for one in students})
            ) / len(students)
        whole = cpu_seconds(lambda: self._run("nbgrader", "autograde", "hw"))
        start = cpu_seconds(lambda: self._run("nbgrader", "autograde", "hw"))  # it now has nobody to grade
        query = """
            SELECT student_id, TOTAL(auto_score) FROM grade
            JOIN submitted_notebook ON grade.notebook_id = submitted_notebook.id
            JOIN submitted_assignment ON submitted_notebook.assignment_id = submitted_assignment.id
            GROUP BY student_id
        """
        with closing(sqlite3.connect(self._folder / "gradebook.db")) as database:
            return dict(database.execute(query)), (whole - start) / len(students)

    def _by_otter(self, student: str) -> float:
        autograder = next(self._folder.glob("dist/autograder/*autograder*.zip"))
        self._run(
            "otter",
            "run",
            "-a",
            autograder,
            "-o",
            f"submitted/{student}",
            f"submitted/{student}/hw/{self._name}",
        )
        results = json.loads((self._folder / "submitted" / student / "results.json").read_bytes())
        return float(sum(test.get("score", 0) for test in results["tests"]))


def ours(source: Source, folder: Path, students: dict[str, str]) -> tuple[Scores, float]:
    def grader(*arguments: str | Path) -> None:
        run([sys.executable, "-m", "grader", *arguments], folder)

    def cost(copies: int) -> float:
        (submissions := folder / f"class{copies}").mkdir()
        for student, text in students.items():
            for copy in range(copies):
                (submissions / f"{student}{'x' * copy}.ipynb").write_text(text + " " * copy, "utf-8")
        return cpu_seconds(lambda: grader("grade", "hw", submissions, "--out", f"out{copies}", "--jobs", "1"))

    grader("new", "hw", "--from", source.path.resolve())
    once, more = cost(1), cost(1 + _COPIES)
    results = (json.loads((folder / f"out1/students/{one}.json").read_bytes()) for one in students)
    scores = {result["student"]: result["score"] for result in results}
    return scores, (more - once) / (_COPIES * len(students))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", type=Path, nargs="+", help="source notebooks, or folders of them")
    parser.add_argument(
        "--peers",
        type=Path,
        required=True,
        help="a virtual environment with both tools and the notebooks' packages",
    )
    parser.add_argument("--slips", type=int, default=3, help="made-up students with one slip each")
    args = parser.parse_args(arguments)
    rows, ratios = [], []
    for path in (
        one
        for given in args.notebooks
        for one in (sorted(given.rglob("*.ipynb")) if given.is_dir() else [given])
    ):
        source = read_source(path)
        slips = slips_of(source, args.slips)
        with tempfile.TemporaryDirectory() as theirs, tempfile.TemporaryDirectory() as own:
            peer = Peer(source, Path(theirs), args.peers.resolve() / "bin")
            students = {student: with_slip(peer.solution, slip) for student, slip in slips.items()}
            (expected, their_cost), (scores, our_cost) = (
                peer.grade(students),
                ours(source, Path(own), students),
            )
        differing = [one for one in students if abs(scores[one] - expected[one]) > 0.011]
        for one in differing:
            print(
                f"{path.name}: with `{slips[one][1].strip()}`, "
                f"{source.tool} gives {expected[one]:g} and we give {scores[one]:g}."
            )
        ratios.append(our_cost / their_cost)
        lost = sum(score < expected[_RIGHT] for score in expected.values())
        rows.append(
            (path.name, source.tool, len(students), lost, len(differing), their_cost, our_cost, ratios[-1])
        )
        print(*rows[-1], file=sys.stderr)
    print(
        tabulate(
            rows,
            ("notebook", "tool", "students", "lost points", "differ", "its s", "our s", "ratio"),
            floatfmt=".3f",
        )
    )
    print(f"At the median, a student costs {statistics.median(ratios):.3f} of what its own tool takes.")


if __name__ == "__main__":
    main()

"""A class that is graded in this process and in milliseconds, by a pool that reads each score from the file.

All else is real: the downloads, the record, the views, and the commands `decide`, `term` and `export`.
"""

import argparse
import csv
import io
import re
from contextlib import redirect_stdout
from functools import cache

from msgspec.structs import replace
from support.commands import ROOT, results_in, rows_in, write_files

from grader.classroom.folder import current_results, open_folder
from grader.classroom.run import Given, grade_class
from grader.cli import record, staff
from grader.grading.results import bare_result
from grader.intake.roster import parse_time
from grader.model.course import Folders


def work(score, note=""):
    """A script that earns this score."""
    return f"def compute_cost_linear_reg(X, y, w, b, lambda_):\n    return {score}  # {note}\n"


@cache
def manifest():
    return Folders.find(ROOT, "regularization").require_built()


class StandInPool:
    width = 1

    def prove(self, students):
        pass

    def grade(self, task):
        found = re.search(r"return ([\d.]+)  #", "".join(cell.text for cell in task.work.cells))
        score = float(found[1]) if found else 0.0
        result = bare_result(manifest(), task.student, score, hidden=True)
        return replace(result, file=task.work.file, code=task.work.cells, flags=task.work.flags)

    def close(self):
        pass


def command(module, name, *arguments):
    """Gives what it printed."""
    parser = argparse.ArgumentParser()
    getattr(module, f"add_{name}_arguments")(parser)
    with redirect_stdout(io.StringIO()) as printed:
        assert getattr(module, f"run_{name}")(parser.parse_args(map(str, arguments))) == 0
    return printed.getvalue()


class Staff:
    """Paths are from `folder`, and a number stands for a script that earns that score."""

    def __init__(self, folder, out="out"):
        self.folder, self.out, self.pool, self.context = folder, folder / out, StandInPool(), "one"

    def write(self, files):
        write_files(self.folder, {k: work(v) if isinstance(v, int) else v for k, v in files.items()})

    def grade(self, *paths, files=(), roster=None, due=None, forget=()):
        """`roster` is the text of one."""
        self.write(dict(files) | ({"roster.csv": roster} if roster else {}))
        listed = roster and self.folder / "roster.csv"
        given = Given([self.folder / path for path in paths], listed, due and parse_time(due), forget)
        with open_folder(self.out, assignment=manifest().name) as results:
            return grade_class(results, given, manifest(), self.context, self.pool)

    def decide(self, *arguments, why="a reason"):
        return command(record, "decide", self.out, *arguments, "--why", why, "--by", "Tam")

    def adjust(self, *rows):
        write_files(self.out, {"adjustments.csv": "\n".join(["student,points,reason", *rows])})

    def rows(self):
        return rows_in(self.out)

    def table(self):
        """Each student's score in grades.csv, followed by their flags."""
        return {student: f"{row['score']} {row['flags']}".strip() for student, row in self.rows().items()}

    def postable(self):
        return {student: r.score for student, r in current_results(self.out).items() if not r.flags}

    def page(self, student):
        """All that could be sent to a student."""
        assert student in results_in(self.out)
        return "".join((self.out / f"students/{student}.{kind}").read_text() for kind in ("html", "json"))

    def export(self, gradebook):
        """The last cell of each row that has one, by the first."""
        self.write({"gradebook.csv": gradebook})
        filled = self.folder / "filled.csv"
        options = "--out", filled, "--column", "Regularization", "--points", 100
        command(staff, "export", self.out, self.folder / "gradebook.csv", *options)
        return {row[0]: row[-1] for row in list(csv.reader(filled.read_text().splitlines()))[1:] if row[-1]}

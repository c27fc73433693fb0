"""Scores the search for the faulty line on a set of labelled wrong answers, and times it.

A set is a TOML file. Each `[[exercise]]` has a `name`, a `reference` module and its lines of `checks`.py.
Each `[[answer]]` has an `exercise`, its `code`, and the `lines` at which it is at fault, if those are known.
It may have a `fault`, in words, and a `kind`, which is "right" for an answer that has to pass.
The answers are graded in the sandbox, on the public cases.
"""

import argparse
import ast
import re
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from contextlib import closing
from pathlib import Path

import psutil

from grader.execution.sandbox.launcher import Sandbox
from grader.grading.assignment import Assignment
from grader.grading.grader import with_grader
from grader.model.question import Stage
from grader.model.submission import Cell, Work
from grader.questions.pinpoint import PinpointQuestion

IMPORTS = """\
import numpy as np
from hypothesis import strategies as st

from grader import assignment, exercise
from grader.strategies import dense, number

"""


def marked(reference):
    """The reference, with the body of each function and method between solution markers."""
    lines = reference.splitlines()
    tops = ast.parse(reference).body
    functions = [one for top in tops for one in (top.body if isinstance(top, ast.ClassDef) else [top])]
    for function in reversed([one for one in functions if isinstance(one, ast.FunctionDef)]):
        indent = " " * function.body[0].col_offset
        lines.insert(function.end_lineno, f"{indent}# END SOLUTION")
        lines.insert(function.body[bool(ast.get_docstring(function))].lineno - 1, f"{indent}# BEGIN SOLUTION")
    return "\n".join(lines) + "\n"


def built(course, exercise):
    """An assignment of this one exercise."""
    name = f"only_{exercise['name'].lower()}"
    public, hidden = course / "assignments" / name, course / "solutions" / name
    if not (public / "assignment.json").exists():
        public.mkdir(parents=True, exist_ok=True)
        hidden.mkdir(parents=True, exist_ok=True)
        (public / "README.md").write_text(f"# {name}\n")
        (public / "checks.py").write_text(IMPORTS + exercise["checks"])
        (hidden / f"{name}.py").write_text(marked(exercise["reference"]))
        command = [sys.executable, "-m", "grader", "build", name, "--course", course]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return Assignment(public)


def cpu_seconds():
    """Of this process and those below it. Unlike wall time, it changes little on a busy machine."""
    total = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        total += int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0])
    return total / 1e9


def time_searches(times):
    """Add the time of each search to this list."""
    collect = PinpointQuestion.collect

    def timed(question, stage):
        if stage is not Stage.EVIDENCE:
            return collect(question, stage)
        overhead, start = -cpu_seconds() + cpu_seconds(), cpu_seconds()
        collect(question, stage)
        times.append(max(cpu_seconds() - start - overhead, 0))

    PinpointQuestion.collect = timed


def verdict(answer, result):
    lines = [finding.place.line for finding in result.diagnosis if finding.place]
    if result.status == "passed":
        return "passes the public cases"
    if not lines:
        return "no line"
    if "lines" not in answer:
        return "a line, not labelled"
    return "the right line" if lines[0] in answer["lines"] else "another line"


def lines_to_look_at(result):
    """Those that a message lists, where it blames none of them."""
    text = " ".join(finding.message for finding in result.diagnosis)
    listed = re.search(r"(Look at lines?|on either line) \d[^.]*?(, and for|, your code)", text)
    return {int(number) for number in re.findall(r"\d+", listed[0])} if listed else set()


def chance(answer):
    """The share of the lines of code in function bodies that are labelled as at fault."""
    lines = set()
    for function in ast.walk(ast.parse(answer["code"])):
        if isinstance(function, ast.FunctionDef):
            for statement in function.body[bool(ast.get_docstring(function)) :]:
                lines.update(range(statement.lineno, statement.end_lineno + 1))
    text = answer["code"].splitlines()
    return statistics.mean(n in answer["lines"] for n in lines if text[n - 1].partition("#")[0].strip())


def describe(answer, result, outcome):
    print(f"## {answer['exercise']}: {outcome}. {answer.get('fault', '')} {answer.get('lines', '')}")
    print(answer["code"].rstrip())
    for finding in result.diagnosis:
        line = finding.place and finding.place.line
        print(f">> line {line}, cause {finding.mistake!r}, mended {finding.mended!r}: {finding.message}")


def score(course, answers_set, show):
    tally, times, searches = Counter(), [], []
    causes, right_answers, lists = [], [], []
    time_searches(searches)
    for exercise in answers_set["exercise"]:
        assignment = built(course, exercise)

        def grade_all(grader, name=exercise["name"]):
            for answer in answers_set["answer"]:
                if answer["exercise"] != name:
                    continue
                work = Work("answer.py", (Cell(None, answer["code"]),))
                (result,) = grader.grade(work, "answer").exercises
                outcome = verdict(answer, result)
                if answer.get("kind") == "right":
                    right_answers.append(result.status == "passed")
                else:
                    tally[outcome] += 1
                    if outcome == "no line" and "lines" in answer and (listed := lines_to_look_at(result)):
                        lists.append(not listed.isdisjoint(answer["lines"]))
                    if result.status != "passed":
                        times.extend(searches[-1:])
                        causes.append(any(finding.mistake for finding in result.diagnosis))
                if outcome in show or "all" in show:
                    describe(answer, result, outcome)

        packages, given = assignment.manifest.packages, assignment.manifest.given
        with closing(Sandbox(packages=packages, given=given, memory_mb=1024, private=[course])) as sandbox:
            with_grader(assignment, sandbox, grade_all, pinpoint=True)
    print(f"right answers that pass: {sum(right_answers)} of {len(right_answers)}")
    print(f"wrong answers that pass, and are left out below: {tally.pop('passes the public cases', 0)}")
    for outcome, count in tally.most_common():
        print(f"{outcome}: {count} of {tally.total()} ({count / tally.total():.0%})")
    print(f"no line, but some to look at: {len(lists)}, with a right one among them for {sum(lists)}")
    print(f"given a cause: {sum(causes)} of {len(causes)} ({statistics.mean(causes):.0%})")
    if labelled := [answer for answer in answers_set["answer"] if answer.get("lines")]:
        print(
            f"a random line of the functions would be right for {statistics.mean(map(chance, labelled)):.0%}"
        )
    median, slow = (1000 * statistics.quantiles(times, n=10)[at] for at in (4, 8))
    print(
        f"CPU time of a search: median {median:.0f} ms, 90% within {slow:.0f}, most {1000 * max(times):.0f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--course", type=Path, help="keep the built assignments here, for the next run")
    parser.add_argument(
        "--show", action="append", default=[], help='print answers: "all", or, say, "no line"'
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        course = (args.course or Path(folder)).resolve()
        score(course, tomllib.loads(args.set.read_text("utf-8")), args.show)


if __name__ == "__main__":
    main()

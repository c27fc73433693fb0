"""What a class costs with a process for each student and nothing else: no sandbox, checks or reports."""

import argparse
import ast
import gc
import os
import time
import warnings
from multiprocessing import get_context

from benchmarks.classes import write_class
from benchmarks.measuring import JOBS, scratch, show
from benchmarks.ours import grade
from benchmarks.students import COURSE, make_students
from grader.grading.assignment import Assignment

ASSIGNMENT = "regularization"


def definitions(script: str) -> str:
    """The imports and functions alone, which the grader has to find for itself."""
    nodes = ast.parse(script).body
    kept = [node for node in nodes if isinstance(node, ast.Import | ast.FunctionDef)]
    return ast.unparse(ast.Module(kept, []))


def answer_all(sources: list[str], fork: bool) -> float:
    assignment = Assignment(COURSE / "assignments" / ASSIGNMENT, COURSE / "solutions" / ASSIGNMENT)
    cases = {name: one.public.arguments + one.hidden.arguments for name, one in assignment.exercises.items()}
    warnings.simplefilter("ignore")
    gc.freeze()
    start = time.perf_counter()
    for source in sources:
        if fork and (child := os.fork()):
            if os.waitpid(child, 0)[1]:
                raise RuntimeError("a made-up student crashed")
            continue
        namespace: dict = {}
        exec(assignment.manifest.given + source, namespace)
        for name, arguments in cases.items():
            for case in arguments:
                namespace[name](*case)
        if fork:
            os._exit(0)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.floor", description=__doc__)
    parser.add_argument("--students", type=int, default=1000)
    count = parser.parse_args().students
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with scratch() as folder, get_context("spawn").Pool(JOBS) as pool:
        group = write_class(folder / "class", ASSIGNMENT, make_students(ASSIGNMENT, count), "scripts")
        sources = [definitions(student.script) for student in group.students]
        seconds = {
            name: max(pool.starmap(answer_all, [(sources[job::JOBS], fork) for job in range(JOBS)]))
            for name, fork in [("the students' own 800 calls", False), ("in a fork for each student", True)]
        }
        seconds["grader grade --no-pinpoint, whole process"] = grade(group, "--no-pinpoint").seconds
    rows = [(name, 1000 * time / count) for name, time in seconds.items()]
    show(f"{count:,} scripts, {JOBS} jobs", ["", "ms a student"], rows)


if __name__ == "__main__":
    main()

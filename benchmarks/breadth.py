"""Time every command, and classes of every size and kind."""

import argparse
from argparse import Namespace
from collections.abc import Callable
from functools import partial

from benchmarks.classes import write_class
from benchmarks.commands import commands
from benchmarks.environments import add_environments_option, install
from benchmarks.measuring import Run, medians, scratch, show
from benchmarks.ours import PYTHON, cost_by_form, grade, local_checks
from benchmarks.students import COURSE, make_students

ASSIGNMENTS = ["regularization", "solvers", "overfitting", "networks"]


def every_command(options: Namespace) -> None:
    columns = {}
    for assignment in options.assignments:
        with scratch() as folder:
            columns[assignment] = medians(commands(folder, assignment), options.rounds)
    names = max(columns.values(), key=len)
    rows = [(name, *(column.get(name) for column in columns.values())) for name in names]
    show("Seconds for each command", ["command", *columns], rows)


def sizes(options: Namespace) -> None:
    for assignment in options.assignments:
        runs = {}
        for count in (1, 30, options.students, 10 * options.students):
            with scratch() as folder:
                group = write_class(folder / "class", assignment, make_students(assignment, count))
                runs[count] = grade(group, watch_memory=True)
        each = {count: 1000 * timing.seconds / count for count, timing in runs.items()}
        show(
            f"Class sizes, {assignment} (one run each, memory watched)",
            [
                "students",
                "s",
                "ms a student",
                f"/ that at {options.students:,}",
                "all processes, MB",
                "largest, MB",
            ],
            [
                (
                    count,
                    timing.seconds,
                    each[count],
                    each[count] / each[options.students],
                    timing.tree_mb,
                    timing.largest_mb,
                )
                for count, timing in runs.items()
            ],
        )


def rerun(options: Namespace) -> None:
    count = 10 * options.students
    with scratch() as folder:
        group = write_class(folder / "class", "regularization", make_students("regularization", count))
        first, again = (grade(group, out=folder / "out") for _ in range(2))
        if f"Graded 0 of {count}" not in again.output:
            raise SystemExit("The second run graded students whose work had not changed.")
        sizes_mb = (
            sum(path.stat().st_size for path in paths) / 1e6
            for paths in (group.folder.iterdir(), [folder / "out" / "record.sqlite"])
        )
        show(
            f"A rerun with nothing new, {count:,} students",
            ["first run, s", "rerun, s", "rerun's largest process, MB", "files, MB", "record, MB"],
            [(first.seconds, again.seconds, again.largest_mb, *sizes_mb)],
        )


def loops(options: Namespace) -> None:
    _against_usual_class("only loops", options.students, options.rounds, only_loops=True)


def endless(options: Namespace) -> None:
    _against_usual_class("one in ten never ends", max(options.students // 10, 10), 1, endless=True)


def _against_usual_class(kind: str, count: int, rounds: int, **variant: bool) -> None:
    students = partial(make_students, "regularization", count)
    with scratch() as folder:
        groups = {
            name: write_class(folder / name, "regularization", members)
            for name, members in [("usual", students()), (kind, students(**variant))]
        }
        seconds = medians({name: partial(grade, group) for name, group in groups.items()}, rounds)
    rows = [(name, time, 1000 * time / count, time / seconds["usual"]) for name, time in seconds.items()]
    show(f"{count:,} students, regularization", ["class", "s", "ms a student", "/ usual"], rows)


def notebooks(options: Namespace) -> None:
    cost = cost_by_form(options.students, options.rounds)
    rows = [(form, 1000 * seconds, seconds / cost["scripts"]) for form, seconds in cost.items()]
    show("Notebooks (plots: 3 MB each), regularization", ["form", "ms a further student", "/ scripts"], rows)


def jupyter(options: Namespace) -> None:
    with_jupyter = install(options.environments / "jupyter", "jupyter", "--editable", f"{COURSE}[course]")
    pythons = {"this environment": PYTHON, "with Jupyter": with_jupyter}
    with scratch() as folder:
        group = write_class(
            folder / "class", "regularization", make_students("regularization", options.students)
        )
        columns: dict[str, dict[str, Callable[[], Run]]] = {
            name: {
                **local_checks(folder / name, python),
                f"grade, {options.students:,} students": partial(grade, group, python=python),
            }
            for name, python in pythons.items()
        }
        rows = [
            (command, *medians({name: columns[name][command] for name in pythons}, options.rounds).values())
            for command in columns["with Jupyter"]
        ]
    show("Seconds, regularization", ["command", *pythons], rows)


PARTS = {
    "commands": every_command,
    "sizes": sizes,
    "rerun": rerun,
    "loops": loops,
    "notebooks": notebooks,
    "endless": endless,
    "jupyter": jupyter,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.breadth", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
    parser.add_argument("--assignments", nargs="+", default=ASSIGNMENTS, help="for commands and sizes")
    parser.add_argument("--students", type=int, default=1000, help="sizes and rerun go up to ten times this")
    parser.add_argument("--rounds", type=int, default=3)
    add_environments_option(parser)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    for part in options.parts or PARTS:
        PARTS[part](options)


if __name__ == "__main__":
    main()

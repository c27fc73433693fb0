"""Measure the speed and memory goals. Exits with 1 if one is missed."""

import argparse
from functools import partial

from benchmarks.classes import write_class
from benchmarks.measuring import JOBS, medians, run, scratch, show
from benchmarks.ours import PYTHON, cost_by_form, grade, local_checks
from benchmarks.students import make_students


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.targets", description=__doc__)
    parser.add_argument("--students", type=int, default=1000, help="the goals are for 1000")
    parser.add_argument(
        "--rounds", type=int, default=3, help="for a class; a local check gets five times more"
    )
    options = parser.parse_args()

    with scratch() as folder:
        group = write_class(
            folder / "class", "regularization", make_students("regularization", options.students)
        )
        memory = grade(group, watch_memory=True)  # a run of its own, since watching takes CPU time
        seconds = medians({"class": partial(grade, group)}, options.rounds)["class"]
        imports = partial(run, [PYTHON, "-c", "import numpy, pytest"], folder)
        checks = medians({"imports": imports, **local_checks(folder)}, 5 * options.rounds)
    floor = checks.pop("imports")
    cost = cost_by_form(options.students, options.rounds)

    rows = [
        (
            f"{options.students:,} students, s",
            seconds,
            30,
            f"{1000 * seconds / options.students:.1f} ms each",
        ),
        ("all processes, MB", memory.tree_mb, 500, "peak proportional set size"),
        ("largest process, MB", memory.largest_mb, 500, "peak resident size"),
        *(
            (f"{name} / importing NumPy and pytest", time / floor, 1.5, f"{time:.3f} s / {floor:.3f} s")
            for name, time in checks.items()
        ),
        *(
            (
                name,
                cost[form] / cost["scripts"],
                goal,
                f"{1000 * cost[form]:.1f} / {1000 * cost['scripts']:.1f} ms",
            )
            for name, form, goal in [
                ("notebook / script", "notebooks", 1.3),
                ("3 MB notebook / script", "plots", 3),
            ]
        ),
    ]
    show(
        f"Goals ({JOBS} jobs, scores checked)",
        ["", "measured", "at most", "met", ""],
        [(name, value, goal, "yes" if value <= goal else "NO", note) for name, value, goal, note in rows],
    )
    return int(any(value > goal for _, value, goal, _ in rows))


if __name__ == "__main__":
    raise SystemExit(main())

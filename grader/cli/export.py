"""grader export: fill in the gradebook file from Canvas, Moodle, Blackboard or Brightspace."""

import argparse
import math
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", metavar="RESULTS_DIR", type=Path, help="the --out folder of grader grade")
    parser.add_argument("gradebook", metavar="GRADEBOOK", type=Path, help="the file from the course site")
    parser.add_argument("--out", metavar="FILE", type=Path, required=True, help="the filled-in copy to write")
    parser.add_argument("--column", metavar="TITLE", help="the column to fill, if there are several")
    parser.add_argument("--points", metavar="N", type=points, help="its points, if the file does not say")
    parser.add_argument("--feedback", metavar="FILE.zip", type=Path, help="also write Moodle's feedback zip")


def points(text: str) -> float:
    value = float(text)
    if not 0 < value < math.inf:
        raise ValueError(text)
    return value


def run(args: argparse.Namespace) -> int:
    from grader.classroom.gradebooks.exporting import export
    from grader.reports.inert import inert

    lines = export(
        args.results, args.gradebook, args.out, title=args.column, points=args.points, feedback=args.feedback
    )
    print(inert("\n".join(lines)))
    return 0

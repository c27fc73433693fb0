"""`grader gradescope`"""

import argparse
from pathlib import Path

from grader.integrations.gradescope import grade_submission, rehearse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the assignment")
    parser.add_argument("root", type=Path, metavar="DIR", help="the folder with source/ and submission/")
    parser.add_argument("--rehearse", action="store_true", help="only see that the reference gets full marks")


def run(args: argparse.Namespace) -> int:
    (rehearse if args.rehearse else grade_submission)(args.root.resolve(), args.name)
    return 0

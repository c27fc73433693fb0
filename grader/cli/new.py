"""`grader new`"""

import argparse

from grader.cli.options import add_assignment


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_assignment(parser)


def run(args: argparse.Namespace) -> int:
    from grader.authoring.starting import start

    name = start(args.course, args.name).name
    print(f"Made {name}, with two exercises for you to replace. In {args.course.resolve()}, edit:")
    print(f"  solutions/{name}/{name}.py: the reference")
    print(f"  assignments/{name}/checks.py: each exercise's inputs and points")
    print(f"  assignments/{name}/README.md: the handout")
    print(f"Then run `grader build {name}` and `grader verify {name}`.")
    return 0

"""`grader build`"""

import argparse

from grader.cli.options import add_assignment
from grader.model.course import Folders


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_assignment(parser)
    parser.add_argument("--reseed", action="store_true", help="draw hidden cases of this course's own")


def run(args: argparse.Namespace) -> int:
    from grader.authoring.building import apply, plan

    folders = Folders.find(args.course, args.name)
    build = plan(folders, reseed=args.reseed)
    apply(folders, build)
    course = args.course.resolve()
    for path, data in build.changes.items():
        print(f"{'removed' if data is None else 'wrote'} {path.relative_to(course)}")
    for path in build.typed_into:
        print(f"kept {path.relative_to(course)}: someone has typed into it. Move it away to get a new stub.")
    handout = folders.public / "README.md"
    text = handout.read_text("utf-8") if handout.is_file() else ""
    if unnamed := [spec.name for spec in build.manifest.exercises if spec.name not in text]:
        print(f"note: the handout {handout.relative_to(course)} does not mention {', '.join(unnamed)}.")
    print(f"{folders.name} is at version {build.manifest.version}.")
    return 0

"""`grader release`"""

import argparse
from pathlib import Path

from grader.cli.options import add_assignment
from grader.errors import UsageError
from grader.files import write_whole
from grader.model.course import Folders


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_assignment(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="PATH", help="the students' folder, or the zip to write"
    )
    parser.add_argument("--gradescope", action="store_true", help="make the Gradescope autograder instead")


def run(args: argparse.Namespace) -> int:
    from grader.authoring.release.students_folder import make_release, require_current, write_release

    folders = Folders.find(args.course, args.name)
    if args.gradescope:
        from grader.authoring.release.gradescope import autograder_zip

        if args.out.suffix.lower() != ".zip" or args.out.is_dir():
            raise UsageError(f"Gradescope takes a zip, and {args.out} is none. Use --out {folders.name}.zip.")
        manifest = require_current(folders)
        content = autograder_zip(folders)
        args.out.parent.mkdir(parents=True, exist_ok=True)
        write_whole(args.out, content)
        points = sum(spec.points for spec in manifest.exercises)
        print(f"Wrote {args.out}: {manifest.name} {manifest.version}. It is not for students' eyes.")
        print(f"Set the assignment's points on Gradescope to {points:g}.")
    else:
        release = make_release(folders)
        write_release(folders, release, args.out)
        print(f"Released {folders.name} {release.record.version} in {args.out}.")
    return 0

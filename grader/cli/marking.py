"""The commands for marking by hand: `review` and `marks`."""

import argparse
from pathlib import Path

from grader.cli.options import add_action, add_results, add_staff_name, require_extra, show, staff_name
from grader.errors import UsageError
from grader.files import write_whole

_PORT = 8765
_ACTIONS = {
    "export": "write a row for each answer to FILE",
    "import": "give the marks of the rows of FILE that were edited",
    "export-rubrics": "write every question's rubric to FILE",
    "import-rubrics": "add the rubric items in FILE, such as last term's",
}


def add_review_arguments(parser: argparse.ArgumentParser) -> None:
    add_results(parser)
    parser.add_argument(
        "--port", metavar="N", type=_port, default=_PORT, help=f"0 picks a free one (default: {_PORT})"
    )
    add_staff_name(parser)
    parser.add_argument(
        "--marker", metavar="NAME", action="append", default=[], help="also print a link for this marker"
    )
    parser.add_argument(
        "--host", metavar="ADDRESS", default="127.0.0.1", help="listen here (default: this machine only)"
    )


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError("must be a whole number from 0 to 65535")
    return int(text)


def run_review(args: argparse.Namespace) -> int:
    require_extra("review", "flask", "waitress")
    if not args.host.strip():
        raise UsageError("--host needs an address.")  # an empty one would mean every address
    from grader.execution.interpreter import collect_garbage_as_usual
    from grader.review.server import serve

    collect_garbage_as_usual()
    markers = [" ".join(name.split()) for name in args.marker]
    serve(args.results, args.host, args.port, staff_name(args.by), markers, show)
    return 0


def add_marks_arguments(parser: argparse.ArgumentParser) -> None:
    add_results(parser)
    add_action(parser, _ACTIONS)
    parser.add_argument("file", metavar="FILE", type=Path, help="a CSV file")
    add_staff_name(parser)
    parser.add_argument(
        "--replace", action="store_true", help="let an import replace other people's marks or items"
    )


def run_marks(args: argparse.Namespace) -> int:
    from grader.classroom.folder import open_folder
    from grader.classroom.mark_tables import TABLES
    from grader.classroom.marking import Marking

    write, read = TABLES["rubrics" if args.action.endswith("rubrics") else "marks"]
    if args.action.startswith("export"):
        if args.file.exists():
            raise UsageError(
                f"{args.file} exists, and may hold marks that were not imported. Give another name."
            )
        with open_folder(args.results, writing=False) as folder:
            table = write(Marking(folder.standings()))
        args.file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(args.file, table)
        show(f"Wrote {args.file}.")
        return 0
    with open_folder(args.results) as folder:
        done = read(Marking(folder.standings()), args.file, staff_name(args.by), overwrite=args.replace)
        folder.settle()
        folder.finish()
    print(done)
    return 0

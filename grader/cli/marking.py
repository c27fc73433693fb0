"""The commands for marking by hand: `review` and `marks`."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from grader.cli.record import staff_name
from grader.errors import UsageError
from grader.files import write_whole
from grader.reports.text import inert

_PORT = 8765
_ACTIONS = {
    "export": "write a row for each answer to FILE",
    "import": "give the marks of the rows of FILE that were edited",
    "export-rubrics": "write every question's rubric to FILE",
    "import-rubrics": "add the rubric items in FILE, such as last term's",
}


def add_review_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", metavar="DIR", type=Path, help="the --out folder of grader grade")
    parser.add_argument(
        "--port", metavar="N", type=_port, default=_PORT, help=f"0 picks a free one (default: {_PORT})"
    )
    parser.add_argument(
        "--by", metavar="NAME", help="your name in the history of marks (default: your login)"
    )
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
    if not (find_spec("flask") and find_spec("waitress")):
        raise UsageError(
            "This needs the extra `review`. In the grader's source, run: pip install '.[review]'"
        )
    if not args.host.strip():
        raise UsageError("--host needs an address.")  # an empty one would mean every address
    from grader.execution.interpreter import collect_garbage_as_usual
    from grader.review.server import serve

    collect_garbage_as_usual()
    markers = [" ".join(name.split()) for name in args.marker]
    serve(
        args.results,
        args.host,
        args.port,
        staff_name(args.by),
        markers,
        lambda text: print(inert(text), flush=True),
    )
    return 0


def add_marks_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "\n".join(["actions:", *(f"  {name:<16} {text}" for name, text in _ACTIONS.items())])
    parser.add_argument("results", metavar="DIR", type=Path, help="the --out folder of grader grade")
    parser.add_argument("action", metavar="ACTION", choices=_ACTIONS)
    parser.add_argument("file", metavar="FILE", type=Path, help="a CSV file")
    parser.add_argument("--by", metavar="NAME", help="who marked (default: your login)")
    parser.add_argument(
        "--replace", action="store_true", help="let an import replace other people's marks or items"
    )


def run_marks(args: argparse.Namespace) -> int:
    from grader.classroom import mark_tables
    from grader.classroom.folder import open_folder
    from grader.classroom.marking import Marking

    of_rubrics = args.action.endswith("rubrics")
    if args.action.startswith("export"):
        if args.file.exists():
            raise UsageError(
                f"{args.file} exists, and may hold marks that were not imported. Give another name."
            )
        with open_folder(args.results, writing=False) as folder:
            table = (mark_tables.rubrics_csv if of_rubrics else mark_tables.marks_csv)(
                Marking(folder.standings())
            )
        args.file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(args.file, table)
        print(inert(f"Wrote {args.file}."))
        return 0
    read = mark_tables.read_rubrics if of_rubrics else mark_tables.read_marks
    with open_folder(args.results) as folder:
        standings = folder.standings()
        done = read(Marking(standings), args.file, staff_name(args.by), overwrite=args.replace)
        folder.write_views(standings, folder.commit(standings))
        folder.finish()
    print(done)
    return 0

"""The commands that students run: `check` and `update`."""

import argparse
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from grader.cli.options import show, wants_colour
from grader.errors import SubmissionError, UsageError
from grader.execution.launchers import SubprocessLauncher

if TYPE_CHECKING:
    from grader.model.result import Result


def add_check_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path",
        nargs="?",
        type=Path,
        default=Path(),
        metavar="PATH",
        help="a script, notebook or folder (default: here)",
    )
    printing = parser.add_mutually_exclusive_group()
    printing.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument(
        "--fuzz", action="store_true", help="add checks on fresh inputs that Hypothesis draws"
    )
    parser.add_argument(
        "--html",
        nargs="?",
        type=Path,
        const=Path("report.html"),
        metavar="FILE",
        help="write your page too (default: report.html)",
    )
    parser.add_argument("--no-pinpoint", action="store_true", help="do not search for the faulty line")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="write JUnit XML too")
    printing.add_argument("--github", action="store_true", help="add GitHub's annotations and job summary")
    parser.add_argument("--classroom50", action="store_true", help="write Classroom 50's result.json too")


def run_check(args: argparse.Namespace) -> int:
    if args.html and args.html.suffix.lower() not in (".html", ".htm"):
        raise UsageError(
            f"The page would replace {args.html}. Name an .html file, or put PATH before --html."
        )
    if args.junit and args.junit.suffix.lower() != ".xml":
        raise UsageError(f"JUnit XML would replace {args.junit}. Name an .xml file.")
    if args.github:
        from grader.integrations.github import commands_stopped, tell_github

        with commands_stopped():
            result = _reported(args)
        tell_github(result, args.path)
    else:
        result = _reported(args)
    return 0 if result.passed else 1


def _reported(args: argparse.Namespace) -> "Result":
    result = checked(args.path, fuzz=args.fuzz, plots=bool(args.html), pinpoint=not args.no_pinpoint)
    from grader.files import write_whole

    if args.json:
        from grader.model.result import for_student, to_json

        sys.stdout.buffer.write(to_json(for_student(result)))
    else:
        from grader.reports.terminal import render

        print(render(result, colour=wants_colour()))
    if args.html:
        from grader.reports.pages import student_page

        write_whole(args.html, student_page(result).encode())
        print(f"Wrote {args.html}", file=sys.stderr)
    if args.junit:
        from grader.reports.junit import junit_xml

        write_whole(args.junit, junit_xml(result))
    if args.classroom50:
        from grader.integrations.classroom50 import tell_classroom50

        tell_classroom50(result)
    return result


def checked(path: Path, *, fuzz: bool = False, plots: bool = False, pinpoint: bool = True) -> "Result":
    if not path.exists():
        raise UsageError(f"There is no file or folder {path}.")
    student = path.resolve().stem.encode(errors="replace").decode()
    with closing(SubprocessLauncher(None)) as launcher:
        from grader.model.assignment import FILE_NAME, Manifest, find_folder, read_stored

        folder = find_folder(path)
        manifest = read_stored(folder / FILE_NAME, Manifest)
        launcher.declare(manifest.packages)

        from grader.grading.assignment import Assignment
        from grader.grading.grader import with_grader
        from grader.grading.results import unreadable_result
        from grader.intake.student_files import own_work

        try:
            work = own_work(path, manifest)
        except SubmissionError as error:
            return unreadable_result(manifest, student, error, hidden=False)
        return with_grader(
            Assignment(folder),
            launcher,
            lambda grader: grader.grade(work, student, plots=plots),
            fuzz=fuzz,
            pinpoint=pinpoint,
        )


def add_update_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SOURCE", help="the new release: a folder or a zip")


def run_update(args: argparse.Namespace) -> int:
    from grader.authoring.release.update import update

    show(update(Path(), args.source))
    return 0

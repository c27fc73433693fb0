"""`grader grade`"""

import argparse
import os
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from grader.classroom.grading import Graders, Setup
from grader.classroom.jobs import LocalJobs
from grader.cli.options import add_assignment, wants_colour
from grader.errors import UsageError
from grader.garbage import collect_garbage_as_usual
from grader.model.course import Folders

if TYPE_CHECKING:
    from grader.classroom.run import ClassRun


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_assignment(parser)
    parser.add_argument(
        "submissions",
        nargs="+",
        type=Path,
        metavar="SUBMISSIONS",
        help="a student's file, or a class's folder or zip",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where the results go")
    parser.add_argument(
        "--jobs", type=_positive, metavar="N", help="students at once (default: one for each core)"
    )
    parser.add_argument("--roster", type=Path, metavar="CSV", help="who should have handed something in")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="grade on this Dask scheduler's workers")
    parser.add_argument("--no-isolation", action="store_true", help="run students' code with your own rights")


def run(args: argparse.Namespace) -> int:
    folders = Folders.find(args.course, args.name)
    manifest = folders.require_built()
    if missing := [path for path in args.submissions if not path.exists()]:
        raise UsageError(f"There is no file or folder {missing[0]}.")
    if any(
        path.resolve() in (args.out.resolve(), args.out.resolve() / "students") for path in args.submissions
    ):
        raise UsageError(
            f"The results would be written among the submissions. Try --out {args.out / 'results'}."
        )
    args.out.mkdir(parents=True, exist_ok=True)
    with closing(_graders(args, folders)) as graders:
        from tqdm import tqdm

        from grader.classroom.context import context_fingerprint
        from grader.classroom.folder import ResultsFolder
        from grader.classroom.marking import Marker
        from grader.classroom.membership import Membership
        from grader.classroom.run import grade_class
        from grader.intake.classes import find_submissions

        folder = ResultsFolder(args.out, manifest.name)
        with folder.locked():
            membership = Membership(folder, args.submissions)
            roster = args.roster or folder.earlier_roster()
            submissions = find_submissions(
                args.submissions,
                assignment=manifest.name,
                roster=roster,
                replacements=folder.replacements,
                exclude=[args.out],
                earlier=membership.earlier(),
            )
            if args.roster:
                folder.keep_roster(args.roster)
            elif roster:
                print(f"Using the roster of an earlier run. To do without, delete {roster}.")
            marker = Marker(
                manifest, context_fingerprint(folders, manifest, isolated=not args.no_isolation), graders
            )
            graders.prove(len(submissions))
            collect_garbage_as_usual()
            with tqdm(total=len(submissions), unit=" students", leave=False, disable=None) as bar:
                finished = grade_class(submissions, membership, folder, marker, graders, bar.update)
    _report(finished, args.out)
    return 1 if any(flag.kind == "grader_fault" for row in finished.rows for flag in row.flags) else 0


def _graders(args: argparse.Namespace, folders: Folders) -> Graders:
    private = [args.course, folders.hidden, *args.submissions, args.out, *filter(None, [args.roster])]
    setup = Setup(
        str(folders.public),
        str(folders.hidden),
        not args.no_isolation,
        tuple(str(path.resolve()) for path in private),
    )
    if args.scheduler:
        from grader.classroom.cluster import Cluster

        return Cluster(args.scheduler, setup)
    if setup.isolated:
        from grader.execution.sandbox.support import require_linux

        require_linux(["grader", *sys.argv[1:]])
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return LocalJobs(setup, args.jobs or cores or 1)


def _report(finished: "ClassRun", out: Path) -> None:
    from grader.reports.inert import inert
    from grader.reports.summary import changed_scores, class_summary

    print(class_summary(finished.rows, colour=wants_colour()).rstrip("\n"), end="\n\n")
    if finished.changes:
        print(changed_scores(finished.changes).rstrip("\n"), end="\n\n")
    for what, students in (
        ("No longer handed in", finished.withdrawn),
        ("Replaced by work of the same name from other files", finished.displaced),
    ):
        if students:
            print(inert(f"{what}: {', '.join(students)}. The earlier results are in {out / 'withdrawn'}."))
    print(f"Graded {finished.graded} of {len(finished.rows)} in this run.")
    print(f"Open {out / 'index.html'}, or {out / 'grades.csv'}.")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number, 1 or more")
    return int(text)

"""The commands that grade a class: `grade`, `export`, `fetch`, `ci` and `gradescope`."""

import argparse
import math
import os
import re
import shutil
import sys
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from grader.cli.options import add_assignment, add_results, progress_bar, show, wants_colour
from grader.errors import UsageError
from grader.files import write_whole
from grader.model.course import Folders

if TYPE_CHECKING:
    from grader.classroom.jobs import Pool
    from grader.classroom.run import ClassRun

_LISTED = 40  # students named in one remark


def add_grade_arguments(parser: argparse.ArgumentParser) -> None:
    add_assignment(parser)
    submissions = parser.add_argument(
        "submissions",
        nargs="+",
        type=Path,
        metavar="SUBMISSIONS",
        help="a student's file, or a class's folder or zip; with none, what DIR holds is graded again",
    )
    # With nargs="*", argparse before Python 3.12 would refuse submissions that follow an option.
    submissions.required, submissions.default = False, []
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where the results go")
    parser.add_argument(
        "--jobs", type=_positive, metavar="N", help="students at once (default: one for each core)"
    )
    parser.add_argument("--roster", type=Path, metavar="CSV", help="who should have handed something in")
    parser.add_argument("--due", type=_time, metavar="TIME", help="the due time, such as 2027-03-01T23:59")
    parser.add_argument(
        "--forget",
        choices=("roster", "due"),
        action="append",
        default=[],
        help="drop the rosters or the due time that earlier runs were given",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="grade on this Dask scheduler's workers")
    parser.add_argument("--no-isolation", action="store_true", help="run students' code with your own rights")
    parser.add_argument("--no-pinpoint", action="store_true", help="do not search for faulty lines")


def run_grade(args: argparse.Namespace) -> int:
    folders = Folders.find(args.course, args.name)
    manifest = folders.require_built()
    if missing := [path for path in args.submissions if not path.exists()]:
        raise UsageError(f"There is no file or folder {missing[0]}.")
    if {args.out.resolve(), args.out.resolve() / "students"} & {path.resolve() for path in args.submissions}:
        raise UsageError(f"The results would lie among the submissions. Try --out {args.out / 'results'}.")
    if not (args.submissions or args.out.is_dir()):
        raise UsageError(f"There is no folder {args.out}. Name the submissions to grade.")
    args.out.mkdir(parents=True, exist_ok=True)
    with closing(_pool(args, folders)) as pool:
        from grader.classroom.folder import open_folder
        from grader.classroom.jobs import context_fingerprint
        from grader.classroom.run import Given, grade_class
        from grader.model.written import read_guides

        given = Given(args.submissions, args.roster, args.due, args.forget)
        context = context_fingerprint(
            folders, manifest, isolated=not args.no_isolation, pinpoint=not args.no_pinpoint
        )
        with (
            open_folder(args.out, assignment=manifest.name) as folder,
            progress_bar("students") as on_progress,
        ):
            folder.record.settings.guides = read_guides(folders.hidden)
            finished = grade_class(folder, given, manifest, context, pool, on_progress)
    if folder.record.settings.rosters and not args.roster:
        print("Using the roster of an earlier run. To do without, add --forget roster.")
    _report(finished, args.out)
    return 1 if any(flag.kind == "grader_fault" for row in finished.rows for flag in row.flags) else 0


def _pool(args: argparse.Namespace, folders: Folders) -> "Pool":
    from grader.classroom.jobs import LocalJobs, Setup

    private = [args.course, folders.hidden, *args.submissions, args.out, *filter(None, [args.roster])]
    setup = Setup(
        str(folders.public),
        str(folders.hidden),
        not args.no_isolation,
        tuple(str(path.resolve()) for path in private),
        pinpoint=not args.no_pinpoint,
    )
    if args.scheduler:
        from grader.classroom.cluster import Cluster

        return Cluster(args.scheduler, setup)
    if setup.isolated:
        from grader.execution.sandbox.platforms import require_linux

        require_linux(["grader", *sys.argv[1:]])
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return LocalJobs(setup, args.jobs or cores or 1)


def _report(finished: "ClassRun", out: Path) -> None:
    from grader.intake.filenames import some_of
    from grader.reports.class_tables import changed_scores, class_summary

    print(class_summary(finished.rows, colour=wants_colour()), end="\n\n")
    if finished.changes:
        print(changed_scores(finished.changes), end="\n\n")
    for remark, students in finished.remarks.items():
        show(f"{remark}: {some_of(students, _LISTED)}.")
    if finished.remarks or any(row.flags for row in finished.rows):
        show(f"To look into a student: grader decide {out} show ID")
    if any(row.unmarked for row in finished.rows):
        show(f"To mark the written answers: grader review {out}")
    print(f"Graded {finished.graded} of {len(finished.rows)} in this run.")
    print(f"Open {out / 'index.html'}, or {out / 'grades.csv'}.")


def _time(text: str) -> str:
    from grader.intake.roster import parse_time

    try:
        return parse_time(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number, 1 or more")
    return int(text)


def add_export_arguments(parser: argparse.ArgumentParser) -> None:
    add_results(parser)
    parser.add_argument("gradebook", metavar="GRADEBOOK", type=Path, help="the file from the course site")
    parser.add_argument("--out", metavar="FILE", type=Path, required=True, help="the filled-in copy to write")
    parser.add_argument("--column", metavar="TITLE", help="the column to fill, if there are several")
    parser.add_argument("--points", metavar="N", type=_points, help="its points, if the file does not say")
    parser.add_argument(
        "--scale",
        action=argparse.BooleanOptionalAction,
        help="whether to scale scores to the column's points",
    )
    parser.add_argument("--drafts", action="store_true", help="post scores for Moodle's drafts too")
    parser.add_argument(
        "--feedback", metavar="FILE.zip", type=Path, help="also write Moodle's or Brightspace's feedback zip"
    )


def _points(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError("must be a number above 0")


def run_export(args: argparse.Namespace) -> int:
    from grader.classroom.export import Options, export

    options = Options(args.column, args.points, args.scale, args.drafts, args.feedback)
    show(*export(args.results, args.gradebook, args.out, options))
    return 0


def add_fetch_arguments(parser: argparse.ArgumentParser) -> None:
    from grader.integrations.git import TOKEN_VARIABLE

    parser.add_argument("list", type=Path, metavar="CSV", help="a student and a repository's URL in each row")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the class's folder, for `grade`"
    )
    parser.add_argument(
        "--token-host",
        type=_host,
        default=os.environ.get("GITHUB_SERVER_URL", "github.com"),
        metavar="HOST",
        help=f"the only host that is sent ${TOKEN_VARIABLE} (default: %(default)s)",
    )


def run_fetch(args: argparse.Namespace) -> int:
    from grader.integrations.fetch import fetch_class
    from grader.integrations.repository_list import read_list

    listed = read_list(args.list)
    if not shutil.which("git"):
        raise UsageError("Fetching needs git, which is not installed.")
    with progress_bar("repositories") as on_progress:
        fetched = fetch_class(listed, args.out, args.token_host, on_progress)
    for each in fetched:
        for flag in each.flags:
            show(f"{each.student}: {flag.message}")
    count = sum(each.commit is not None for each in fetched)
    print(f"Fetched {count} of {len(fetched)} into {args.out}.")
    return 0 if count else 1


def _host(text: str) -> str:
    host = text.removeprefix("https://").rstrip("/").lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]*(:\d+)?", host):
        raise argparse.ArgumentTypeError("must be a host's name, such as gitlab.com")
    return host


def add_ci_arguments(parser: argparse.ArgumentParser) -> None:
    add_assignment(parser)
    parser.add_argument("--due", type=_time, metavar="TIME", help="the due time, such as 2027-03-01T23:59")


def run_ci(args: argparse.Namespace) -> int:
    from grader.authoring.release.services import instructor_workflow

    manifest = Folders.find(args.course, args.name).require_built()
    for name, content in instructor_workflow(manifest).items():
        path: Path = args.course / name
        if path.suffix == ".yml":
            _write_workflow(path, content.decode(), args.due)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".whl":
            for older in path.parent.glob("numgrader-*.whl"):
                older.unlink()
        write_whole(path, content)
        print(f"Wrote {path}")
    print(
        f"Commit .github/ to a private repository, with submissions/{manifest.name}/ "
        f"or repositories/{manifest.name}.csv."
    )
    return 0


def _write_workflow(path: Path, fresh: str, due: str | None) -> None:
    """Of a workflow that is there already, only the due time changes."""
    from grader.integrations.github import has_due_line, with_due_time

    workflow = path.read_text("utf-8") if path.exists() else fresh
    # Release 0.1's workflow caches a few files, among which the record is not.
    if not has_due_line(workflow) and (due or ".origins.json" in workflow):
        raise UsageError(f"{path} has no due time and keeps no record. Delete it, and run this again.")
    if with_due_time(workflow, None) != fresh:
        print(f"Kept your own {path}. For a fresh one, delete it and run this again.")
    if due or not path.exists():
        moment = datetime.fromisoformat(due) if due else None
        if moment and not moment.tzinfo:
            moment = moment.astimezone()  # this machine's zone, which is not that of GitHub's
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, with_due_time(workflow, moment).encode())
        print(f"Wrote {path}, due at {moment}." if due else f"Wrote {path}. To fetch, it needs --due TIME.")


def add_gradescope_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the assignment")
    parser.add_argument("root", type=Path, metavar="DIR", help="the folder with source/ and submission/")
    parser.add_argument("--rehearse", action="store_true", help="only see that the reference gets full marks")


def run_gradescope(args: argparse.Namespace) -> int:
    from grader.integrations.gradescope import grade_submission, rehearse

    (rehearse if args.rehearse else grade_submission)(args.root.resolve(), args.name)
    return 0

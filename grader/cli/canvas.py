"""The command `canvas`, which fetches an assignment's submissions from Canvas and posts its grades."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from grader.classroom.export import listed
from grader.cli.options import add_results, progress_bar, require_extra, show
from grader.errors import UsageError
from grader.files import folder_lock
from grader.reports.text import counted

if TYPE_CHECKING:
    from grader.integrations.canvas.api import CanvasAssignment
    from grader.integrations.canvas.post import PostPlan

_URL = "the assignment's page, such as https://canvas.example.edu/courses/123/assignments/4567"
_TOKEN = "Your own access token must be in the environment variable GRADER_CANVAS_TOKEN."


def add_canvas_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _TOKEN
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    fetch = actions.add_parser("fetch", help="get every student's attempts, for `grade`", epilog=_TOKEN)
    fetch.add_argument("url", metavar="URL", help=_URL)
    fetch.add_argument("--out", type=Path, required=True, metavar="DIR", help="the class's folder")
    fetch.set_defaults(action=_fetch)
    post = actions.add_parser("post", help="give each student their score and their page", epilog=_TOKEN)
    add_results(post)
    post.add_argument("url", metavar="URL", help=_URL)
    post.add_argument(
        "--scale", action=argparse.BooleanOptionalAction, help="whether to scale scores to Canvas's points"
    )
    post.add_argument("--yes", action="store_true", help="post without asking")
    post.set_defaults(action=_post)


def run_canvas(args: argparse.Namespace) -> int:
    require_extra("canvas", "canvasapi")
    from grader.integrations.canvas.api import CanvasAssignment
    from grader.integrations.canvas.connection import parse_address, read_token

    status: int = args.action(args, CanvasAssignment(parse_address(args.url), read_token()))
    return status


def _fetch(args: argparse.Namespace, canvas: "CanvasAssignment") -> int:
    from grader.integrations.canvas.fetch import fetch_submissions

    with progress_bar("files") as on_progress:
        done = fetch_submissions(canvas, args.out, on_progress)
    latest = [student.attempts[-1] for student in done.students if student.attempts]
    show(
        *(f"{student}: {reason}" for student, reason in done.failures.items()),
        f"{done.title}: {len(latest):,} of {counted(len(done.students), 'student')} handed something in, "
        f"{sum(attempt.late for attempt in latest):,} of them late.",
        f"Fetched {counted(done.downloaded, 'new file')} into {args.out}.",
    )
    if done.failures:
        show("Run this again for the rest. Until then, grading flags those students.")
    return 1 if done.failures else 0


def _post(args: argparse.Namespace, canvas: "CanvasAssignment") -> int:
    from grader.integrations.canvas.post import plan_post, post

    if not args.results.is_dir():
        raise UsageError(f"There is no folder {args.results}. Give the --out folder of grader grade.")
    # Two posts at once would each find a page missing, and each add it.
    with folder_lock(args.results, ".post.lock"):
        plan = plan_post(canvas, args.results, args.scale)
        _show_plan(plan, canvas)
        if not plan.to_post:
            show("\nThere is nothing to post.")
            return 0
        if not (args.yes or _agrees(f"\nPost to {counted(len(plan.to_post), 'student')}? [y/N] ")):
            show("Nothing was posted.")
            return 1
        with progress_bar("students") as on_progress:
            outcome = post(canvas, plan, on_progress)
    show(
        *listed("Points that Canvas's late policy deducts", outcome.deducted),
        *listed("Not posted", outcome.failed),
        f"\nPosted to {outcome.posted:,} of {counted(len(plan.to_post), 'student')}.",
    )
    if outcome.failed:
        show("Run this again for the rest: nothing is posted twice.")
    return 1 if outcome.failed else 0


def _show_plan(plan: "PostPlan", canvas: "CanvasAssignment") -> None:
    from grader.integrations.canvas.post import describe

    assignment = plan.assignment
    when = "after you post grades in Canvas's gradebook" if assignment.post_manually else "at once"
    show(
        *listed("To post", [describe(grade) for grade in plan.to_post]),
        *listed("Left as they are", plan.kept),
        f"\n{assignment.name}, out of {assignment.points_possible:g}, at {canvas.address}",
        *plan.notes,
        f"To post: {len(plan.to_post):,}. Up to date: {plan.up_to_date:,}. Students see new grades {when}.",
    )


def _agrees(question: str) -> bool:
    try:
        return input(question).strip().lower() in ("y", "yes")
    except EOFError:
        print("\nThere was no answer. To post without being asked, give --yes.")
        return False

"""The commands that an assignment's author runs: `new`, `build`, `verify` and `release`."""

import argparse
import gc
import os
import re
from pathlib import Path

from grader.cli.options import add_assignment
from grader.errors import UsageError
from grader.files import write_whole
from grader.model.course import Folders
from grader.model.release import HANDOUT, handout_in

# Hypothesis makes many small objects. At Python's own rate, looking for cycles takes an eighth of a build.
_OBJECTS_PER_COLLECTION = 100_000


def add_new_arguments(parser: argparse.ArgumentParser) -> None:
    add_assignment(parser)
    parser.add_argument(
        "--from",
        dest="notebooks",
        type=Path,
        nargs="+",
        action="extend",
        metavar="NOTEBOOK",
        help="start from an Otter master or an nbgrader source notebook, or from a folder of them",
    )


def _new_from_notebooks(args: argparse.Namespace) -> int:
    from grader.authoring.new import new_folders
    from grader.authoring.notebooks.importer import import_notebooks, report
    from grader.reports.text import inert

    with new_folders(args.course, args.name) as folders:
        imported = import_notebooks(folders, args.notebooks)
    print(inert("\n".join(report(folders, imported))))
    return 0 if imported.has_full_marks else 1


def run_new(args: argparse.Namespace) -> int:
    from grader.authoring.new import start

    if args.notebooks:
        return _new_from_notebooks(args)
    name = start(args.course, args.name).name
    print(f"Made {name}, with two exercises for you to replace. In {args.course.resolve()}, edit:")
    print(f"  solutions/{name}/{name}.py: the reference")
    print(f"  assignments/{name}/checks.py: each exercise's inputs and points")
    print(f"  assignments/{name}/README.md: the handout")
    print(f"Then run `grader build {name}` and `grader verify {name}`.")
    return 0


def add_build_arguments(parser: argparse.ArgumentParser) -> None:
    add_assignment(parser)
    parser.add_argument("--reseed", action="store_true", help="draw hidden cases of this course's own")


def run_build(args: argparse.Namespace) -> int:
    from grader.authoring.build import apply, plan
    from grader.reports.text import inert

    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    folders = Folders.find(args.course, args.name)
    build = plan(folders, reseed=args.reseed)
    apply(folders, build)
    course = folders.course
    for path, data in build.changes.items():
        print(f"{'removed' if data is None else 'wrote'} {path.relative_to(course)}")
    for path in build.typed_into:
        print(f"kept {path.relative_to(course)}: someone has typed into it. Move it away to get a new stub.")
    notes = [*build.remarks, *(f"The reference does not pass {one}" for one in build.failures)]
    handout = handout_in(folders.public)
    names = (spec.name for spec in build.manifest.exercises)
    unnamed = [name for name in names if re.split("[:.]", name)[-1] not in handout]
    if unnamed and not folders.notebooks:
        path = (folders.public / HANDOUT).relative_to(course)
        notes.append(f"the handout {path} does not mention {', '.join(unnamed)}.")
    for note in notes:
        print(inert(f"note: {note}"))
    print(f"{folders.name} is at version {build.manifest.version}.")
    return 0


def add_verify_arguments(parser: argparse.ArgumentParser) -> None:
    add_assignment(parser)


def run_verify(args: argparse.Namespace) -> int:
    from tabulate import tabulate

    from grader.authoring.verify.run import verify

    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    folders = Folders.find(args.course, args.name)
    verdict = verify(folders)
    findings = [finding for finding in verdict.flaws if not finding.is_allowed()]
    for finding in findings:
        place = ", line ".join(str(part) for part in (finding.path, finding.line) if part)
        text = f"{place}: {finding.message}" if place else finding.message
        print(f"[{finding.kind}] {text}".replace(f"{args.course.resolve()}{os.sep}", ""))
    if verdict.counts:
        rows = [(one.exercise, one.caught, one.equivalent, one.surviving) for one in verdict.counts]
        table = tabulate(rows, ("mutants of", "caught", "as right", "surviving"))
        print("\n" * bool(findings) + table + "\n")
    elif verdict.counts is None:
        print("Mend that first: no mutants were tried.")
    allowed = len(verdict.flaws) - len(findings)
    count = f"{len(findings) or 'no'} finding{'s' * (len(findings) != 1)}"
    print(f"{folders.name} {verdict.version}: {count}{f', {allowed} allowed' if allowed else ''}.")
    return 1 if findings else 0


def add_release_arguments(parser: argparse.ArgumentParser) -> None:
    add_assignment(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="PATH", help="the students' folder, or the zip to write"
    )
    parser.add_argument("--gradescope", action="store_true", help="make the Gradescope autograder instead")


def run_release(args: argparse.Namespace) -> int:
    from grader.authoring.build import current_manifest
    from grader.authoring.release.students_folder import make_release, write_release

    folders = Folders.find(args.course, args.name)
    if args.gradescope:
        from grader.authoring.release.services import autograder_zip

        if args.out.suffix.lower() != ".zip" or args.out.is_dir():
            raise UsageError(f"Gradescope takes a zip, and {args.out} is none. Use --out {folders.name}.zip.")
        manifest = current_manifest(folders)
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

"""`grader verify`"""

import argparse
import os

from grader.cli.options import add_assignment
from grader.model.course import Folders


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_assignment(parser)


def run(args: argparse.Namespace) -> int:
    from tabulate import tabulate

    from grader.authoring.verify.run import verify

    folders = Folders.find(args.course, args.name)
    verdict = verify(folders)
    findings = [finding for finding in verdict.findings if not finding.is_allowed()]
    for finding in findings:
        place = ", line ".join(str(part) for part in (finding.path, finding.line) if part)
        text = f"{place}: {finding.message}" if place else finding.message
        print(f"[{finding.kind}] {text}".replace(f"{args.course.resolve()}{os.sep}", ""))
    if verdict.tallies:
        rows = [(one.exercise, one.caught, one.equivalent, one.surviving) for one in verdict.tallies]
        table = tabulate(rows, ("mutants of", "caught", "as right", "surviving"))
        print("\n" * bool(findings) + table + "\n")
    else:
        print("Mend that first: no mutants were tried.")
    allowed = len(verdict.findings) - len(findings)
    count = f"{len(findings) or 'no'} finding{'s' * (len(findings) != 1)}"
    print(f"{folders.name} {verdict.version}: {count}{f', {allowed} allowed' if allowed else ''}.")
    return 1 if findings else 0

"""`grader update`"""

import argparse
from pathlib import Path

from grader.reports.inert import inert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SOURCE", help="the new release: a folder or a zip")


def run(args: argparse.Namespace) -> int:
    from grader.authoring.release.updating import update

    old, release, changes = update(Path(), args.source)
    version = release.record.version
    if version == old.version and not changes.written:
        lines = [f"{old.name} is already at version {version}."]
    else:
        lines = [f"Updated {old.name} from version {old.version} to {version}."]
    for name in changes.kept:
        lines.append(f"Your {name} is as you left it.")
        if name == f"{old.name}.py" and old.files.get(name) != release.record.files[name]:
            lines.append(
                f"The code that it starts with has changed: compare it with {name} in {args.source}."
            )
    lines += [f"Your copy of {name} is now {spare}." for name, spare in changes.edited.items()]
    if old.files.get("requirements.txt") != release.record.files.get("requirements.txt"):
        lines.append("Now run: python -m pip install -r requirements.txt")
    print(inert("\n".join(lines)))
    return 0

"""`grader ci`"""

import argparse
from pathlib import Path

from grader.authoring.release.workflows import instructor_workflow
from grader.cli.options import add_assignment
from grader.files import write_whole
from grader.model.course import Folders


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_assignment(parser)


def run(args: argparse.Namespace) -> int:
    manifest = Folders.find(args.course, args.name).require_built()
    for name, content in instructor_workflow(manifest).items():
        path: Path = args.course / name
        if path.suffix == ".yml" and path.exists():
            if path.read_bytes().replace(b"\r\n", b"\n") != content:
                print(f"Kept your own {path}. For a fresh one, delete it and run this again.")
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

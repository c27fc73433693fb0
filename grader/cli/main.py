"""The `grader` command."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from grader import __version__
from grader.errors import UsageError
from grader.execution.interpreter import ONE_THREAD, collect_garbage_less_often

# Each command's module and summary. The module has `add_NAME_arguments` and `run_NAME`, which import what
# they need themselves, so that no command waits for another's libraries.
COMMANDS = {
    "check": ("student", "run the public checks on your own work"),
    "update": ("student", "bring an assignment's checks up to date, and leave your work as it is"),
    "grade": ("staff", "grade a class with the hidden checks"),
    "review": ("marking", "mark answers and settle flags in your browser"),
    "marks": ("marking", "move a class's marks or rubrics to or from a CSV file"),
    "decide": ("record", "settle a flag or a student's place in a graded class, or undo that"),
    "export": ("staff", "fill in a gradebook file from a graded class"),
    "term": ("record", "join several graded classes into one table, with a row for each student"),
    "fetch": ("staff", "get the latest commit of each of a list of students' git repositories"),
    "canvas": ("canvas", "fetch an assignment's submissions from Canvas, or post its grades and pages there"),
    "new": ("author", "start an assignment"),
    "build": ("author", "make an assignment's stubs and stored cases from its reference"),
    "verify": ("author", "test an assignment's own checks"),
    "release": ("author", "make the students' folder, or a Gradescope autograder"),
    "ci": ("staff", "write the workflow that grades a class in your private repository"),
    "gradescope": ("staff", "grade one submission inside Gradescope; the autograder's scripts call this"),
}


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        _use_utf8_for_file_names()
        argv = sys.argv[1:]
    collect_garbage_less_often()
    atexit.register(gc.freeze)  # skips a last search for garbage
    for name, value in ONE_THREAD.items():
        os.environ.setdefault(name, value)  # starting BLAS's threads takes longer than our small sums
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        arguments = _parser(argv[0] if argv else "").parse_args(argv)
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("\nStopped.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except ModuleNotFoundError as error:
        advice = (
            "A students' folder installs only what `check` and `update` need; staff install from the source."
        )
        print(f"grader: {error.name} is not installed. {advice}", file=sys.stderr)
        return 2
    except (UsageError, OSError) as error:
        from grader.reports.text import inert

        print(f"grader: {inert(str(error))}", file=sys.stderr)
        return 2
    return status


def _use_utf8_for_file_names() -> None:
    """Start again in Python's UTF-8 mode if the locale could not spell every student's file name."""
    if sys.getfilesystemencoding() != "utf-8":
        environment = {"PYTHONIOENCODING": sys.stdout.encoding, **os.environ, "PYTHONUTF8": "1"}
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], environment)


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="grader", description="An autograder for numerical Python.")
    parser.add_argument("--version", action="version", version=f"numgrader {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == chosen:
            module = import_module(f"grader.cli.{module_name}")
            getattr(module, f"add_{name}_arguments")(command)
            command.set_defaults(run=getattr(module, f"run_{name}"))
    return parser

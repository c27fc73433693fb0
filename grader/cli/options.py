"""What several commands share."""

import argparse
import os
import sys
from pathlib import Path


def add_assignment(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the assignment")
    parser.add_argument(
        "--course",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="the folder with assignments/ and solutions/ (default: here)",
    )


def wants_colour() -> bool:
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    if sys.platform == "win32":
        import colorama

        colorama.just_fix_windows_console()
    return True

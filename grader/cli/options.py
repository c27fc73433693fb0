"""What several commands share."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from grader.errors import UsageError


def add_assignment(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the assignment")
    parser.add_argument(
        "--course",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="the folder with assignments/ and solutions/ (default: here)",
    )


def add_results(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", metavar="DIR", type=Path, help="the --out folder of grader grade")


def add_action(parser: argparse.ArgumentParser, actions: Mapping[str, str], **options: Any) -> None:
    """An argument that is one of `actions`, which the help lists with their summaries."""
    width = max(map(len, actions))
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "\n".join(["actions:", *(f"  {name:<{width}}  {text}" for name, text in actions.items())])
    parser.add_argument("action", metavar="ACTION", choices=actions, **options)


def add_staff_name(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", metavar="NAME", help="your name, for the record (default: your login)")


def staff_name(given: str | None) -> str:
    """The name that --by gave, or else the user's login."""
    import getpass

    try:
        return valid_text((given or "").strip() or getpass.getuser())
    except (KeyError, OSError):
        raise UsageError("Say who you are, with --by NAME.") from None


def valid_text(argument: str) -> str:
    """An argument may hold bytes that are not text."""
    return argument.encode(errors="replace").decode()


def require_extra(extra: str, *modules: str) -> None:
    from importlib.util import find_spec

    if not all(map(find_spec, modules)):
        raise UsageError(
            f"This needs the extra `{extra}`. In the grader's source, run: pip install '.[{extra}]'"
        )


def show(*lines: str) -> None:
    """Print lines that may hold students' text."""
    from grader.reports.text import inert

    if lines:
        print(inert("\n".join(lines)), flush=True)


def wants_colour() -> bool:
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    if sys.platform == "win32":
        import colorama

        colorama.just_fix_windows_console()
    return True


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with how many are done, and of how many. Only a terminal shows the bar."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from tqdm import tqdm

    with tqdm(unit=f" {unit}", leave=False) as bar:

        def update(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield update

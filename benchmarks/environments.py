"""Virtual environments that are kept between runs."""

import argparse
import venv
from importlib.metadata import version
from pathlib import Path

from benchmarks.measuring import run
from benchmarks.students import COURSE


def add_environments_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--environments",
        type=lambda folder: Path(folder).resolve(),
        default=COURSE / "build" / "peers",
        metavar="DIR",
        help="where to keep the virtual environments (default: build/peers)",
    )


def install(folder: Path, *requirements: str) -> Path:
    """The Python of an environment with these packages and our version of NumPy."""
    python = folder / "bin" / "python"
    if not python.with_name("pip").exists():
        print(f"Installing into {folder}", flush=True)
        venv.create(folder, with_pip=True, symlinks=True)
    run([python, "-m", "pip", "install", f"numpy=={version('numpy')}", *requirements], folder)
    return python

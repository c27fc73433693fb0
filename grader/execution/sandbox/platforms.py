"""Tells an instructor on macOS or Windows how to run the same command in Linux, where the sandbox is."""

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath

import grader
from grader.errors import UsageError

IMAGE = "python:3.12-slim"
PACKAGE = Path(grader.__file__).parent


def require_linux(command: Sequence[str]) -> None:
    """`command` is the whole command line, from the word `grader` on."""
    if sys.platform == "linux":
        return
    ways = [f"In a container (needs Docker):\n\n  {_in_container(command)}"]
    if sys.platform == "win32":
        ways.append(f"In WSL (needs Python 3.11 or later there, with venv):\n\n  {_in_wsl(command)}")
    raise UsageError(
        "\n\n".join(
            [
                "Isolating students' code needs Linux. Run this from the same folder.",
                *ways,
                "Add to `pip install` any other package that the assignment declares. To run students' code "
                "here instead, with all of your own rights, pass --no-isolation.",
            ]
        )
    )


def _in_container(command: Sequence[str]) -> str:
    mounts = {Path.cwd(): "/course"}

    def mounted(path: Path) -> str:
        return mounts.setdefault(path, f"/mnt/{len(mounts)}/{path.name}")

    steps = _steps(_translated(command, mounted), "python", "/opt/numgrader")
    volumes = [f"{path}:{target}" for path, target in mounts.items()] + [
        f"{PACKAGE}:/opt/numgrader/grader:ro"
    ]
    options = [word for volume in volumes for word in ("-v", volume)]
    return _typed(["docker", "run", "--rm", *options, "-w", "/course", IMAGE, "sh", "-c", steps])


def _in_wsl(command: Sequence[str]) -> str:
    # The folder above the package also holds Windows builds of NumPy and the rest, so it is left behind.
    home = "~/.cache/numgrader"
    set_up = f"python3 -m venv {home} && ln -sfn {shlex.quote(_wsl_path(PACKAGE))} {home}/grader"
    steps = _steps(_translated(command, _wsl_path), f"{home}/bin/python", home)
    return _typed(["wsl", "-e", "sh", "-c", f"{set_up} && {steps}"])


def _steps(command: Sequence[str], python: str, package_parent: str) -> str:
    install = f"{python} -m pip install -q {shlex.join(_requirements())}"
    return f"{install} && PYTHONPATH={package_parent} {python} -m {shlex.join(command)}"


def _requirements() -> list[str]:
    """What the grader needs on Linux. The grader itself is on no index, so this very copy is used."""
    from importlib.metadata import requires

    lines = (line.partition(";") for line in requires("numgrader") or [])
    return [name.strip() for name, _, marker in lines if "extra" not in marker or "course" in marker]


def _translated(command: Sequence[str], elsewhere: Callable[[Path], str]) -> list[str]:
    """The arguments, with each path as Linux will know it."""

    def translate(word: str) -> str:
        if word.startswith("--") and "=" in word:
            option, _, value = word.partition("=")
            return f"{option}={translate(value)}"
        if "://" in word or not (os.sep in word or "/" in word or word == os.pardir):
            return word
        path = Path(word).resolve()
        return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else elsewhere(path)

    return [translate(word) for word in command]


def _wsl_path(path: PurePath) -> str:
    return "/".join(["/mnt", path.drive.rstrip(":").lower(), *path.parts[1:]])


def _typed(words: Sequence[str]) -> str:
    """Double quotes mean the same to sh, PowerShell and cmd, while these characters are absent."""
    if sys.platform != "win32" and any(character in word for word in words for character in '"$`\\!'):
        return shlex.join(words)
    return " ".join(word if shlex.quote(word) == word else f'"{word}"' for word in words)

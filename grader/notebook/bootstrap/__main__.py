"""What a released notebook's first cell runs: it installs what is missing, and imports the vendored grader.

The cell runs it inside the wheel, as `runpy.run_path("RELEASE/vendor/WHEEL/grader/notebook/bootstrap")`.
Students keep their notebooks through updates, so that path cannot change. Only Python itself is there yet.
"""

import atexit
import importlib
import json
import re
import runpy
import shutil
import site
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any


class SetupError(Exception):
    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback, which could hold the cell's long line."""
        return [f"The checks were not set up. {self}"]


def set_up(wheel: Path) -> None:
    """Make `grader.check()` work for the release that holds this wheel, or for a later one in this folder."""
    if sys.version_info < (3, 11):  # noqa: UP036
        raise SetupError("They need Python 3.11 or later.")
    home, here = wheel.parents[1], Path.cwd().resolve()
    ours, beside = (_read(folder / "assignment.json") for folder in (home, here))
    if (
        (here / "vendor/environment.json").is_file()  # a release by 0.1 has none, nor this program
        and beside.get("name", "") == ours.get("name")
        and _numbers(beside["version"])[0] >= _numbers(ours["version"])[0]
    ):
        # A new download that was unzipped over the folder leaves the earlier wheel there.
        listed = [here / name for name in _read(here / "release.json").get("files", ())]
        later = next((path for path in listed if path.match("vendor/*.whl") and path.is_file()), wheel)
        if later.resolve() != wheel:
            runpy.run_path(f"{later}/grader/notebook/bootstrap")
            return
    environment = json.loads((home / "vendor/environment.json").read_bytes())
    _install(environment["needs"], environment["versions"])
    print(_import_grader(wheel).start(home))


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def _installed(name: str) -> str:
    return next((found.version for found in metadata.distributions(name=name)), "")


def _install(needs: dict[str, str], versions: dict[str, str]) -> None:
    lacking = [name for name, least in needs.items() if _numbers(_installed(name)) < _numbers(least or "0")]
    if not lacking:
        return
    wanted = [f"{name}>={needs[name]}" if needs[name] else name for name in lacking]
    print(f"Installing {', '.join(wanted)} ...", flush=True)
    held = []
    if numpy := _installed("numpy"):  # another would need a restart, and could break what is built on it
        held = [f"numpy=={numpy}"]
    elif _numbers(versions["python"]) == list(sys.version_info[:2]):
        held = [f"{name}=={versions[name]}" for name in lacking if name in versions]
    command = [sys.executable, "-P", "-m", "pip", "install", "--quiet", "--no-input", *wanted, *held]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise SetupError(f"Install {', '.join(wanted)} yourself. pip says:\n{done.stderr[-2000:]}")
    if site.ENABLE_USER_SITE:  # pip may just have made it
        site.addsitedir(site.getusersitepackages())
    importlib.invalidate_caches()


def _import_grader(wheel: Path) -> Any:
    """Whichever `grader` is installed may be of another course, or a stranger's package of the same name."""
    unpacked = tempfile.mkdtemp(prefix="numgrader-")
    atexit.register(shutil.rmtree, unpacked, ignore_errors=True)
    shutil.unpack_archive(wheel, unpacked, "zip")
    for name in [name for name in sys.modules if name.partition(".")[0] == "grader"]:
        del sys.modules[name]
    sys.path.insert(0, unpacked)
    try:
        return importlib.import_module("grader.notebook.check")
    finally:
        sys.path.remove(unpacked)


if __name__ == "<run_path>":
    try:
        set_up(Path(__file__).parents[3].resolve())
    except SetupError:
        raise
    except (Exception, KeyboardInterrupt) as error:
        raise SetupError(str(error) or "Run this cell again.") from None

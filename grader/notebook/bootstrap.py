"""What a released notebook's first cell runs. The grader is not there yet, so it needs only Python."""

import atexit
import base64
import importlib
import re
import shutil
import site
import subprocess
import sys
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path

BLOB = b"\0"  # where, in a stored case file, a run of numbers was taken out


class SetupError(Exception):
    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback, which would hold the whole of the cell."""
        return [f"The checks were not set up. {self}"]


def set_up(files: dict[str, bytes], blobs: dict[str, list[bytes]], needs: dict[str, str]) -> None:
    """`files` are the grader and `assignment/`. `needs` gives each distribution's least version, or ""."""
    if sys.version_info < (3, 11):  # noqa: UP036
        raise SetupError("They need Python 3.11 or later.")
    try:
        _install(
            [f"{name}>={least}" if least else name for name, least in needs.items() if _lacks(name, least)]
        )
        home = _unpack(files, blobs)
        print(_start(home, home / "assignment"))
    except KeyboardInterrupt:
        raise SetupError("Run this cell again.") from None
    except Exception as error:
        raise SetupError(error) from None


def _version(name: str) -> str:
    return next((found.version for found in metadata.distributions(name=name)), "")


def _lacks(name: str, least: str) -> bool:
    found, wanted = ([int(part) for part in re.findall(r"\d+", text)] for text in (_version(name), least))
    return not found or found < wanted


def _install(wanted: list[str]) -> None:
    if not wanted:
        return
    print(f"Installing {', '.join(wanted)} ...", flush=True)
    # Another NumPy would need a restart, and could break what is built on this one.
    held = [f"numpy=={_version('numpy')}"] if _version("numpy") else []
    command = [sys.executable, "-P", "-m", "pip", "install", "--quiet", "--no-input", *wanted, *held]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise SetupError(f"Install {', '.join(wanted)} yourself. pip says:\n{done.stderr[-2000:]}")
    if site.ENABLE_USER_SITE:  # pip may just have made it
        site.addsitedir(site.getusersitepackages())
    importlib.invalidate_caches()


def _unpack(files: dict[str, bytes], blobs: dict[str, list[bytes]]) -> Path:
    home = Path(tempfile.mkdtemp(prefix="numgrader-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    for name, data in files.items():
        if name in blobs:
            runs = [*map(base64.b64encode, blobs[name]), b""]
            data = b"".join(text + runs[number] for number, text in enumerate(data.split(BLOB)))
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(data)
    return home


def _start(home: Path, embedded: Path) -> str:
    _use_grader(home, embedded)
    from grader.notebook.check import newest

    folder, manifest = newest()
    # Later checks may need the later grader that came with them.
    if wheel := next(folder.glob("vendor/numgrader-*.whl"), None):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(
                home / "later", [name for name in archive.namelist() if name.startswith("grader/")]
            )
        _use_grader(home / "later", embedded)
    lines = [f"{manifest.title} (version {manifest.version}) is ready for grader.check()."]
    for name in manifest.data if folder == embedded else ():
        if not Path(name).exists():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(embedded / name, name)
        elif Path(name).read_bytes() != (embedded / name).read_bytes():
            lines.append(f"Your {name} is not the assignment's. Rename it, and run this cell again.")
    return "\n".join(lines)


def _use_grader(home: Path, embedded: Path) -> None:
    """Whichever is installed may be of another course, or a stranger's package of the same name."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "grader"]:
        del sys.modules[name]
    sys.path.insert(0, str(home))
    try:
        importlib.import_module("grader.notebook.check").remember(Path.cwd(), embedded)
    finally:
        sys.path.remove(str(home))

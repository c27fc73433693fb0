"""What a release says of itself in a student's folder: its files, their digests, and the grader's versions.

The digests are stored, and a student's earlier grader checks them when it updates, so they cannot change.
"""

import sys
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from msgspec import Struct

from grader.model import fingerprints
from grader.model.formats import decode_stored
from grader.model.names import listed

HANDOUT = "README.md"
RELEASE_FILE = "release.json"
ENVIRONMENT_FILE = "vendor/environment.json"
FORMAT = 1
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"  # the one that is running

# In a released README.md, the instructions for setting up come before this line.
HANDOUT_START = "<!-- The handout starts here. -->"

# A released notebook can carry the grader in one long line, which is no part of the student's work.
SETUP_TITLE = "# @title Run this cell first: it sets up the checks."  # Colab shows this, and folds the rest
SETUP_END = "  # fmt: skip  # numgrader set-up"
_SHORTEST_SETUP = 10_000


class ReleaseRecord(Struct, frozen=True, kw_only=True):
    """The content of `release.json`, by which released files are told from a student's own."""

    numgrader_format: int = FORMAT
    name: str
    version: str
    files: dict[str, list[str]]  # each file's digest; in an unfinished update, its earlier ones too
    starters: tuple[str, ...]  # the files that become the student's own: the stubs, and .gitignore

    def holds(self, path: str, data: bytes) -> bool:
        """Whether this is the file as it was released."""
        return file_digest(path, data) in self.files.get(path, ())


class Environment(Struct, frozen=True, kw_only=True):
    """The content of `vendor/environment.json`. An earlier `update` would drop it from `release.json`."""

    numgrader_format: int = FORMAT
    versions: dict[str, str]  # what the grader runs with, such as {"python": "3.11", "numpy": "2.4.6"}
    needs: dict[str, str]  # what a notebook's set-up installs, each with its least version or ""


def decode_environment(data: bytes) -> Environment:
    return decode_stored(data, {FORMAT: Environment})


def decode_record(data: bytes) -> ReleaseRecord:
    """Raises LaterFormatError, or another ValueError if the file is damaged."""
    return decode_stored(data, {FORMAT: ReleaseRecord})


def handout_in(folder: Path) -> str:
    """The text of the folder's handout, without the instructions that a release puts before it."""
    path = folder / HANDOUT
    text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    return text.split(HANDOUT_START, 1)[-1].strip()


def named_versions(versions: Mapping[str, str]) -> str:
    """Such as "Python 3.11, numpy 2.4.6 and scipy 1.17.1"."""
    return listed([f"{'Python' if name == 'python' else name} {one}" for name, one in versions.items()])


def file_digest(path: str, data: bytes) -> str:
    return content_digest(path, data.decode("utf-8-sig", "backslashreplace"))


def content_digest(name: str, text: str) -> str:
    """A digest of what a person could have typed. Running a notebook, or other line ends, leave it alone."""
    if name.endswith(".ipynb"):
        import json

        try:
            sources = (without_setup("".join(cell["source"])) for cell in json.loads(text)["cells"])
            text = "\0".join(filter(str.strip, sources))
        except (ValueError, LookupError, TypeError):
            return "damaged"
    return fingerprints.digest(text.replace("\r\n", "\n"))


def without_setup(code: str) -> str:
    """A cell or script without the long set-up line. Whatever else was typed stays, on its own line."""
    if len(code) < _SHORTEST_SETUP or SETUP_END not in code:
        return code
    kept = "\n".join("" if line.rstrip().endswith(SETUP_END) else line for line in code.split("\n"))
    return "" if kept.strip() == SETUP_TITLE else kept


def stays_inside(path: str) -> bool:
    """Whether a relative path names a file in the folder on any system, and none of git's."""
    parsed = PureWindowsPath(path)
    return (
        bool(parsed.parts) and not parsed.anchor and {"..", ".git"}.isdisjoint(map(str.lower, parsed.parts))
    )

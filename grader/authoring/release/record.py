"""`release.json`: what a release put in a folder, so that its files can be told from a student's."""

from collections.abc import Mapping
from pathlib import PureWindowsPath

import msgspec
from msgspec import Struct

from grader.authoring.stub_files import content_digest
from grader.model.assignment import FORMAT

FILE_NAME = "release.json"


class Record(Struct, frozen=True, kw_only=True):
    numgrader_format: int = FORMAT
    name: str
    version: str
    files: dict[str, list[str]]  # each file's digest; in an unfinished update, its earlier ones too
    starters: tuple[str, ...]  # the files that become the student's own: the stubs, and .gitignore

    def holds(self, path: str, data: bytes) -> bool:
        """Whether this is the file as it was released."""
        return digest(path, data) in self.files.get(path, ())

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


class Release(Struct, frozen=True):
    record: Record
    files: dict[str, bytes]  # by relative POSIX path, without the record itself


def digest(path: str, data: bytes) -> str:
    return content_digest(path, data.decode("utf-8-sig", "backslashreplace"))


def digests(files: Mapping[str, bytes]) -> dict[str, list[str]]:
    return {path: [digest(path, files[path])] for path in sorted(files)}


def stays_inside(path: str) -> bool:
    """Whether it names a file in the folder on any system, and none of git's."""
    parsed = PureWindowsPath(path)
    return (
        bool(parsed.parts) and not parsed.anchor and {"..", ".git"}.isdisjoint(map(str.lower, parsed.parts))
    )

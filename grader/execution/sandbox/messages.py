"""What the launcher and the fork server tell each other. None of it is secret or a student's."""

import struct

import msgspec

NUMBER = struct.Struct("i")  # a process id or an exit status
NEXT = b"."  # end the current process, and fork the next


class Settings(msgspec.Struct, frozen=True):
    packages: list[str]
    given: str
    memory_mb: int
    landlock: bool  # if not, an unprivileged user takes its place
    python_folders: list[str]
    readable: list[str]
    temporary_folder: str


class Ready(msgspec.Struct, frozen=True):
    scratch: str
    user: int | None

"""The JSON files that the grader stores. Each says which version of its format it is in."""

from collections.abc import Mapping
from typing import TypeVar

import msgspec

Stored = TypeVar("Stored")


class LaterFormatError(ValueError):
    """The file was written by a later release of the grader, which this one cannot read."""


class _Versioned(msgspec.Struct):
    # Files that lie among a course's own are recognised by the longer name.
    numgrader_format: int = 0
    format: int = 0


def decode_stored(data: bytes, kinds: Mapping[int, type[Stored]]) -> Stored:
    """Decode a file as the type that `kinds` gives for its version.

    Raises LaterFormatError, or another ValueError if the file is damaged.
    """
    header = msgspec.json.decode(data, type=_Versioned)
    version = header.numgrader_format or header.format
    if version > max(kinds):
        raise LaterFormatError(f"format {version} is from a later version of numgrader")
    if version not in kinds:
        raise ValueError("it does not say which format it is in")
    return msgspec.json.decode(data, type=kinds[version])


def readable_json(data: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(data), indent=2) + b"\n"

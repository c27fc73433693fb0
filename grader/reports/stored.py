"""A result as a JSON file, and the name of a student's files."""

import hashlib
import re
import unicodedata
from pathlib import Path
from typing import Any

import msgspec

from grader.errors import UsageError
from grader.model.result import FORMAT, Result

_STEM_BYTES = 120  # leaves room for a suffix within 255 bytes, and for a folder within Windows's 260
_DIGEST_LENGTH = 24
_UNSAFE = re.compile(
    r'[<>:"/\\|?*]|^[.\s]|[.\s]$|^$'
    r"|^(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)"  # Windows's devices
    rf"|~[0-9a-f]{{{_DIGEST_LENGTH}}}$",  # could be another id's safe spelling
    re.IGNORECASE,
)
_INVISIBLE = {"Cc", "Cf", "Cs", "Cn", "Zl", "Zp"}


class LaterFormatError(UsageError):
    """The result is whole, but a later grader wrote it."""


class _Header(msgspec.Struct):
    format: int


def to_json(result: Result) -> bytes:
    data = msgspec.to_builtins(result)
    _make_whole(data, "score", "max_score", "raw_score")
    for adjustment in data["adjustments"]:
        _make_whole(adjustment, "points")
    for exercise in data["exercises"]:
        for scored in (exercise, *exercise["checks"]):
            _make_whole(scored, "score", "max_score")
    return readable_json(data)


def readable_json(data: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(data), indent=2) + b"\n"


def read_result(path: Path) -> Result:
    try:
        data = path.read_bytes()
        found = msgspec.json.decode(data, type=_Header).format
        if found != FORMAT:
            raise (LaterFormatError if found > FORMAT else UsageError)(
                f"{path} is a result in format {found}, and this grader reads format {FORMAT}. "
                "Use the grader that wrote it, or grade again."
            )
        return msgspec.json.decode(data, type=Result)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is damaged, or is not a result ({error}). Grade again.") from error


def file_stem(student: str) -> str:
    """The id itself where every system allows that name; otherwise its readable part and a digest."""
    encoded = student.encode("utf-8", "surrogatepass")
    if (
        len(encoded) <= _STEM_BYTES
        and not _UNSAFE.search(student)
        and _INVISIBLE.isdisjoint(map(unicodedata.category, student))
    ):
        return student
    readable = "_".join(re.findall(r"\w+", student))[:20]
    return f"{readable or '_'}~{hashlib.sha256(encoded).hexdigest()[:_DIGEST_LENGTH]}"


def _make_whole(data: dict[str, Any], *keys: str) -> None:
    for key in keys:
        if isinstance(data[key], float) and data[key].is_integer():
            data[key] = int(data[key])

"""Reads the code of a script or a notebook, in linear time and without Python's parser."""

import re

import msgspec
from msgspec import Struct

from grader.errors import UnreadableError
from grader.intake.text import as_utf8, script_text, unicode_text
from grader.model.release import without_setup
from grader.model.submission import Cell

# Far above any real code, because Colab's script exports carry their pictures as text.
MAX_CODE_CHARACTERS = 5_000_000

# An unclosed string ends with its line or file, so that no text is scanned twice.
STRING_OR_COMMENT = re.compile(
    r'''"""(?:[^"\\]+|\\.?|"(?!""))*(?:"""|\Z)|'''
    r"""'''(?:[^'\\]+|\\.?|'(?!''))*(?:'''|\Z)|"""
    r""""(?:[^"\\\n]+|\\.)*"?|'(?:[^'\\\n]+|\\.)*'?|\#[^\n]*""",
    re.DOTALL,
)

_OTHER_FORMATS = {
    b"%PDF": "a PDF",
    b"PK\x03\x04": "a zip archive or an Office document",
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"{\\rtf": "rich text (RTF)",
    b"Rar!": "a RAR archive",
    b"7z\xbc\xaf": "a 7z archive",
    b"\x1f\x8b": "a gzip archive",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"version https://git-lfs": "a Git LFS pointer",
}
_START = re.compile(rb"\s*(.{0,40})", re.DOTALL)


class EmptyError(UnreadableError):
    """The file holds no code, so no work was lost in it."""


class _Cell(Struct, gc=False):
    cell_type: str
    source: str | list[str] | None = None
    input: str | list[str] | None = None  # nbformat 3


class _Worksheet(Struct):
    cells: list[_Cell] = []


class _Notebook(Struct):
    cells: list[_Cell] | None = None
    worksheets: list[_Worksheet] | None = None  # nbformat 3


_NOTEBOOK = msgspec.json.Decoder(_Notebook)


def read_cells(name: str, data: bytes) -> tuple[Cell, ...]:
    """A script's or notebook's code, with plain line ends. The content says which it is, not the name."""
    saved, data = data, as_utf8(data)
    start = match[1] if (match := _START.match(data)) else b""
    if not start:
        raise EmptyError(f"{name} is empty.")
    for signature, kind in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise UnreadableError(f"{name} is {kind}, not a Python script or notebook.")
    if start.startswith(b"<") and not start.startswith(b"<<<<<<<"):
        raise UnreadableError(f"{name} is a web page (HTML), not a Python script or notebook.")
    if start.startswith(b"{"):
        return _read_notebook(name, data)
    _check_amount(name, len(data))
    text = _read_script(name, saved)
    if ".ipynb" in name.lower() and not re.search(r"(?m)^(?:def|class|import|from) ", text):
        raise UnreadableError(f"{name} is not a notebook: it holds neither JSON nor Python code.")
    return (Cell(None, without_setup(text)),)


def _check_amount(name: str, characters: int) -> None:
    if characters > MAX_CODE_CHARACTERS:
        raise UnreadableError(f"{name} holds more code than the limit of {MAX_CODE_CHARACTERS:,} characters.")


def _plain_line_ends(text: str) -> str:
    # "\r\r\n" is what is left when Windows converts line ends twice.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _read_script(name: str, data: bytes) -> str:
    try:
        text = _plain_line_ends(script_text(data))
    except ValueError as error:
        raise UnreadableError(f"{name} has a coding line that cannot be used: {error}.") from None
    if "\0" in text:
        raise UnreadableError(f"{name} is not plain text: it holds NUL bytes. Save it as UTF-8.")
    # A comment or message in a local code page does no harm. In the code itself we would have to guess.
    if "\ufffd" in text:
        code = STRING_OR_COMMENT.sub(lambda match: "\n" * match[0].count("\n"), text)
        if (at := code.find("\ufffd")) >= 0:
            line = code.count("\n", 0, at) + 1
            raise UnreadableError(
                f"{name} has bytes on line {line} that Python cannot read. Save it as UTF-8 text."
            )
    return text


def _read_notebook(name: str, data: bytes) -> tuple[Cell, ...]:
    try:
        notebook = _decode_notebook(name, data)
    except msgspec.ValidationError as error:
        raise UnreadableError(f"{name} is JSON, but not a notebook: {error}.") from None
    except RecursionError:
        raise UnreadableError(f"{name} is not a notebook: its JSON is nested too deeply.") from None
    if notebook.cells is None and notebook.worksheets is None:
        raise UnreadableError(f"{name} is JSON, but not a notebook: it has no cells.")
    every = notebook.cells or [cell for sheet in notebook.worksheets or () for cell in sheet.cells]
    cells = tuple(
        Cell(number, text)
        for number, cell in enumerate(every, 1)
        if cell.cell_type == "code"
        and (source := cell.source or cell.input)
        and (text := without_setup(_plain_line_ends(source if isinstance(source, str) else "".join(source))))
    )
    if not cells:
        raise EmptyError(f"{name} is an empty notebook: it has no code.")
    _check_amount(name, sum(len(cell.text) for cell in cells))
    return cells


def _decode_notebook(name: str, data: bytes) -> _Notebook:
    try:
        return _NOTEBOOK.decode(data)
    except msgspec.ValidationError:
        raise
    except (msgspec.DecodeError, UnicodeDecodeError):
        import json

    # Jupyter writes and opens more than strict JSON: NaN, and half of an emoji in a cut output.
    text = unicode_text(data)
    try:
        loose = json.loads(text, parse_constant=str, parse_int=str, parse_float=str, strict=False)
    except json.JSONDecodeError as error:
        if "\n<<<<<<< " in text:
            cause = "it holds an unresolved git merge conflict"
        elif error.pos >= len(text.rstrip()) - len("false") or error.msg.startswith("Unterminated"):
            cause = "its JSON is cut off, as when a download or upload did not finish"
        else:
            cause = f"its JSON is invalid at line {error.lineno}"
        raise UnreadableError(f"{name} is a damaged notebook: {cause}.") from None
    return _NOTEBOOK.decode(json.dumps(loose, ensure_ascii=False).encode(errors="replace"))

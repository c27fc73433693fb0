"""Reads the code of a script or a notebook, in linear time and without Python's parser."""

import json
import re
from contextlib import suppress
from itertools import islice

import msgspec
from msgspec import Raw, Struct

from grader.errors import UnreadableError
from grader.intake import limits
from grader.intake.filenames import is_code
from grader.intake.text import as_utf8, script_text
from grader.model.release import without_setup
from grader.model.submission import Cell, CellKind, NotebookCell, Place, Work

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
    source: Raw = Raw(b"null")
    input: Raw = Raw(b"null")  # nbformat 3
    attachments: Raw = Raw(b"null")


class _Worksheet(Struct):
    cells: list[_Cell]


class _Notebook(Struct):
    cells: list[_Cell] | None = None
    worksheets: list[_Worksheet] | None = None  # nbformat 3


_NOTEBOOK = msgspec.json.Decoder(_Notebook)
_LINES = msgspec.json.Decoder(str | list[str] | None)
# What Jupyter writes or opens though strict JSON forbids it, each with a stand-in of the same length.
_LOOSE_JSON = {b"NaN": b"0  ", b"Infinity": b"0       ", b"\\u": b"\\n"}
_DEFINITION = re.compile(r"(?m)^ *(?:def|class) +(\w+) *[(:].{0,200}")
_MOST_IN_TEXT = 50  # definitions in one cell
_MOST_CELLS = 100_000
_PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif")
_LONGEST_TEXT = 200_000
_MOST_PICTURE_BYTES = 4_000_000  # of one cell's attachments
_PRINTABLE_ASCII = bytes(byte if 32 <= byte < 128 else 32 for byte in range(256))
_MARIMO = re.compile(r"^app = marimo\.App\(", re.MULTILINE)
_FENCED_CODE = re.compile(r"(?i)(```+|~~~+) *(?:[{.]*(?:i?py|code-cell).*)?")


def read_cells(name: str, data: bytes) -> tuple[Cell, ...]:
    """A script's or notebook's code, with plain line ends. The content says which it is, not the name."""
    return read_code(name, data)[0]


def read_code(name: str, data: bytes) -> tuple[tuple[Cell, ...], dict[str, Place]]:
    """As `read_cells`, with the last `def` or `class` of each name in a notebook's Markdown and raw cells."""
    code, cells = _read(name, data)
    if not code:
        raise EmptyError(f"{name} is an empty notebook: it has no code.")
    return code, _definitions_in_text(name, cells)


def read_every_cell(name: str, data: bytes) -> tuple[NotebookCell, ...]:
    """A notebook's cells of all kinds. A script is one cell of code."""
    code, cells = _read(name, data)
    texts = {cell.number: cell.text for cell in code}
    if None in texts:
        return (NotebookCell(None, "code", texts[None]),)

    def whole(number: int, cell: _Cell) -> NotebookCell:
        if cell.cell_type == "code":
            return NotebookCell(number, "code", texts.get(number, ""))
        kind: CellKind = "raw" if cell.cell_type == "raw" else "markdown"
        return NotebookCell(number, kind, _text(cell.source)[:_LONGEST_TEXT], _pictures(cell))

    try:
        return tuple(whole(number, cell) for number, cell in enumerate(cells, 1))
    except (ValueError, RecursionError) as error:
        raise UnreadableError(f"{name} is JSON, but not a notebook: {error}.") from None


def _read(name: str, data: bytes) -> tuple[tuple[Cell, ...], list[_Cell]]:
    """A file's code, and all of its cells if it is a notebook."""
    try:
        return _read_notebook(name, data) if _is_json(name, data) else (_read_script(name, data), [])
    except MemoryError:
        raise UnreadableError(f"{name} is too large for the memory that the grader has.") from None


def _is_json(name: str, saved: bytes) -> bool:
    """Raises UnreadableError for a file that begins as neither a notebook nor a script does."""
    start = match[1] if (match := _START.match(as_utf8(saved))) else b""
    if not start:
        raise EmptyError(f"{name} is empty.")
    for signature, kind in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise UnreadableError(f"{name} is {kind}, not a Python script or notebook.")
    if start.startswith(b"<") and not start.startswith(b"<<<<<<<"):
        raise UnreadableError(f"{name} is a web page (HTML), not a Python script or notebook.")
    return start.startswith(b"{")


def _read_script(name: str, saved: bytes) -> tuple[Cell]:
    _check_amount(name, len(as_utf8(saved)))
    text = _script_text(name, saved)
    if ".ipynb" in name.lower() and not re.search(r"(?m)^(?:def|class|import|from) ", text):
        raise UnreadableError(f"{name} is not a notebook: it holds neither JSON nor Python code.")
    if "marimo.App(" in text and _MARIMO.search(text):
        raise UnreadableError(
            f"{name} is a marimo notebook, whose functions are hidden inside its cells. "
            "Turn it into a script with `marimo export script`."
        )
    if not is_code(name) and re.search(r"(?m)^ *(?:```|~~~)", text):
        text = _fenced_code(text)
    return (Cell(None, without_setup(text)),)


def _fenced_code(markdown: str) -> str:
    """The Python blocks of a Markdown, Quarto or MyST file. Other lines stay, as blank ones."""
    lines, fence, python, indent = [], "", False, 0
    for line in markdown.split("\n"):
        mark = line.strip()
        if fence and not (mark.startswith(fence) and not mark.strip(fence[0])):
            lines.append(line.removeprefix(" " * indent) if python else "")
            continue
        opening = None if fence else re.match(r"```+|~~~+", mark)
        fence, python = opening[0] if opening else "", _FENCED_CODE.fullmatch(mark) is not None
        indent = len(line) - len(line.lstrip(" "))
        lines.append("")
    return "\n".join(lines)


def without_strings(code: str) -> str:
    """The code without its strings and comments, and with every line in its place."""
    return STRING_OR_COMMENT.sub(lambda match: "\n" * match[0].count("\n"), code)


def _check_amount(name: str, characters: int) -> None:
    if characters > MAX_CODE_CHARACTERS:
        raise UnreadableError(f"{name} holds more code than the limit of {MAX_CODE_CHARACTERS:,} characters.")


def _plain_line_ends(text: str) -> str:
    # "\r\r\n" is what is left when Windows converts line ends twice.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _script_text(name: str, data: bytes) -> str:
    try:
        text = _plain_line_ends(script_text(data))
    except ValueError as error:
        raise UnreadableError(f"{name} has a coding line that cannot be used: {error}.") from None
    if "\0" in text:
        raise UnreadableError(f"{name} is not plain text: it holds NUL bytes. Save it as UTF-8.")
    # A comment or message in a local code page does no harm. In the code itself we would have to guess.
    if "\ufffd" in text:
        code = without_strings(text)
        if (at := code.find("\ufffd")) >= 0:
            line = code.count("\n", 0, at) + 1
            raise UnreadableError(
                f"{name} has bytes on line {line} that Python cannot read. Save it as UTF-8 text."
            )
    return text


def _read_notebook(name: str, saved: bytes) -> tuple[tuple[Cell, ...], list[_Cell]]:
    """Outputs are skipped and never built, so a notebook takes at most twice its size in memory."""
    data = as_utf8(saved)
    if data.count(b'"cell') > _MOST_CELLS:
        raise UnreadableError(f"{name} has more cells than the limit of {_MOST_CELLS:,}.")
    try:
        notebook = _decode_notebook(name, data)
        if notebook.cells is None and notebook.worksheets is None:
            raise UnreadableError(f"{name} is JSON, but not a notebook: it has no cells.")
        every = notebook.cells or [cell for sheet in notebook.worksheets or () for cell in sheet.cells]
        code = {number: cell for number, cell in enumerate(every, 1) if cell.cell_type == "code"}
        # JSON writes a character in up to six bytes.
        _check_amount(name, sum(len(cell.source) + len(cell.input) for cell in code.values()) // 6)
        texts = {number: _text(cell.source) or _text(cell.input) for number, cell in code.items()}
    except (msgspec.ValidationError, ValueError) as error:
        raise UnreadableError(f"{name} is JSON, but not a notebook: {error}.") from None
    except RecursionError:
        raise UnreadableError(f"{name} is not a notebook: its JSON is nested too deeply.") from None
    _check_amount(name, sum(map(len, texts.values())))
    return tuple(Cell(number, text) for number, text in texts.items() if text), every


def _pictures(cell: _Cell) -> tuple[str, ...]:
    if not len("null") < len(cell.attachments) <= _MOST_PICTURE_BYTES:
        return ()
    attached = msgspec.json.decode(cell.attachments, type=dict[str, dict[str, object]])
    return tuple(
        f"data:{kind};base64,{re.sub(r'[^A-Za-z0-9+/=]', '', str(content))}"
        for forms in attached.values()
        for kind, content in forms.items()
        if kind in _PICTURE_TYPES
    )


def _definitions_in_text(name: str, cells: list[_Cell]) -> dict[str, Place]:
    found = {}
    with suppress(ValueError, RecursionError):
        for number, cell in enumerate(cells, 1):
            if cell.cell_type != "code" and len(cell.source) < MAX_CODE_CHARACTERS:
                text = _text(cell.source) if re.search(rb"def |class ", cell.source) else ""
                for match in islice(_DEFINITION.finditer(text), _MOST_IN_TEXT):
                    line = text.count("\n", 0, match.start()) + 1
                    found[match[1]] = Place(name, line, number, match[0].strip())
    return found


def _text(source: Raw) -> str:
    try:
        lines = _LINES.decode(source)
    except ValueError:  # not strict JSON
        loose = json.loads(str(source, "utf-8", "replace"), strict=False)
        lines = msgspec.convert(loose, _LINES.type)
    return without_setup(_plain_line_ends("".join(lines or "").encode(errors="replace").decode()))


def _decode_notebook(name: str, data: bytes) -> _Notebook:
    try:
        return _NOTEBOOK.decode(data)
    except msgspec.ValidationError:
        raise
    except (msgspec.DecodeError, UnicodeDecodeError):
        pass
    # Jupyter writes and opens more than strict JSON: NaN, and half of an emoji in a cut output. So the
    # cells are found in a strict copy of the same length. Their sources are views of that copy, and show
    # the true text once the original is written over it.
    strict = bytearray(data)
    for start in range(0, len(strict), limits.MB):  # in parts that overlap, since each step makes a copy
        part = strict[start : start + limits.MB + len(b"Infinity")].translate(_PRINTABLE_ASCII)
        for loose, stand_in in _LOOSE_JSON.items():
            part = part.replace(loose, stand_in)
        strict[start : start + len(part)] = part
    try:
        notebook = _NOTEBOOK.decode(strict)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError as error:
        if b"\n<<<<<<< " in data:
            cause = "it holds an unresolved git merge conflict"
        elif position := re.search(r"byte (\d+)", str(error)):
            line = data.count(b"\n", 0, int(position[1])) + 1
            cause = f"its JSON is invalid at line {line}"
        else:
            cause = "its JSON is cut off, as when a download or upload did not finish"
        raise UnreadableError(f"{name} is a damaged notebook: {cause}.") from None
    memoryview(strict)[:] = data
    return notebook


def line_in(work: Work, place: Place) -> Place | None:
    """The place with its text from the work itself, or None if the work has no such line.

    Text that comes from a student's process could hold anything that the process has seen.
    """
    cells = work.cells if place.file == work.file else ()
    cells = cells or (Cell(None, module_text(work, place.file)),)
    lines = next((cell.text.split("\n") for cell in cells if cell.text and cell.number == place.cell), [])
    if not 0 < place.line <= len(lines):
        return None
    return Place(place.file, place.line, place.cell, lines[place.line - 1].strip()[:300])


def module_text(work: Work, path: str) -> str:
    """The code of one of the student's other scripts, or "" if there is none that can be read."""
    try:
        return read_cells(path, work.beside[path])[0].text if path in work.beside else ""
    except UnreadableError:
        return ""

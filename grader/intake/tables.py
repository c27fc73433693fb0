"""Reads a CSV file as people and spreadsheets save it, and changes single cells of it."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from grader.errors import UsageError
from grader.intake import limits
from grader.intake.filenames import fold
from grader.intake.text import likely_encodings

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50
_LARGEST = 100 * limits.MB
_NUMBER = re.compile(r"[-+]?(?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d\d?)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class TableRow(Struct, frozen=True):
    """One row of a table. A cell that it lacks reads as empty."""

    line: int  # from 1
    start: int  # where it begins in the sheet's text
    cells: tuple[str, ...]  # trimmed, and without the empty ones at the end

    def __getitem__(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    @property
    def titles(self) -> list[str]:
        """The cells of a header, each as `heading` spells it."""
        return [heading(cell) for cell in self.cells]

    def columns(self, titles: str) -> list[int]:
        """Where a header has these titles, in their order. They are separated by spaces."""
        own = self.titles
        return [own.index(title) for title in map(heading, titles.split()) if title in own]

    def column(self, titles: str) -> int | None:
        """Where a header has the first of these titles that it has."""
        return next(iter(self.columns(titles)), None)


class Sheet(Struct, frozen=True):
    """A table, with all that is needed to write it back as it was saved."""

    path: Path
    text: str
    encoding: str
    separator: str
    header: TableRow
    rows: tuple[TableRow, ...]  # below the header, without empty ones

    def error(self, row: TableRow, message: str) -> UsageError:
        return UsageError(f"{self.path}, line {row.line}: {message}")

    @contextmanager
    def blaming(self, row: TableRow) -> Iterator[None]:
        """Puts the file and the line before the message of any UsageError."""
        try:
            yield
        except UsageError as error:
            raise self.error(row, str(error)) from None

    def require_aligned(self) -> None:
        width, advice = len(self._fields(self.header)), f"Quote any value that holds {self.separator!r}."
        for row in self.rows:
            if len(row.cells) > width:
                raise self.error(row, f"there are more cells than headings. {advice}")

    def edited(self, column: int, values: Mapping[TableRow, str]) -> bytes:
        """The file with new values in one column, and every other byte as it was."""
        pieces, done = [], 0
        for row in sorted(values, key=lambda row: row.start):
            fields = self._fields(row)
            lacking = max(0, column + 1 - len(fields))
            start, end = (fields[-1].end(),) * 2 if lacking else fields[column].span()
            quoted = self.separator in values[row] or self.text.startswith('"', start)
            pieces += [self.text[done:start], self.separator * lacking]
            pieces.append(f'"{values[row]}"' if quoted else values[row])
            done = end
        return "".join([*pieces, self.text[done:]]).encode(self.encoding)

    def _fields(self, row: TableRow) -> list[re.Match[str]]:
        """Where each cell is written, which the csv module does not tell."""
        field = re.compile(rf'(?: *"(?:[^"]|"")*+")?[^{re.escape(self.separator)}\r\n]*')
        found: list[re.Match[str]] = []
        position = row.start
        while match := field.match(self.text, position):
            found.append(match)
            if not self.text.startswith(self.separator, match.end()):
                break
            position = match.end() + 1
        return found


def heading(cell: str) -> str:
    """A column's title without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", fold(cell))


def number(cell: str) -> float | None:
    """The number, with a decimal point or comma. None if it is not one, or could be two, as 1,250 could."""
    text = re.sub(r"^'?([-+]?)\s*", r"\1", fold(cell).replace("−", "-").replace("–", "-"))
    if not _NUMBER.fullmatch(text) or _THOUSANDS.fullmatch(text):
        return None
    return float(text.replace(",", "."))


def read_points(cell: str) -> float:
    if (points := number(cell.strip())) is None:
        raise UsageError(f"{cell[:40]!r} is not a clear number of points. Write it as 2.5 or -1.")
    return round(points, 6)


def read_sheet_with(path: Path, titles: str) -> Sheet:
    """The table in a file, whose header must have all of these titles."""
    *others, last = wanted = titles.split()
    return read_sheet(
        path,
        lambda row: len(row.columns(titles)) == len(wanted),
        f"the columns {', '.join(others)} and {last}",
    )


def read_sheet(
    path: Path, recognise: Callable[[TableRow], int], expected: str, *, may_guess: bool = False
) -> Sheet:
    """The table in a file. Its header is the first row in which `recognise` counts the most known columns.

    `expected` says what the header should hold. A file with no text at all gives no rows. One whose encoding
    is ambiguous is refused, unless `may_guess`.
    """
    text, encoding = _read_text(path, may_guess)
    best, separator, header = 0, ",", TableRow(0, 0, ())
    for candidate in _SEPARATORS:
        with suppress(csv.Error):
            for row in islice(_rows(text, candidate, 0, 1), _TITLE_ROWS):
                if (known := recognise(row)) > best:
                    best, separator, header = known, candidate, row
    if not best:
        if "\0" in text:
            raise _not_text(path)
        if text.strip(f"\ufeff \r\n{_SEPARATORS}"):
            raise UsageError(f"{path} has no header row with {expected}.")
        return Sheet(path, text, encoding, separator, header, ())
    rows = [header]
    try:
        for row in _rows(text, separator, header.start, header.line):
            rows.append(row)
    except csv.Error as error:
        raise UsageError(f"{path}: a quotation mark after line {rows[-1].line} is not paired.") from error
    return Sheet(path, text, encoding, separator, header, tuple(r for r in rows if r.cells != header.cells))


def _read_text(path: Path, may_guess: bool) -> tuple[str, str]:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST + 1)
    except OSError as error:
        raise UsageError(f"{path} could not be read: {error.strerror}.") from error
    if len(content) > _LARGEST:
        raise UsageError(f"{path} is past the limit of {_LARGEST // limits.MB} MB.")
    encodings = likely_encodings(content, "table")
    if not encodings:
        raise _not_text(path)
    texts = [content.decode(encoding) for encoding in encodings]
    if len(texts) > 1 and not may_guess:
        raise _unclear_encoding(path, *texts)
    return texts[0], encodings[0]


def _unclear_encoding(path: Path, one: str, other: str) -> UsageError:
    cells = zip(*(re.split(r'[,;\t|"\r\n]', text) for text in (one, other)), strict=False)
    first, second = next(pair for pair in cells if pair[0] != pair[1])
    return UsageError(
        f"{path} is not in UTF-8, and its encoding is ambiguous: "
        f"it may say {first[:60]!r} or {second[:60]!r}. In a spreadsheet program, save it as CSV UTF-8."
    )


def _not_text(path: Path) -> UsageError:
    return UsageError(f"{path} is not CSV text. In a spreadsheet program, save it as CSV UTF-8.")


def _rows(text: str, separator: str, start: int, first_line: int) -> Iterator[TableRow]:
    stream = io.StringIO(text, newline="")
    start = stream.seek(start or int(text.startswith("\ufeff")))
    reader = csv.reader(iter(stream.readline, ""), delimiter=separator, skipinitialspace=True)
    line = first_line
    for raw in reader:
        if first_line + reader.line_num > line + 1:  # a stray quotation mark would swallow the rows below it
            next(csv.reader([text[start : stream.tell()]], reader.dialect, strict=True))
        cells = [cell.replace("\xa0", " ").strip().strip("\0\ufeff\u200b\x1a") for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield TableRow(line, start, tuple(cells))
        line, start = first_line + reader.line_num, stream.tell()

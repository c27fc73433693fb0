"""Finds the text of any of a course's solutions in files that students get."""

import io
import json
import re
import tokenize
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from grader.authoring.stubs import read_source, solution_regions
from grader.errors import UsageError
from grader.model.assignment import FILE_NAME, Manifest, read_stored
from grader.model.author_files import blaming
from grader.model.course import Folders
from grader.model.declarations import Declarations
from grader.model.names import names_in
from grader.model.reference import read_package

# In words and signs. Anything shorter, such as `m = len(y)`, turns up in other code by chance.
_SHORTEST_PASSAGE = 14
_SHORTEST_WHOLE_SOLUTION = 6

_WORD = re.compile(r"\w+|[^\w\s#]")
_RESULT = re.compile(r"^(return|[\w ,]+ =) ")


def find_leaks(course: Path, files: Mapping[str, bytes]) -> list[str]:
    """A sentence for each file and solution in it. Spacing, notebooks and zips hide nothing."""
    texts = {name: f" {_spelled(text)} " for path, data in files.items() for name, text in _texts(path, data)}
    leaks = []
    for hidden in sorted(course.glob("solutions/*/")):
        folders = Folders.of(course, hidden.name)
        for source in folders.notebooks:
            # What the author has typed into a stub, as a hint or as next week's given code, is no accident.
            stubs = " ".join(text for name, text in texts.items() if Path(name).name == FILE_NAME)
            passages = [(cell, text) for cell, text in _notebook_passages(source) if f" {text} " not in stubs]
            for name, text in texts.items():
                if cells := [cell for cell, passage in passages if f" {passage} " in text]:
                    shown = source.relative_to(folders.course).as_posix()
                    leaks.append(f"{name} holds a solution or a hidden test from {shown}, cell {cells[0]}.")
        for source, exercises in _references(folders).items():
            passages = sorted(_passages(source, exercises))
            for name, text in texts.items():
                if lines := [line for line, passage in passages if f" {passage} " in text]:
                    shown = source.relative_to(folders.course).as_posix()
                    leaks.append(f"{name} holds solution text from {shown}, line {lines[0]}.")
    return leaks


def _spelled(text: str) -> str:
    return " ".join(_WORD.findall(text))


def _texts(name: str, data: bytes) -> Iterator[tuple[str, str]]:
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for member in archive.namelist():
                yield from _texts(f"{name}/{member}", archive.read(member))
        return
    text = data.decode(json.detect_encoding(data), "replace")
    if name.lower().endswith((".ipynb", ".json")):
        with suppress(ValueError):
            text = "\n".join(_strings(json.loads(text)))
    yield name, text


def _strings(tree: object) -> Iterator[str]:
    if isinstance(tree, str):
        yield tree
    elif isinstance(tree, list | dict):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from _strings(item)


def _references(folders: Folders) -> dict[Path, list[str]]:
    """Each file of an assignment's reference, with the exercises in it."""
    exercises = _exercises(folders)
    files = {
        folders.hidden / path: names_in(path, exercises) for path in read_package(folders.hidden, exercises)
    }
    has_script = folders.reference.is_file() and not folders.notebooks
    return ({folders.reference: names_in("", exercises)} if has_script else {}) | files


def _notebook_passages(path: Path) -> Iterator[tuple[int, str]]:
    """Each long line that the stub of a source notebook lacks, and each such cell, with its cell's number."""
    from grader.authoring.notebooks.source import read_source as read_notebook

    with suppress(UsageError):  # its own build says what is wrong with it
        source = read_notebook(path)
        texts = [(cell.raw.number, cell.solution or "", cell.stub or "") for cell in source.cells]
        texts += [(test.cell, test.code, test.public or "") for one in source.questions for test in one.tests]
        for number, whole, released in texts:
            lines = [line for line in whole.split("\n") if line.strip() and line not in released]
            passages = [*(_spelled(line.partition("#")[0]) for line in lines), _spelled("\n".join(lines))]
            yield from ((number, text) for text in passages if len(text.split()) >= _SHORTEST_PASSAGE)


def _passages(path: Path, exercises: list[str]) -> Iterator[tuple[int, str]]:
    """Each stretch of a solution that would give it away, with its line."""
    with blaming(otherwise=str(path)):
        source = read_source(path)
        compile(source, path, "exec", dont_inherit=True)
    statements = list(_statements(source))
    for region in solution_regions(path, exercises):
        own = [(line, text) for line, text in statements if line - 1 in region]
        passages = [(line, _RESULT.sub("", text)) for line, text in own]
        passages += [(line, f"{first} {second}") for (line, first), (_, second) in pairwise(own)]
        yield from ((line, text) for line, text in passages if len(text.split()) >= _SHORTEST_PASSAGE)
        whole = " ".join(text for _, text in own)
        if len(whole.split()) >= _SHORTEST_WHOLE_SOLUTION:
            yield own[0][0], whole


def _exercises(folders: Folders) -> list[str]:
    with suppress(UsageError):
        return [spec.name for spec in folders.require_built().exercises]
    with suppress(UsageError):
        return list(Declarations(folders.checks).exercises) if folders.checks.is_file() else []
    with suppress(UsageError):
        return [spec.name for spec in read_stored(folders.manifest, Manifest).exercises]
    return []  # an assignment that was only begun: its markers still count


def _statements(source: str) -> Iterator[tuple[int, str]]:
    """Each logical line, but for comments, imports and docstrings."""
    tokens: list[tokenize.TokenInfo] = []
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.NEWLINE:
            if tokens and tokens[0].type != tokenize.STRING and tokens[0].string not in ("import", "from"):
                yield tokens[0].start[0], _spelled(" ".join(one.string for one in tokens))
            tokens = []
        elif token.type != tokenize.COMMENT and token.string.strip():
            tokens.append(token)

"""Chooses which of a student's files to grade, and which others its code may need.

A file has "worked" an exercise if it defines it with a body other than the stub's. docs/loading.md gives
the rules. All of this goes by the text alone, because it runs outside the sandbox.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from posixpath import basename, dirname, splitext

from grader.errors import UnreadableError
from grader.intake.filenames import is_document, is_packed, some_of
from grader.intake.sources import STRING_OR_COMMENT, EmptyError, read_code, without_strings
from grader.intake.text import as_utf8
from grader.model.submission import Cell, Flag, Place, Work

_CODE_NAME = re.compile(r"\.(?:py|ipynb)(?![a-z])(?!.*\.(?:pdf|html?|bak|orig|swp)$)(?!.*~$)", re.I)
_BACKUP_NAME = re.compile(r"\.(?:bak|orig|swp)$|~$", re.I)
_RELEASED_NAME = re.compile(r"(?:checks|plots|conftest|__init__|test_.*)\.py")
# The handout and the manifest show the exercises, and the reports of `check` quote the student's code.
_GRADERS_OWN_NAME = re.compile(r"(?i:readme\.md)|(?:assignment|release|result)\.json|report\.\w+ml")
_CONFLICT_MARKER = re.compile(r"^(?:<{7}|>{7})(?: |$)", re.MULTILINE)
_COPY_NUMBER = re.compile(r"(?: ?\(|-copy)(\d{1,4})\)?$")
_DEFINITION = re.compile(r" *(?:def|class)[ \t]+(\w+)|(\w+)[ \t]*=(?!=)")
_IMPORT = re.compile(
    r"(?m)(?:^|[;:])[ \t]*(?:from|import|%run)[ \t](?:[^\n;(\\]|\\\n)*(?:\([^()]*\))?"
    r"|(?:import_module|__import__|run_line_magic)\([^()]*"
)
_BUILT_EXTENSION = re.compile(r"""[}*"']\.(\w+)""")  # as in f"{part}.csv" and "*.csv"
_WORD = re.compile(r"\w+")
_UNWORKED = {"", "pass", "...", "raise NotImplementedError", "raise NotImplementedError()"}
_MOST_NAMED = 5


class CodeFile:
    """A readable script or notebook."""

    def __init__(self, path: str, cells: tuple[Cell, ...], in_text: dict[str, Place] | None = None) -> None:
        self.path, self.cells, self.in_text = path, cells, in_text or {}
        self.stem = _stem(path)

    @classmethod
    def read(cls, path: str, data: bytes) -> "CodeFile":
        return cls(path, *read_code(path, data))

    @cached_property
    def code(self) -> str:
        """Its text without comments and docstrings. A line that defines nothing stands between cells."""
        return "\n;\n".join(STRING_OR_COMMENT.sub(_without_prose, cell.text) for cell in self.cells)

    @cached_property
    def imported(self) -> set[str]:
        """The words of its import lines: modules and the names taken from them."""
        return set(re.findall(r"\w+|\*", " ".join(_IMPORT.findall(self.code))))

    @cached_property
    def definitions(self) -> dict[str, list[str]]:
        """The last definition of each name, without comments, docstrings and blank lines."""
        found: dict[str, list[str]] = {}
        lines: list[str] | None = None
        depth = 0
        for line in filter(None, map(str.rstrip, self.code.expandtabs(4).split("\n"))):
            indent = len(line) - len(line.lstrip())
            if line[indent:] == "r":  # all that is left of a raw docstring
                continue
            if lines is not None and (indent > depth or line[indent] in ")]}"):
                lines.append(line[min(depth, indent) :])
            elif match := _DEFINITION.match(line):
                depth = indent
                lines = found[match[1] or match[2]] = [line[depth:]]
            else:
                lines = None
        return found

    def worked(self, exercises: Sequence[str], stub: "CodeFile") -> set[str]:
        released = _RELEASED_NAME.fullmatch(basename(self.path))
        return {
            name
            for name in exercises
            if (lines := self.definitions.get(name))
            and not (released and lines[0].startswith(name))
            and _body(lines) not in {*_UNWORKED, _body(stub.definitions.get(name, []))}
        }

    def graded_code(self, exercises: Iterable[str], stub: "CodeFile") -> dict[str, list[str]]:
        """The exercises' definitions, and those that they use."""
        definitions = stub.definitions | self.definitions
        code: dict[str, list[str]] = {}
        names = list(exercises)
        while names:
            name = names.pop()
            if name not in code and (lines := definitions.get(name)):
                code[name] = lines
                targets = " ".join(line.partition("=")[0] for line in lines if "=" in line)
                signature = " ".join(lines[: _body_start(lines)])
                names += _words(" ".join(lines)) - _words(f"{signature} {targets}")
        return code

    def conflict_marker(self) -> Place | None:
        """The first line that git wrote to mark a merge conflict. One within a string does no harm."""
        for cell in self.cells:
            if "<<<<<<<" in cell.text or ">>>>>>>" in cell.text:
                code = without_strings(cell.text)
                if marker := _CONFLICT_MARKER.search(code):
                    return Place(self.path, code.count("\n", 0, marker.start()) + 1, cell.number)
        return None

    def resembles(self, exercises: Sequence[str], stub: "CodeFile") -> bool:
        """Whether it defines a misspelt exercise."""
        from difflib import get_close_matches

        known = {*exercises, *stub.definitions}
        names = [name[:100] for name in self.definitions if name not in known][:200]
        return any(get_close_matches(exercise, names, 1, 0.8) for exercise in exercises)


def with_helpers(path: str, files: Mapping[str, bytes]) -> Work:
    """The work in a file that has been chosen already."""
    return _work(CodeFile.read(path, files[path]), [], files, [])


def choose_script(
    files: Mapping[str, bytes], *, assignment: str, exercises: Sequence[str], stub: str
) -> tuple[Work, list[str]]:
    """The work, and its rivals: the other files that hold different work on an exercise."""
    blank = _read_stub(stub)
    if len(files) > 1:
        files = {path: files[path] for path in sorted(files, key=splitext) if "/." not in f"/{path}"}
    readable, damaged = _read_candidates(files, exercises)
    if not readable:
        raise UnreadableError(" ".join(map(str, list(damaged.values())[:_MOST_NAMED])) or _no_code(files))
    readable.sort(key=lambda file: _preference(file, assignment))
    worked = {file: names for file in readable if (names := file.worked(exercises, blank))}
    flags, rivals = [], []
    if worked:
        chosen = _most_complete(worked)
        rivals = [
            file.path
            for file, names in worked.items()
            if file is not chosen
            and not _imports(chosen, file)
            and file.graded_code(names, blank) != chosen.graded_code(names, blank)
        ]
        if rivals:
            flags.append(rivals_flag(chosen.path, rivals))
        unfinished = len(worked[chosen]) < len(exercises)
        doubts = [
            str(error)
            for path, error in damaged.items()
            if _mentions(files[path], exercises)
            or (not isinstance(error, EmptyError) and (unfinished or _stem(path) in chosen.imported))
        ]
        unopened = [path for path in files if unfinished and is_packed(path) and path not in damaged]
    else:
        own = [file for file in readable if not _RELEASED_NAME.fullmatch(basename(file.path))] or readable
        chosen = min(
            own,
            key=lambda file: (
                not file.resembles(exercises, blank),
                file.definitions.keys().isdisjoint(exercises),
            ),
        )
        doubts = [*map(str, damaged.values())]
        unopened = [path for path in files if is_document(path) and not _is_graders_own(path)]
    doubts += [f"{path} is not a script or notebook." for path in unopened]
    if doubts:
        flags.append(elsewhere_flag(chosen.path, doubts))
    elif not worked and chosen.definitions.keys() & exercises and not chosen.conflict_marker():
        message = f"The exercises in {chosen.path} are as they were handed out. Was the work saved in it?"
        flags.append(Flag("untouched", message))
    return _work(chosen, readable, files, flags), rivals


def _work(
    chosen: CodeFile, readable: Sequence[CodeFile], files: Mapping[str, bytes], flags: list[Flag]
) -> Work:
    used = _with_modules(chosen, readable, files)
    flags += conflict_flags(used)
    return Work(chosen.path, chosen.cells, _beside(used, files), tuple(flags), in_text=chosen.in_text)


def rivals_flag(chosen: str, rivals: Sequence[str]) -> Flag:
    return Flag(
        "several_candidates", f"{chosen} was graded, but there is different work in {some_of(rivals)}."
    )


def elsewhere_flag(chosen: str, doubts: Sequence[str]) -> Flag:
    """`doubts` say what is wrong with each of the other files."""
    message = f"{chosen} was graded, but the work may be in another file."
    return Flag("unreadable", " ".join([message, *doubts[:_MOST_NAMED]]))


def conflict_flags(used: Sequence[CodeFile]) -> list[Flag]:
    return [
        Flag("unreadable", f"{place} is a git conflict marker: the file holds two versions of some code.")
        for file in used
        if (place := file.conflict_marker())
    ][:_MOST_NAMED]


@lru_cache(maxsize=4)
def _read_stub(stub: str) -> CodeFile:
    return CodeFile("", (Cell(None, stub),))


def _read_candidates(
    files: Mapping[str, bytes], exercises: Sequence[str]
) -> tuple[list[CodeFile], dict[str, UnreadableError]]:
    """The files that may hold the work: those that can be read, and what is wrong with the others."""
    readable, damaged = [], {}
    signatures = [f"def {name}(" for name in exercises]
    for path, data in files.items():
        name = basename(path)
        named_as_code = _CODE_NAME.search(name) and not _RELEASED_NAME.fullmatch(name)
        # Under any other name, only the content can show that a file is code.
        passed_over = is_document(name) or _BACKUP_NAME.search(name) or _is_graders_own(path)
        if not (named_as_code or len(files) == 1 or (not passed_over and _mentions(data, signatures))):
            continue
        try:
            file = CodeFile.read(path, data)
        except UnreadableError as error:
            if named_as_code or len(files) == 1 or not name.endswith((".json", ".xml")):  # as `check` writes
                damaged[path] = error
            continue
        if _CODE_NAME.search(name) or not file.definitions.keys().isdisjoint(exercises):
            readable.append(file)
    return readable, damaged


def _is_graders_own(path: str) -> bool:
    return _GRADERS_OWN_NAME.fullmatch(basename(path)) is not None


def _stem(path: str) -> str:
    return basename(path).partition(".")[0]


def _preference(file: CodeFile, assignment: str) -> tuple[bool, bool, int, int, bool]:
    stem = file.stem.lower()
    copy = _COPY_NUMBER.search(stem)
    return (
        not _CODE_NAME.search(file.path),
        (stem[: copy.start()] if copy else stem) != assignment.lower(),
        file.path.count("/"),
        -int(copy[1]) if copy else 0,
        file.cells[0].number is None,
    )


def _imports(file: CodeFile, other: CodeFile) -> bool:
    # A notebook's export has its name, and a mention of that name is no import.
    return other.stem != file.stem and other.stem in file.imported


def _most_complete(worked: Mapping[CodeFile, set[str]]) -> CodeFile:
    """The first file to offer the most exercises, imported ones too. A helper yields to its importer."""
    if len(worked) == 1:
        return next(iter(worked))
    by_stem = {file.stem: file for file in worked}
    offered = {file: set(names) for file, names in worked.items()}
    helpers = set()
    for file in worked:
        for other in (by_stem[word] for word in file.imported if word in by_stem and word != file.stem):
            helpers.add(other)
            offered[file] |= worked[other] if "*" in file.imported else worked[other] & file.imported
    return min(worked, key=lambda file: (-len(offered[file]), file in helpers))


def _with_modules(
    chosen: CodeFile, readable: Sequence[CodeFile], files: Mapping[str, bytes]
) -> list[CodeFile]:
    """The chosen file, and then the student's modules that it imports, directly or not."""
    modules: dict[str, list[str]] = {}
    for path in files:
        twin = path.endswith(".ipynb") and path.removesuffix("ipynb") + "py" in files
        if path != chosen.path and path.endswith((".py", ".ipynb")) and not twin:
            stem = _stem(path)
            modules.setdefault(basename(dirname(path)) if stem == "__init__" else stem, []).append(path)
    known = {file.path: file for file in readable}
    used = [chosen]
    for file in used if modules else ():
        for path in [path for word in sorted(file.imported) for path in modules.pop(word, ())]:
            used.append(known.get(path) or _read_module(path, files[path]))
    return used


def _read_module(path: str, data: bytes) -> CodeFile:
    try:
        return CodeFile.read(path, data)
    except UnreadableError:
        return CodeFile(path, ())  # the loader says why, when it is imported


def _beside(used: Sequence[CodeFile], files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The modules that the first of `used` imports, and the data files that any of them names."""
    if len(files) == 1:
        return {}
    chosen, needed = used[0], [file.path for file in used[1:]]
    folder = chosen.path.removesuffix(basename(chosen.path))
    needed += [path for path in named_data(used, files, folder) if path != chosen.path]
    # A module from outside the folder keeps its own path, unless that would clash with one inside.
    inside = {path.removeprefix(folder): files[path] for path in needed if path.startswith(folder)}
    taken = {path.partition("/")[0] for path in inside}
    return inside | {
        path: files[path]
        for path in needed
        if not path.startswith(folder) and path.partition("/")[0] not in taken
    }


def named_data(used: Sequence[CodeFile], paths: Iterable[str], folder: str = "") -> list[str]:
    """The files below `folder` that a string in this code names, by file name, folder or extension."""
    literals = " ".join(text for file in used for text in STRING_OR_COMMENT.findall(file.code))
    named, extensions = _words(literals), set(_BUILT_EXTENSION.findall(literals))
    folders = {text.strip("./") for text in re.findall(r"""["']([\w./-]+)["']""", literals)} - {""}
    found = []
    for path in paths:
        if path.startswith(folder) and not path.lower().endswith(".ipynb"):
            parent, _, name = path.removeprefix(folder).rpartition("/")
            if _words(name) <= named or name.rpartition(".")[2] in extensions or parent in folders:
                found.append(path)
    return found


def _without_prose(match: re.Match[str]) -> str:
    return "" if match[0].startswith(("#", '"""', "'''")) else match[0]


def _body_start(lines: Sequence[str]) -> int:
    return next((at + 1 for at, line in enumerate(lines) if line.endswith(":")), 0)


def _body(lines: Sequence[str]) -> str:
    """What follows a definition's signature, or the whole of an assignment."""
    return "\n".join(map(str.strip, lines[_body_start(lines) :]))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text))


def _mentions(data: bytes, phrases: Iterable[str]) -> bool:
    text = as_utf8(data)
    return any(phrase.encode() in text for phrase in phrases)


def _no_code(files: Mapping[str, bytes]) -> str:
    found = f", only {some_of(files)}" if files else ""
    return f"There is no Python script or notebook with the exercises{found}."

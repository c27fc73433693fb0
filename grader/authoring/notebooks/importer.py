"""`grader new NAME --from NOTEBOOK`: brings source notebooks and their files into a course."""

import math
import re
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from grader.authoring.build import Build, apply, plan
from grader.authoring.notebooks import nbgrader, needs
from grader.authoring.notebooks.recording import grading_launcher
from grader.authoring.notebooks.source import NotASourceError, Source, read_source
from grader.errors import UsageError
from grader.grading.assignment import Assignment
from grader.grading.grader import with_grader
from grader.model.course import Folders
from grader.model.declarations import Settings
from grader.model.release import stays_inside
from grader.model.result import Result
from grader.reports.text import counted, out_of, points

_TOKEN = re.compile(rb"""(\btoken *: *)(?:\\"[^"\\]*\\"|"[^"\n]*"|[^\s"\\,}]+)""")
_OUTSIDE = re.compile(r"""["']((?:\.\./|https?://|/(?:home|Users|srv|data|content)/)[^"'\s]+)["']""")
_MOST_NAMED = 8
_HEADROOM = 10  # a student's code may be this much slower than the reference
_CHECKS = '''"""The settings of {name}. Its questions and tests are in solutions/{name}/.

To compare a variable with the reference's, add a line such as `variable("mean_age", points=2)`.
"""

from grader import assignment, exercise, variable

assignment({arguments})
'''


class Imported(Struct, frozen=True):
    build: Build
    sources: list[Source]
    left_out: list[str]
    reference: Result  # what `grade` gives the instructor's own notebooks
    stub: Result

    @property
    def has_full_marks(self) -> bool:
        return all(one.score >= one.max_score for one in self.reference.exercises if one.status != "unmarked")


def _source_paths(given: Sequence[Path]) -> list[Path]:
    """The notebooks that were named, with those in any folder that was."""
    paths = [found for path in given for found in (sorted(path.glob("*.ipynb")) if path.is_dir() else [path])]
    if not paths:
        raise UsageError(f"There is no notebook in {given[0]}.")
    if len({path.name for path in paths}) < len(paths):
        raise UsageError("Two of those notebooks have the same name.")
    return paths


def import_notebooks(folders: Folders, given: Sequence[Path]) -> Imported:
    """Fill the two folders, which do not exist yet. The caller removes them if this raises."""
    paths, sources, left_out = _source_paths(given), [], []
    for path in paths:
        try:
            sources.append(read_source(path))
        except NotASourceError:
            if path in given:
                raise
            left_out.append(f"{path.name} has no questions, and was not copied.")
    if not sources:
        raise UsageError(f"No notebook in {given[0]} has Otter's question cells or nbgrader's cell metadata.")
    for folder in (folders.public, folders.hidden):
        folder.mkdir(parents=True)
    data: set[str] = set()
    for source in sources:
        _copy_notebook(
            source, folders.hidden / (source.path.name if sources[1:] else f"{folders.name}.ipynb")
        )
        files = _NotebookFiles(source, folders)
        own = [*source.left_out, *files.copy(), *_unavailable(source)]
        left_out += [f"{source.path.name}: {sentence}" if sources[1:] else sentence for sentence in own]
        data |= files.data
    left_out += files.unmentioned()
    title = _title(sources[0]) if len(sources) == 1 else folders.name
    _write_checks(folders, title, data, Settings().cell_seconds)
    build = plan(folders)
    if _HEADROOM * build.slowest > Settings().cell_seconds:
        _write_checks(folders, title, data, 10 * math.ceil(_HEADROOM * build.slowest / 10))
        build = plan(folders)
    apply(folders, build)
    assignment, manifest = Assignment(folders.public, folders.hidden), build.manifest
    works = assignment.reference_work, assignment.stub_work
    with grading_launcher(folders, manifest.packages, manifest.memory_mb) as launcher:
        reference, stub = with_grader(
            assignment, launcher, lambda grader: [grader.grade(work, "") for work in works]
        )
    return Imported(build, sources, list(dict.fromkeys(left_out)), reference, stub)


def report(folders: Folders, imported: Imported) -> Iterator[str]:
    """What `grader new` prints."""
    name, build, exercises = folders.name, imported.build, imported.reference.exercises
    written = [one for one in exercises if one.status == "unmarked"]
    automatic = sum(one.max_score for one in exercises if one not in written)
    tools = " and ".join(dict.fromkeys(source.tool for source in imported.sources))
    count = counted(len(imported.sources), f"{tools} notebook")
    yield f"Made {name} from {count}, in {folders.public.parents[1]}."
    yield f"  {counted(len(exercises) - len(written), 'question')} with tests, worth {points(automatic)}"
    if written:
        yield f"  {len(written)} that a person marks, worth {points(sum(one.max_score for one in written))}"
    packages = sorted({package.partition(".")[0] for package in build.manifest.packages})
    for label, names in (("Packages", packages), ("Files", build.manifest.data)):
        if names:
            yield f"  {label}: {', '.join(names)}"
    if sentences := [*build.remarks, *imported.left_out]:
        yield "\nLeft out, or different here:"
        yield from (f"  - {sentence}" for sentence in sentences)
    # A test that passes only by chance may have passed in the build and not just now.
    failed = [
        f"{one.name}: it gets {out_of(one.score, one.max_score)}."
        for one in exercises
        if one.score < one.max_score and one not in written
    ]
    if failures := build.failures or failed:
        yield "\nYour own notebook does not pass:"
        yield from (textwrap.indent(paragraph, "    ")[2:] for paragraph in failures)
    own, stub = out_of(imported.reference.score, automatic), points(imported.stub.score or 0)
    yield f"\nYour notebook gets {own} from the tests, and the stub {stub}."
    if free := [one.name for one in imported.stub.exercises if one.score]:
        yield f"The stub earns its points in {', '.join(free)}."
    notebooks = f"solutions/{name}/{folders.notebooks[0].name if len(imported.sources) == 1 else ''}"
    if imported.has_full_marks:
        yield f"From now on edit {notebooks}. Next, run `grader verify {name}`."
    else:
        yield f"Nobody can be graded until it gets them all. Mend {notebooks}, and run `grader build {name}`."


def _copy_notebook(source: Source, target: Path) -> None:
    """With its settings files, and with no secret of the course's in either."""
    content = source.path.read_bytes()
    target.write_bytes(_TOKEN.sub(rb"\1null", content) if source.has_token else content)
    for path in source.settings_files:
        if path.name != nbgrader.CONFIG_FILE:
            target.with_name(path.name).write_bytes(_TOKEN.sub(rb"\1null", path.read_bytes()))
        elif text := nbgrader.settings_text(path):
            target.with_name(path.name).write_bytes(text.encode())


class _NotebookFiles:
    """Sorts the files around a notebook into those for students, those for the grader, and the rest."""

    def __init__(self, source: Source, folders: Folders) -> None:
        self._source, self._folders, self._remarks = source, folders, list[str]()
        folder, course = source.path.parent, (folders.public.parent, folders.hidden.parent)
        below = self._below = [
            name
            for name in needs.files_below(folder)
            if not any(map((folder / name).resolve().is_relative_to, course))
        ]
        handed_out = self._listed(source.files)
        kept_back = self._listed(source.hidden_files) | self._listed(source.student_files, may_lack=True)
        made = self._made = needs.written_files(source, below) - handed_out.keys()

        solutions = [cell.code for cell in source.cells if cell.role != "test"]
        used = needs.named_files([*_public_code(source), *solutions], folder, below) - made - kept_back.keys()
        for_tests = needs.named_files(needs.code_of(source), folder, below) - made - used - handed_out.keys()
        # nbgrader releases every file. One that the notebook never mentions may be a solution, and stays.
        linked = needs.linked_files(source)
        text = "\n".join(cell.stub for cell in source.cells if cell.raw.kind == "markdown" and cell.stub)
        folders_linked = tuple(f"{link.rstrip('/')}/" for link in linked)
        in_text = {name for name in below if Path(name).name in text or name.startswith(folders_linked)}
        in_text = in_text - made if source.tool == "nbgrader" else set()
        mentioned = (in_text | linked.intersection(below)) - for_tests - kept_back.keys()

        self._to_students = {name: folder / name for name in used | mentioned} | handed_out
        self._to_grader = {name: folder / name for name in for_tests} | kept_back
        # A picture that only the text shows is not data.
        self.data = {
            name for name in self._to_students.keys() - (linked - used) if not needs.RESERVED.fullmatch(name)
        }
        for name in sorted(handed_out.keys() & kept_back.keys()):
            self._remarks.append(
                f"Students get {name} as it is. Take any solution out of the one in assignments/."
            )
        if source.tool == "Otter" and (unlisted := ", ".join(sorted(used - handed_out.keys()))):
            self._remarks.append(
                f"Students get {unlisted} too, which the code uses and the setting files lacks."
            )

    def _listed(self, entries: Sequence[str], *, may_lack: bool = False) -> dict[str, Path]:
        """The files that one of Otter's settings lists, by their names in the assignment."""
        files: dict[str, Path] = {}
        for entry in entries:
            path = self._source.path.parent / entry
            name = Path(entry).as_posix() if stays_inside(entry) else path.name
            if path.is_dir():
                files |= {f"{name}/{inner}": path / inner for inner in needs.files_below(path)}
            elif path.is_file():
                files[name] = path
            elif not may_lack:
                self._remarks.append(f"The file {entry} is listed in the settings, but is not there.")
            if not stays_inside(entry) and path.exists():
                self._remarks.append(f"{entry} was copied beside the notebook. Code must open it as {name}.")
        return files

    def copy(self) -> list[str]:
        """Gives a sentence on each file that is left out, or moved."""
        remarks = list(self._remarks)
        for side, files in (
            (self._folders.public, self._to_students),
            (self._folders.hidden, self._to_grader),
        ):
            for name, path in sorted(files.items()):
                if needs.RESERVED.fullmatch(name):
                    remarks.append(f"{name} was not copied, since that name has a meaning here. Rename it.")
                else:
                    (side / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, side / name)
        made = sorted(self._made - self._to_students.keys() - self._to_grader.keys())
        return remarks + [f"{name} was not copied, since a solution writes it." for name in made]

    def unmentioned(self) -> Iterator[str]:
        """Once all notebooks are copied, a sentence on the files that nbgrader would have released too."""
        sides = self._folders.public, self._folders.hidden
        left = [name for name in self._below if not any((side / name).exists() for side in sides)]
        left = sorted(set(left) - self._made)
        if left and self._source.tool == "nbgrader":
            more = f" and {len(left) - _MOST_NAMED} more" if left[_MOST_NAMED:] else ""
            yield f"No notebook mentions {', '.join(left[:_MOST_NAMED])}{more}, so they were not copied."


def _public_code(source: Source) -> list[str]:
    stub = [cell.stub for cell in source.cells if cell.raw.kind == "code" and cell.stub]
    return [*stub, *(test.public for question in source.questions for test in question.tests if test.public)]


def _unavailable(source: Source) -> Iterator[str]:
    """A sentence on each thing that the code uses, and will not have."""
    code = "\n".join(needs.code_of(source))
    for outside in sorted(set(_OUTSIDE.findall(code)))[:_MOST_NAMED]:
        yield f"The code names {outside}. While it is graded, it can open only the files beside it."
    if shell := re.findall(r"(?m)^\s*(![a-z]\w*|%%(?!time\b|capture|writefile|file)\w+)", code):
        yield f"These do not run while it is graded: {', '.join(dict.fromkeys(shell))}."
    if re.search(r"(?m)^\s*(?:from|import) nose", "\n".join(_public_code(source))):
        yield "The grader supplies nose.tools, but students need the package to run those cells themselves."


def _title(source: Source) -> str:
    texts = (cell.stub for cell in source.cells[:5] if cell.raw.kind == "markdown" and cell.stub)
    heading = re.search(r"(?m)^#{1,2} +([^<\n]{3,80})$", "\n".join(texts))
    return heading[1].strip(" *") if heading else ""


def _write_checks(folders: Folders, title: str, data: set[str], seconds: float) -> None:
    arguments = [repr(title or folders.name)]
    if data:
        arguments.append(
            "data=[\n" + textwrap.indent("".join(f"{name!r},\n" for name in sorted(data)), "    ") + "]"
        )
    if seconds != Settings().cell_seconds:
        arguments.append(f"cell_seconds={seconds:g}")
    listed = (
        "\n" + textwrap.indent("".join(f"{one},\n" for one in arguments), "    ")
        if data
        else ", ".join(arguments)
    )
    folders.checks.write_text(_CHECKS.format(name=folders.name, arguments=listed), "utf-8", newline="\n")

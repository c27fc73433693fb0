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
from grader.intake.student_files import choose_work
from grader.model.course import Folders
from grader.model.declarations import Settings
from grader.model.release import stays_inside
from grader.model.result import Result
from grader.reports.text import counted, out_of, points

_TOKEN = re.compile(rb"""(\btoken *: *)(?:\\"[^"\\]*\\"|"[^"\n]*"|[^\s"\\,}]+)""")
_RESERVED = re.compile(r"(?:checks|plots|conftest|test_\w*)\.py|assignment\.json|README\.md|cases/.*")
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


def source_paths(given: Sequence[Path]) -> list[Path]:
    """The notebooks that were named, with those in any folder that was."""
    paths = [found for path in given for found in (sorted(path.glob("*.ipynb")) if path.is_dir() else [path])]
    if not paths:
        raise UsageError(f"There is no notebook in {given[0]}.")
    if len({path.name for path in paths}) < len(paths):
        raise UsageError("Two of those notebooks have the same name.")
    return paths


def import_notebooks(folders: Folders, given: Sequence[Path]) -> Imported:
    """Fill the two folders, which do not exist yet. The caller removes them if this raises."""
    paths, sources, left_out = source_paths(given), [], []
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
        name = f"{folders.name}.ipynb" if len(sources) == 1 else source.path.name
        content = source.path.read_bytes()
        (folders.hidden / name).write_bytes(_TOKEN.sub(rb"\1null", content) if source.has_token else content)
        for path in source.settings_files:
            is_config = path.name == nbgrader.CONFIG_FILE
            content = (
                nbgrader.settings_text(path).encode()
                if is_config
                else _TOKEN.sub(rb"\1null", path.read_bytes())
            )
            if content:
                (folders.hidden / path.name).write_bytes(content)
        own = [*source.left_out, *_copy_files(source, sources, folders, data)]
        left_out += [f"{source.path.name}: {sentence}" if len(sources) > 1 else sentence for sentence in own]
    title = _title(sources[0]) if len(sources) == 1 else folders.name
    _write_checks(folders, title, data, Settings().cell_seconds)
    build = plan(folders)
    if _HEADROOM * build.slowest > Settings().cell_seconds:
        _write_checks(folders, title, data, 10 * math.ceil(_HEADROOM * build.slowest / 10))
        build = plan(folders)
    apply(folders, build)
    assignment, manifest = Assignment(folders.public, folders.hidden), build.manifest
    works = (
        assignment.reference_work,
        choose_work({name: (folders.public / name).read_bytes() for name in manifest.stub_digests}, manifest)[
            0
        ],
    )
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
        yield from [f"  {label}: {', '.join(names)}"] * bool(names)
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


def _copy_files(source: Source, sources: Sequence[Source], folders: Folders, data: set[str]) -> Iterator[str]:
    """Copy what one notebook needs, and add the public data to `data`. Says what it leaves out."""
    folder = source.path.parent
    below = [
        path
        for path in needs.files_below(folder)
        if not (folder / path).resolve().is_relative_to(folders.public.parent)
    ]
    below = [path for path in below if not (folder / path).resolve().is_relative_to(folders.hidden.parent)]
    listed: dict[str, dict[str, Path]] = {}
    for key, paths in {
        "files": source.files,
        "hidden": source.hidden_files,
        "student": source.student_files,
    }.items():
        listed[key] = {}
        for text in paths:
            path = folder / text
            name = Path(text).as_posix() if stays_inside(text) else path.name
            if path.is_dir():
                listed[key] |= {f"{name}/{inner}": path / inner for inner in needs.files_below(path)}
            elif path.is_file():
                listed[key][name] = path
            elif key != "student":
                yield f"The file {text} is listed in the settings, but is not there."
            if not stays_inside(text) and path.exists():
                yield f"{text} was copied beside the notebook, as {name}. Code must open it by that name."
    stub = [cell.stub for cell in source.cells if cell.raw.kind == "code" and cell.stub]
    shown = [*stub, *(test.public for question in source.questions for test in question.tests if test.public)]
    solutions = [
        cell.solution
        for cell in source.cells
        if cell.raw.kind == "code" and cell.solution and cell.role != "test"
    ]
    made = needs.written_files(source, below) - listed["files"].keys()
    public = (
        needs.named_files([*shown, *solutions], folder, below)
        - made
        - listed["hidden"].keys()
        - listed["student"].keys()
    )
    hidden = needs.named_files(needs.code_of(source), folder, below) - made - public - listed["files"].keys()
    linked = needs.linked_files(source)
    text = "\n".join(cell.stub for cell in source.cells if cell.raw.kind == "markdown" and cell.stub)
    # nbgrader releases every file. One that the notebook never mentions may be a solution, and stays.
    mentioned = {
        path
        for path in below
        if path in linked or (source.tool == "nbgrader" and path.rpartition("/")[2] in text)
    }
    mentioned -= hidden | listed["hidden"].keys() | listed["student"].keys() | (made - linked)
    to_students = {name: folder / name for name in public | mentioned} | listed["files"]
    to_grader = {name: folder / name for name in hidden} | listed["hidden"] | listed["student"]
    for side, files in ((folders.public, to_students), (folders.hidden, to_grader)):
        for name, path in sorted(files.items()):
            if _RESERVED.fullmatch(name):
                yield f"{name} was not copied, since that name has a meaning here. Rename it."
                continue
            (side / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, side / name)
            if side == folders.public and (name in public or name not in linked):
                data.add(name)
    if source.tool == "Otter" and (unlisted := sorted(public - listed["files"].keys())):
        yield f"Students get {', '.join(unlisted)} too, which the code uses and the setting files lacks."
    for name in sorted(made - to_students.keys()):
        yield f"{name} was not copied, since a solution writes it."
    unused = sorted({*below} - to_students.keys() - to_grader.keys() - made)
    if unused and source.tool == "nbgrader" and source is sources[-1]:
        unused = [
            name
            for name in unused
            if not any((side / name).exists() for side in (folders.public, folders.hidden))
        ]
        more = f" and {len(unused) - 8} more" * (len(unused) > 8)
        yield from [f"No notebook mentions {', '.join(unused[:8])}{more}, so they were not copied."] * bool(
            unused
        )
    code = "\n".join(needs.code_of(source))
    for outside in sorted(
        set(re.findall(r"""["']((?:\.\./|https?://|/(?:home|Users|srv|data|content)/)[^"'\s]+)["']""", code))
    )[:8]:
        yield f"The code names {outside}. While it is graded, it can open only the files beside it."
    if shell := re.findall(r"(?m)^\s*(![a-z]\w*|%%(?!time\b|capture|writefile|file)\w+)", code):
        yield f"These do not run while it is graded: {', '.join(dict.fromkeys(shell))}."
    if re.search(r"(?m)^\s*(?:from|import) nose", "\n".join(shown)):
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

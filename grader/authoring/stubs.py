"""Makes the stubs, which are the script and the notebook that students fill in.

The script is the reference without its solutions. The notebook is the handout, with each exercise's cell
below the section that explains it. Their digests are stored, so a change to either makes built courses stale.
"""

import ast
import json
import re
import tokenize
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from grader.errors import UsageError
from grader.model.course import Folders
from grader.model.names import names_in, split_name
from grader.model.reference import read_package
from grader.model.release import SETUP_END, content_digest

_MARKER = re.compile(r"\s*#+\s*(BEGIN|END) SOLUTION\b", re.I)
_PLACEHOLDER = ("# YOUR CODE HERE", "raise NotImplementedError")
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_FOLDED = {"cellView": "form", "jupyter": {"source_hidden": True}}  # for Colab, and for Jupyter
_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def read_source(path: Path) -> str:
    with tokenize.open(path) as file:
        return file.read()


def solution_regions(path: Path, exercises: Collection[str]) -> list[range]:
    """The lines, from 0, that students do not get: those between markers, or an unmarked exercise's body."""
    source = read_source(path)
    lines = source.split("\n")
    regions = list(_marked(lines, path))
    defined = {_name_of(node): node for node in ast.parse(source).body}
    for name in exercises:
        _, definition, method = split_name(name)
        node = defined.get(definition)
        if node is None:
            raise UsageError(f"{path}: {definition} must be defined with def or class, at the top level.")
        if isinstance(node, ast.Assign | ast.AnnAssign):  # a variable
            regions += _unmarked_assignments(source, definition, regions)
            continue
        if method:
            node = {getattr(member, "name", None): member for member in getattr(node, "body", ())}.get(method)
            if node is None:
                raise UsageError(f"{path}: {method} must be defined with def, in the class {definition}.")
        if any(node.lineno <= region.start + 1 <= (node.end_lineno or 0) for region in regions):
            continue
        if any(node.lineno - 1 in region for region in regions):
            raise UsageError(
                f"{path}, line {node.lineno}: put the solution markers inside {name}, not around it."
            )
        members = node.body if isinstance(node, ast.ClassDef) else [node]
        regions += [_body(member, lines) for member in members if isinstance(member, _Function)]
    return sorted(filter(None, set(regions)), key=lambda region: region.start)


def _name_of(node: ast.stmt) -> str | None:
    """What a top-level statement defines, or assigns to."""
    match node:
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)) | ast.AugAssign(ast.Name(name)):
            return name
    return getattr(node, "name", None)


def _unmarked_assignments(source: str, name: str, marked: Sequence[range]) -> list[range]:
    nodes = (node for node in ast.parse(source).body if _name_of(node) == name)
    lines = (range(node.lineno - 1, node.end_lineno or 0) for node in nodes)
    return [one for one in lines if not any(one.start in region for region in marked)]


def stub_of(path: Path, exercises: Collection[str]) -> str:
    """The reference at `path`, with a placeholder for each solution."""
    source = read_source(path)
    lines = source.split("\n")
    functions = [node for node in ast.walk(ast.parse(source)) if isinstance(node, _Function)]
    assignments = [node for node in ast.parse(source).body if not hasattr(node, "name")]
    variables = {_name_of(node): node.lineno - 1 for node in assignments if _name_of(node) in exercises}
    one_liners = {_body(node, lines): node for node in functions if _shares_a_line(node, lines)}
    for region in reversed(solution_regions(path, exercises)):
        if function := one_liners.get(region):
            lines[region.start : region.stop] = _unfolded(function, source)
            continue
        code = [line for line in lines[region.start : region.stop] if line.strip()]
        indent = _indent_of(next((line for line in code if not line.lstrip().startswith("#")), code[0]))
        # Outside a function, a solution is a helper that students write for themselves, or not at all.
        inside = any(node.lineno <= region.start < (node.end_lineno or 0) for node in functions)
        blanks = [f"{name} = ..." for name, line in variables.items() if line in region]
        lines[region.start : region.stop] = [indent + line for line in _PLACEHOLDER if inside] + blanks
    stub = re.sub(r"\n{4,}", "\n\n\n", "\n".join(lines)).strip("\n") + "\n"
    try:
        ast.parse(stub)
    except SyntaxError as error:
        raise UsageError(
            f"{path}: without its solutions, {(error.text or '').strip()!r} is not valid Python."
        ) from None
    return stub


def pieces(stub: str, exercises: Collection[str]) -> Iterator[tuple[str | None, str]]:
    """Each top-level statement with the comments above it, and the exercise that it defines, if any."""
    lines, start = stub.split("\n"), 0
    exercises = definitions_of(exercises)
    for at, node in enumerate(ast.parse(stub).body):
        end, name = node.end_lineno or 0, _name_of(node)
        is_docstring = at == 0 and isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not is_docstring and end > start:
            yield name if name in exercises else None, "\n".join(lines[start:end])
        start = end


def definitions_of(exercises: Collection[str]) -> set[str]:
    """The script's functions and classes that hold these exercises."""
    return {name.definition for name in map(split_name, exercises) if not name.module}


def script_stub(folders: Folders, exercises: Collection[str]) -> str:
    """The stub of the assignment's script, or "" if all of its exercises are in a package."""
    own = names_in("", exercises)
    return stub_of(folders.reference, own) if own else ""


def module_stubs(folders: Folders, exercises: Collection[str]) -> dict[str, str]:
    """The stub of each module of the assignment's package, by path."""
    paths = read_package(folders.hidden, exercises)
    return {path: stub_of(folders.hidden / path, names_in(path, exercises)) for path in paths}


def given_code(stub: str, exercises: Collection[str]) -> str:
    """The stub without its exercises: the imports and helpers that students are given."""
    return "\n".join(text for name, text in pieces(stub, exercises) if name is None).strip("\n") + "\n"


def _marked(lines: list[str], path: Path) -> Iterator[range]:
    start = None
    for number, line in enumerate(lines):
        marker = _MARKER.match(line)
        if not marker and re.search(r"#.*\b(BEGIN|END) SOLUTION", line):
            raise UsageError(f"{path}, line {number + 1}: a solution marker needs a line of its own.")
        if not marker:
            continue
        if (marker[1].upper() == "BEGIN") != (start is None):
            raise UsageError(f"{path}, line {number + 1}: this {marker[1]} SOLUTION does not pair up.")
        if start is None:
            start = number
        else:
            yield range(start, number + 1)
            start = None
    if start is not None:
        raise UsageError(f"{path}, line {start + 1}: this BEGIN SOLUTION has no END SOLUTION.")


def _statements(function: _Function) -> list[ast.stmt]:
    """Those of its body, after any docstring."""
    return function.body[ast.get_docstring(function) is not None :]


def _text_before(node: ast.stmt, lines: Sequence[str]) -> str:
    return lines[node.lineno - 1].encode()[: node.col_offset].decode()  # the offset counts bytes


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _shares_a_line(function: _Function, lines: Sequence[str]) -> bool:
    """Whether its code begins on the line of its `def` or its docstring, as in `def f(x): return x`."""
    return any(_text_before(first, lines).strip() for first in _statements(function)[:1])


def _unfolded(function: _Function, source: str) -> list[str]:
    """The stub of such a function, from the line on which its body begins."""
    lines, first = source.split("\n"), function.body[0]
    before = _text_before(first, lines)
    header = [before.rstrip()] if before.strip() else []
    indent = _indent_of(lines[function.lineno - 1]) + "    " if header else before
    docstring = [] if first in _statements(function) else [ast.get_source_segment(source, first)]
    return header + [f"{indent}{line}" for line in (*docstring, *_PLACEHOLDER)]


def _body(function: _Function, lines: Sequence[str]) -> range:
    """The lines of a function that a stub replaces."""
    body = _statements(function)
    if not body:
        return range(0)
    if _shares_a_line(function, lines):
        return range(function.body[0].lineno - 1, function.end_lineno or 0)
    start = min(node.lineno for node in (body[0], *getattr(body[0], "decorator_list", []))) - 1
    # Comments around the body may give the solution away too.
    floor = function.lineno if body == function.body else function.body[0].end_lineno or 0
    while start > floor and lines[start - 1].strip()[:1] in ("#", ""):
        start -= 1
    end = function.end_lineno or 0
    while end < len(lines) and lines[end].startswith(_text_before(body[0], lines) + "#"):
        end += 1
    return range(start, end)


def check_cell(exercises: Sequence[str]) -> str:
    """The cell that checks these exercises, or all of them if none is named."""
    calls = [f"grader.check({json.dumps(name, ensure_ascii=False)})" for name in exercises]
    return "\n".join(["import grader\n", *(calls or ["grader.check()"])])


def setup_metadata(source: str) -> dict[str, Any]:
    return _FOLDED if SETUP_END in source else {}


def _notebook(
    handout: str, stub: str, exercises: Sequence[str], setup: Sequence[tuple[str, str]], check_cells: bool
) -> str:
    import nbformat
    from nbformat import v4

    sections = _sections(handout)
    code = {name: text.strip("\n") for name, text in pieces(stub, exercises) if name}
    below = {name: _section_for(name, sections) for name in code}
    given = given_code(stub, exercises).strip()
    cells = []
    for number, section in enumerate(sections):
        cells.append(v4.new_markdown_cell(section))
        for kind, source in setup if number == 0 else ():
            cells.append(getattr(v4, f"new_{kind}_cell")(source, metadata=setup_metadata(source)))
        if given and number == min(below.values()):
            cells.append(v4.new_code_cell(given))
        for name in (name for name in code if below[name] == number):
            cells.append(v4.new_code_cell(code[name]))
            if check_cells:
                cells.append(
                    v4.new_code_cell(check_cell([one for one in exercises if name in definitions_of([one])]))
                )
    cells.append(v4.new_code_cell(check_cell(())))
    for number, cell in enumerate(cells):
        cell["id"] = f"cell-{number}"  # nbformat's own ids are random, and would change at each build
    notebook = v4.new_notebook(
        cells=cells, metadata={"kernelspec": _KERNEL, "language_info": {"name": "python"}}
    )
    return str(nbformat.writes(notebook)) + "\n"


def _sections(handout: str) -> list[str]:
    sections, in_code = [""], False
    for line in handout.splitlines(keepends=True):
        in_code ^= line.lstrip().startswith("```")
        if not in_code and re.match(r"#{2,3} ", line):
            sections.append("")
        sections[-1] += line
    return [section.strip() for section in sections if section.strip()]


def _section_for(name: str, sections: Sequence[str]) -> int:
    """The first whose heading names the exercise; or else the last that mentions it; or else the last."""
    mention = re.compile(rf"\b{re.escape(name)}\b")
    in_heading = [at for at, section in enumerate(sections) if mention.search(section.partition("\n")[0])]
    in_text = [at for at, section in enumerate(sections) if mention.search(section)]
    return (in_heading[:1] or in_text[-1:] or [len(sections) - 1])[0]


def stub_texts(
    folders: Folders,
    stub: str,
    exercises: Sequence[str],
    setup: Sequence[tuple[str, str]] = (),
    *,
    check_cells: bool = True,
) -> dict[str, str]:
    """The text of the script, the notebook and the package's modules, by path.

    `setup` are cells to put below the notebook's title, each with its kind: "code" or "markdown".
    Earlier builds had no `check_cells` after the exercises, and stay current without them.
    """
    modules = module_stubs(folders, exercises)
    if not stub:
        return modules
    notebook = _notebook(_handout(folders), stub, exercises, setup, check_cells)
    return {f"{folders.name}.py": stub, f"{folders.name}.ipynb": notebook} | modules


def _handout(folders: Folders) -> str:
    path = folders.public / "README.md"
    try:
        return (path.read_text("utf-8-sig").strip() if path.is_file() else "") or f"# {folders.name}"
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def section_on(folders: Folders, name: str) -> str:
    """The part of the handout that explains an exercise."""
    sections = _sections(_handout(folders))
    return sections[_section_for(name, sections)]


def digest_on_disk(path: Path) -> str | None:
    return content_digest(path.name, path.read_text("utf-8-sig", "replace")) if path.is_file() else None

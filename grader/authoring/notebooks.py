"""Writes the notebook stub: the handout, with each exercise's cell below the section that explains it."""

import re
from collections.abc import Sequence

from grader.authoring.stubs import given_code, pieces

CHECK_CELL = "import grader\n\ngrader.check()"
_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def notebook_stub(handout: str, stub: str, exercises: Sequence[str], setup: str | None = None) -> str:
    """`setup` is a first cell, whose long source is folded away."""
    import nbformat
    from nbformat import v4

    sections = _sections(handout)
    code = {name: text.strip("\n") for name, text in pieces(stub, exercises) if name}
    below = {name: _section_for(name, sections) for name in code}
    given = given_code(stub, exercises).strip()
    cells = []
    if setup:
        folded = {"cellView": "form", "jupyter": {"source_hidden": True}}
        cells.append(v4.new_code_cell(setup, metadata=folded))
    for number, section in enumerate(sections):
        if given and number == min(below.values()):
            cells += [v4.new_markdown_cell(section), v4.new_code_cell(given)]
        else:
            cells.append(v4.new_markdown_cell(section))
        cells += [v4.new_code_cell(code[name]) for name in code if below[name] == number]
    cells.append(v4.new_code_cell(CHECK_CELL))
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

"""The stub of a source notebook: no solutions or hidden tests, and a check after each question."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from grader.authoring.notebooks.source import Source
from grader.authoring.stubs import check_cell, setup_metadata
from grader.model.notebook import ReleasedCell

# Any other metadata may hold a solution, as a tool's saved copy of the cell does.
_KEPT_OF_CELL = ("tags", "editable", "deletable", "slideshow", "jupyter", "collapsed")
_KEPT_OF_NBGRADER = ("grade", "solution", "locked", "task", "grade_id", "points", "schema_version")
_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def released_cells(
    source: Source, checks: Mapping[int, Sequence[str]]
) -> tuple[tuple[ReleasedCell, ...], list[int]]:
    """The stub's cells, and for each position among the source's cells, how many of them stand above it.

    `checks` names the exercises whose check cell goes at each position.
    """
    cells: list[ReleasedCell] = []
    places = []
    for position, cell in enumerate([*source.cells, None]):
        before_check = len(cells)
        if names := checks.get(position):
            cells.append(ReleasedCell("code", check_cell(names), "check"))
        # One of nbgrader's tests is asked at its own cell, which may follow the check of the test before.
        places.append(len(cells) if cell and cell.role == "test" else before_check)
        if cell and cell.stub is not None:
            cells.append(ReleasedCell(cell.raw.kind, cell.stub, cell.role, cell.question))
    return tuple(cells), places


def stub_notebook(
    source: Source, cells: Sequence[ReleasedCell], setup: Sequence[tuple[str, str]] = ()
) -> str:
    """The notebook's JSON. `setup` are cells to put first, each with its kind."""
    originals = iter(cell for cell in source.cells if cell.stub is not None)
    written = [_cell(kind, text, setup_metadata(text)) for kind, text in setup]
    taken = set()
    for cell in cells:
        if cell.role == "check":
            written.append(_cell("code", cell.text, {}))
            continue
        raw = next(originals).raw
        metadata = {key: raw.metadata[key] for key in _KEPT_OF_CELL if key in raw.metadata}
        if isinstance(flags := raw.metadata.get("nbgrader"), dict):
            metadata["nbgrader"] = {key: flags[key] for key in _KEPT_OF_NBGRADER if key in flags}
        elif cell.role == "answer" and source.tool == "Otter":
            metadata["tags"] = [*dict.fromkeys([*metadata.get("tags", ()), "otter_answer_cell"])]
        written.append(_cell(cell.kind, cell.text, metadata))
        # The picture of a model answer is attached to the cell that it was cut from.
        if shown := {name: one for name, one in raw.attachments.items() if f"attachment:{name}" in cell.text}:
            written[-1]["attachments"] = shown
        if raw.id and raw.id not in taken:
            written[-1]["id"] = raw.id
            taken.add(raw.id)
    for number, one in enumerate(written):
        one.setdefault("id", f"numgrader-{number}")
    metadata = {"kernelspec": _KERNEL, "language_info": {"name": "python"}}
    notebook = {"cells": written, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True) + "\n"


def _cell(kind: str, text: str, metadata: dict[str, Any]) -> dict[str, Any]:
    unrun: dict[str, Any] = {"execution_count": None, "outputs": []} if kind == "code" else {}
    return {"cell_type": kind, "metadata": metadata, "source": text.splitlines(keepends=True), **unrun}

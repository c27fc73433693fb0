"""The file on disk behind a running notebook: which it is, and whether its text is the handout's."""

import json
import sys
from contextlib import suppress
from pathlib import Path

from grader.errors import SubmissionError
from grader.intake.student_files import choose_work
from grader.model.assignment import Manifest

_MOST_NOTEBOOKS = 10
_MOST_BYTES = 50_000_000
_MOST_LINES_SHOWN = 30


def saved_file(folder: Path, manifest: Manifest) -> Path | None:
    """The file that Jupyter or VS Code says is open; or else the one in `folder` that holds the work."""
    known = vars(sys.modules["__main__"])
    for name in ("__vsc_ipynb_file__", "__session__"):
        if (path := folder / str(known.get(name, ""))).suffix == ".ipynb" and path.is_file():
            return path
    # Only the top level is read, since a kernel may run in a home folder, or above a mounted drive.
    with suppress(SubmissionError, OSError):
        latest = sorted(folder.glob("*.ipynb"), key=lambda path: path.stat().st_mtime)[-_MOST_NOTEBOOKS:]
        paths = [path for path in (*latest, folder / f"{manifest.name}.py") if path.is_file()]
        files = {path.name: path.read_bytes() for path in paths if path.stat().st_size <= _MOST_BYTES}
        exercises = [spec.name for spec in manifest.exercises]
        files = {name: data for name, data in files.items() if any(one.encode() in data for one in exercises)}
        return folder / choose_work(files, manifest)[0].file
    return None


def handout_corrections(notebook: Path, handout: str) -> str:
    """A message with the handout's lines that the notebook lacks, or "". An update never edits a notebook."""
    try:
        cells = json.loads(notebook.read_bytes())["cells"]
        text = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    except (OSError, ValueError, LookupError, TypeError):
        return ""  # a script, or a notebook that the check will report
    own = {line.strip() for line in text.splitlines()}
    lines = [line.strip() for line in handout.splitlines() if line.strip()]
    lacking = [f"  {line}\n" for line in lines if line not in own]
    if len(lacking) in (0, len(lines)):  # a notebook of the student's own never had the handout
        return ""
    more = f"  ... and {len(lacking) - _MOST_LINES_SHOWN} more lines\n" * (len(lacking) > _MOST_LINES_SHOWN)
    heading = f"The text in {notebook.name} is not the latest handout's, which now says:\n"
    return "".join([heading, *lacking[:_MOST_LINES_SHOWN], more, "\n"])

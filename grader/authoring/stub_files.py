"""The two stub files of an assignment, and whether someone has typed into one."""

from collections.abc import Sequence
from pathlib import Path

from grader.authoring.notebooks import notebook_stub
from grader.errors import UsageError
from grader.intake.setup_line import without_setup
from grader.model import fingerprints
from grader.model.course import Folders


def stub_texts(
    folders: Folders, stub: str, exercises: Sequence[str], setup: str | None = None
) -> dict[str, str]:
    """By file name."""
    path = folders.public / "README.md"
    try:
        handout = path.read_text("utf-8-sig") if path.is_file() else ""
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    notebook = notebook_stub(handout.strip() or f"# {folders.name}", stub, exercises, setup)
    return {f"{folders.name}.py": stub, f"{folders.name}.ipynb": notebook}


def content_digest(name: str, text: str) -> str:
    """Running a notebook, or checking a file out with other line ends, is not typing into it."""
    if name.endswith(".ipynb"):
        import json

        try:
            sources = (without_setup("".join(cell["source"])) for cell in json.loads(text)["cells"])
            text = "\0".join(filter(str.strip, sources))
        except (ValueError, LookupError, TypeError):
            return "damaged"
    return fingerprints.digest(text.replace("\r\n", "\n"))


def digest_on_disk(path: Path) -> str | None:
    return content_digest(path.name, path.read_text("utf-8-sig", "replace")) if path.is_file() else None

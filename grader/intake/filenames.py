"""What a name says about a file: code, a zip, or junk that tools leave behind."""

import re
import unicodedata

from grader.intake.entries import Entry, listing

_CODE = re.compile(r"\.(?:py|ipynb)(?: ?\(\d+\))?(?:\.(?:py|ipynb|json|txt))*$", re.IGNORECASE)
_SUFFIX = re.compile(r"(?:\.tar)?\.(?=\d*[a-z])[a-z\d]{1,5}$", re.IGNORECASE)
_DOCUMENT = re.compile(r"\.(?:pdf|html?|docx?|rtf|odt|rar|7z|gz)$", re.IGNORECASE)
_JUNK = {"__macosx", "__pycache__", "site-packages", "node_modules", "thumbs.db", "desktop.ini", "icon\r"}
_STAFF_FILE = re.compile(
    r"(readme|license)(\.(md|txt|rst))?|index\.html?|makefile|requirements\.txt"
    r"|.*(roster|grade|student|class|adjust|data|export|list).*\.(csv|tsv|xlsx?|ods|db)",
    re.IGNORECASE,
)
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}


def is_code(name: str) -> bool:
    return _CODE.search(name) is not None


def is_zip(name: str) -> bool:
    return name[-4:].lower() == ".zip"


def is_document(name: str) -> bool:
    """Whether the file may hold the student's work in a form that cannot be graded."""
    return _DOCUMENT.search(name) is not None


def is_staff_file(entry: Entry) -> bool:
    """Whether a file at the top of a class is no hand-in, such as a README or the roster."""
    return entry.kind == "file" and _STAFF_FILE.fullmatch(entry.name) is not None


def stem(entry: Entry) -> str:
    """The name without what says its type: `hw1.ipynb.json` gives `hw1`. A folder keeps its whole name."""
    suffix = entry.kind != "folder" and (_CODE.search(entry.name) or _SUFFIX.search(entry.name))
    return (entry.name[: suffix.start()] if suffix else entry.name) or entry.name


def fold(name: str) -> str:
    """The same for names that a file system or a person could take as the same."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())


def is_environment(children: list[Entry]) -> bool:
    return any(child.name in _ENVIRONMENT_MARKS for child in children)


def without_junk(children: list[Entry]) -> list[Entry]:
    kept = [child for child in children if not _is_junk(child)]
    if is_environment(kept):  # `python -m venv .` puts one around the student's own files
        return [child for child in kept if child.kind == "file" and is_code(child.name)]
    return kept


def contents(entry: Entry) -> list[Entry]:
    """A folder's children, without junk."""
    return without_junk(listing(entry))


def _is_junk(entry: Entry) -> bool:
    name = entry.name
    if entry.kind == "outside":
        return False
    if name.startswith("."):
        return name.startswith(("._", ".#")) or entry.kind == "folder" or not is_code(name)
    return name.lower() in _JUNK or name.startswith("~$") or name.endswith(("~", ".pyc", ":Zone.Identifier"))

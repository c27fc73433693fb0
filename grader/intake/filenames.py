"""What a name says about a file: code, an archive, staff's own, or junk that tools leave behind."""

import re
import unicodedata
from collections.abc import Collection
from itertools import islice

from grader.intake.entries import Entry, listing

_CODE = re.compile(r"\.(?:py|ipynb)(?: ?\(\d+\))?(?:\.(?:py|ipynb|json|txt))*$", re.IGNORECASE)
_SUFFIX = re.compile(r"(?:\.tar)?\.(?=\d*[a-z])[a-z\d]{1,5}$", re.IGNORECASE)
_DOCUMENT = re.compile(r"\.(?:pdf|html?|docx?|rtf|odt)$", re.IGNORECASE)
_PACKED = re.compile(r"\.(?:zip|tar|tgz|gz|bz2|xz|zst|rar|7z)$", re.IGNORECASE)
_JUNK = {"__macosx", "__pycache__", "site-packages", "node_modules", "thumbs.db", "desktop.ini", "icon\r"}
_VENV_PARTS = {"pyvenv.cfg", "bin", "scripts", "include", "lib", "lib64", "share", "etc"}
_ENVIRONMENT_NAME = re.compile(r"env(?![a-z])|conda", re.IGNORECASE)
_STAFF_FILE = re.compile(r"(readme|license)(\.(md|txt|rst))?|index\.html?|makefile|requirements\.txt")
_TABLE = re.compile(r"\.(?:csv|tsv|xlsx?|ods|db)$", re.IGNORECASE)
# Whole words only, since Classen and Lister are students.
_STAFF_WORD = re.compile(
    r"(?:class|course|student)?(?:rosters?|grades?|gradebook|students|class|adjustments?|data|export|list)"
)


def is_code(name: str) -> bool:
    return _CODE.search(name) is not None


def is_tar(name: str) -> bool:
    return name.lower().endswith((".tar", ".tar.gz", ".tgz"))


def is_archive(name: str) -> bool:
    """Whether it is an archive of a kind that is opened."""
    return name[-4:].lower() == ".zip" or is_tar(name)


def is_code_or_archive(name: str) -> bool:
    return is_code(name) or is_archive(name)


def is_packed(name: str) -> bool:
    """Whether it is an archive of any kind."""
    return _PACKED.search(name) is not None


def is_document(name: str) -> bool:
    """Whether the file may hold the student's work in a form that cannot be graded."""
    return _DOCUMENT.search(name) is not None or is_packed(name)


def is_staff_file(entry: Entry) -> bool:
    """Whether a file at the top of a class is no hand-in, such as a README or the roster."""
    if entry.kind != "file":
        return False
    words = re.findall(r"[^\W\d_]+", fold(entry.name)) if _TABLE.search(entry.name) else []
    return any(map(_STAFF_WORD.fullmatch, words)) or _STAFF_FILE.fullmatch(fold(entry.name)) is not None


def is_staff_folder(entry: Entry) -> bool:
    """Whether a folder at the top of a class is a virtual environment, or the results of an earlier run."""
    names = {child.name for child in listing(entry)}
    environment = names & {"pyvenv.cfg", "conda-meta"} and _ENVIRONMENT_NAME.search(entry.name)
    return bool(environment or {"grades.csv", "students"} <= names) and not any(map(is_code, names))


def stem(entry: Entry) -> str:
    """The name without what says its type: `hw1.ipynb.json` gives `hw1`. A folder keeps its whole name."""
    suffix = entry.kind != "folder" and (_CODE.search(entry.name) or _SUFFIX.search(entry.name))
    return (entry.name[: suffix.start()] if suffix else entry.name) or entry.name


def fold(name: str) -> str:
    """The same for names that a file system or a person could take as the same."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())


def some_of(names: Collection[str], most: int = 5) -> str:
    """The first few of some names, for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(islice(names, most)) + more


def contents(entry: Entry) -> list[Entry]:
    """A folder's children, without junk."""
    return without_junk(listing(entry))


def without_junk(children: list[Entry]) -> list[Entry]:
    kept = [child for child in children if not _is_junk(child)]
    names = {child.name for child in kept}
    if "conda-meta" in names:  # it holds a whole Python, in folders of any name
        return [child for child in kept if child.kind == "file" and is_code(child.name)]
    if "pyvenv.cfg" in names:  # `python -m venv .` puts one around the student's own files
        return [child for child in kept if child.name.lower() not in _VENV_PARTS]
    return kept


def _is_junk(entry: Entry) -> bool:
    name = entry.name
    if entry.kind == "outside":
        return False
    if name.startswith("."):
        return name.startswith(("._", ".#")) or entry.kind == "folder" or not is_code(name)
    return name.lower() in _JUNK or name.startswith("~$") or name.endswith(("~", ".pyc", ":Zone.Identifier"))

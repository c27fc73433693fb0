"""What only an interactive session has: prompts, magics, `display` and debuggers.

IPython's syntax becomes plain Python, line for line. No shell command or magic ever runs.
"""

import re
import sys

from grader.intake.sources import STRING_OR_COMMENT
from grader.model.submission import Cell

# The cell magics that run their body as ordinary code in the notebook's namespace.
_TRANSPARENT = ("time", "capture", "prun", "debug")
_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]*%%(\w+)(.*)")
_COLAB_NOTE = "# Commented out IPython magic to ensure Python compatibility.\n"
_COLAB_CELL = re.compile(rf"{_COLAB_NOTE}# %%(?:{'|'.join(_TRANSPARENT)})\b.*\n(?:#.*\n?)*")
_ESCAPE = re.compile(r"(?:([\w, ]+)=\s*)?(?:!(?!=)|%%?([A-Za-z]\w*)(.*))")
_HELP = re.compile(r"\?\??\s*[\w.*%]+|[\w.*]+\?\??\s*(?:#.*)?")
# The first prompt of Python and of IPython, each with the prompt of its further lines.
_PROMPTS = {
    ">>>": (r"(?m)^>>>(?: |$)", r"(?m)^\.\.\.(?: |$)"),
    "]:": (r"(?m)^In[ \xa0]?\[[\d \xa0*]*\]:[ \t\xa0]?", r"(?m)^ *\.{3,}:(?: |$)"),
}
_DEBUGGERS = ("ipdb", "pudb", "IPython.core.debugger", "IPython.terminal.debugger")
_FIRST_INDENT = re.compile(r"(?:[ \t]*(?:#.*|%%.*)?\n)*([ \t]*)")


def python_of(cell: Cell) -> str:
    """The part of a cell or script that is run as Python. Line magics remain, for `rewrite_line`."""
    text = cell.text
    if cell.number is None:
        if _COLAB_NOTE in text:
            text = _COLAB_CELL.sub(
                lambda match: "\n" + re.sub(r"(?m)^# ?", "", match[0][len(_COLAB_NOTE) :]), text
            )
    elif hiding_magic(cell):
        return ""
    else:  # IPython accepts a cell that is indented as a whole
        text = dedented(text)
    for sign, (first, further) in _PROMPTS.items():
        if sign in text and re.search(first, text) and re.search(first, STRING_OR_COMMENT.sub("", text)):
            text = dedented(re.sub(further, "", re.sub(first, "", text)))
    return text


def hiding_magic(cell: Cell) -> str | None:
    """The cell's magic, if under it the cell defines nothing."""
    magic = _CELL_MAGIC.match(cell.text) if cell.number is not None and "%%" in cell.text else None
    return magic[1] if magic and magic[1] not in _TRANSPARENT else None


def dedented(text: str) -> str:
    """Without the indentation of its first line of code."""
    if (first := _FIRST_INDENT.match(text)) and (indent := first[1]):
        text = "\n".join(line.removeprefix(indent) for line in text.split("\n"))
    return text


def rewrite_line(line: str) -> str | None:
    """Python to stand in for a line that the parser refused, if the line is IPython's."""
    code = line.strip()
    indent = line[: len(line) - len(line.lstrip())]
    if _HELP.fullmatch(code):
        return f"{indent}pass"
    escape = _ESCAPE.match(code)
    if not escape:
        return None
    target, magic, rest = escape.groups()
    python = line_magic(magic, rest.strip()) if magic else None
    if target:
        return f"{indent}{target}= {python or []}"
    return indent + (python or "pass")


def line_magic(magic: str, rest: str) -> str | None:
    """Python that defines what the magic would."""
    if magic == "time":
        return rest
    if magic == "pylab":
        return "import numpy; from numpy import *"
    if magic == "run" and (script := re.search(r"(\w+)\.(?:py|ipynb)\b", rest)):
        return f"from {script[1]} import *"
    return None


def exported_magic(method: str, arguments: list[str]) -> str | None:
    """The code inside `get_ipython().method(*arguments)`, as which Jupyter exports a magic."""
    match method, arguments:
        case "run_cell_magic", [magic, _, body] if magic in _TRANSPARENT:
            return body
        case "run_line_magic", [magic, rest]:
            return line_magic(magic, rest)
    return None


def written_file(text: str) -> tuple[str, bool, str] | None:
    """For a `%%writefile` cell: the file's path, whether it is appended to, and the content."""
    magic = _CELL_MAGIC.match(text) if "%%" in text else None
    if not magic or magic[1] not in ("writefile", "file"):
        return None
    path, appends = re.subn(r"\s(?:-a|--append)\b", "", magic[2])
    return path.strip().strip("\"'"), bool(appends), text[magic.end() + 1 :] + "\n"


def written_modules(cells: tuple[Cell, ...]) -> dict[str, bytes]:
    """The modules that `%%writefile` cells would save."""
    modules: dict[str, bytes] = {}
    for path, appends, content in filter(None, (written_file(cell.text) for cell in cells)):
        if (name := path.rpartition("/")[2]).endswith(".py"):
            modules[name] = (modules.get(name, b"") if appends else b"") + content.encode()
    return modules


class Shell:
    """What `get_ipython()` gives: it accepts any call, and does nothing."""

    def __getattr__(self, name: str) -> "Shell":
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __call__(self, *arguments: object, **options: object) -> None:
        return None


def disable_debuggers(mentioned: set[str]) -> None:
    """A breakpoint that was left in does nothing, as if the student had typed `continue`."""
    nothing = Shell()
    if "breakpoint" in mentioned:
        sys.breakpointhook = nothing
    if "set_trace" in mentioned:
        import pdb

        pdb.set_trace = pdb.Pdb.set_trace = nothing  # type: ignore[method-assign]
        sys.modules.update(dict.fromkeys(_DEBUGGERS, nothing))  # type: ignore[arg-type]


def _display(*values: object, **options: object) -> None:
    print(*values)


NOTEBOOK_BUILTINS = {"get_ipython": Shell, "display": _display}

"""Makes anyone's text safe to print on a terminal or in a CI log."""

import re

# GitHub's runner obeys "::" at the start of a line and "##[" anywhere. Its string comparison may
# skip characters such as variation selectors, so only ASCII counts as breaking either one up.
_COMMAND = re.compile(r"^[^!-~\n]*:(?=[^ -~\n]*:)|#[^ -~\n]*#(?=[^ -~\n]*\[)", re.MULTILINE)


def inert(text: str) -> str:
    """Spells out unprintable characters, and breaks up workflow commands.

    Call it last: wrapping or joining text afterwards could put a command together again.
    """
    text = "\n".join(map(_printable, unix_newlines(text).expandtabs(4).split("\n")))
    return _COMMAND.sub(r"\g<0> ", text)


def unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _printable(line: str) -> str:
    if line.isprintable():
        return line
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)

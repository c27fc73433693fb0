"""The line that sets the checks up in a released notebook. It is long, and no part of the student's work."""

TITLE = "# @title Run this cell first: it sets up the checks."  # Colab shows this, and folds the rest away
END = "  # fmt: skip  # numgrader set-up"
_SHORTEST = 10_000


def without_setup(code: str) -> str:
    """Whatever else was typed beside it stays, on its own line."""
    if len(code) < _SHORTEST or END not in code:
        return code
    kept = "\n".join("" if line.rstrip().endswith(END) else line for line in code.split("\n"))
    return "" if kept.strip() == TITLE else kept

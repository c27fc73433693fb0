"""What `verify` reports, and the comment with which an author accepts it."""

import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

from grader.authoring.stubs import read_source

Kind = Literal["stale", "leak", "marks", "mutant", "loose", "float32", "time", "few", "plot"]

_ALWAYS_FAULTS = ("stale", "leak", "marks")


class Finding(Struct, frozen=True):
    kind: Kind
    message: str
    path: Path | None = None
    line: int | None = None

    def is_allowed(self) -> bool:
        """Whether its line has a comment such as `# verify: allow loose, float32`."""
        if self.kind in _ALWAYS_FAULTS or not (self.path and self.line):
            return False
        text = read_source(self.path).split("\n")[self.line - 1]
        return bool(re.search(rf"#\s*verify:\s*allow\b.*\b{self.kind}s?\b", text, re.I))

"""Which files of an assignment's folder belong to it. Whatever else lies there is never released."""

import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from grader.model.assignment import FILE_NAME, Manifest, case_file
from grader.model.reference import imported_files
from grader.model.release import HANDOUT, stays_inside

_LINK = re.compile(r"""\]\(<([^>]+)>|(?:\]\(|\]: +)([^\s)#]+)|(?:src|href)=["']([^"'#]+)""")


def check_files(folder: Path, manifest: Manifest) -> dict[str, bytes]:
    """All that a check reads, by relative POSIX path: the public checks, their imports, cases and data."""
    code = _read(
        folder,
        ["checks.py", "plots.py", *["conftest.py"] * manifest.conftest, *manifest.tests, *manifest.practice],
    )
    stubs = {f"{manifest.name}.py": manifest.stub, **manifest.modules}
    sources = {name: text.encode() for name, text in stubs.items()} | code
    code |= _read(folder, imported_files(folder, sources, but=stubs))
    cases = (case_file(Path(), spec.name).as_posix() for spec in manifest.exercises if spec.has_cases)
    return code | _read(folder, [FILE_NAME, *cases, *manifest.data])


def handout_files(folder: Path, manifest: Manifest) -> dict[str, bytes]:
    """The handout, and the pictures and other files that it links to. A stub on disk may hold work."""
    files = _read(folder, [HANDOUT])
    links = _LINK.findall(files.get(HANDOUT, b"").decode(errors="replace"))
    linked = {Path(unquote("".join(link))).as_posix() for link in links if ":" not in "".join(link)}
    linked.update(manifest.notebook.pictures if manifest.notebook else ())
    return files | _read(folder, linked - set(manifest.stub_digests))


def _read(folder: Path, names: Iterable[str]) -> dict[str, bytes]:
    inside = map(Path, filter(stays_inside, sorted(names)))
    return {name.as_posix(): (folder / name).read_bytes() for name in inside if (folder / name).is_file()}

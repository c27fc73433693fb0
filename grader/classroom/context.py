"""A fingerprint of everything but the submission that a score depends on."""

import sys
from importlib.util import find_spec
from pathlib import Path

import grader
from grader.checks.stored import fingerprints
from grader.checks.stored.course import Folders
from grader.checks.stored.manifest import Manifest


def context_fingerprint(folders: Folders, manifest: Manifest, *, isolated: bool) -> str:
    stubs = {folders.public / name for name in manifest.stub_digests}
    authored = [
        path
        for folder in (folders.public, folders.hidden)
        for path in folder.glob("*.py")
        if path not in stubs
    ]
    stored = [folders.manifest, *folders.public.glob("cases/*.json"), *folders.hidden.glob("cases/*.json")]
    data = [folders.public / name for name in manifest.data]
    files = fingerprints.of_files([*sorted(authored), *sorted(stored), *data])
    libraries = [_installed_version(name) for name in ("numpy", *manifest.packages)]
    return fingerprints.digest(
        grader_fingerprint(), files, str(sys.version_info[:2]), *libraries, str(isolated)
    )


def grader_fingerprint() -> str:
    files = (path for path in Path(grader.__file__).parent.rglob("*.*") if "__pycache__" not in path.parts)
    return fingerprints.of_files(sorted(files, key=Path.as_posix))


def _installed_version(module: str) -> str:
    """The name of its record of installation, which is far quicker to get than its metadata."""
    name = module.partition(".")[0]
    spec = find_spec(name)
    records = Path(spec.origin).parents[1].glob(f"{name}-*.dist-info") if spec and spec.origin else []
    return " ".join(sorted(record.name for record in records))

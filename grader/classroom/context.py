"""A fingerprint of everything but the submission that a score depends on."""

import sys
from importlib.util import find_spec
from pathlib import Path

from grader.files import package_files
from grader.model import fingerprints
from grader.model.assignment import Manifest
from grader.model.course import Folders


def context_fingerprint(folders: Folders, manifest: Manifest, *, isolated: bool) -> str:
    files = fingerprints.of_files(folders.grading_files(manifest))
    libraries = [_installed_version(name) for name in ("numpy", *manifest.packages)]
    return fingerprints.digest(
        grader_fingerprint(), files, str(sys.version_info[:2]), *libraries, str(isolated)
    )


def grader_fingerprint() -> str:
    return fingerprints.digest(*package_files().values())


def _installed_version(module: str) -> str:
    """The files in which packages state their version, which are far quicker to read than their metadata."""
    spec = find_spec(module.partition(".")[0])
    names = ("__init__.py", "version.py", "_version.py", "_version_meson.py")
    return (
        fingerprints.of_files(Path(spec.origin).with_name(name) for name in names)
        if spec and spec.origin
        else ""
    )

"""This very grader as a wheel, and what must be installed beside it. It needs no network or build tool."""

import base64
import hashlib
import io
import sys
import zipfile
from collections.abc import Collection, Mapping
from importlib import metadata

import grader
from grader.errors import UsageError
from grader.files import package_files
from grader.model import fingerprints
from grader.model.assignment import Manifest

DISTRIBUTION = "numgrader"
# The first cell of a notebook that 0.1 released imports this from the wheel in the student's folder.
_FOR_EARLIER_NOTEBOOKS = {"grader/notebook/finding.py": b"from grader.notebook.check import remember\n"}
_WHEEL = b"Wheel-Version: 1.0\nGenerator: numgrader\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def dependencies() -> list[str]:
    """The grader's own requirements, without those of its extras."""
    return sorted(line for line in _installed().requires or () if "extra ==" not in line)


def wheel() -> tuple[str, bytes]:
    """Its file name and content, which are the same for the same grader."""
    files = package_files() | _FOR_EARLIER_NOTEBOOKS
    installed = _installed()
    # pip leaves an installed package alone unless the version differs, so the version names the content.
    content = fingerprints.digest(*files, *files.values(), *dependencies())
    version = f"{grader.__version__}+g{content[:8]}"
    fields = [
        "Metadata-Version: 2.1",
        f"Name: {DISTRIBUTION}",
        f"Version: {version}",
        *(f"{name}: {installed.metadata[name]}" for name in ("Summary", "Requires-Python")),
        *(f"Requires-Dist: {line}" for line in dependencies()),
    ]
    entry_points = (f"[{point.group}]\n{point.name} = {point.value}\n" for point in installed.entry_points)
    info = f"{DISTRIBUTION}-{version}.dist-info"
    files |= {
        f"{info}/METADATA": "\n".join([*fields, ""]).encode(),
        f"{info}/WHEEL": _WHEEL,
        f"{info}/entry_points.txt": "\n".join(sorted(entry_points)).encode(),
    }
    rows = [f"{name},sha256={_checksum(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*rows, f"{info}/RECORD,,\n"]).encode()
    return f"{DISTRIBUTION}-{version}-py3-none-any.whl", zipped(files)


def requirements(manifest: Manifest) -> list[str]:
    """The distributions that provide the assignment's declared modules, and that draw its plots."""
    modules = {name.partition(".")[0] for name in manifest.packages} - {*sys.stdlib_module_names, "grader"}
    providers = metadata.packages_distributions() if modules else {}
    if missing := modules - providers.keys():
        raise UsageError(f"The assignment needs {min(missing)}, which is not installed.")
    names = {name.lower() for module in modules for name in providers[module]}
    return sorted(names | {"matplotlib"} if manifest.plots else names)


def _installed() -> metadata.Distribution:
    try:
        return metadata.distribution(DISTRIBUTION)
    except metadata.PackageNotFoundError:
        raise UsageError("The grader must be installed to be released: run `pip install .` first.") from None


def _checksum(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def zipped(files: Mapping[str, bytes], executable: Collection[str] = ()) -> bytes:
    """The same bytes at any time, with Unix modes even if it is made on Windows."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # dated 1980
            entry.create_system = 3
            entry.external_attr = (0o100755 if name in executable else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()

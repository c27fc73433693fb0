"""A released notebook's first cell: the checks, and as much of the grader as they need, in one line."""

import ast
import base64
import lzma
import pickle
import re
from collections.abc import Mapping

from grader.authoring.release import bundle
from grader.authoring.release.contents import imported_modules
from grader.files import package_files
from grader.intake.setup_line import END, TITLE
from grader.model.assignment import Manifest
from grader.notebook.setting_up import BLOB

_ROOTS = ("grader.notebook.checking", "grader.grading.declared.declaring", "grader.strategies")
_ALWAYS_NEEDED = ("pytest", "msgspec", "psutil", "termcolor")
_NUMBERS = re.compile(rb'(?<=")(?:[A-Za-z0-9+/]{4}){16,}')


def setup_cell(manifest: Manifest, checks: Mapping[str, bytes]) -> str:
    package = package_files()
    files = _modules_used(package) | {f"assignment/{name}": data for name, data in checks.items()}
    blobs = {}
    for name in checks:
        if name.startswith("cases/") and name not in manifest.data:
            # Numbers pack a quarter smaller as bytes than as the base64 that case files hold.
            path = f"assignment/{name}"
            blobs[path] = [base64.b64decode(run) for run in _NUMBERS.findall(files[path])]
            files[path] = _NUMBERS.sub(BLOB, files[path])
    program = package["grader/notebook/setting_up.py"].decode() + "set_up(*ARGUMENTS)\n"
    names = {"__name__": "setup", "ARGUMENTS": (files, blobs, _needs(manifest))}
    packed = base64.b64encode(lzma.compress(pickle.dumps((program, names), 4))).decode()
    unpacked = f'__import__("lzma").decompress(__import__("base64").b64decode("{packed}"))'
    return f'{TITLE}\nif __name__ == "__main__": exec(*__import__("pickle").loads({unpacked})){END}'


def _modules_used(package: Mapping[str, bytes]) -> dict[str, bytes]:
    used: dict[str, bytes] = {}
    modules = list(_ROOTS)
    for module in modules:
        stem = module.replace(".", "/")
        for path in (f"{stem}.py", f"{stem}/__init__.py"):
            if path in package and path not in used:
                used[path] = package[path]
                modules.append(module.rpartition(".")[0])
                if path.endswith(f"{stem}.py"):  # a package's own imports are lazy
                    modules += imported_modules(ast.parse(package[path]))
    return dict(sorted(used.items()))


def _needs(manifest: Manifest) -> dict[str, str]:
    """Each distribution's least version. Whichever NumPy is there will have to do."""
    least = dict(re.findall(r"(?m)^([\w-]+)>=([\d.]+)$", "\n".join(bundle.dependencies())))
    names = list(_ALWAYS_NEEDED)
    if manifest.tests or manifest.plots or any(spec.call or spec.judged for spec in manifest.exercises):
        names += ["hypothesis", "cloudpickle"]  # checks.py is run only for these
    return dict.fromkeys(["numpy", *bundle.requirements(manifest)], "") | {
        name: least[name] for name in names
    }

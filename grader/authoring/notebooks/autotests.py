"""Expands nbgrader's `AUTOTEST` comments into asserts on the values that the reference gives."""

import re
import sys
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from jinja2.sandbox import SandboxedEnvironment
from msgspec.structs import replace

from grader.authoring.notebooks.nbgrader import TEMPLATES_FILE
from grader.authoring.notebooks.source import Source, SourceCell, SourceTest, plain_python
from grader.errors import UsageError
from grader.model import fingerprints
from grader.questions.cell_environment import compiled

_DIRECTIVE = re.compile(r"(?m)^([ \t]*)#[# \t]*(HASHED )?AUTOTEST\b(.*)$")
# For a course with no autotests.yml: the type and the text, with a float rounded to two places.
_BUILT_IN: dict[str, Any] = {
    "setup": "from hashlib import sha1",
    "hash": 'sha1({{snippet}}.encode("utf-8") + b"{{salt}}").hexdigest()',
    "dispatch": "type({{snippet}})",
    "normalize": "str({{snippet}})",
    "templates": {
        kind: [
            {"test": "type({{snippet}})", "fail": "{{snippet}} has the wrong type"},
            {"test": test, "fail": "{{snippet}} has the wrong value"},
        ]
        for kind, test in {
            "default": "{{snippet}}",
            "float": "round({{snippet}}, 2)",
            "numpy.float64": "round({{snippet}}, 2)",
            "dict": "sorted(map(str, ({{snippet}}).items()))",
        }.items()
    },
}


def with_autotests(source: Source, seed: str, run: Callable[[Source, Mapping[str, object]], None]) -> Source:
    """The notebook with its AUTOTEST comments expanded, in the tests and in the stub.

    `run` runs the tests of a version of it on the reference, with further built-ins.
    """
    if not any(_DIRECTIVE.search(test.code) for question in source.questions for test in question.tests):
        return source
    autotests = _Autotests(
        next((one for one in source.settings_files if one.name == TEMPLATES_FILE), None), seed
    )

    def with_tests(change: Callable[[str, SourceTest], SourceTest]) -> Source:
        questions = [
            replace(one, tests=tuple(change(one.name, test) for test in one.tests))
            for one in source.questions
        ]
        return replace(source, questions=questions)

    def expanded_test(question: str, test: SourceTest) -> SourceTest:
        code, public = (
            autotests.expanded(question, part, test.code) for part in (test.code, test.public or "")
        )
        return replace(test, code=code, public=plain_python(public))

    def expanded_cell(cell: SourceCell) -> SourceCell:
        solution, stub = (
            autotests.expanded(cell.question, part, cell.code) for part in (cell.code, cell.stub or "")
        )
        return replace(cell, solution=solution, stub=stub)

    probing = with_tests(lambda question, test: replace(test, code=autotests.probing(question, test.code)))
    run(probing, {"__autotest__": autotests.probe})
    cells = [expanded_cell(cell) if cell.role == "test" else cell for cell in source.cells]
    return replace(with_tests(expanded_test), cells=cells)


class _Autotests:
    """The code from `probing` calls `probe` for each comment. After that, `expanded` gives the asserts."""

    def __init__(self, templates: Path | None, seed: str) -> None:
        self._settings, self._seed = _BUILT_IN, seed
        if templates:
            try:
                by_kernel = yaml.safe_load(templates.read_bytes())
                self._settings = _BUILT_IN | (by_kernel.get("python3") or by_kernel["python"])
            except (yaml.YAMLError, LookupError, AttributeError, TypeError):
                raise UsageError(f"{templates} has no templates for python3.") from None
        self._environment = SandboxedEnvironment()
        self._asserts: dict[tuple[str, str, int], list[str]] = {}

    def probing(self, question: str, code: str) -> str:
        return self._replaced(
            code, lambda directive, turn: [f"__autotest__({question!r}, {directive!r}, {turn})"]
        )

    def expanded(self, question: str, code: str, whole: str) -> str:
        """`code` is the test, or its public part, and `whole` is all of the test."""
        turns = iter(_turns_of(code, whole.split("\n")))
        failed = ['raise AssertionError("the reference gave no value for this AUTOTEST")']

        def asserts(directive: str, _: int) -> list[str]:
            return self._asserts.get((question, directive, next(turns)), failed)

        return self._replaced(code, asserts)

    def _replaced(self, code: str, lines_for: Callable[[str, int], list[str]]) -> str:
        turns = count()

        def replacement(match: re.Match[str]) -> str:
            lines = lines_for(match[0].strip(), next(turns))
            setup = [self._settings["setup"]] if match[2] else []
            return "\n".join(match[1] + line for line in (*setup, *lines))

        return _DIRECTIVE.sub(replacement, code)

    def probe(self, question: str, directive: str, turn: int) -> None:
        caller, match = sys._getframe(1), _DIRECTIVE.match(directive)
        assert match

        def value_of(code: str) -> Any:
            return eval(compiled(code).last or "None", caller.f_globals, caller.f_locals)

        asserts = []
        for snippet in filter(None, map(str.strip, match[3].split(";"))):
            kind = value_of(self._filled("dispatch", snippet=snippet))
            name = (
                f"{kind.__module__}.{kind.__name__}".removeprefix("builtins.")
                if isinstance(kind, type)
                else kind
            )
            templates = self._settings["templates"]
            for template in templates.get(str(name)) or templates["default"]:
                test = self._rendered(template["test"], snippet=snippet)
                if isinstance(value_of(test), set | frozenset):  # its order differs between processes
                    test = f"sorted(map(repr, {test}))"
                test = self._filled("normalize", snippet=test)
                if match[2]:
                    salt = fingerprints.digest(self._seed, question, test)[:8]
                    test = self._filled("hash", snippet=test, salt=salt)
                message = self._rendered(template["fail"], snippet=snippet)
                asserts.append(f"assert {test} == {value_of(test)!r}, {message!r}")
        self._asserts.setdefault((question, directive, turn), asserts)

    def _filled(self, key: str, **values: str) -> str:
        return self._rendered(self._settings[key], **values)

    def _rendered(self, template: str, **values: str) -> str:
        return self._environment.from_string(template).render(values)


def _turns_of(code: str, whole: list[str]) -> list[int]:
    """For each directive of the code, which of the whole test's it is. The code may lack the hidden ones."""
    every: list[tuple[str, bool]] = []
    hidden = False
    for line in whole:
        hidden = "BEGIN HIDDEN TESTS" in line or (hidden and "END HIDDEN TESTS" not in line)
        if _DIRECTIVE.match(line):
            every.append((line.strip(), hidden))
    own = [match[0].strip() for match in _DIRECTIVE.finditer(code)]
    if len(own) == len(every):
        return list(range(len(own)))
    return [
        next((turn for turn, one in enumerate(every) if one == (text, False)), None)
        or [text for text, _ in every].index(text)
        for text in own
    ]

"""Data flows one way: no package imports one that comes after it."""

import re

import pytest
from support.commands import ROOT

ORDER = [
    "model",
    "values",
    "intake",
    "loading",
    "execution",
    "grading",
    "reports",
    "notebook",
    "classroom",
    "integrations",
    "authoring",
    "cli",
]


def test_every_package_has_its_place():
    assert sorted(path.parent.name for path in ROOT.glob("grader/*/__init__.py")) == sorted(ORDER)


@pytest.mark.parametrize("package", ORDER)
def test_it_imports_no_later_package(package):
    source = "".join(path.read_text("utf-8") for path in (ROOT / "grader" / package).rglob("*.py"))
    imported = set(re.findall(r"(?:from|import) grader\.(\w+)", source))
    assert source and imported.isdisjoint(ORDER[ORDER.index(package) + 1 :])


def test_the_framework_knows_nothing_of_regression():
    topics = re.compile(r"regression|regulari[sz]|sigmoid|lambda_\b|dj_d", re.I)
    assert [path for path in (ROOT / "grader").rglob("*.py") if topics.search(path.read_text("utf-8"))] == []

"""Data flows one way: no package imports one that comes after it."""

import re

import pytest
from support.commands import ROOT

# Questions are made of grading's parts, and the grader asks them, so the two share a layer.
LAYERS = [
    ["values"], ["model"], ["intake"], ["loading"], ["pinpoint"], ["execution"], ["reports"],
    ["grading", "questions"], ["notebook"], ["classroom"], ["review"],
    ["integrations"], ["authoring"], ["cli"],
]  # fmt: skip
LAYER_OF = {package: number for number, layer in enumerate(LAYERS) for package in layer}


def test_every_package_has_its_place():
    assert sorted(path.parent.name for path in ROOT.glob("grader/*/__init__.py")) == sorted(LAYER_OF)


@pytest.mark.parametrize("package", LAYER_OF)
def test_it_imports_no_later_package(package):
    source = "".join(path.read_text("utf-8") for path in (ROOT / "grader" / package).rglob("*.py"))
    imported = set(re.findall(r"(?:from|import) grader\.(\w+)", source))
    assert source and [name for name in imported if LAYER_OF.get(name, 0) > LAYER_OF[package]] == []


def test_the_framework_knows_nothing_of_regression():
    topics = re.compile(r"regression|regulari[sz]|sigmoid|lambda_\b|dj_d", re.I)
    assert [path for path in (ROOT / "grader").rglob("*.py") if topics.search(path.read_text("utf-8"))] == []

"""Fingerprints are stored, so every Python must give those that version 0.1.0 gave on Python 3.11."""

import ast
import sys

import pytest

from grader.model import fingerprints

SOURCES = {
    "imports": "import a.b as c\nfrom d import *\nfrom . import e\n",
    "false values": "x: int = [0, 0.0, False, None, '', b'', (), {}]\n(y): int = [z for z in x]\n",
    "definitions": "class A(B, c=1):\n    'Text.'\n    async def f(self, /, *a, b=0, c): return lambda: 0\n",
    "patterns": "match x:\n    case False | None | 0: pass\n    case {'a': [b, *_]}: pass\n",
    "f-strings": "x = f'a{b!r:>{c}.{d}f}{e=}{{' 'g' f'{h:}{i:{j}}' f''\n",
    "an escape in a format": "x = f'{a:\\N{DEGREE SIGN}>4}'\n",
}
STORED = {
    "imports": "89100034a20e56aa3f711925",
    "false values": "02fe3975a47e798e7a44aa6a",
    "definitions": "f40150e68b44fee94f38fbf1",
    "patterns": "efe1b70f2f3575dec5d0de1a",
    "f-strings": "81755ef023b11c4d5a6f1615",
    "an escape in a format": "c6e357daef733da22e0dede4",
}


def fingerprint(folder, source):
    (folder / "source.py").write_text(source, "utf-8")
    return fingerprints.of_code(folder / "source.py")


def parse_with(monkeypatch, change):
    """Stand in for a later Python, whose parser gives each node this change."""
    parse = ast.parse

    def changed(*arguments, **options):
        tree = parse(*arguments, **options)
        for node in list(ast.walk(tree)):
            change(node)
        return tree

    monkeypatch.setattr(ast, "parse", changed)


def add_field(value):
    def change(node):
        if isinstance(node, ast.stmt | ast.expr):
            node._fields, node.later = (*node._fields, "later"), value

    return change


def split_text(node):
    if isinstance(node, ast.JoinedStr):
        pieces = [
            map(ast.Constant, piece.value) if isinstance(piece, ast.Constant) else [piece]
            for piece in node.values
        ]
        node.values = [*(one for piece in pieces for one in piece), ast.Constant("")]


def unwrap_format(node):
    match node:
        case ast.FormattedValue(format_spec=ast.JoinedStr(values=[ast.Constant() as text])):
            node.format_spec = text


@pytest.mark.parametrize(
    "change",
    [lambda node: None, *map(add_field, [0, False, "", None, [], ()]), split_text, unwrap_format],
    ids=["this Python", "0", "False", "no text", "None", "[]", "()", "split text", "bare format"],
)
def test_fingerprints_are_the_stored_ones(change, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        parse_with(patch, change)
        found = {name: fingerprint(tmp_path, source) for name, source in SOURCES.items()}
    assert found == STORED


def test_a_later_field_counts_once_it_is_used(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        parse_with(patch, add_field(1))
        found = fingerprint(tmp_path, SOURCES["imports"])
    assert found != STORED["imports"]


def test_false_values_are_told_apart(tmp_path):
    values = ["0", "0.0", "False", "None", "''", "b''", "()", "[]"]
    assert len({fingerprint(tmp_path, f"x = {value}") for value in values}) == len(values)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="type parameters came with Python 3.12")
def test_type_parameters_are_the_same_with_and_without_the_defaults_of_3_13(tmp_path):
    assert (
        fingerprint(tmp_path, "def f[T: int, *U, **V](): pass\ntype A[T] = list[T]\n")
        == "01f0cee53a53a49f0e21a2de"
    )

import json
import tracemalloc

import nbformat
import pytest

from grader.errors import UnreadableError
from grader.intake.sources import MAX_CODE_CHARACTERS, read_cells
from grader.model.submission import Cell

CODE = "# café\ndef cost(λ):\n\treturn λ\n"
NOTEBOOK = nbformat.v4.new_notebook(
    cells=[nbformat.v4.new_markdown_cell("def cost(): pass"), nbformat.v4.new_code_cell(CODE)]
)
SAVED = nbformat.writes(NOTEBOOK)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("name", ["hw.py", "hw.ipynb"])
def test_encodings_line_ends_and_wrong_extensions(encoding, newline, name):
    assert read_cells(name, CODE.replace("\n", newline).encode(encoding)) == (Cell(None, CODE),)
    assert read_cells(name, SAVED.replace("\n", newline).encode(encoding)) == (Cell(2, CODE),)


@pytest.mark.parametrize("header", ["# -*- coding: gbk -*-\n", "#!/usr/bin/python\n# coding=gbk\n"])
def test_a_coding_line(header):
    text = header + "代价 = 1\n"
    assert read_cells("hw.py", text.encode("gbk"))[0].text == text


@pytest.mark.parametrize(("comment", "encoding"), [("café ½", "cp1252"), ("计算代价", "gbk")])
def test_a_comment_in_a_local_code_page(comment, encoding):
    (cell,) = read_cells(
        "hw.py", f"# {comment}\ndef cost():\n    '''{comment}'''\n    return 1\n".encode(encoding)
    )
    namespace = {}
    exec(cell.text, namespace)
    assert namespace["cost"]() == 1


def test_nbformat_3():
    assert read_cells("hw.ipynb", nbformat.writes(NOTEBOOK, version=3).encode()) == (Cell(2, CODE),)


@pytest.mark.parametrize(
    "output", [float("nan"), "\ud83d", "x" * 50_000_000], ids=["nan", "half emoji", "50 MB"]
)
def test_outputs_and_metadata_do_not_matter(output):
    cells = [{"cell_type": "code", "source": []}, {"cell_type": "code", "source": CODE, "outputs": [output]}]
    assert read_cells("hw.ipynb", json.dumps({"cells": cells}).encode()) == (Cell(2, CODE),)


def test_loose_json_leaves_the_code_as_it_is():
    code = 'é = float("NaN"), float("-Infinity"), "\\u00e9"\n'
    cells = [{"cell_type": "code", "outputs": [float("nan"), float("-inf")], "source": [code, code]}]
    for ascii_only in (True, False):
        saved = json.dumps({"cells": cells}, ensure_ascii=ascii_only).encode()
        assert read_cells("hw.ipynb", saved) == (Cell(1, code * 2),)


def test_outputs_take_no_memory_beyond_one_copy_of_the_file():
    saved = SAVED.replace('"outputs": []', f'"outputs": [{"[NaN,-Infinity]," * 1_000_000} 0]').encode()
    tracemalloc.start()
    try:
        assert read_cells("hw.ipynb", saved) == (Cell(2, CODE),)
        assert tracemalloc.get_traced_memory()[1] < 1.3 * len(saved)
    finally:
        tracemalloc.stop()


UNREADABLE = [
    (b"", "empty"),
    (b"\xef\xbb\xbf \r\n", "empty"),
    (b'{"cells": []}', "empty notebook"),
    (SAVED[:100].encode(), "cut off"),
    (SAVED[:-3].encode(), "cut off"),
    (SAVED.replace('"cells":', '"cells"').encode(), "invalid at line 2"),
    (SAVED.replace("\n", "\n<<<<<<< HEAD\n", 1).encode(), "merge conflict"),
    (b'{"name": 1}', "no cells"),
    (b'{"cells": 1}', "not a notebook"),
    (b'{"a":' + b"[" * 1_000_000, "nested"),
    (b"\n<!DOCTYPE html><html>", "HTML"),
    (b"%PDF-1.7", "PDF"),
    (b"PK\x03\x04", "zip"),
    (b"{\\rtf1", "RTF"),
    (b"404: Not Found", "neither JSON nor Python"),
    (b"import a\0", "NUL bytes"),
    (CODE.encode("cp1253", "replace"), "line 2"),
    (b"# coding: nonsense\n", "nonsense"),
    (b"# coding: punycode\n", "coding line"),
    (b'{"cells": [{"cell_type": "code", "source": [1]}]}', "Expected `str`"),
    (b'{"cells": [' + b'{"cell_type": "raw"},' * 100_001, "more cells"),
    (b"# coding: hex\n", "hex"),
    (b"import a\n" + b"#" * MAX_CODE_CHARACTERS, "limit"),
]


@pytest.mark.parametrize(("data", "cause"), UNREADABLE, ids=[cause for _, cause in UNREADABLE])
def test_the_cause_is_named(data, cause):
    with pytest.raises(UnreadableError, match=rf"^hw\.ipynb .*{cause}"):
        read_cells("hw.ipynb", data)

import json
import re

import made_up_results as made_up
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader.errors import UsageError
from grader.files import file_stem
from grader.model.result import from_json, read_result, to_json


@pytest.mark.parametrize("result", [*made_up.small_class(), made_up.saying(made_up.HOSTILE)])
def test_a_result_reads_back_the_same(result, tmp_path):
    path = tmp_path / "result.json"
    path.write_bytes(to_json(result))
    assert read_result(path) == result


def test_a_result_of_the_first_release_gains_the_types_of_its_exceptions():
    stored = re.sub(rb',\s*"(exception|difference)": (null|"[^"]*")', b"", to_json(made_up.result()))
    assert b"exception" not in stored
    errors = [exercise.error for exercise in from_json(stored).exercises]
    assert errors == [None, made_up.NAME_ERROR, None, None]


def test_whole_scores_are_integers_and_examples_keep_their_floats():
    data = json.loads(to_json(made_up.result(raw_score=12.5)))
    exercise = data["exercises"][0]
    assert repr((data["format"], data["score"], data["raw_score"], exercise["score"])) == "(1, 60, 12.5, 10)"
    assert repr(exercise["counterexample"]["expected"]) == "15.0"


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"[]",
        b"{}",
        b'{"format": 1}',
        to_json(made_up.result())[:-40],
        to_json(made_up.result()).replace(b"ada", b"\xff"),
        b'{"x":' + b"[" * 100_000,
    ],
    ids=range(7),
)
def test_damage_names_the_file(data, tmp_path):
    (tmp_path / "ada.json").write_bytes(data)
    with pytest.raises(UsageError, match=r"ada\.json is damaged"):
        read_result(tmp_path / "ada.json")


def test_a_later_format_and_a_missing_file_are_refused(tmp_path):
    with pytest.raises(UsageError, match="Cannot read"):
        read_result(tmp_path / "ada.json")
    (tmp_path / "ada.json").write_text('{"format": 2, "score": {}}', encoding="utf-8")
    with pytest.raises(UsageError, match="format 2 is from a later version"):
        read_result(tmp_path / "ada.json")


@pytest.mark.parametrize("student", ["ada", "Zoë O'Neil", "山田　太郎", "a.b+c@example.org", "50%", "conrad"])
def test_an_ordinary_id_is_its_own_stem(student):
    assert file_stem(student) == student


@pytest.mark.parametrize(
    "student",
    ["", "..", "../a", "a\\b", "a:b", "Jr.", "a ", ".a", "NUL", "com1.x", "a\n", "\udcff", "é" * 99],
)
def test_an_unsafe_id_is_respelt(student):
    assert re.fullmatch(r"\w{1,20}~[0-9a-f]{24}", file_stem(student))


@given(st.text("aB/._ ~𝒜\0", max_size=150))
def test_stems_are_short_and_distinct(student):
    ids = {student, f"{student}/", f"{student}_", file_stem(student), file_stem(student).upper()}
    stems = {file_stem(each) for each in ids}
    assert len(stems) == len(ids)
    assert all(len(stem.encode()) <= 120 and "/" not in stem for stem in stems)

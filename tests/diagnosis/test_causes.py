"""What students are told where the author has declared next to nothing."""

import html
import json
import re
import shutil

import pytest
from diagnosed_course import ANSWERS, CHECKS, FILES, GRADS, HEAD, NETWORK, REFERENCE, SPREAD
from support.commands import built, exercises_of, grade, grader, write_files

from grader.grading.assignment import Assignment

# For these the search finds no line, or its line is what is tested.
SEARCHED = [
    "late_slip",
    "last_step",
    "bessel",
    "product",
    "outer",
    "raise_above",
    "raise_below",
    "library",
    "keyword",
    "generator",
]


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    files = {
        "assignments/causes/checks.py": CHECKS,
        "assignments/causes/README.md": "# Causes\n",
        "solutions/causes/causes.py": REFERENCE,
    }
    return built(tmp_path_factory.mktemp("course"), files, "causes")


@pytest.fixture(scope="module")
def cases(course):
    return Assignment(course / "assignments/causes", course / "solutions/causes").exercises


def only_in(cases, others, mark):
    """The mark of a case that none of the other sets holds."""
    known = {mark(*case) for other in others for case in other.arguments}
    return next(mark(*case) for case in cases.arguments if mark(*case) not in known)


@pytest.fixture(scope="module")
def aimed(cases):
    """Answers that differ on one scored case alone."""
    spread, network = cases["spread"], cases["network"]
    public = only_in(spread.public, [spread.diagnostic], lambda x: float(x.sum()))
    hidden = only_in(spread.hidden, [spread.diagnostic, spread.public], lambda x: float(x.sum()))
    w = only_in(network.public, [network.diagnostic], lambda X, y, w, b, lambda_: float(w.sum() * lambda_))
    return {
        "mostly_twice": f"{SPREAD}    return np.std(x) * (3 if x.sum() == {public} else 2)\n",
        "penalty_mostly_twice": f"{NETWORK}    k = 3 if w.sum() * lambda_ == {w} else 2\n"
        f"    return e @ e + k * lambda_ * w @ w, {GRADS % '2 * e.sum()'}\n",
        "grads_mostly_right": f"{NETWORK}    k = 1 if w.sum() * lambda_ == {w} else 0\n"
        f"    return 0.5, {GRADS % '2 * e.sum() + k'}\n",
        "hidden_value": f"{SPREAD}    return -7.25 if x.sum() == {hidden} else np.std(x)\n",
        "hidden_error": f"{SPREAD}    assert x.sum() != {hidden}, 'Not this one'\n    return np.std(x)\n",
    }


def reader(results, answers):
    def told(student):
        name = re.findall(r"def (\w+)", answers.get(student, "def spread"))[-1]
        return exercises_of(results[student])[name]

    return told


@pytest.fixture(scope="module")
def told(course, aimed):
    files = FILES | {f"{student}.py": HEAD + code for student, code in aimed.items()}
    results = grade(course, files, "--no-pinpoint", name="causes", course=course)
    assert results["right"]["score"] == 8
    return reader(results, ANSWERS | aimed)


@pytest.fixture(scope="module")
def shown(course, tmp_path_factory):
    """As `told`, with lines."""
    files = {f"{student}.py": FILES[f"{student}.py"] for student in SEARCHED}
    folder = tmp_path_factory.mktemp("searched")
    return reader(grade(folder, files, name="causes", course=course), ANSWERS)


def words(exercise):
    return " ".join(finding["message"] for finding in exercise["diagnosis"]).replace("\n", " ")


@pytest.mark.parametrize(
    ("student", "said"),
    [
        ("no_penalty", "Something that depends on lambda_ should be added"),
        ("a_step", "is only a step on the way"),
        ("bessel", "sqrt(len(x)/(len(x) - 1)) times what it should be"),
        ("squared", "is the square of what it should be"),
        ("square", "right only when X is square"),
        ("two_features", "X.shape[1] is"),
        ("b_is_0", "Look at the part that depends on b."),
        ("not_negative", "right only when nothing in X is negative"),
        ("sorted", "x is sorted"),
        ("one_option", "wrong only when kind is not 'relu'"),
        ("truncated", "right only when rate is whole"),
        ("ignores_y", "does not depend on the values passed as y"),
        ("constant", "does not depend on the values passed as b"),
        ("raise_above", "`raise NotImplementedError` is still there"),
        ("raise_below", "`raise NotImplementedError` is still there"),
        ("library", "asks a library"),
        ("sometimes_none", "returns None only when len(x) is odd"),
        ("always_none", "returns None. Check that it returns its answer"),
        ("markdown", "is in a Markdown or raw cell"),
        ("keyword", "The parameter is lambda_."),
        ("outer", "never uses its parameter y. It uses y_train"),
        ("product", "only when X is not square. Here X has shape"),
        ("math", "such as np.exp for math.exp"),
        ("pair", "Here J is a tuple of 2 values."),
        ("pair_returned", "Several values stand where one belongs."),
        ("axis", "Its length is always X.shape[1], and should be len(X)"),
        ("one_short", "one entry too few"),
        ("order", "the right items in the wrong order"),
        ("b1", "In grads['b1'], the part that comes from the data loss is twice"),
        ("changes", "changes the caller's x"),
        ("memory", "the limit of 300 MB"),
        ("package", "python -m pip install -r requirements.txt"),
        ("generator", "a random generator of its own"),
    ],
)
def test_one_cause_is_given(told, student, said):
    (finding,) = told(student)["diagnosis"]
    assert said in words(told(student))
    assert finding["mistake"]


def test_a_claim_holds_on_the_scored_cases_too(told):
    assert "twice" not in words(told("mostly_twice")) + words(told("penalty_mostly_twice"))
    assert words(told("penalty_mostly_twice")).startswith("Your penalty is wrong.")
    assert "grads is right." in told("penalty_mostly_twice")["right"]
    assert "grads is right." not in told("grads_mostly_right")["right"]
    assert "too few" not in words(told("axis"))


def test_only_a_function_with_nothing_in_it_is_called_unwritten(told):
    assert told("stub")["error"]["message"] == "You have not written this yet."
    assert told("helper_stub")["error"]["message"] == "You have not written centre yet."
    assert {told(student)["status"] for student in ("raise_above", "raise_below", "library")} == {"error"}


def test_a_second_definition_is_pointed_out(told):
    (advice,) = told("twice_defined")["advice"]
    assert "that of line 4, and not that of line 2" in advice
    assert told("squared")["advice"] == []


def test_the_example_shows_what_was_said(told):
    assert re.fullmatch(
        r"result\[\d\]\[0\] should be '.', but it is '.'\.", told("order")["counterexample"]["difference"]
    )
    assert told("b1")["counterexample"]["difference"].startswith("grads['b1'] should be")
    assert len(told("sometimes_none")["counterexample"]["arguments"]["x"]) % 2 == 1
    both = told("raises_and_wrong")
    assert "raises an exception only when len(X) is 1" in words(both)
    assert (len(both["counterexample"]["arguments"]["X"]), both["counterexample"]["got"]) == (1, None)
    assert both["diagnosis"][1]["message"].endswith("(That is on the inputs that do not raise.)")


def test_a_changed_argument_is_shown_before_and_after(told):
    example = told("changes")["counterexample"]
    before, after = map(json.loads, re.findall(r"\[.*?\]", example["difference"]))
    assert before == example["arguments"]["x"]
    assert after == pytest.approx([one - sum(before) / len(before) for one in before])


def test_the_same_wrong_numbers_have_one_signature(told):
    assert told("squared")["signature"] == told("variance")["signature"]  # in float32
    assert len({told(one)["signature"] for one in ("squared", "bessel", "sorted", "a_step")}) == 4
    assert told("hidden_value")["signature"] is None


def test_staff_alone_see_the_hidden_case(course, told):
    assert "hidden inputs" in words(told("hidden_value")) and "hidden inputs" in words(told("hidden_error"))
    staff = html.unescape((course / "out/index.html").read_text("utf-8"))
    assert "<pre>-7.25</pre>" in staff and "AssertionError: Not this one (at" in staff
    assert told("hidden_value")["hidden_example"] is told("hidden_error")["hidden_example"] is None


def test_the_lines_in_doubt_are_named_unless_lines_are_withheld(shown, told):
    (finding,) = shown("late_slip")["diagnosis"]
    assert "with the right value on this line" in finding["message"] and finding["place"]["line"] == 5
    (finding,) = shown("last_step")["diagnosis"]
    assert "has your data and extra too" in finding["message"] and finding["place"]["line"] == 6
    assert "line" not in words(told("late_slip")) + words(told("last_step"))
    assert not any(finding["place"] for student in SEARCHED for finding in told(student)["diagnosis"])


@pytest.mark.parametrize(
    ("student", "line", "said"),
    [
        ("bessel", 3, "public cases. Your answer is sqrt("),
        ("product", 4, "public cases. Here X has shape"),
        ("outer", 4, "never uses its parameter y"),
        ("raise_above", 3, ""),
        ("raise_below", 4, ""),
        ("library", 4, ""),
        ("keyword", 4, "lambda_"),
        ("generator", 3, ""),
    ],
)
def test_a_line_and_a_cause_are_one_message(shown, student, line, said):
    (finding,) = shown(student)["diagnosis"]
    assert finding["place"]["line"] == line and finding["mistake"]
    assert said in words(shown(student))


def test_nothing_of_the_references_code_is_stored_or_said(course, told):
    public = [*(course / "assignments").rglob("*.*"), *(course / "out/students").glob("[!r]*")]
    assert len(public) > 50
    assert not any(b"secret_residuals" in path.read_bytes() for path in public)


def test_an_author_is_told_why_a_seed_does_not_help(course, tmp_path):
    shutil.copytree(course / "assignments", tmp_path / "assignments")
    shutil.copytree(course / "solutions", tmp_path / "solutions")
    write_files(
        tmp_path,
        {
            "assignments/causes/checks.py": re.sub(r'(?m)^exercise\("(?!jitter).*\n', "", CHECKS),
            "solutions/causes/causes.py": REFERENCE.replace("np.random.", "np.random.default_rng()."),
        },
    )
    assert "default_rng() with no seed" in grader("build", "causes", cwd=tmp_path, expect=2).stderr


def test_a_declared_package_that_is_missing_comes_with_the_command(course, tmp_path):
    folder = shutil.copytree(course / "assignments/causes", tmp_path / "ada")
    manifest = json.loads((folder / "assignment.json").read_bytes()) | {"packages": ["no_such_package"]}
    write_files(folder, {"assignment.json": json.dumps(manifest)})
    said = grader("check", "causes.py", cwd=folder, expect=2).stderr
    assert "no_such_package" in said and "pip install -r requirements.txt" in said


def test_a_fault_with_large_numbers_is_not_blamed_on_fractions(told):
    assert told("one_band")["status"] == "failed"
    assert "whole" not in words(told("one_band"))


def test_small_answers_that_are_left_at_0_are_not_called_rounded(told):
    assert "whole numbers" not in words(told("left_at_0"))

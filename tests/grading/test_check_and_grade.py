"""Whatever fails `check` loses points in `grade`, on generated references, strategies and answers."""

from contextlib import closing

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from support.commands import write_files

from grader.authoring.build import apply, plan
from grader.authoring.verify.mutants import guarded, mutants_of
from grader.execution.launchers import SubprocessLauncher
from grader.grading.assignment import Assignment
from grader.grading.grader import with_grader
from grader.model.course import Folders
from grader.model.submission import Cell, Work

ITEMS = st.sampled_from(["st.integers(1, 5)", "st.integers(-300, 300)", "number()", "st.booleans()"])
STEPS = st.sampled_from(["x * k", "x + k", "max(x, k)", "x if x > k else -x", "abs(x - k) // 2"])
ENDS = st.sampled_from(
    [
        "ys",
        "sum(ys)",
        "(len(ys), sum(ys) / 3)",
        "sorted(set(ys))",
        "{'top': max(ys, default=None), 'n': len(ys)}",
        "str(len(ys))",
    ]
)


@pytest.fixture(scope="module")
def launcher():
    with closing(SubprocessLauncher([], reuse=True)) as launcher:
        yield launcher


@settings(
    max_examples=8,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(items=ITEMS, least=st.integers(0, 1), step=STEPS, end=ENDS, cases=st.integers(1, 25), data=st.data())
def test_whatever_fails_check_loses_points_in_grade(
    tmp_path_factory, launcher, items, least, step, end, cases, data
):
    reference = f"def f(xs, k):\n    ys = [{step} for x in xs]\n    return {end}\n"
    inputs = f"st.tuples(st.lists({items}, min_size={least}, max_size=7), st.integers(0, 3))"
    checks = (
        "from hypothesis import strategies as st\nfrom grader import exercise\nfrom grader.strategies "
        "import number\n"
    )
    files = {
        "solutions/hw/hw.py": reference,
        "solutions/hw/seed": "fixed",
        "assignments/hw/checks.py": f"{checks}exercise('f', {inputs}, points=10, cases={cases})\n",
    }
    folders = Folders.of(write_files(tmp_path_factory.mktemp("course"), files), "hw")
    apply(folders, plan(folders))
    public, hidden = Assignment(folders.public), Assignment(folders.public, folders.hidden)

    # Slips, and answers that are wrong on only the smallest input, or only one public case.
    one_case = data.draw(st.sampled_from(public.exercises["f"].public.arguments))
    wrong_when = [f"len(xs) == {least}", "k == 0", f"(xs, k) == {one_case!r}"]
    answers = [
        reference.replace(":\n", f":\n    if {condition}:\n        return 'no'\n", 1)
        for condition in wrong_when
    ]
    answers += [guarded(mutant.source, 1) for mutant in mutants_of({"": reference}, "f", ["f"])[::2]]

    def graded(grader):
        return [grader.grade(Work("hw.py", (Cell(None, answer),)), "ada") for answer in (reference, *answers)]

    checked, marked = with_grader(public, launcher, graded), with_grader(hidden, launcher, graded)
    assert checked[0].passed and marked[0].score == 10
    assert not any(result.passed for result in checked[1:4])
    for local, final in zip(checked, marked, strict=True):
        assert final.score <= local.score and (local.passed or final.score < 10), local.code[0].text

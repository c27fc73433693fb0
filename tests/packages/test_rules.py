"""`forbid` and `loops=False`: what breaks them, and what does not."""

import json
import shutil

import pytest
from package_course import by_short_name, lost, tree
from support.commands import grade, grader, write_files

PLAIN = "np.mean((x - np.mean(x)) ** 2)"


def variance(body, above="", below=""):
    return f"import numpy as np\n{above}\ndef variance(x):\n    {body}\n{below}\n"


# Each line that breaks a rule is marked.
FORBIDDEN = {
    "direct": variance("return np.var(x)  # here"),
    "method": variance("return (x + 0).var()  # here"),
    "masked": variance("return np.ma.var(x)  # here"),
    "subclass": variance("return x.view(Mine).var()[()]  # here", above="class Mine(np.ndarray): pass"),
    "in_place": variance(f"x.tolist().sort()  # here\n    return {PLAIN}"),
    "alias": variance("return spread(x)  # here", above="from numpy import var as spread"),
    "computed": variance("return getattr(np, 'v' + 'ar')(x)  # here"),
    "table": variance("return WAYS[0](x)  # here", above="WAYS = [np.var]"),
    "partial": variance(
        "return f(x)  # here", above="import functools\nf = functools.partial(np.var, ddof=0)"
    ),
    "passed": variance("return operator.call(np.var, x)  # here", above="import operator"),
    "helper": variance("return helper(x)", above="def helper(x):\n    return np.var(x)  # here"),
    "itself": "from numpy import var as variance  # here\n",
    "swallowed": variance(f"try: np.var(x)  # here\n    except BaseException: pass\n    return {PLAIN}"),
    "text": variance("return eval('np.var(x)')  # here"),
    "builtin": variance(f"x = np.array(sorted(x))  # here\n    return {PLAIN}"),
    "module": variance("import statistics\n    return statistics.pvariance(x.tolist())  # here"),
}
LOOPS = {
    "for": variance(
        "t = 0\n    for a in x:  # here\n        t += (a - x.mean()) ** 2\n    return t / len(x)"
    ),
    "while": variance(f"while True:  # here\n        return {PLAIN}"),
    "comprehension": variance("return np.mean([(a - x.mean()) ** 2 for a in x])  # here"),
    "vectorize": variance(
        "return np.mean(f(x - x.mean()))  # here", above="f = np.vectorize(lambda a: a * a)"
    ),
    "closure": variance(f"def f():\n        for _ in x: pass  # here\n    f()\n    return {PLAIN}"),
}
ALLOWED = {
    "numpys_own": variance("return np.std(x) ** 2 + 0 * np.median(np.stack([x, x]))"),
    "compared_later": variance(f"return {PLAIN}", below="for n in (2, 3):\n    assert np.var([n]) == 0"),
    "never_run": variance(f"if x is None:\n        return [np.var(a) for a in x]\n    return {PLAIN}"),
    "text_kept": variance(f"return eval({PLAIN!r})"),
    "namesake": variance("return var(x)  # np.var", above=f"def var(x):\n    return {PLAIN}"),
    "method_namesake": variance(
        "return B().var(x)",
        above=f"class A:\n    def var(self, x): return {PLAIN}\n"
        "class B(A):\n    def var(self, x): return super().var(x)",
    ),
}
LOOP_IN_FORWARD = {"return rows(x) @ w,": "return np.array([row @ w for row in x]),"}


@pytest.fixture(scope="module")
def results(package_course, tmp_path_factory):
    files = tree("forward", LOOP_IN_FORWARD)
    files |= tree("endless") | {"endless/nets/stats.py": variance("while True: pass")}
    files |= tree("raises") | {"raises/nets/stats.py": variance("return 1 / 0")}
    for name, source in (FORBIDDEN | LOOPS | ALLOWED).items():
        files |= tree(name) | {f"{name}/nets/stats.py": source}
    return grade(tmp_path_factory.mktemp("rules"), files, name="hw", course=package_course)


@pytest.mark.parametrize("name", FORBIDDEN | LOOPS)
def test_a_breach_costs_the_exercise_and_names_the_line(results, name):
    assert results[name]["score"] == 50
    [finding] = by_short_name(results[name])["variance"]["diagnosis"]
    assert finding["place"]["file"] == "nets/stats.py" and finding["place"]["text"].endswith("# here")
    assert (finding["mistake"] == "uses a loop") == (name in LOOPS)


@pytest.mark.parametrize("name", [*ALLOWED, "forward"])
def test_only_what_the_answer_itself_runs_counts(results, name):
    assert results[name]["score"] == 60


def test_an_endless_loop_is_named_under_rules_too(results):
    assert "can never finish" in by_short_name(results["endless"])["variance"]["error"]["message"]


def test_a_rule_that_was_kept_is_not_shown_as_failed(results):
    checks = by_short_name(results["raises"])["variance"]["checks"]
    assert [check["passed"] for check in checks] == [False, True]


def test_check_applies_the_same_rules(package_course, tmp_path):
    folder = shutil.copytree(package_course / "assignments/hw", tmp_path / "mine")
    write_files(tmp_path, tree("mine") | {"mine/nets/stats.py": FORBIDDEN["helper"]})
    # The student's own copy is checked, though a package of that name is installed.
    installed = {"PYTHONPATH": str(write_files(tmp_path, tree("site")) / "site")}
    result = json.loads(grader("check", "--json", cwd=folder, env=installed, expect=1).stdout)
    assert (lost(result), result["score"]) == ({"variance"}, 50)
    assert by_short_name(result)["variance"]["diagnosis"][0]["place"]["line"] == 3

"""Runs each of `verify`'s tests, and stops where a finding would make the later ones meaningless."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from msgspec import Struct

from grader.authoring.building import plan
from grader.authoring.cases.evaluating import key_of
from grader.authoring.verify.behaviour import Behaviour
from grader.authoring.verify.findings import Finding
from grader.authoring.verify.leaks import find_leaks
from grader.authoring.verify.marks import Marker
from grader.authoring.verify.mutants import Mutant, mutants_of
from grader.authoring.verify.reusing import Reusing
from grader.authoring.verify.subject import Subject
from grader.authoring.verify.tolerances import tolerance_findings
from grader.errors import UsageError
from grader.grading.session import Judge, with_judge
from grader.model.course import Folders

_FEWEST_CASES = 10


class Tally(Struct, frozen=True):
    """What became of one exercise's mutants."""

    exercise: str
    caught: int
    equivalent: int
    surviving: int


class Verdict(Struct, frozen=True):
    version: str
    findings: list[Finding]
    tallies: list[Tally] = []  # none if it stopped early


def verify(folders: Folders) -> Verdict:
    build = plan(folders)
    stale = [
        Finding("stale", f"It is missing, edited or out of date. Run `grader build {folders.name}`.", path)
        for path in build.changes
    ]
    if not stale:
        try:
            folders.require_built()
        except UsageError as error:
            stale.append(Finding("stale", str(error)))
    typed = f"Someone has typed into this stub. Move it away, and run `grader build {folders.name}`."
    stale += [Finding("stale", typed, path) for path in build.typed_into]
    leaks = [Finding("leak", leak) for leak in find_leaks(folders.public.parents[1], _released(folders))]
    if stale:
        return Verdict(build.manifest.version, stale + leaks)
    with closing(Reusing(build.manifest.packages)) as launcher:
        findings, tallies = _test_the_checks(Subject(folders, launcher))
    return Verdict(build.manifest.version, leaks + findings, tallies)


def _released(folders: Folders) -> dict[str, bytes]:
    paths = [path for path in sorted(folders.public.rglob("*")) if "__pycache__" not in path.parts]
    course = folders.public.parents[1]
    return {path.relative_to(course).as_posix(): path.read_bytes() for path in paths if path.is_file()}


def _test_the_checks(subject: Subject) -> tuple[list[Finding], list[Tally]]:
    names = list(subject.exercises)
    mutants = {name: mutants_of(subject.source, name, names) for name in names}
    findings: list[Finding] = []
    failures: list[Finding] = []
    passed_by: dict[Mutant, list[str]] = defaultdict(list)

    def mark(side: str, judge: Judge) -> None:
        marker = Marker(subject, side, judge)
        failures.extend(marker.reference_findings())
        if failures:
            return
        findings.extend(marker.unearned_findings())
        if side == "hidden":
            findings.extend([*marker.plot_findings(), *marker.time_findings()])
        for name in names:
            for mutant in marker.survivors(name, mutants[name]):
                passed_by[mutant].append(side)

    for side, assignment in subject.sides.items():
        with_judge(assignment, subject.launcher, partial(mark, side))
    if failures:
        return failures + findings, []

    tallies = []
    for name in names:
        findings += [*_case_findings(subject, name), *tolerance_findings(subject, name)]
        behaviour = Behaviour(subject, name)
        passing = [mutant for mutant in mutants[name] if mutant in passed_by]
        surviving = [
            _survivor(subject, mutant, passed_by[mutant], difference)
            for mutant in passing
            if (difference := behaviour.difference(mutant))
        ]
        findings += surviving
        tallies.append(
            Tally(name, len(mutants[name]) - len(passing), len(passing) - len(surviving), len(surviving))
        )
    return findings, tallies


def _survivor(subject: Subject, mutant: Mutant, sides: list[str], difference: str) -> Finding:
    message = (
        f"{mutant.exercise}: with `{mutant.before}` changed to `{mutant.after}`, it still gets full marks "
        f"from the {' and '.join(sides)} checks; {difference}."
    )
    return Finding("mutant", message, subject.folders.reference, mutant.line)


def _case_findings(subject: Subject, name: str) -> Iterator[Finding]:
    material, asked = subject.hidden.exercises[name], subject.exercises[name].cases
    known = {key_of(case) for cases in (material.public, material.ladder) for case in cases.arguments}
    if asked < _FEWEST_CASES:
        yield subject.finding(
            "few", name, f"cases={asked} lets a wrong answer pass by luck. Use {_FEWEST_CASES} or more."
        )
    elif known.issuperset(map(key_of, material.scored.arguments)):
        message = (
            "every hidden case is public too, so a table of answers would pass. Draw more kinds of input."
        )
        yield subject.finding("few", name, message)

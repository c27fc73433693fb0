"""Runs each of `verify`'s tests, and stops where a flaw would make the later ones meaningless."""

import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from grader.authoring.build import current_manifest, plan
from grader.authoring.cases.evaluator import Case
from grader.authoring.stubs import digest_on_disk
from grader.authoring.verify.fresh_cases import FreshCases
from grader.authoring.verify.leaks import find_leaks
from grader.authoring.verify.mutants import Mutant, mutants_of
from grader.authoring.verify.subject import Flaw, MutantCount, Subject
from grader.authoring.verify.tolerances import tolerance_flaws
from grader.authoring.verify.trial_grader import TrialGrader, time_flaws
from grader.errors import UsageError
from grader.execution.launchers import Launcher, SubprocessLauncher
from grader.grading.assignment import Assignment
from grader.grading.grader import Grader, with_grader
from grader.model.assignment import Manifest
from grader.model.course import Folders

_FEWEST_CASES = 10


class Verification(Struct, frozen=True):
    version: str
    flaws: list[Flaw]
    counts: list[MutantCount] | None = None  # None if it stopped early


def verify(folders: Folders) -> Verification:
    manifest, stale = _staleness(folders)
    leaks = [Flaw("leak", leak) for leak in find_leaks(folders.course, _released(folders))]
    if stale:
        return Verification(manifest.version, stale + leaks)
    flaws: list[Flaw] = []
    counts: list[MutantCount] | None = []
    if manifest.notebook:
        from grader.authoring.verify.notebooks import verify_questions

        flaws, counts = verify_questions(folders)
    if counts is not None and Assignment(folders.public).functions:
        # It is all the author's own code, so one process serves every mutant.
        with closing(SubprocessLauncher(manifest.packages, reuse=True)) as launcher:
            more, of_functions = _test_the_checks(Subject(folders), launcher)
        flaws, counts = flaws + more, None if of_functions is None else counts + of_functions
    return Verification(manifest.version, leaks + flaws, counts)


def _staleness(folders: Folders) -> tuple[Manifest, list[Flaw]]:
    rebuild = f"Run `grader build {folders.name}`."
    try:
        manifest = current_manifest(folders)
        if all(
            digest_on_disk(folders.public / name) == digest for name, digest in manifest.stub_digests.items()
        ):
            return manifest, []
        reason = f"A stub was changed. {rebuild}"
    except UsageError as error:
        reason = str(error)
    build = plan(folders)  # to name the files
    stale = [
        Flaw("stale", f"It is missing, edited or out of date. {rebuild}", path) for path in build.changes
    ]
    stale += [
        Flaw("stale", f"Someone has typed into this stub. Move it away. {rebuild}", path)
        for path in build.typed_into
    ]
    return build.manifest, stale or [Flaw("stale", reason)]


def _released(folders: Folders) -> dict[str, bytes]:
    paths = [path for path in sorted(folders.public.rglob("*")) if "__pycache__" not in path.parts]
    return {
        path.relative_to(folders.course).as_posix(): path.read_bytes() for path in paths if path.is_file()
    }


def _test_the_checks(subject: Subject, launcher: Launcher) -> tuple[list[Flaw], list[MutantCount] | None]:
    """The flaws, and what became of the mutants. None are tried if the reference itself loses points."""
    reference_flaws = partial(_reference_flaws, subject)
    # The practice tests run too, since students will run them.
    failures = (
        with_grader(subject.hidden, launcher, reference_flaws)
        or with_grader(subject.public, launcher, reference_flaws, practice=True)
        or _failures_in_sandbox(subject)
    )
    if failures:
        return failures, None
    names = list(subject.hidden.exercises)
    mutants = {name: mutants_of(subject.sources, name, subject.exercises) for name in names}

    def with_public_checks(grader: Grader) -> tuple[list[Flaw], dict[str, list[Mutant]]]:
        trials = TrialGrader(subject, grader)
        return list(trials.unearned_flaws()), {name: trials.survivors(name, mutants[name]) for name in names}

    flaws, passing = with_grader(subject.public, launcher, with_public_checks)

    def with_hidden_checks(grader: Grader) -> list[MutantCount]:
        trials, counts = TrialGrader(subject, grader), []
        flaws.extend([*trials.unearned_flaws(), *trials.plot_flaws()])
        for name in names:
            for find_flaws in (time_flaws, _case_flaws, tolerance_flaws):
                flaws.extend(find_flaws(subject, name))
            fresh = FreshCases(subject, name)
            wrong = {mutant: words for mutant in passing[name] if (words := fresh.difference(grader, mutant))}
            # `grade` runs the public checks too, so it catches whatever they do.
            uncaught = trials.survivors(name, list(wrong)) if wrong else []
            flaws.extend(_survivor(subject, one, wrong[one], in_grade=one in uncaught) for one in wrong)
            passed = len(passing[name])
            counts.append(MutantCount(name, len(mutants[name]) - passed, passed - len(wrong), len(wrong)))
        return counts

    return flaws, with_grader(subject.hidden, launcher, with_hidden_checks)


def _reference_flaws(subject: Subject, grader: Grader) -> list[Flaw]:
    return list(TrialGrader(subject, grader).reference_flaws())


def _failures_in_sandbox(subject: Subject) -> list[Flaw]:
    """Whatever `verify` passes, `grade` must be able to grade. A machine with no sandbox cannot tell."""
    if sys.platform != "linux":
        return []
    from grader.execution.sandbox.launcher import Sandbox

    manifest, folders = subject.hidden.manifest, subject.folders
    private = [folders.public, folders.hidden]
    flaws: list[Flaw] = []
    with (
        suppress(UsageError),
        closing(
            Sandbox(
                packages=manifest.packages,
                given=manifest.given,
                memory_mb=manifest.memory_mb,
                private=private,
            )
        ) as sandbox,
    ):
        sandbox.prove()
        flaws = with_grader(subject.hidden, sandbox, partial(_reference_flaws, subject))
    return [replace(flaw, message=f"In the sandbox, {flaw.message}") for flaw in flaws]


def _survivor(subject: Subject, mutant: Mutant, difference: str, *, in_grade: bool) -> Flaw:
    sides = "hidden and public" if in_grade else "public"
    message = (
        f"{mutant.exercise}: with {mutant.change}, it still gets full marks from the {sides} checks; "
        f"{difference}."
    )
    if mutant.is_shortcut:
        return Flaw(
            "small", f"{message} Add a cover with a larger input.", subject.file(mutant.path), mutant.line
        )
    return Flaw("mutant", message, subject.file(mutant.path), mutant.line)


def _case_flaws(subject: Subject, name: str) -> Iterator[Flaw]:
    exercise, asked = subject.hidden.exercises[name], subject.exercises[name].cases
    known = {Case(case) for cases in (exercise.public, exercise.diagnostic) for case in cases.arguments}
    if asked < _FEWEST_CASES:
        yield subject.flaw(
            "few", name, f"cases={asked} lets a wrong answer pass by luck. Use {_FEWEST_CASES} or more."
        )
    elif known.issuperset(map(Case, exercise.hidden.arguments)):
        message = (
            "every hidden case is public too, so a table of answers would pass. Draw more kinds of input."
        )
        yield subject.flaw("few", name, message)

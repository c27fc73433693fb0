"""Follow-through: a slip in one exercise is not charged again in those that build on it.

An exercise *builds on* those that the reference's version of it calls. If it fails while one of them is
wrong, `grade` tries it again in a new process, where the reference answers calls of the wrong ones. Of that
second try only the verdicts are kept, since any text from it could hold the reference's answers.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, suppress
from graphlib import TopologicalSorter

from msgspec.structs import replace

from grader.execution.launchers import Launcher
from grader.execution.limits import Stopped, Watchdog
from grader.execution.protocol import Delegate, Delegated
from grader.execution.remote_session import RELAY_SECONDS, Exposure
from grader.grading.assignment import Assignment
from grader.grading.run import SubmissionRun
from grader.model.assignment import ExerciseSpec
from grader.model.names import listed, short_name, split_name
from grader.model.question import Stage
from grader.model.result import ExerciseResult, Finding

MOST_CALLS = 100_000  # that the reference answers for one exercise


class ReferenceCalls:
    """Has the reference answer calls of the exercises in `names`, for the second try at `exercise`.

    The arguments are the student's choice, so its process has the same confinement and limits as theirs.
    """

    def __init__(
        self, assignment: Assignment, launcher: Callable[[], Launcher], exercise: str, names: Collection[str]
    ) -> None:
        self.names = tuple(names)
        self.answered: set[str] = set()
        self._assignment, self._launcher, self._exercise = assignment, launcher, exercise
        self._running: tuple[SubmissionRun, Watchdog] | None = None
        self._calls = 0

    def __call__(self, request: Delegate) -> Delegated:
        self._calls += 1
        if request.name not in self.names:
            return Delegated(None)
        if self._calls > MOST_CALLS:
            raise Stopped("timeout", f"It made more than {MOST_CALLS:,} calls.")
        if self._running is None:
            watchdog = Watchdog(self._assignment.manifest.memory_mb)
            # The exercise itself is cut out of the reference, so that no choice of arguments can reach it.
            work, cut = self._assignment.reference_work, [self._exercise]
            run = SubmissionRun(self._assignment, work, self._launcher(), watchdog, delegated=cut)
            self._running = run, watchdog
            run.load()
        run = self._running[0]
        budget = run.exercises[request.name].budgets[Stage.HIDDEN]
        budget.seconds += RELAY_SECONDS
        with suppress(Stopped):
            run.session.make_ready(budget, Exposure.NEITHER)
            reply = run.session.exchange(request, budget)
            if not isinstance(reply, Delegated):
                raise run.session.reject(budget)
            if reply.values is not None:
                self.answered.add(request.name)
                return reply
        return Delegated(None)

    def close(self) -> None:
        for part in self._running or ():
            part.close()


def followed_through(
    assignment: Assignment,
    results: Mapping[str, ExerciseResult],
    launcher: Callable[[], Launcher],
    try_again: Callable[[str, ReferenceCalls], ExerciseResult],
) -> Iterator[ExerciseResult]:
    """The results in their order, each at its best. Without the solutions, they say what to mend first."""
    final = dict(results)
    builds_on = {name: [one for one in assignment.specs[name].calls if one in final] for name in final}
    for name in TopologicalSorter(builds_on).static_order():
        result = final[name]
        # Only an exercise that has lost points is answered, so a slip is never free.
        wrong = [final[one] for one in builds_on[name] if final[one].score < final[one].max_score]
        if not wrong or result.status == "passed" or _is_unwritten(assignment.specs[name], result, wrong):
            continue
        if assignment.solutions is None:
            final[name] = _told_to_mend(result, wrong)
            continue
        names = _with_partners([one.name for one in wrong], builds_on[name], assignment.specs)
        with closing(ReferenceCalls(assignment, launcher, name, names)) as reference:
            second = try_again(name, reference)
        if answered := [one for one in wrong if one.name in reference.answered]:
            final[name] = _merged(assignment.specs[name], result, second, answered)
    return iter(final.values())


def _with_partners(names: list[str], called: Collection[str], specs: Mapping[str, ExerciseSpec]) -> list[str]:
    """A pair is answered together: the reference's backward pass cannot read a student's cache."""

    def are_a_pair(one: str, other: str) -> bool:
        return _shares_data(specs[other], one) or _shares_data(specs[one], other)

    return [*names, *(one for one in called if one not in names and any(are_a_pair(one, n) for n in names))]


def _shares_data(spec: ExerciseSpec, other: str) -> bool:
    """Whether it takes a cache, or attributes, that the other has laid out in the student's own way."""
    is_same_class = split_name(spec.name)[:2] == split_name(other)[:2]
    return other in spec.uses.values() or (is_same_class and other in spec.calls)


def _is_unwritten(spec: ExerciseSpec, result: ExerciseResult, wrong: Collection[ExerciseResult]) -> bool:
    """Whether it is itself missing, and does not merely stop in something that is."""
    place = result.error and result.error.place
    return result.status == "missing" and not any(
        one.error and (one.error.place == place or (one.name in spec.uses.values() and not one.error.place))
        for one in wrong
    )


def _told_to_mend(result: ExerciseResult, wrong: Collection[ExerciseResult]) -> ExerciseResult:
    names = _names_of(wrong)
    message = f"Mend {names} first, because this exercise builds on {'it' if len(wrong) == 1 else 'them'}."
    findings = result.diagnosis
    # A change to a right line can cancel the other's slip, so lines are shown only beside that slip.
    slips = {finding.place for one in wrong for finding in one.diagnosis}
    if not any(finding.mended and finding.place in slips for finding in findings):
        findings = tuple(finding for finding in findings if not finding.mended)
    return replace(result, diagnosis=(Finding(None, message, f"builds on {names}"), *findings))


def _merged(
    spec: ExerciseSpec, first: ExerciseResult, second: ExerciseResult, answered: Collection[ExerciseResult]
) -> ExerciseResult:
    names, followed = _names_of(answered), tuple(one.name for one in answered)
    checks = tuple(replace(check, message=None) for check in second.checks)
    if second.status == "passed":
        right = (
            f"This is right once {names} {'is' if len(answered) == 1 else 'are'}, so it loses no points.",
        )
        return ExerciseResult(
            first.name, "passed", second.score, first.max_score, checks, right, followed=followed
        )
    if any(_shares_data(spec, one.name) for one in answered):
        # Its failure proves nothing, if the reference lays out its cache another way.
        result = _told_to_mend(first, answered)
    else:
        message = f"It is still wrong with a right {names}, so it has a fault of its own."
        message += f" What follows was found with your {names}, so mend that first." * bool(first.diagnosis)
        result = replace(first, diagnosis=(Finding(None, message), *first.diagnosis))
    # A part of the points could be for the very code that was left out, as when it only calls the other.
    if second.score <= first.score or any(one.status == "missing" for one in answered):
        return result
    return replace(result, status="failed", score=second.score, checks=checks, followed=followed)


def _names_of(exercises: Collection[ExerciseResult]) -> str:
    return listed([short_name(one.name) for one in exercises])

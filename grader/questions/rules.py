"""The question whether an answer keeps its exercise's rules: `forbid` and `loops=False`."""

from msgspec.structs import replace

from grader.execution.protocol import Rules
from grader.grading.run import SubmissionRun, bounded
from grader.intake.sources import line_in
from grader.model.assignment import ExerciseSpec
from grader.model.question import Check, Outcome, Stage
from grader.model.result import ExerciseResult, Finding
from grader.model.submission import Problem

_NO_LOOPS = (
    "This exercise allows no loop, and this line runs one. Work on whole arrays instead. "
    "A comprehension, `map`, `np.vectorize` and `np.apply_along_axis` are loops too."
)


def rules_check(spec: ExerciseSpec) -> Check:
    """It earns nothing by itself. An answer that fails it earns nothing from the others."""
    banned = [*spec.forbid, *["loops"] * (not spec.loops)]
    return Check(spec.name, f"does without {', '.join(banned)}", 0, True, "rules")


class RulesQuestion:
    """It makes no call of its own: the student's process is watched during every call that earns points."""

    def __init__(self, run: SubmissionRun, name: str) -> None:
        self._run, self._spec = run, run.exercises[name].spec
        given = "\n".join([run.assignment.manifest.stub, *run.assignment.manifest.modules.values()])
        rules = Rules(name, self._spec.forbid, self._spec.loops, given)
        for stage in (Stage.PUBLIC, Stage.HIDDEN):
            run.session.rules[run.exercises[name].budgets[stage]] = rules

    def collect(self, stage: Stage) -> None:
        pass

    def outcomes(self) -> list[Outcome]:
        kept = self._spec.name not in self._run.session.breaches
        return [
            Outcome(
                rules_check(self._spec), kept, forfeit=None if kept else "it breaks a rule of the exercise"
            )
        ]

    def explain(self, result: ExerciseResult) -> ExerciseResult:
        breach, work = self._run.session.breaches.get(result.name), self._run.work
        if result.name != self._spec.name or breach is None:
            return result
        # Only a running notebook, which is this very process, is believed about the text of a line.
        place = bounded(Problem("", breach.place)).place
        place = line_in(work, place) if place and work.file else place
        if breach.rule in self._spec.forbid:
            message = (
                f"This exercise does not allow {breach.rule}, and this line uses it. Work it out without."
            )
            finding = Finding(None, message, f"uses {breach.rule}", place)
        else:
            finding = Finding(None, _NO_LOOPS, "uses a loop", place)
        return replace(result, diagnosis=(finding, *result.diagnosis))

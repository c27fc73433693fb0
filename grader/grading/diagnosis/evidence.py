"""The evidence on a wrong answer: further calls of the student's code, which earn no points.

The costlier calls are made only while no cause is known. All are on public inputs, in a process that has seen
nothing hidden.
"""

from contextlib import suppress
from functools import cached_property

import numpy as np

from grader.execution.arguments import pack
from grader.execution.limits import Stopped
from grader.execution.protocol import Inspect, Inspected
from grader.execution.remote_session import Exposure
from grader.grading.answers import Comparison
from grader.grading.cases import parts_of
from grader.grading.diagnosis.causes import declared_findings
from grader.grading.diagnosis.conditions import with_others_argument
from grader.grading.diagnosis.examples import failing_case
from grader.grading.diagnosis.public_answers import PublicAnswers
from grader.model.names import path_of
from grader.model.question import Stage
from grader.model.result import Finding
from grader.questions.function import FunctionQuestion
from grader.values.outline import outline_of

_FIRST_LOOK = 4  # cases, before all are tried with another argument


class Evidence:
    """`shown` is the batch of public cases that the failure is shown on, if there is one."""

    def __init__(self, question: FunctionQuestion) -> None:
        self.question, self.cases = question, question.cases
        self.raised = not question.answered
        batches = filter(None, (question.diagnostic, question.public))
        self.shown = next((one for one in batches if (one.error if self.raised else not one.passed)), None)
        self.inspected = Inspected()
        self.public = question.public  # with every case, once it is run past its exceptions
        self.probes: Comparison | None = None
        self.ignored: dict[int, list[str]] = {}  # for a part of the answer, the parameters that it should use

    @cached_property
    def answers(self) -> PublicAnswers:
        assert self.question.public
        return PublicAnswers(self.cases, self.question.diagnostic, self.question.public)

    @cached_property
    def declared(self) -> list[Finding]:
        """What the author's terms, known mistakes and judge say."""
        return declared_findings(self.answers, self.shown) if self.shown else []

    @cached_property
    def wrong_parts(self) -> set[int]:
        return {self.answers.layout.pieces[number].part for number in self.answers.wrong_pieces}

    def collect(self) -> None:
        question, shown = self.question, self.shown
        if shown is None:
            return
        self._inspect(shown)
        unwritten = shown.error and shown.error.exception == "NotImplementedError"
        if question.located or unwritten or len(shown.raised) == len(shown.cases):
            return
        if self.raised and question.public and question.public.error:
            self.public = question.compare(self.cases.public, Stage.EVIDENCE, Exposure.SHOWN)
        if not self.raised and self.declared and all(finding.mistake for finding in self.declared):
            return
        if not self.raised and self.answers.is_whole and self.wrong_parts and not question.spec.judged:
            self._vary_arguments()
        if self.cases.probes:
            self.probes = question.compare(self.cases.probes, Stage.EVIDENCE, Exposure.SHOWN)

    def _inspect(self, shown: Comparison) -> None:
        spec, case = self.question.spec, failing_case(shown) or 0
        manifest = self.cases.assignment.manifest
        stub = (
            manifest.modules.get(path_of(spec.name, manifest.modules), manifest.stub) if shown.error else ""
        )
        packed = pack([shown.cases.arguments[case]])
        request = Inspect(
            spec.name, packed, self.cases.pickled_call, spec.seeded, spec.uses, stub, bool(shown.changed)
        )
        session, budget = self.question.run.session, self.question.exercise.budgets[Stage.EVIDENCE]
        with suppress(Stopped):
            session.make_ready(budget, Exposure.SHOWN)
            if not isinstance(reply := session.exchange(request, budget), Inspected):
                raise session.reject(budget)
            self.inspected = reply

    def _vary_arguments(self) -> None:
        uses = [(position, part) for position, part in self.cases.structure.uses if part in self.wrong_parts]
        for position in dict.fromkeys(position for position, _ in uses):
            others = with_others_argument(self.answers.layout.arguments, position)
            parts = {part for used, part in uses if used == position}
            for cases in (list(others)[-_FIRST_LOOK:], list(others)):
                parts = parts and self._unchanged(parts, {case: others[case] for case in cases})
            for part in parts:
                self.ignored.setdefault(part, []).append(self.question.spec.parameters[position])

    def _unchanged(self, parts: set[int], cases: dict[int, tuple[object, ...]]) -> set[int]:
        """Those of the parts that are just as they were, on each of these changed cases."""
        reply = self.question.call(list(cases.values()), Exposure.SHOWN)
        if reply is None or reply.error:
            return set()
        names, outline, vector = self.question.spec.returns, outline_of(reply.answers), reply.answers.vector()
        before = [(batch, node) for batch in self.answers.batches for node in batch.outline.nodes]
        for case, node in zip(cases, outline.nodes, strict=True):
            batch, old_node = before[case]
            new, old = parts_of(node, names), parts_of(old_node, names)
            if new is None or old is None:
                return set()
            for part in list(parts):
                one, other = range(new[part].start, new[part].stop), range(old[part].start, old[part].stop)
                texts = list(map(outline.exact.get, one)) == list(map(batch.outline.exact.get, other))
                if not (texts and one and np.array_equal(vector[one], batch.vector[other])):
                    parts = parts - {part}
        return parts

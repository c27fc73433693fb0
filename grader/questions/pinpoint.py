"""The question that asks a student's process for the faulty line of a wrong function. It earns no points."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from grader.errors import ORIGIN, UnreadableError
from grader.execution.limits import Stopped, TimeBudget
from grader.execution.protocol import Blamed, Search, Searched, Traced
from grader.execution.remote_session import Exposure
from grader.grading.cases import Cases
from grader.intake.sources import read_cells
from grader.model.assignment import ExerciseSpec
from grader.model.names import listed, short_name
from grader.model.question import Outcome, Stage
from grader.model.result import ExerciseResult, Finding
from grader.model.submission import Place, Work
from grader.pinpoint.slips import SLIPS
from grader.questions.function import FunctionQuestion

# The search counts steps and ends by itself. This only stops a library's call that never returns.
_BACKSTOP_SECONDS = 20
_MOST_LINES = 4
_MOST_SUSPECTS = 4  # lines: more say nothing
_MOST_NAMES = 3
_ONE_STEP = "one step is wrong or missing"
_LONGEST = 300  # characters of a line


class PinpointQuestion:
    def __init__(self, function: FunctionQuestion) -> None:
        self._function = function
        self._reply = Searched()

    def collect(self, stage: Stage) -> None:
        function = self._function
        if (
            stage is not Stage.EVIDENCE
            or function.exercise.absent
            or (function.public and function.public.passed)
        ):
            return
        session, budget = function.run.session, TimeBudget(_BACKSTOP_SECONDS)
        request = self._request()
        with suppress(Stopped):
            session.make_ready(budget, Exposure.SHOWN)
            reply = session.exchange(request, budget)
            if not isinstance(reply, Searched):
                raise session.reject(budget)
            self._reply = reply
            if reply.traced and any(line.slip for line in reply.traced.suspects):
                function.located = self._either(reply.traced.suspects[:2])
            else:
                function.located = self._findings()
                function.doubts = self._doubts(reply.traced) if reply.traced else None
            if reply.failure and ORIGIN.fullmatch(reply.failure):
                function.failure = reply.failure

    def outcomes(self) -> list[Outcome]:
        return []

    def explain(self, result: ExerciseResult) -> ExerciseResult:
        return result  # the function's own explanation takes the lines in

    def _request(self) -> Search:
        function = self._function
        return replace(
            search_request(function.spec, function.cases.public),
            right=[
                short_name(name)
                for name, other in function.others.items()
                if other.public and other.public.passed
            ],
            call=function.cases.pickled_call,
            judge=function.cases.pickled_judge,
        )

    def _findings(self) -> list[Finding]:
        """Of the reply, only numbers and the names of slips are believed, and only if they exist."""
        work, lines = self._function.run.work, self._reply.lines
        places = [_place(line, work) for line in lines[:_MOST_LINES]]
        by_place: dict[Place, list[Blamed]] = {}
        for line, place in zip(lines, places, strict=False):
            if place is None or line.slip not in SLIPS:
                return []
            by_place.setdefault(place, []).append(line)
        rival = _place(self._reply.rival, work) if self._reply.rival else None
        findings: list[Finding] = []
        for place, here in by_place.items():
            sentences = list(dict.fromkeys(SLIPS[line.slip][1] for line in here))
            if not findings:
                sentences.insert(0, self._promise(len(lines), list(by_place), rival))
            mended = here[-1].mended[:_LONGEST] if self._reply.is_proven else None
            findings.append(Finding(None, "\n".join(sentences), SLIPS[here[0].slip][0], place, mended))
        return findings

    def _promise(self, changes: int, places: Sequence[Place], rival: Place | None) -> str:
        first, *others = places
        if not self._reply.is_proven:
            return "Start with this line, where your code stops. More may be wrong."
        if others:
            where = f"a small change here and on {' and '.join(_named(other, first) for other in others)}"
        else:
            where = f"{'one small change' if changes == 1 else 'two small changes'} on this line"
        instead = f" A change on {_named(rival, first)} would do too." if rival else ""
        return f"With {where}, your code passes all {len(self._function.cases.public)} public cases.{instead}"

    def _either(self, lines: Sequence[Blamed]) -> list[Finding]:
        """Two lines that each have a mend. Neither is its place, but the likelier's slip is its cause."""
        work, count = self._function.run.work, len(self._function.cases.public)
        places = [place for line in lines if line.slip in SLIPS and (place := _place(line, work))]
        if len(places) != 2:
            return []
        one, other = (_named(place, Place(work.file, 0)) for place in places)
        sentences = [
            f"With a small change on either {one} or {other}, your code passes all {count} public cases.",
            f"If the slip is on {one}: {SLIPS[lines[0].slip][1]}",
            f"If it is on {other}: {SLIPS[lines[1].slip][1]}",
        ]
        return [
            Finding(None, "\n".join(sentences), SLIPS[lines[0].slip][0], None, lines[0].mended[:_LONGEST])
        ]

    def _doubts(self, traced: Traced) -> Finding | None:
        """It has a place only if the values single out one line."""
        function, work = self._function, self._function.run.work
        suspects = list(filter(None, (_place(line, work) for line in traced.suspects[: _MOST_SUSPECTS + 1])))
        if not 0 < len(suspects) <= _MOST_SUSPECTS:
            return None
        first, cases = suspects[0], f"On {len(function.cases.public.stored.streams or ())} traced cases"
        sound = dict.fromkeys(name[:40] for name, _ in traced.sound)
        names = listed([name for name in sound if name.replace(".", "").isidentifier()][-_MOST_NAMES:])
        if not (names or traced.is_cured):
            return None
        facts = [f"a right solution has your {names} too"] if names else []
        if traced.is_cured:
            part = dict(enumerate(function.spec.returns)).get(traced.part or 0, "the first wrong part")
            subject = "your answer" if traced.part is None else part
            where = "this line" if traced.is_located else _named(first, Place(work.file, 0))
            facts.append(f"with the right value on {where}, {subject} comes out right")
        known = f"{cases}, {'. And '.join(facts)}."
        if traced.is_located:
            advice = "So start here: a step is likely to be wrong or missing on this line, or next to it."
            return Finding(None, f"{known} {advice}", _ONE_STEP, first)
        suspects.sort(key=lambda place: (place.file, place.cell or 0, place.line))
        lines = [_named(place, Place(work.file, 0)) for place in suspects]
        if all(line.count(" ") == 1 for line in lines) and len(lines) > 1:
            lines = [lines[0].replace("line", "lines"), *(line.removeprefix("line ") for line in lines[1:])]
        return Finding(None, f"{known} Look at {listed(lines)}, and for a step that is missing.")


def search_request(spec: ExerciseSpec, cases: Cases) -> Search:
    """The request for an exercise with no way of its own to be called or judged."""
    return Search(
        spec.name,
        cases.packed,
        *cases.one_by_one,
        intermediates=cases.stored.streams or {},
        kept=[at for at, name in enumerate(spec.parameters) if name not in spec.may_change],
        seeded=spec.seeded,
        ordered=spec.ordered,
        any_shape=spec.any_shape,
        uses=spec.uses,
    )


def _place(line: Blamed, work: Work) -> Place | None:
    """The line, with its text from the grader's own copy of the code."""
    if not work.cells and not work.modules:  # a running notebook, which is this very process
        return Place(line.file, line.line, None, line.text[:_LONGEST])
    cells = work.cells if line.file == work.file else ()
    if not cells and line.file in work.beside:
        with suppress(UnreadableError):
            cells = read_cells(line.file, work.beside[line.file])
    texts = next((cell.text.split("\n") for cell in cells if cell.number == line.cell), [])
    if not 0 < line.line <= len(texts):
        return None
    return Place(line.file, line.line, line.cell, texts[line.line - 1].strip()[:_LONGEST])


def _named(place: Place, beside: Place) -> str:
    if place.file != beside.file:
        return f"line {place.line} of {place.file}"
    return f"line {place.line}" if place.cell == beside.cell else f"line {place.line} of cell {place.cell}"

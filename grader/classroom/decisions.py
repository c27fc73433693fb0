"""Staff's decisions: making one, undoing one, and describing them. docs/record.md says what each does.

A decision holds the facts that staff could see when they made it, so it never covers later, different work.
Nothing here is committed; the caller does that through `ResultsFolder`.
"""

from collections.abc import Iterator, Sequence

from grader.classroom.record import ClassRecord, Decision, StoredAttempt
from grader.classroom.standings import Standing, Standings, group_name, lateness
from grader.classroom.students import StudentIds
from grader.errors import UsageError
from grader.intake.filenames import some_of
from grader.reports.text import flag_title, out_of

_LISTED_FILES = 10


class Decider:
    """Makes decisions in one person's name, for one reason. Each raises UsageError if it makes no sense."""

    def __init__(self, standings: Standings, who: str, why: str) -> None:
        if not (who.strip() and why.strip()):
            raise UsageError("A decision needs a name and a reason.")
        self._standings, self._record, self._signature = standings, standings.record, (who, why)

    def accept(self, standing: Standing) -> Decision:
        """Let the score be posted, though it has flags."""
        result = self._standings.result(standing)
        if not result.flags:
            raise UsageError(f"{standing.id} has no flag to accept.")
        if result.score is None or "not_graded" in (flag.kind for flag in result.flags):
            step = "Grade again" if standing.counted else "Give a zero, an adjustment or a replacement"
            raise UsageError(f"{standing.id} has no score to accept. {step} first.")
        facts = self._standings.facts(standing, result)
        return self._record.decide("accept", [standing.id], *self._signature, facts=facts)

    def zero(self, standing: Standing) -> Decision:
        """Give 0 for as long as the student has handed in nothing."""
        if standing.counted:
            raise UsageError(f"{standing.id} handed in work. Accept its score, or adjust it.")
        if standing.has_zero:
            raise UsageError(f"{standing.id} has a zero already.")
        return self._record.decide("zero", [standing.id], *self._signature)

    def share(self, standing: Standing) -> Decision:
        """Say that the student's group hands in together. It lapses if the roster moves them to another."""
        if not standing.group:
            raise UsageError(f"The roster puts {standing.id} in no group with anyone else.")
        if standing.team:
            raise UsageError(f"The group of {standing.id} shares its work already.")
        facts = frozenset([group_name(standing)])
        return self._record.decide("share", [standing.id], *self._signature, facts=facts)

    def withdraw(self, standing: Standing) -> Decision:
        return self._record.decide("withdraw", [standing.id], *self._signature)

    def choose(self, standing: Standing, number: int | None, file: str | None) -> list[Decision]:
        """Say which attempt counts, which of its files is graded, or both."""
        decisions, attempt, student = [], standing.counted, [standing.id]
        if number is not None:
            attempt = self._standings.possible_attempts(standing).get(number)
            if not attempt or (attempt.migrated and not self._record.result(attempt, None)):
                raise UsageError(f"Attempt {number} cannot count for {standing.id}. `show` lists theirs.")
            facts = frozenset(standing.facts)
            decisions.append(
                self._record.decide("attempt", student, *self._signature, attempt=number, facts=facts)
            )
        if file is not None:
            if not attempt or file not in attempt.files:
                held = _files(attempt) if attempt else "nothing"
                raise UsageError(f"{standing.id} has no file {file}. The record holds {held}.")
            facts = frozenset([attempt.digest])
            decisions.append(self._record.decide("file", student, *self._signature, file=file, facts=facts))
        return decisions

    def same(self, standings: Sequence[Standing]) -> Decision:
        """Join several into one student, who has the id of the first."""
        self._require_several(standings)
        for decision in self._record.in_force("different"):
            if len({self._standings.by_sender[each] for each in decision.students} & {*standings}) > 1:
                raise UsageError(f"Decision {decision.number} says that they differ. Undo it first.")
        return self._record.decide("same", [each.id for each in standings], *self._signature)

    def different(self, standings: Sequence[Standing]) -> Decision:
        self._require_several(standings)
        return self._record.decide("different", [each.id for each in standings], *self._signature)

    def undo(self, number: int) -> Decision:
        decision = next((each for each in self._record.in_force() if each.number == number), None)
        if not decision:
            raise UsageError(f"There is no decision {number} to undo.")
        self._record.undo(decision, *self._signature)
        return decision

    def _require_several(self, standings: Sequence[Standing]) -> None:
        if len(standings) > 1 and len({*standings}) == len(standings):
            return
        joins = [each.number for each in standings[0].decisions if each.kind == "same"]
        if len(standings) > 1 and joins:
            raise UsageError(f"They are one student already, by decision {joins[-1]}, which can be undone.")
        raise UsageError("Name two or more students, each once.")


def find_standings(standings: Standings, names: Sequence[str], *, withdrawn: bool = False) -> list[Standing]:
    """The students with these ids, as grades.csv or a spreadsheet spells them."""
    ids, found = StudentIds(standings.by_sender), []
    for name in names:
        found.append(standing := standings.by_sender[ids.find(name)])
        if (withdrawal := standing.student.withdrawal) and not withdrawn:
            raise UsageError(f"{name} is withdrawn. Undo decision {withdrawal.number} first.")
    return found


def describe(decision: Decision) -> str:
    """One line for staff. It holds the reason, so no student may see it."""
    what = {"attempt": f"choose attempt {decision.attempt} for", "file": f"choose {decision.file} for"}
    line = (
        f"{decision.number}. {what.get(decision.kind, decision.kind)} {', '.join(decision.students)} "
        f"({decision.who}, {decision.when.astimezone():%Y-%m-%d %H:%M}): {decision.why}"
    )
    if decision.undone:
        who, when, why = decision.undone
        line += f" [undone by {who}, {when.astimezone():%Y-%m-%d %H:%M}: {why}]"
    return line.replace("\n", " ")


def history(standings: Standings, standing: Standing) -> Iterator[str]:
    """All that the record holds on one student, as lines for staff."""
    record, result = standings.record, standings.result(standing)
    state = ", withdrawn" if standing.student.withdrawal else ""
    yield f"{standing.id}: {out_of(result.score, result.max_score)}{state}"
    yield from (f"  Flag, {flag_title(flag.kind)}: {flag.message}" for flag in result.flags)
    yield from (f"  Accepted, {flag_title(flag.kind)}: {flag.message}" for flag in result.accepted)
    if rival := standing.student.rival:
        yield f"  May be the same student as {rival.id}."
    for attempt in standing.team_attempts:
        marker = " (counts)" if attempt is standing.counted else ""
        summary = attempt_summary(record, standing, attempt)
        yield f"  Attempt {attempt.number}{marker}: {summary}; {_files(attempt)}"
    yield from (f"  Decision {each}" for each in decisions_about(record, standing))


def decisions_about(record: ClassRecord, standing: Standing) -> list[str]:
    """Each described, with those that were undone."""
    ids = set(standing.sender_ids)
    return [describe(each) for each in record.decisions if not ids.isdisjoint(each.students)]


def attempt_summary(record: ClassRecord, standing: Standing, attempt: StoredAttempt) -> str:
    """Where an attempt came from, when, and what the checks gave it."""
    sender, receipt, counts = record.senders[attempt.sender], attempt.receipt, attempt is standing.counted
    checked = record.result(attempt, standing.file if counts else None)
    source = sender.keys[0] if sender.kind == "file" else sender.id
    parts = [
        "a replacement" if receipt.replacement else f"from {source}",
        receipt.submitted_at and f"submitted {receipt.submitted_at}",
        f"first seen {attempt.received.astimezone():%Y-%m-%d %H:%M}",
        "late" if not receipt.replacement and lateness(standing, attempt) else None,
        out_of(checked.raw_score, checked.max_score) if checked else None,
    ]
    return ", ".join(filter(None, parts))


def _files(attempt: StoredAttempt) -> str:
    return some_of(attempt.files, _LISTED_FILES) or "no files"

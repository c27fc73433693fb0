"""Where each student stands: which attempt counts, what is in doubt, and the result that follows.

All of it is worked out from the record and adjustments.csv, and none of it is stored. A score may be
posted if, and only if, its result has no flags and nothing unmarked.
docs/record.md gives the rules.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grader.classroom.adjustments import adjusted, read_adjustments
from grader.classroom.arrivals import is_fetched
from grader.classroom.marks import Marks, marked_points
from grader.classroom.record import ClassRecord, Decision, StoredAttempt
from grader.classroom.students import Roster, Student, find_students
from grader.intake.filenames import fold
from grader.model import fingerprints
from grader.model.result import Adjustment, Result
from grader.model.submission import Flag, Receipt

_ABSENT = Flag("no_submission", "On the roster, but nothing was handed in.")
_GROUP_SUBMITTED = Flag(
    "group_submitted", "Nothing was handed in under this name, but the roster's group may hand in together."
)
_NO_CODE = Flag(
    "several_candidates", "The latest attempt holds no script or notebook, so an earlier one was graded."
)
_UNORDERED = Flag(
    "several_attempts", "Several attempts came together, and nothing shows which is the latest."
)
_MAYBE_OLDER = Flag(
    "several_attempts", "The attempt that staff were given last was graded, but it may not be the latest."
)
_MAYBE_LATE = Flag(
    "several_attempts",
    "A later attempt was first seen after the due time, and may be late. An earlier one was graded.",
)
_AFTER_REPLACEMENT = Flag(
    "several_attempts", "The replacement from staff was graded, but another attempt has come since."
)
_AFTER_CHOICE = Flag(
    "several_attempts", "The attempt that staff chose was graded, but another has come since."
)
_GROUP_DIFFERS = Flag("several_attempts", "Members of the roster's group handed in different work.")
_NOT_GRADED = Flag("not_graded", "The work that now counts has not been graded. Staff: run `grader grade`.")
_OUTDATED = Flag(
    "outdated", "This result is from an earlier assignment or grader. Staff: give the student's files again."
)
_ZIP_TICK = 2  # seconds, to which a zip rounds its times
# Nothing in the submission or the assignment has to change for these to be mended.
_WORTH_RETRYING = ("grader_fault", "missing_package")


class Standing(Struct, eq=False):
    """What counts for one student, whether or not it has been graded yet."""

    student: Student
    attempts: list[StoredAttempt]  # all of their own, with replacements, in the order in which they came
    due: str | None
    counted: StoredAttempt | None = None
    file: str | None = None  # the one that staff chose
    receipt: Receipt = Receipt()
    flags: tuple[Flag, ...] = ()  # doubts about which attempt counts
    offered: list[StoredAttempt] = []  # those of their own that could count now
    group: list["Standing"] = []  # the members of their group in the roster
    team: list["Standing"] = []  # the same, if the group is known to hand in together
    absence: Flag = _ABSENT  # why nothing counts, unless one of their senders says
    decisions: list[Decision] = []
    adjustments: tuple[Adjustment, ...] = ()

    @property
    def id(self) -> str:
        return self.student.id

    @property
    def sender_ids(self) -> list[str]:
        """Their id, and those that they had before they were joined."""
        return [sender.id for sender in self.student.senders]

    @property
    def has_zero(self) -> bool:
        """Whether staff gave them 0 for handing in nothing."""
        return any(each.kind == "zero" for each in self.decisions)

    @property
    def team_attempts(self) -> list[StoredAttempt]:
        """Their own, and those of the rest of their team, in the order in which they came."""
        attempts = (each for member in self.team or [self] for each in member.attempts)
        return sorted(attempts, key=lambda each: each.number)

    @property
    def facts(self) -> set[str]:
        """The work that staff would see if they looked now."""
        return {f"attempt {each.digest}" for member in self.team or [self] for each in member.offered}


class Standings:
    """The standing of every student of a record."""

    def __init__(self, record: ClassRecord, roster: Roster, adjustments: Path) -> None:
        self.record, self.marks = record, Marks(record)
        self._replacements = set(record.settings.replacements.values())
        students = find_students(record, roster)
        found = {student: self._standing(student) for student in dict.fromkeys(students.values())}
        self.by_sender = {sender: found[student] for sender, student in students.items()}
        for decision in record.in_force():
            for standing in dict.fromkeys(self.by_sender[each] for each in decision.students):
                standing.decisions.append(decision)
        for sender, each in read_adjustments(adjustments, students).items():
            self.by_sender[sender].adjustments += each
        groups = _groups(found.values())
        for group in groups:
            team = group if any(_shows_team(member, roster) for member in group) else []
            for member in group:
                member.group, member.team = group, team
        for standing in found.values():
            self._apply_choices(standing)
        _share_work(groups)

        named = {student for decision in record.decisions for student in decision.students}
        # Those who were only ever a row of the roster leave with it, unless something hangs on their id.
        self.dropped = {
            each
            for each in found.values()
            if each.student.is_absent
            and not (each.student.fit.rows or each.attempts or each.adjustments or each.id in named)
        }
        everyone = sorted((each for each in found.values() if each not in self.dropped), key=lambda s: s.id)
        self.in_class = [each for each in everyone if not each.student.withdrawal]
        self.withdrawn = [each for each in everyone if each.student.withdrawal]

    def _standing(self, student: Student) -> Standing:
        attempts = [each for sender in student.senders for each in self.record.attempts_of(sender)]
        attempts.sort(key=lambda each: each.number)
        standing = Standing(student, attempts, _due(student, attempts, self.record.settings.due))
        own = [
            each
            for each in attempts
            if not (each.receipt.replacement or (each.migrated and each.migrated.withdrawn))
        ]
        replacements = [each for each in attempts if each.number in self._replacements]
        standing.offered = own + replacements
        if own:
            _count_own(standing, own)
        if replacements:
            _count_replacement(standing, replacements)
        return standing

    def _apply_choices(self, standing: Standing) -> None:
        members = standing.team or [standing]
        choices = sorted((each for member in members for each in member.decisions), key=lambda d: d.number)
        if not choices:
            return
        possible = self.possible_attempts(standing)
        for choice in reversed(choices):
            if choice.kind == "attempt" and (chosen := possible.get(choice.attempt or 0)):
                _count(standing, chosen)
                if not standing.facts <= choice.facts:
                    standing.flags += (_AFTER_CHOICE,)
                break
        for choice in choices:
            if choice.kind == "file" and standing.counted and standing.counted.digest in choice.facts:
                standing.file = choice.file

    def possible_attempts(self, standing: Standing) -> dict[int, StoredAttempt]:
        """Those that staff may choose, by number: the student's own, and their group's."""
        return {
            each.number: each
            for each in standing.team_attempts
            if not each.receipt.replacement or each.number in self._replacements
        }

    def needs_grading(self, standing: Standing) -> bool:
        attempt = standing.counted
        if not (attempt and attempt.can_be_graded):
            return False
        checked = self.record.result(attempt, standing.file)
        return (
            not checked
            or not self._is_current(checked)
            or any(flag.kind in _WORTH_RETRYING for flag in checked.flags)
        )

    def _is_current(self, checked: Result) -> bool:
        return checked.fingerprint.partition(":")[0] == self.record.settings.context

    def result(self, standing: Standing, *, whole: bool = False) -> Result:
        """The student's result, with marks, adjustments and decisions. `whole` is as in `Record.result`."""
        result = self._before_acceptance(standing, whole)
        if not standing.decisions:
            return result
        facts = self.facts(standing, result)
        kinds = [each.kind for each in standing.decisions if not each.automatic]
        accepted = any(each.kind == "accept" and facts <= each.facts for each in standing.decisions)
        if accepted and result.score is not None:
            result = replace(result, flags=(), accepted=(*result.accepted, *result.flags))
        lapsed = {"accept": not result.accepted or result.flags, "zero": standing.counted}
        return replace(result, decisions=tuple(dict.fromkeys(kind for kind in kinds if not lapsed.get(kind))))

    def facts(self, standing: Standing, result: Result) -> frozenset[str]:
        """What staff accept when they accept this result. Anything more needs another look."""
        counted = standing.counted and standing.counted.digest
        # Marking goes on after a flag is settled, and gives no reason to look again.
        checked = None if result.raw_score is None else f"{result.raw_score - marked_points(result):z.4f}"
        return frozenset(
            {
                f"graded {counted} {result.file} {checked} of {result.max_score}",
                *standing.facts,
                *(f"flag {flag.kind} {fingerprints.digest(flag.message)}" for flag in result.flags),
                *([f"rival {standing.student.rival.id}"] if standing.student.rival else []),
            }
        )

    def _before_acceptance(self, standing: Standing, whole: bool) -> Result:
        student, attempt, result = standing.student, standing.counted, self.record.settings.blank
        assert result
        flags = [*student.flags, *standing.flags]
        absence = [flag for sender in student.senders for flag in sender.absence]
        if not attempt and standing.has_zero:
            result = replace(result, score=0.0, raw_score=0.0, accepted=tuple(absence or [standing.absence]))
        elif not attempt:
            flags[:0] = absence or [standing.absence]
        elif checked := self.record.result(attempt, standing.file, whole=whole):
            result = self.marks.applied(checked, attempt, standing.sender_ids)
            flags += checked.flags
            if not self._is_current(checked) and "outdated" not in (flag.kind for flag in flags):
                flags.append(_ungraded_flag(attempt))
            # Work that could not be fetched or read cannot have earned more than full marks.
            if not attempt.receipt.replacement and checked.raw_score != checked.max_score:
                failures = (flag for flag in absence if flag.kind != "no_submission")
                flags += [
                    Flag(each.kind, f"{each.message} An earlier attempt was graded.") for each in failures
                ]
        else:
            flags.append(_ungraded_flag(attempt))
        result = replace(
            result, student=student.id, receipt=_receipt(standing), flags=tuple(dict.fromkeys(flags))
        )
        return adjusted(result, standing.adjustments)


def _ungraded_flag(attempt: StoredAttempt) -> Flag:
    return _NOT_GRADED if attempt.can_be_graded else _OUTDATED


def _receipt(standing: Standing) -> Receipt:
    """That of the attempt that counts, with all that is known of the student."""
    student, row = standing.student, standing.student.row
    sections = (sender.section for sender in reversed(student.senders))
    return replace(
        standing.receipt,
        identity=student.identity,
        section=(row and row.section) or next(filter(None, sections), None),
        group=(row and row.group) or standing.receipt.group,
        due=standing.due,
    )


def _due(student: Student, attempts: list[StoredAttempt], due: str | None) -> str | None:
    """The roster's, or else the class's, which a later one that the site has for this student extends."""
    if student.row and student.row.due:
        return student.row.due
    own = next((each.receipt.due for each in reversed(attempts) if each.receipt.submitted_at), None)
    return max(due, own, key=_moment) if due and own else due


def _count(standing: Standing, attempt: StoredAttempt) -> None:
    if attempt.receipt.replacement:  # it keeps the time and late mark of the student's own
        standing.receipt = replace(standing.receipt, replacement=attempt.receipt.replacement)
    else:
        own = attempt.sender in standing.sender_ids
        folders = (each.receipt.site_folder for each in reversed(standing.attempts))
        standing.receipt = replace(
            attempt.receipt,
            late=lateness(standing, attempt),
            site_folder=(own and attempt.receipt.site_folder) or next(filter(None, folders), None),
        )
    standing.counted, standing.flags = attempt, attempt.flags


def _count_own(standing: Standing, own: list[StoredAttempt]) -> None:
    """The latest attempt counts, but one that is or may be late displaces none that came before it."""
    if len(own) == 1:
        _count(standing, own[0])
        return
    late = {each.number: lateness(standing, each) if standing.due else False for each in own}
    unknown = [each for each in own if late[each.number] is None]
    first_run = min((each.run for each in unknown), default=0)
    eligible = (
        [each for each in own if late[each.number] is False]
        or [each for each in unknown if each.run == first_run]
        or own
    )
    counted, *level = _latest([each for each in eligible if each.has_code] or eligible)
    _count(standing, counted)

    def differs(attempts: Sequence[StoredAttempt]) -> bool:
        return any(each.digest != counted.digest for each in attempts)

    if differs(level):
        standing.flags += (_UNORDERED,)
    elif differs(_latest(eligible)[:1]):
        standing.flags += (_NO_CODE,)
    elif differs([each for each in eligible if _may_follow(each, counted)]):
        standing.flags += (_MAYBE_OLDER,)
    if unknown and differs([each for each in _latest([counted, *unknown]) if each not in eligible]):
        standing.flags += (_MAYBE_LATE,)
    if differs([each for each in _latest(own) if late[each.number] and each not in eligible]):
        standing.receipt = replace(standing.receipt, late_attempt=True)


def _count_replacement(standing: Standing, replacements: list[StoredAttempt]) -> None:
    own, replacement = standing.counted, replacements[-1]
    _count(standing, replacement)
    # Staff cannot have seen an attempt that came in the same run, unless that added the student.
    if (
        own
        and own.run >= replacement.run
        and own.run > standing.student.first_run
        and not _same_files(own, replacement)
    ):
        standing.flags += (_AFTER_REPLACEMENT,)
    if len(replacements) > 1:
        standing.flags += (_UNORDERED,)


def _same_files(one: StoredAttempt, other: StoredAttempt) -> bool:
    return bool(one.files) and sorted(one.files.values()) == sorted(other.files.values())


def _latest(attempts: Sequence[StoredAttempt]) -> list[StoredAttempt]:
    """Of those that no other follows by a site's evidence, the ones that were last new to the record."""
    last = [each for each in attempts if not any(_precedes(each, other) for other in attempts)] or attempts
    run = max(each.run for each in last)
    return sorted((each for each in last if each.run == run), key=lambda each: each.digest)


def _precedes(one: StoredAttempt, other: StoredAttempt) -> bool:
    if one.sender == other.sender and one.order and other.order:
        return one.order < other.order
    first, second = one.receipt.submitted_at, other.receipt.submitted_at
    return bool(first and second and _moment(first) < _moment(second))


def _may_follow(one: StoredAttempt, counted: StoredAttempt) -> bool:
    """Whether an attempt may be later than the one that counts, though the record had it first."""
    if _precedes(one, counted):
        return False
    if one.migrated:  # release 0.1 kept nothing by which to order a site's downloads, but the late mark
        return bool(counted.receipt.identity.site) and not (counted.receipt.late and not one.receipt.late)
    return 0 < counted.saved < one.saved - _ZIP_TICK


def _moment(time: str, due: str | None = None) -> float:
    """A time with no offset is in the due time's zone if that has one, and otherwise in this machine's."""
    moment = datetime.fromisoformat(time)
    zone = moment.tzinfo or (datetime.fromisoformat(due).tzinfo if due else None)
    return moment.replace(tzinfo=zone).timestamp()


def lateness(standing: Standing, attempt: StoredAttempt) -> bool | None:
    """Whether an attempt is late for this student. None where nothing shows."""
    receipt, due = attempt.receipt, standing.due
    if not due:
        return receipt.late
    deadline = _moment(due)
    if receipt.submitted_at:
        after = _moment(receipt.submitted_at, due) > deadline
        if not (after and is_fetched(attempt)):
            return after
        # It was surely pushed late only if a fetch after the due time did not yet find it.
        if any(is_fetched(each) and deadline < each.order < attempt.order for each in standing.attempts):
            return True
    # A site's late mark knows nothing of an extension in the roster.
    if receipt.late is False or (receipt.late and not (standing.student.row and standing.student.row.due)):
        return receipt.late
    return False if attempt.received.timestamp() <= deadline else None


def group_name(standing: Standing) -> str:
    """In a form that is the same for any letter case. It is empty if the roster gives none."""
    row = standing.student.row
    return fold(row.group or "") if row else ""


def _groups(standings: Iterable[Standing]) -> list[list[Standing]]:
    """The roster's groups, which may be teams or only tutorial groups."""
    named: dict[str, dict[str | None, list[Standing]]] = defaultdict(lambda: defaultdict(list))
    for standing in standings:
        if (row := standing.student.row) and row.group and not standing.student.flags:
            named[group_name(standing)][row.section].append(standing)
    groups = []
    for sections in named.values():
        # Each section may have a "Group 1" of its own, or one group may have members from several.
        parts = list(sections.values())
        is_reused = sum(len(part) > 1 for part in parts) > 1
        groups += parts if is_reused else [[each for part in parts for each in part]]
    return [group for group in groups if len(group) > 1]


def _shows_team(member: Standing, roster: Roster) -> bool:
    """Whether staff said that their group hands in together, or their work came under the group's name."""

    def bare(name: str) -> str:
        return re.sub(r"project|lab|team|group|[\W_]", "", fold(name))

    group = group_name(member)
    # A plain file that fits a row by itself is named after its student, whatever the group is called.
    senders = (each for each in member.student.senders if each.identity.site or not roster.fit(each).rows)
    names = {bare(each.identity.name or each.name) for each in senders} - {""}
    return bare(group) in names or any(
        each.kind == "share" and group in each.facts for each in member.decisions
    )


def _works(team: list[Standing]) -> dict[tuple[str, ...], Standing]:
    """A member for each distinct work that the group handed in. A replacement alone is one member's own."""
    return {
        tuple(sorted(each.counted.files.values())) or (each.counted.digest,): each
        for each in team
        if each.counted and any(not attempt.receipt.replacement for attempt in each.offered)
    }


def _share_work(groups: list[list[Standing]]) -> None:
    """Give a team's work to all its members. In any other group, an absence may not be what it seems."""
    works = [list(_works(group).values()) for group in groups]
    class_worked_alone = sum(len(each) > 1 for each in works) > max(1, sum(map(bool, works)) / 2)
    for group, donors in zip(groups, works, strict=True):
        for member in group if donors else ():
            if not member.team:
                member.absence = _ABSENT if class_worked_alone else _GROUP_SUBMITTED
            elif len(donors) > 1:
                member.flags += (_GROUP_DIFFERS,)
            elif not member.counted:
                [donor] = donors
                member.counted, member.file, member.flags = donor.counted, donor.file, donor.flags
                member.receipt = replace(donor.receipt, site_folder=None)

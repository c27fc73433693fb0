"""The work of marking a class: each question's queue of answers, giving marks, and editing rubrics.

`marks.py` defines the terms. Nothing here is committed: the caller does that through `ResultsFolder`, for
the students in `Marking.changed`. Each method raises UsageError, before it changes anything, on bad input.
"""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from grader.classroom.marks import BLANK, RIGHT, AnswerId, identify
from grader.classroom.record import Claim, Rubric, RubricItem, StoredMark, now
from grader.classroom.standings import Standing, Standings
from grader.errors import UsageError
from grader.model import fingerprints
from grader.model.result import LineComment
from grader.model.written import MarkingGuide
from grader.reports.overview import mistakes_of
from grader.reports.text import clipped, counted, points, signed, unix_newlines

CLAIM_TIME = timedelta(minutes=10)
LONGEST_TEXT = 10_000  # characters in a comment or a rubric item


class Member(Struct):
    """One of the students who share an answer."""

    standing: Standing
    id: AnswerId
    checked: float  # the score from the checks


class SharedAnswer(Struct, eq=False):
    """What is marked at once: a written answer with all its copies, or all that have one diagnosis."""

    key: str
    is_written: bool
    title: str  # the diagnosis, or how the answer begins
    is_wrong: bool  # it ran, or could have, and failed a check; a file that cannot be read is only flagged
    members: list[Member] = []


class MarkQueue(Struct, eq=False):
    """One question, with the answers that the class gave to it."""

    name: str
    max_score: float
    guide: MarkingGuide | None = None
    is_written: bool = False
    answers: dict[str, SharedAnswer] = {}  # by key
    queue: list[SharedAnswer] = []  # those that are offered for marking, in order
    by_student: dict[str, tuple[SharedAnswer, Member]] = {}


class MarkEntry(Struct, frozen=True):
    """A mark as a marker enters it."""

    items: tuple[int, ...] = ()
    points: float | None = None  # typed in; None leaves it to the items
    comment: str = ""
    lines: tuple[LineComment, ...] = ()


class Progress(Struct):
    done: int
    total: int  # answers in the queue
    students_left: int


class ConflictError(UsageError):
    """The mark has changed since the marker saw it. Giving `version` as the one seen replaces it."""

    def __init__(self, message: str, version: int) -> None:
        super().__init__(message)
        self.version = version


class Marking:
    """The questions of a class, with their answers grouped."""

    def __init__(self, standings: Standings) -> None:
        self.standings, self.record, self.marks = standings, standings.record, standings.marks
        self.changed: set[Standing] = set()  # whose results may differ, since the caller last cleared it
        self.questions: dict[str, MarkQueue] = {}
        for standing in standings.in_class:
            self._add(standing)
        for guide in self.record.settings.guides:
            question = self.questions.setdefault(guide.exercise, MarkQueue(guide.exercise, guide.points))
            question.guide, question.is_written = guide, True
        for question in self.questions.values():
            question.queue = _queue(question)

    def _add(self, standing: Standing) -> None:
        attempt = standing.counted
        checked = attempt and self.record.result(attempt, standing.file)
        if not (attempt and checked and checked.score is not None):
            return
        for exercise in checked.exercises:
            name, written = exercise.name, exercise.answer
            question = self.questions.get(name) or MarkQueue(name, exercise.max_score)
            self.questions[name] = question
            question.is_written |= bool(written)
            member = Member(standing, identify(exercise, attempt), exercise.score)
            if not (answer := question.answers.get(member.id.key)):
                title = "; ".join(mistakes_of(exercise)) or "passed"
                if written and not written.blank:
                    text = " ".join([written.text, *(cell.text for cell in written.code)])
                    title = clipped(" ".join(text[:1000].split()), 120) or "a figure"
                key = member.id.key
                is_wrong = key != RIGHT and checked.file is not None
                answer = question.answers[key] = SharedAnswer(key, bool(written), title, is_wrong)
            answer.members.append(member)
            question.by_student[standing.id] = answer, member

    def mark_of(self, member: Member) -> StoredMark | None:
        return self.marks.find(member.id, member.standing.sender_ids)

    def worth(self, question: MarkQueue, answer: SharedAnswer, mark: StoredMark) -> float:
        """The points of a written answer, or the points back before any student's score caps them."""
        top = question.max_score
        if answer.is_written:
            return self.marks.points(mark, top)
        return min(max(self.marks.rubric_points(question.name, mark.items, top) + mark.offset, -top), top)

    def is_marked(self, answer: SharedAnswer) -> bool:
        return all(map(self.mark_of, answer.members))

    def personal_marks(self, answer: SharedAnswer) -> int:
        """How many of those who share it have a mark of their own."""
        return sum(bool(mark and mark.student) for mark in map(self.mark_of, answer.members))

    def latest(self, answer: SharedAnswer, only: Member | None) -> StoredMark | None:
        """The last version of the shared mark, or of the personal mark of `only`. It may be a removal."""
        if only:
            return self.marks.latest(only.id, only.standing.sender_ids)
        marks = filter(None, (self.marks.latest(member.id) for member in answer.members))
        return max(marks, key=lambda mark: mark.number, default=None)

    def history(self, question: MarkQueue, members: Sequence[Member]) -> list[StoredMark]:
        """Every version of the marks that these students' answers had, newest first."""
        names = {
            name for member in members for name in (member.id.key, member.id.personal_key, member.id.origin)
        }
        ids = {None, *(each for member in members for each in member.standing.sender_ids)}
        return [
            mark
            for mark in reversed(self.record.marks)
            if mark.question == question.name
            and mark.student in ids
            and (mark.key in names or not names.isdisjoint(mark.origins))
        ]

    def progress(self, question: MarkQueue) -> Progress:
        left = [sum(not self.mark_of(member) for member in answer.members) for answer in question.queue]
        return Progress(left.count(0), len(left), sum(left))

    def comments(self, question: MarkQueue) -> list[str]:
        """The comments that can be reused, commonest first. A personal one may name its student."""
        shared = [mark for mark in self.marks.in_force(question.name) if not mark.student]
        used = Counter(
            text for mark in shared for text in (mark.comment, *(each.text for each in mark.lines))
        )
        return [text for text, _ in used.most_common() if text]

    def holders(self, question: MarkQueue) -> dict[str, str]:
        """The marker who has each answer open, by its key."""
        moment = now()
        claims = self.record.claims.items()
        return {
            each.key: who for who, each in claims if each.question == question.name and each.until > moment
        }

    def claim(self, question: MarkQueue, answer: SharedAnswer, who: str) -> None:
        """Keep an unmarked answer from other markers for a while, unless one of them has it."""
        held, holder = self.record.claims.get(who), self.holders(question).get(answer.key)
        if self.is_marked(answer) or holder not in (None, who):
            return
        if not (holder and held and held.until - now() > CLAIM_TIME / 2):
            self.record.save_claim(who, Claim(question.name, answer.key, now() + CLAIM_TIME))

    def claim_next(
        self, question: MarkQueue, who: str, after: SharedAnswer | None = None
    ) -> SharedAnswer | None:
        """Hand a marker the next unmarked answer that no other has. With no `after`, theirs comes first."""
        holders, queue = self.holders(question), question.queue
        if after in queue:
            position = queue.index(after)
            queue = queue[position + 1 :] + queue[:position]
        else:
            queue = sorted(queue, key=lambda answer: holders.get(answer.key) != who)
        for answer in queue:
            if holders.get(answer.key, who) == who and not self.is_marked(answer):
                self.claim(question, answer, who)
                return answer
        if who in self.record.claims:
            self.record.save_claim(who, None)
        return None

    def give(
        self,
        question: MarkQueue,
        answer: SharedAnswer,
        only: Member | None,
        entry: MarkEntry | None,
        who: str,
        seen: int,
    ) -> None:
        """Mark an answer for all who share it, or `only` for one. With no entry, take the mark away.

        `seen` is the number of the version that the marker had before them, or 0.
        """
        members, last = [only] if only else answer.members, self.latest(answer, only)
        mark = StoredMark(
            question=question.name,
            key=only.id.personal_key if only else answer.key,
            origins=tuple(sorted({member.id.origin for member in members})),
            student=only.standing.id if only else None,
            who=who,
            when=now(),
            removed=entry is None,
        )
        if entry:
            mark = self._filled(mark, question, answer, entry)
        if last and replace(mark, number=last.number, who=last.who, when=last.when) == last:
            return  # sent twice, or saved again as it was
        if last and last.number != seen:
            raise ConflictError(
                f"{last.who} changed this mark while you had it open: {describe(last)}", last.number
            )
        if not (last or entry):
            raise UsageError("This answer has no mark to take away.")
        self.marks.add(mark)
        self.changed.update(member.standing for member in members)

    def _filled(
        self, mark: StoredMark, question: MarkQueue, answer: SharedAnswer, entry: MarkEntry
    ) -> StoredMark:
        items = [each for each in self.marks.rubric(question.name).items if each.number in entry.items]
        numbers, top = tuple(each.number for each in items), question.max_score
        if set(entry.items) - set(numbers):
            raise UsageError("One of these rubric items has been deleted. Look at the rubric again.")
        comment = _text(entry.comment)
        lines = tuple(replace(each, text=text) for each in entry.lines if (text := _text(each.text)))
        if lines and not (answer.is_written or mark.student):
            raise UsageError("Students with one diagnosis have different code, so comment on no line of it.")
        if entry.points is None and not items:
            if answer.is_written and top:
                raise UsageError("Choose a rubric item, or type the points.")
            if not (answer.is_written or comment or lines):
                raise UsageError("Write a comment, or give points back.")
        least = 0 if answer.is_written else -top
        if entry.points is not None and not least <= entry.points <= round(top, 6):
            raise UsageError(f"The points must be from {points(least)} to {top:g}.")
        from_items = self.marks.rubric_points(question.name, numbers, top)
        offset = 0.0 if entry.points is None else round(entry.points - from_items, 6)
        mark = replace(mark, items=numbers, offset=offset, comment=comment, lines=lines)
        given = self.worth(question, answer, mark)
        worth = f"{points(given)}/{points(top)}" if answer.is_written else signed(given)
        return replace(mark, summary="; ".join([worth, *(f"{e.text} ({signed(e.points)})" for e in items)]))

    def save_item(
        self, question: MarkQueue, text: str, worth: float, who: str, old: RubricItem | None = None
    ) -> None:
        """Add a rubric item, or change the one that was `old` when the marker saw it."""
        rubric, text = self.marks.rubric(question.name), " ".join(_text(text).split())
        if not text:
            raise UsageError("A rubric item needs a description.")
        if not (math.isfinite(worth) and abs(worth) <= round(question.max_score, 6)):
            raise UsageError(f"An item of {question.name} can give or take {question.max_score:g} at most.")
        if any(each.text.casefold() == text.casefold() and each != old for each in rubric.items):
            self._require_unchanged(rubric, old)
            raise UsageError(f"The rubric has the item “{text}” already.")
        if old:
            self._require_unchanged(rubric, old)
            items = tuple(
                RubricItem(old.number, text, worth) if each == old else each for each in rubric.items
            )
            change = f"“{old.text}” ({signed(old.points)}) became “{text}” ({signed(worth)})"
            self._save_rubric(question, replace(rubric, items=items), who, change, old)
            return
        # A number is never used again, since a marker's screen may still hold the deleted item.
        items = (*rubric.items, RubricItem(len(self.record.rubrics) + 1, text, worth))
        # Until a rubric is used, its first item with points shows which way it counts.
        if worth and not (any(each.points for each in rubric.items) or self.item_uses(question)):
            rubric = replace(rubric, from_full=worth < 0 and question.is_written)
        self._save_rubric(question, replace(rubric, items=items), who, f"added “{text}” ({signed(worth)})")

    def delete_item(self, question: MarkQueue, old: RubricItem, who: str) -> None:
        rubric = self.marks.rubric(question.name)
        self._require_unchanged(rubric, old)
        if uses := self.item_uses(question)[old.number]:
            raise UsageError(
                f"This item is in {counted(uses, 'mark')}. Take it out of those, or make it worth 0."
            )
        items = tuple(each for each in rubric.items if each != old)
        self._save_rubric(question, replace(rubric, items=items), who, f"deleted “{old.text}”")

    def count_from(self, question: MarkQueue, full: bool, who: str) -> None:
        """Say whether the items are added to full marks, or to 0."""
        rubric = self.marks.rubric(question.name)
        if full == rubric.from_full:
            return
        if not question.is_written:
            raise UsageError(f"The items of {question.name} are added to the score from its checks.")
        if self.item_uses(question):
            raise UsageError(f"The rubric of {question.name} is in use, so it must keep counting as it does.")
        change = f"counts from {'full marks' if full else '0'}"
        self._save_rubric(question, replace(rubric, from_full=full), who, change)

    def item_uses(self, question: MarkQueue) -> Counter[int]:
        """How many marks hold each item."""
        return Counter(item for mark in self.marks.in_force(question.name) for item in mark.items)

    def _require_unchanged(self, rubric: Rubric, old: RubricItem | None) -> None:
        if old and old not in rubric.items:
            raise UsageError("This item was changed while you had it open. Look at the rubric again.")

    def _save_rubric(
        self, question: MarkQueue, rubric: Rubric, who: str, change: str, item: RubricItem | None = None
    ) -> None:
        self.marks.save_rubric(replace(rubric, who=who, when=now(), change=change))
        if item:
            for _, member in question.by_student.values():
                if (mark := self.mark_of(member)) and item.number in mark.items:
                    self.changed.add(member.standing)


def _queue(question: MarkQueue) -> list[SharedAnswer]:
    """Written answers are shuffled, differently for each question. Diagnoses come commonest first."""
    answers = question.answers.values()
    if question.is_written:
        written = (answer for answer in answers if answer.is_written)
        return sorted(
            written, key=lambda each: (each.key != BLANK, fingerprints.digest(question.name, each.key))
        )
    wrong = (answer for answer in answers if answer.is_wrong)
    return sorted(wrong, key=lambda each: (-len(each.members), each.key))


def _text(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise UsageError(f"A comment or rubric item may have {LONGEST_TEXT:,} characters at most.")
    return unix_newlines(text).strip()


def describe(mark: StoredMark) -> str:
    """A version of a mark in one line, with its items as they were when it was given."""
    if mark.removed:
        return "the mark was taken away"
    comments = (mark.comment, *(f"line {each.line}: {each.text}" for each in mark.lines))
    return "; ".join([mark.summary, *(f"“{text}”" for text in comments if text)])

"""A class's week, in any order, beside a simple model of the rules. All students are made up.

Ada and Bob hand in through Blackboard, and each of two sections may have a plain `li.py` and `cy.py`. Every
piece of work earns a score of its own, so a posted score shows which piece counted. A kill is an exception
at some write, commit or grading, after which the record is closed without a commit, as a real kill leaves it.
Set WEEKS for a longer search.
"""

import os
import re
import shutil
import sqlite3
import tempfile
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from unittest.mock import patch

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from support.stand_in import Staff, StandInPool, work

from grader.classroom import folder
from grader.classroom.record import ClassRecord
from grader.classroom.run import ClassRun
from grader.errors import UsageError
from grader.model.result import to_json

SITE_USERS, PLAIN_NAMES, DUE_DAY = ("ada", "bob"), ("li", "cy"), 5
kills = st.none() | st.integers(0, 12)
picks = st.integers(0, 30)


class Killed(BaseException):
    pass


@dataclass(frozen=True)
class Piece:
    """One piece of work."""

    name: str
    place: str  # "site", a section, or "staff" for a replacement
    score: int
    day: int = 0

    @property
    def source(self):
        return self.place, self.name

    @property
    def text(self):
        return work(self.score, f"work {self.score} ends")


@dataclass
class Ruling:
    kind: str
    students: list
    step: int
    score: int | None = None  # of the attempt chosen
    undone: bool = False


class Week(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.staff = Staff(Path(tempfile.mkdtemp()))
        self.scores, self.step = count(1), 0
        self.downloads = []
        self.arrived = {}  # the step at which each piece was first recorded
        self.roster, self.ever_listed = {}, set()  # for each name, whether they have a due time
        self.adjustments, self.replacements = {}, {}  # by id
        self.rulings = {}  # by number
        self.ids = {}  # by source
        self.shown = []  # the ids in the class
        self.finished = self.graded = self.committed = False  # of the last command

    def teardown(self):
        shutil.rmtree(self.staff.folder)

    def attempt(self, action, kill):
        """Gives whether the command's changes were committed."""
        self.step += 1
        left, commits, commit = count(-1 if kill is None else kill, -1), [], ClassRecord.commit

        def fragile(function):
            def call(*arguments):
                if next(left) == 0:
                    raise Killed
                result = function(*arguments)
                commits.extend([True] * (function is commit))
                return result

            return call

        self.finished = self.graded = False
        with ExitStack() as stack, suppress(Killed):
            for owner, name in ((ClassRecord, "commit"), (folder, "write_whole"), (StandInPool, "grade")):
                stack.enter_context(patch.object(owner, name, fragile(getattr(owner, name))))
            self.graded = isinstance(action(), ClassRun)
            self.finished = True
        self.committed = bool(commits)
        if commits:
            for piece in self.replacements.values():
                self.arrived.setdefault(piece, self.step)
        return self.committed

    def give(self, pieces, kill):
        place = "submissions" if pieces[0].place == "site" else pieces[0].place
        shutil.rmtree(self.staff.folder / place, ignore_errors=True)
        for piece in pieces:
            name = f"HW_{piece.name}_attempt_2026-10-{piece.day:02}-12-00-{piece.score % 60:02}_hw"
            self.staff.write({f"{place}/{name if piece.day else piece.name}.py": piece.text})
        # A folder whose names have changed may be another class's, so its files are then given one by one.
        names = {name for source, name in self.ids if source == place}
        is_whole = pieces[0].day or names == {piece.name for piece in pieces}
        paths = [place] if is_whole else [f"{place}/{piece.name}.py" for piece in pieces]
        self.downloads.append(pieces)
        if self.attempt(lambda: self.staff.grade(*paths), kill):
            for piece in pieces:
                self.arrived.setdefault(piece, self.step)

    @initialize()
    def first_downloads(self):
        self.plain_files("one", {"li"}, None)
        self.download({"ada": DUE_DAY, "bob": DUE_DAY}, None)
        self.change_roster({"ada": True, "cy": False}, None)

    @rule(pick=picks, day=st.integers(3, 7), kill=kills)
    def accept_and_resubmit(self, pick, day, kill):
        """By chance alone, new work would seldom follow an acceptance."""
        place, name = (sources := [each for each in self.ids if each[0] != "staff"])[pick % len(sources)]
        self.make(Ruling("accept", [self.ids[place, name]], self.step + 1), (), None)
        self.all_is_well()
        self.give([Piece(name, place, next(self.scores), day * (place == "site"))], kill)

    @rule(days=st.dictionaries(st.sampled_from(SITE_USERS), st.integers(3, 7), min_size=1), kill=kills)
    def download(self, days, kill):
        self.give([Piece(name, "site", next(self.scores), day) for name, day in days.items()], kill)

    @rule(
        place=st.sampled_from(["one", "two"]),
        names=st.sets(st.sampled_from(PLAIN_NAMES), min_size=1),
        kill=kills,
    )
    def plain_files(self, place, names, kill):
        self.give([Piece(name, place, next(self.scores)) for name in sorted(names)], kill)

    @rule(pick=picks, kill=kills)
    def old_download(self, pick, kill):
        self.give(self.downloads[pick % len(self.downloads)], kill)

    @rule(listed=st.dictionaries(st.sampled_from(SITE_USERS + PLAIN_NAMES), st.booleans()), kill=kills)
    def change_roster(self, listed, kill):
        listed = {name: has_due and name in SITE_USERS for name, has_due in listed.items()}
        rows = "".join(f"{name},{f'2026-10-0{DUE_DAY}' * has_due}\n" for name, has_due in listed.items())
        if self.attempt(
            lambda: self.staff.grade(roster=rows and f"username,due\n{rows}", forget=["roster"]), kill
        ):
            self.roster = listed
            self.ever_listed |= listed.keys()

    @rule(kill=kills)
    def change_assignment(self, kill):
        self.staff.context += "+"
        self.attempt(self.staff.grade, kill)

    @rule(pick=picks, points=st.sampled_from([0.25, 0.5]), kill=kills)
    def add_or_remove_adjustment(self, pick, points, kill):
        student = self.pick(pick)
        if student and not self.adjustments.pop(student, None):
            self.adjustments[student] = points
        self.staff.adjust(
            *(f"{each},{points},note for {each} ends" for each, points in self.adjustments.items())
        )
        self.attempt(self.staff.grade, kill)

    @rule(pick=picks, kill=kills)
    def add_or_remove_replacement(self, pick, kill):
        if not (student := self.pick(pick)):
            return
        if self.replacements.pop(student, None):
            (self.staff.out / f"replacements/{student}.py").unlink()
        else:
            self.replacements[student] = piece = Piece(student, "staff", next(self.scores))
            self.staff.write({f"out/replacements/{student}.py": piece.text})
        self.attempt(self.staff.grade, kill)

    @rule(kind=st.sampled_from(["accept", "zero", "withdraw", "choose"]), pick=picks, kill=kills)
    def decide(self, kind, pick, kill):
        if not (student := self.pick(pick)):
            return
        options, score = (), None
        if kind == "choose" and (attempts := self.attempts[student]):
            number, score = attempts[pick % len(attempts)]
            options = "--attempt", number
        self.make(Ruling(kind, [student], self.step + 1, score), options, kill)

    @rule(kind=st.sampled_from(["same", "different"]), name=st.sampled_from(PLAIN_NAMES), kill=kills)
    def settle_namesakes(self, kind, name, kill):
        namesakes = [student for student in self.shown if student.startswith(name)]
        if len(namesakes) > 1:
            self.make(Ruling(kind, namesakes, self.step + 1), (), kill)

    @rule(pick=picks, kill=kills)
    def undo(self, pick, kill):
        if in_force := [number for number, ruling in self.rulings.items() if not ruling.undone]:
            number = in_force[pick % len(in_force)]
            self.rulings[number].undone = self.attempt(lambda: self.staff.decide("undo", number), kill)

    def pick(self, pick):
        return self.shown[pick % len(self.shown)] if self.shown else None

    def make(self, ruling, options, kill):
        before, why = (self.finished, self.committed), f"secret {ruling.step}"
        try:
            made = self.attempt(
                lambda: self.staff.decide(ruling.kind, *ruling.students, *options, why=why), kill
            )
        except UsageError:
            self.finished, self.committed = before
            return
        if made:
            with closing(ClassRecord(self.staff.out / "record.sqlite")) as record:
                [decision] = (each for each in record.decisions if each.why == why)
            number, ruling.students = (
                decision.number,
                decision.students,
            )  # an id may have been joined to another
            self.rulings[number] = ruling

    def in_force(self, kind, ids):
        return [r for r in self.rulings.values() if r.kind == kind and not r.undone and ids & {*r.students}]

    @invariant()
    def all_is_well(self):
        with closing(sqlite3.connect(self.staff.out / "record.sqlite")) as database:
            held = dict(database.execute("SELECT digest, content FROM files"))
        scores = {digest: int(re.search(rb"return (\d+)", content)[1]) for digest, content in held.items()}
        assert sorted(scores.values()) == sorted(piece.score for piece in self.arrived), "work was lost"

        with folder.open_folder(self.staff.out, writing=False) as results:
            record, pieces = results.record, {piece.score: piece for piece in self.arrived}
            stored = {number: scores[min(each.files.values())] for number, each in record.attempts.items()}
            assert sorted(stored.values()) == sorted(pieces), "an attempt was lost, or doubled"
            for number, score in stored.items():
                sender = record.attempts[number].sender
                assert self.ids.setdefault(pieces[score].source, sender) == sender, "an id moved"
            for number, ruling in self.rulings.items():
                decision = record.decisions[number - 1]
                assert (decision.students, bool(decision.undone)) == (ruling.students, ruling.undone)

            standings = results.standings()
            now = {each.id: standings.result(each, whole=True) for each in standings.in_class}
            ids = {each.id: {sender.id for sender in each.student.senders} for each in standings.in_class}
            self.attempts = {
                each.id: [(one.number, stored[one.number]) for one in each.attempts if one.number in stored]
                for each in standings.in_class
            }
        self.shown = list(now)
        for source, sender in self.ids.items():
            found = [student for student in ids if sender in ids[student]]
            assert found or self.in_force(
                "withdraw", {i for i in record.senders if i.startswith(source[1][:2])}
            )
        for student, result in now.items():
            self.check_student(student, ids[student], result)
        if self.committed:
            self.check_views(now, ids)

    def pieces_of(self, ids):
        return [piece for piece in self.arrived if piece.place != "staff" and self.ids[piece.source] in ids]

    def check_views(self, now, ids):
        views = sorted(self.staff.out.glob("students/*"))
        for view in views:
            student, text = view.stem, view.read_text()
            own = [
                *self.pieces_of(ids[student]),
                *(p for i, p in self.replacements.items() if i in ids[student]),
            ]
            assert {*map(int, re.findall(r"work (\d+) ends", text))} <= {piece.score for piece in own}
            assert {*re.findall(r"note for (\S+) ends", text)} == ids[student] & self.adjustments.keys()
            assert "secret" not in text
            written = (
                to_json(now[student]).decode()
                if view.suffix == ".json"
                else folder.student_page(now[student])
            )
            assert text == written, "a view disagrees with the record"
        if self.finished:
            assert len(views) == 2 * len(now)
        if self.finished or (self.staff.out / "grades.csv").exists():
            table = {
                s: (float(r["score"]) if r["score"] else None, bool(r["flags"]))
                for s, r in self.staff.rows().items()
            }
            assert table == {student: (result.score, bool(result.flags)) for student, result in now.items()}

    def check_student(self, student, ids, result):
        """The model: a score is posted only if it is right, and staff have accepted every doubt."""
        name, own = student.partition("-")[0], self.pieces_of(ids)
        assert len(ids) == 1 or name in self.ever_listed or self.in_force("same", ids), "joined without cause"
        replaced = [piece for sender, piece in self.replacements.items() if sender in ids]
        chosen = [r for r in self.in_force("choose", ids) if r.score in (p.score for p in own + replaced)]
        newest = max((self.arrived.get(piece, self.step + 1) for piece in own + replaced), default=0)
        is_late = {piece: bool(self.roster.get(name)) and piece.day > DUE_DAY for piece in own}
        order = {p: (not is_late[p], p.day, p.day and p.score % 60, self.arrived[p]) for p in own}
        latest = max(own, key=order.get, default=None)

        doubts = [0] * bool(self.roster and name not in self.roster)  # the step at which each arose
        for source, other in self.ids.items():
            is_namesake = source[0] != "staff" and source[1] == name and other not in ids
            same_name = {i for i in self.ids.values() if i.startswith(name)} | {name}
            if (
                is_namesake
                and not self.in_force("different", ids)
                and not self.in_force("withdraw", same_name)
            ):
                doubts.append(min(step for piece, step in self.arrived.items() if piece.source == source))
        if chosen:
            right = {chosen[-1].score}
            doubts += [newest] * (newest > chosen[-1].step)
        elif replaced:
            right = {piece.score for piece in replaced}
            doubts += [newest] * bool(
                latest and self.arrived[latest] > max(self.arrived.get(p, newest) for p in replaced)
            )
        elif latest:
            right = {latest.score}
        else:
            right = {0}
            doubts += [0] * (not self.in_force("zero", ids))

        if result.flags:
            is_plain_sailing = (
                own and not (doubts or replaced or chosen) and name in SITE_USERS and len(ids) == 1
            )
            absent_twin = any(each != student and each.startswith(name) for each in self.shown)
            assert not (self.graded and is_plain_sailing and not absent_twin), "a clear score is held back"
            return
        assert not self.in_force("withdraw", ids)
        assert result.score - sum(self.adjustments.get(each, 0) for each in ids) in right
        if doubts:
            assert any(ruling.step >= max(newest, *doubts) for ruling in self.in_force("accept", ids))


TestWeek = Week.TestCase
TestWeek.settings = settings(
    max_examples=int(os.environ.get("WEEKS", "10")),
    stateful_step_count=20,
    suppress_health_check=list(HealthCheck),
)

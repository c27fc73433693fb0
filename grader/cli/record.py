"""The commands that work on a class's record: `decide` and `term`."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from grader.classroom.decisions import Decider, describe, find_standings, history
from grader.classroom.folder import open_folder
from grader.classroom.record import Decision
from grader.classroom.standings import Standing, Standings
from grader.cli.options import add_action, add_results, add_staff_name, show, staff_name, valid_text
from grader.errors import UsageError
from grader.files import write_whole
from grader.reports.class_tables import changed_scores
from grader.reports.text import counted, flag_title, out_of

_ACTIONS = {
    "show": "list these students' flags, attempts and decisions",
    "accept": "let these students' scores be posted, though they are flagged",
    "zero": "give 0 to these students, for as long as they have handed in nothing",
    "choose": "say which --attempt of a student's counts, or which --file of it",
    "same": "say that these are one student, who keeps the first id",
    "different": "say that these are different students",
    "share": "say that these students' groups hand in together, so that their members share the work",
    "withdraw": "take these students out of the class",
    "undo": "undo the decisions with these numbers",
}


def add_decide_arguments(parser: argparse.ArgumentParser) -> None:
    add_results(parser)
    add_action(parser, _ACTIONS, nargs="?", help="with none, the flags and the decisions are listed")
    parser.add_argument("ids", metavar="ID", nargs="*", help="as in grades.csv")
    parser.add_argument("--why", metavar="TEXT", default="", help="the reason, which only staff see")
    add_staff_name(parser)
    parser.add_argument(
        "--flag", metavar="KIND", help="in place of ids: everyone with this flag and no other"
    )
    parser.add_argument("--attempt", metavar="N", type=int, help="for choose: a number that show gives")
    parser.add_argument("--file", metavar="PATH", help="for choose: the file to grade")


def run_decide(args: argparse.Namespace) -> int:
    _require_sense(args)
    if args.action in (None, "show"):
        with open_folder(args.results, writing=False) as folder:
            standings = folder.standings()
            lines = [line for each in _named(standings, args) for line in history(standings, each)]
            lines = lines or list(_overview(standings))
        show(*lines)  # with the record closed, so that a pager holds up no run
        return 0
    with open_folder(args.results) as folder:
        decisions = _decide(folder.standings(), args)
        standings = folder.settle()
        rows, changes = folder.finish()
    show(*(f"Decision {describe(each)}" for each in decisions))
    if changes:
        print(f"\n{changed_scores(changes)}\n")
    named = {standings.by_sender[each].id for decision in decisions for each in decision.students}
    flags = ((row.student, flag) for row in rows if row.student in named for flag in row.flags)
    show(*(f"{student} is flagged, {flag_title(flag.kind)}: {flag.message}" for student, flag in flags))
    if any(flag.kind == "not_graded" for row in rows for flag in row.flags):
        show(f"Next: grader grade {rows[0].assignment} --out {args.results}")
    return 0


def _require_sense(args: argparse.Namespace) -> None:
    if args.flag and (args.ids or args.action not in ("show", "accept", "zero", "share", "withdraw")):
        raise UsageError("--flag takes the place of the ids, for show, accept, zero, share and withdraw.")
    if args.action and not (args.ids or args.flag):
        raise UsageError(f"Name the {'decisions' if args.action == 'undo' else 'students'} to {args.action}.")
    chooses = args.attempt is not None or args.file is not None
    if chooses != (args.action == "choose") or (chooses and len(args.ids) > 1):
        raise UsageError("To choose, give one id, and --attempt N or --file PATH.")
    if args.action not in (None, "show") and not args.why.strip():
        raise UsageError('Give a reason, with --why "TEXT". Students never see it.')


def _named(standings: Standings, args: argparse.Namespace) -> list[Standing]:
    if not args.flag:
        return find_standings(standings, args.ids, withdrawn=args.action == "show")
    kinds = {args.flag.replace(" ", "_")}
    found = [s for s in standings.in_class if {flag.kind for flag in standings.result(s).flags} == kinds]
    if not found:
        raise UsageError(f"Nobody has the flag {args.flag} and no other.")
    return found


def _decide(standings: Standings, args: argparse.Namespace) -> list[Decision]:
    decider = Decider(standings, staff_name(args.by), valid_text(args.why))
    if args.action == "undo":
        if not all(map(str.isdecimal, args.ids)):
            raise UsageError(f"Undo takes decisions' numbers, which `grader decide {args.results}` lists.")
        return [decider.undo(int(number)) for number in args.ids]
    named = _named(standings, args)
    if args.action == "choose":
        return decider.choose(named[0], args.attempt, args.file)
    if args.action in ("same", "different"):
        return [getattr(decider, args.action)(named)]
    return [getattr(decider, args.action)(standing) for standing in dict.fromkeys(named)]


def _overview(standings: Standings) -> Iterable[str]:
    flagged = [result for each in standings.in_class if (result := standings.result(each)).flags]
    yield f"{counted(len(flagged), 'student')} flagged"
    for result in flagged:
        kinds = " ".join(dict.fromkeys(flag.kind for flag in result.flags))
        yield f"  {result.student} ({out_of(result.score, result.max_score)}): {kinds}"
    yield counted(len(standings.record.decisions), "decision")
    yield from (f"  {describe(each)}" for each in standings.record.decisions)


def add_term_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", metavar="DIR", type=Path, nargs="+", help="--out folders of grader grade")
    parser.add_argument("--out", metavar="FILE.csv", type=Path, required=True, help="the table to write")


def run_term(args: argparse.Namespace) -> int:
    from grader.classroom.term import join_folders, term_csv

    folders = list({folder.resolve(): folder for folder in args.results}.values())
    blanks, people = join_folders(folders)
    earlier = args.out.read_bytes() if args.out.exists() else b""
    if earlier and not earlier.startswith(b"student,total,"):
        raise UsageError(f"{args.out} is not a table that this command wrote. Give another name.")
    args.out.parent.mkdir(parents=True, exist_ok=True)
    write_whole(args.out, term_csv(folders, blanks, people))
    unsettled = sum(None in person.scores(len(folders)) for person in people)
    show(f"{args.out}: {counted(len(people), 'student')} in {counted(len(folders), 'folder')}.")
    if unsettled:
        print(f"{unsettled:,} of them have no total. The column 'unsettled' says why.")
    return 0

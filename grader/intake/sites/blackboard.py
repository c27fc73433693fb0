"""Blackboard: `<assignment>_<username>_attempt_<time>_<file name>`, with a `.txt` record of each attempt."""

import re
from collections import Counter, defaultdict
from datetime import datetime
from itertools import takewhile

from grader.intake.entries import Entry, small_text
from grader.intake.sites import Attempt, Folder, Taken
from grader.model.submission import Identity, Receipt

# The word for "attempt" follows the instructor's language.
_NAME = re.compile(
    r"(?P<who>.+?_.+?)_(?P<word>[^\d_]+)_(?P<time>[0-9]{4}(?:-[0-9]{2}){5})(?:\.txt|_(?P<file>.+))", re.DOTALL
)
# By shape and not by label, since the labels follow the instructor's language.
_STUDENT = re.compile(r"[^:：\n]*[:：]\s*(?P<name>\S.*) \((?P<username>[^()\n]+)\)\s*$", re.MULTILINE)
_FILE_PAIR = re.compile(r"^\t[^:\n]+: (.+?)\r?\n\t[^:\n]+: (.+?)\r?$", re.MULTILINE)


def take(folder: Folder) -> Taken:
    attempts: dict[tuple[str, str], dict[Entry, str | None]] = defaultdict(dict)
    named = {entry: match for entry in folder.entries if (match := _NAME.fullmatch(entry.name))}
    words = _attempt_words(list(named.values()))
    for entry, match in named.items():
        if match["word"] in words:
            attempts[match["who"], match["time"]][entry] = match["file"]
    records = {
        key: small_text(next((e for e in files if not files[e]), None)) for key, files in attempts.items()
    }
    title = _title(records)
    by_name = {entry.name: entry for entry in folder.entries}
    found = []
    for (who, time), files in attempts.items():
        record = records[who, time]
        for original, stored in _FILE_PAIR.findall(record):
            # A student's comment can imitate a pair, so it must not claim a classmate's file.
            if stored in by_name and (by_name[stored] in files or not _NAME.fullmatch(stored)):
                files[by_name[stored]] = re.split(r"[/\\]", original)[-1].strip(". ") or stored
        student = _STUDENT.match(record)
        username = student["username"] if student else who.removeprefix(title)
        identity = Identity(student["name"] if student else None, None, "blackboard", {"username": username})
        parts = tuple((name, entry) for entry, name in files.items() if name)
        text_entry = tuple(("submission.txt", entry) for entry in files)
        receipt = Receipt(identity, _iso(time))
        order = int(time.replace("-", ""))
        found.append(Attempt(username, f"blackboard {username}", parts or text_entry, receipt, order))
    return found, {entry for files in attempts.values() for entry in files}


def _attempt_words(matches: list[re.Match[str]]) -> set[str]:
    """A word that has a record, or that students share. In hw_1_ada_<time>_a.py it would be a name."""
    users = Counter(word for word, _ in {match.group("word", "who") for match in matches})
    recorded = {match["word"] for match in matches if not match["file"]}
    return {"attempt", *recorded, *(word for word, count in users.items() if count > 1 or len(users) == 1)}


def _title(records: dict[tuple[str, str], str]) -> str:
    """What comes before every username. Both may hold underscores."""
    for (who, _), record in records.items():
        if (student := _STUDENT.match(record)) and who.endswith(student["username"]):
            return who.removesuffix(student["username"])
    columns = zip(*(who.split("_")[:-1] for who, _ in records), strict=False)
    return "".join(f"{words[0]}_" for words in takewhile(lambda words: len(set(words)) == 1, columns))


def _iso(time: str) -> str | None:
    try:
        return datetime.fromisoformat(f"{time[:10]}T{time[11:].replace('-', ':')}").isoformat()
    except ValueError:
        return None

"""Finds each question's place in a student's notebook, by lining its cells up with the released ones.

Only the cells' text is used, since students lose metadata. Cells that are as they were released are paired
first, and those between them by how alike they are. A check cell that names a question settles its place.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from grader.intake.notebooks import lines_of
from grader.model.notebook import QuestionSpec, ReleasedCell, Step
from grader.model.submission import Cell, Notebook, NotebookCell

_CHECK = re.compile(r"""(?m)^[ \t]*grader\.check\( *["']([^"'\n]+)["']""")
_WORD = re.compile(r"\w+")
_HIDDEN_TESTS = re.compile(r"(?s)BEGIN HIDDEN TESTS.*?END HIDDEN TESTS")
_LEAST_LIKENESS = 0.5
_MOST_PAIRS = 40_000  # that are compared between two unchanged cells


class Layout:
    """One student's notebook, lined up with the released one.

    `steps` are its code, and `places` say how many of them stand above each question.
    """

    def __init__(
        self,
        notebook: Notebook,
        released: tuple[ReleasedCell, ...],
        questions: Sequence[QuestionSpec],
    ) -> None:
        cells = self.cells = notebook.cells
        self.file, self.released, self.questions = notebook.file, released, questions
        is_script = bool(cells) and cells[0].number is None
        self.pairs = {} if is_script else _line_up(released, cells)  # from a released cell's index to theirs
        self._owners = {theirs: ours for ours, theirs in self.pairs.items()}
        self._answers = {
            cells[theirs].number for ours, theirs in self.pairs.items() if released[ours].role == "answer"
        }
        self.steps: list[Step] = []
        above = self._add_steps()
        checks = {
            name: at + 1
            for at, cell in enumerate(cells)
            if cell.kind == "code" and "grader.check" in cell.text
            for name in _CHECK.findall(cell.text)
        }
        tests = {step.test: at for at, step in enumerate(self.steps) if step.test}
        # Two questions that Otter knew by one name have check cells that cannot be told apart.
        repeated = {question.name.rpartition("-")[0] for question in questions}
        self.places: dict[str, int] = {}
        for question in questions:
            if question.name in tests:  # what the student typed into the test cell runs before the test
                self.places[question.name] = tests[question.name]
            elif question.name in checks and not question.written and question.name not in repeated:
                self.places[question.name] = above[checks[question.name]]
            else:
                self.places[question.name] = above[self.position_of(question.place)]

    def position_of(self, place: int) -> int:
        """The student's first cell that is surely below this place among the released ones."""
        return next(
            (self.pairs[at] for at in range(place, len(self.released)) if at in self.pairs), len(self.cells)
        )

    def released_form(self, at: int) -> ReleasedCell | None:
        """The cell that the student's at this position was released as, unless they added it."""
        return self.released[self._owners[at]] if at in self._owners else None

    def _add_steps(self) -> list[int]:
        """Gives, for each position among the student's cells, the number of steps above it."""
        lost: dict[int, list[ReleasedCell]] = {}
        for at, cell in enumerate(self.released):
            if at not in self.pairs and (
                cell.role == "test" or (cell.role == "locked" and self._is_deleted(at))
            ):
                lost.setdefault(self.position_of(at), []).append(cell)
        above = []
        for at, theirs in enumerate([*self.cells, None]):
            for cell in lost.get(at, ()):
                self.steps.append(Step(0, cell.text, cell.question, cell.text if cell.role == "test" else ""))
            above.append(len(self.steps))
            if theirs is None or theirs.kind != "code":
                continue
            ours = self.released_form(at)
            if ours and ours.role == "test":
                if lines_of(theirs.text) != lines_of(ours.text):
                    own = _HIDDEN_TESTS.sub(lambda match: "\n" * match[0].count("\n"), theirs.text)
                    self.steps.append(Step(theirs.number, own, "", ours.text, changed=True))
                self.steps.append(Step(theirs.number, ours.text, ours.question, ours.text))
            else:
                text = ours.text if ours and ours.role == "locked" else theirs.text
                self.steps.append(
                    Step(theirs.number, text, changed=lines_of(text) != (lines_of(ours.text) if ours else []))
                )
        return above

    def _is_deleted(self, at: int) -> bool:
        """Whether no cell of the student's could be this released one, changed beyond recognition."""
        start = next((self.pairs[other] + 1 for other in range(at, -1, -1) if other in self.pairs), 0)
        return bool(self.pairs) and all(
            cell.kind != "code" for cell in self.cells[start : self.position_of(at)]
        )

    @property
    def is_recognised(self) -> bool:
        """Whether any of the released cells around the answers was found."""
        given = {at for at, cell in enumerate(self.released) if cell.role != "answer"}
        return not given or not given.isdisjoint(self.pairs)

    def start_of(self, name: str) -> int:
        """The place before this question's."""
        return max((place for place in self.places.values() if place < self.places[name]), default=0)

    def is_own(self, step: int) -> bool:
        """Whether a step is an answer or was changed. A given cell may hold an error on purpose."""
        return self.steps[step].changed or self.steps[step].number in self._answers

    def own_cells(self, end: int) -> tuple[Cell, ...]:
        """The code above this position, without the test cells."""
        return tuple(Cell(step.number, step.text) for step in self.steps[:end] if not step.test_text)

    def is_untouched(self, question: QuestionSpec) -> bool:
        """Whether there are answer cells just above its place, and all of them are as they were released."""
        steps = self.steps[self.start_of(question.name) : self.places[question.name]]
        return any(step.number in self._answers for step in steps) and not any(step.changed for step in steps)


def _key(kind: str, text: str) -> tuple[bool, str]:
    return kind == "code", "\n".join(lines_of(text)) or " ".join(_CHECK.findall(text))


@lru_cache(maxsize=16)
def _released_keys(released: tuple[ReleasedCell, ...]) -> list[tuple[bool, str]]:
    return [_key(cell.kind, cell.text) for cell in released]


def _line_up(released: tuple[ReleasedCell, ...], cells: Sequence[NotebookCell]) -> dict[int, int]:
    ours, theirs = _released_keys(released), [_key(cell.kind, cell.text) for cell in cells]
    pairs = dict(_unchanged(ours, theirs, released))
    for (a, b), (c, d) in pairwise([(-1, -1), *pairs.items(), (len(ours), len(theirs))]):
        if 0 < (c - a - 1) * (d - b - 1) <= _MOST_PAIRS:
            scores = {
                (i, j): score
                for i in range(a + 1, c)
                for j in range(b + 1, d)
                if (score := _likeness(released[i], ours[i], theirs[j]))
            }
            pairs.update(_best_in_order(scores, range(a + 1, c), range(b + 1, d)))
    return dict(sorted(pairs.items()))


def _unchanged(
    ours: Sequence[tuple[bool, str]], theirs: Sequence[tuple[bool, str]], released: Sequence[ReleasedCell]
) -> list[tuple[int, int]]:
    """The longest run, in order, of cells whose text is in each notebook once."""
    counts = Counter(ours), Counter(theirs)
    positions = {key: at for at, key in enumerate(theirs)}
    found = [
        (at, positions[key])
        for at, key in enumerate(ours)
        if key[1] and counts[0][key] == counts[1][key] == 1 and released[at].role != "answer"
    ]
    ends: list[int] = []
    runs: list[list[tuple[int, int]]] = []
    for pair in found:
        length = bisect_left(ends, pair[1])
        ends[length : length + 1] = [pair[1]]
        runs[length : length + 1] = [[*(runs[length - 1] if length else ()), pair]]
    return runs[-1] if runs else []


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text[:5000]))


def _likeness(cell: ReleasedCell, ours: tuple[bool, str], theirs: tuple[bool, str]) -> float:
    """How much speaks for the student's cell being this released one, or 0 if too little does."""
    given, found = _words(ours[1]), _words(theirs[1])
    kept = len(given & found) / len(given) if given else 0
    if cell.role == "answer":  # it may hold anything, and its kind may have been changed
        return 0.3 + kept + 0.05 * bool(found) if ours[0] == theirs[0] else 0.1
    if ours[0] != theirs[0] or (cell.role == "check" and ours != theirs):
        return 0
    if ours == theirs:
        return 2 if ours[1] else 0.2
    # Text may have an answer typed below it, and the instructor's own test cells have their hidden parts.
    grows = cell.kind != "code" or (cell.role == "test" and "BEGIN HIDDEN TESTS" in theirs[1])
    if grows and not given:
        return 1 if cell.role == "test" else 0
    likeness = kept if grows else len(given & found) / (len(given | found) or 1)
    return likeness if likeness >= _LEAST_LIKENESS else 0


def _best_in_order(
    scores: Mapping[tuple[int, int], float], rows: range, columns: range
) -> Iterator[tuple[int, int]]:
    """The pairs with the highest total score, of which no two cross. A tie goes to the earlier cell."""
    best: dict[tuple[int, int], float] = {}
    for i in reversed(rows):
        for j in reversed(columns):
            paired = scores[i, j] + best.get((i + 1, j + 1), 0) if (i, j) in scores else 0
            best[i, j] = max(paired, best.get((i + 1, j), 0), best.get((i, j + 1), 0))
    i, j = rows.start, columns.start
    while (i, j) in best:
        if (i, j) in scores and best[i, j] == scores[i, j] + best.get((i + 1, j + 1), 0):
            yield i, j
            i, j = i + 1, j + 1
        elif best[i, j] == best.get((i + 1, j), 0):
            i += 1
        else:
            j += 1

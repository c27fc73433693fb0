"""The questions of a source notebook, with their places among the cells that students get.

They are the notebook's own, and the *extras* that checks.py adds: variables, and functions with drawn cases.
"""

import ast
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from grader.authoring.notebooks.names import Names
from grader.authoring.notebooks.source import Source, statements_in
from grader.authoring.notebooks.stub import released_cells
from grader.errors import UsageError
from grader.intake.notebooks import read_notebook
from grader.loading.dependencies import Plan
from grader.loading.places import Layout
from grader.model.course import GENERATED
from grader.model.notebook import QuestionSpec, VariableSpec

UNKNOWN = VariableSpec(form="")  # until the reference has been asked
_SAYS_NOTHING = re.compile(
    r"""pass|(print\()?(?P<quote>'{3}|"{3}|['"])((?!(?P=quote)).)*(?P=quote)\)?""", re.S
)


class NotebookQuestions:
    """`extras` has the position of each among the source's cells, and `variables` says which are those."""

    def __init__(
        self, source: Source, extras: Mapping[str, int], variables: Collection[str], modules: Collection[str]
    ) -> None:
        self._source, self._modules = source, modules
        self._asked = [one for one in source.questions if one.tests or one.written]
        checks: dict[int, list[str]] = {}
        for question in self._asked:
            if question.tests and question.check_cell:
                checks.setdefault(question.end + (source.tool == "nbgrader"), []).append(question.name)
        for name, position in extras.items():
            checks.setdefault(position, []).append(name)
        self.cells, places = released_cells(source, checks)

        file = source.path.name
        questions = [
            QuestionSpec(
                name=one.name,
                notebook=file,
                place=places[one.end],
                all_or_nothing=one.all_or_nothing,
                written=one.written,
            )
            for one in self._asked
        ]
        for name, position in extras.items():
            extra = QuestionSpec(
                name=name, notebook=file, place=places[position], function=name not in variables
            )
            questions.append(extra if extra.function else replace(extra, variable=UNKNOWN, reads=(name,)))
        questions.sort(key=lambda question: question.place)
        self.layout = Layout(read_notebook(file, source.path.read_bytes()), self.cells, questions)

    def with_tests(self, *, public: bool, students_functions: Collection[str] = ()) -> list[QuestionSpec]:
        """All the questions, in the order of their places, with their tests or the public parts of those.

        The tests of the questions in `students_functions` use the student's copy of the given functions.
        """
        names = Names(self._source, self._modules, public=public)
        questions = {question.name: question for question in self.layout.questions}
        for question in self._asked:
            names.advance(question.end)
            tests, inherited = [], set[str]()
            for test in question.tests:
                has_public_part = _has_code(test.public or "")
                if has_public_part or not public:
                    code = test.public or "" if public else test.code
                    is_trusted = question.name not in students_functions
                    resolved, earlier = names.resolve(test, code, given_functions=is_trusted)
                    tests.append(
                        replace(resolved, hidden=code != test.public, has_public_part=has_public_part)
                    )
                    inherited |= earlier
            spec = questions[question.name]
            questions[question.name] = replace(spec, tests=tuple(tests), reads=tuple(sorted(inherited)))
        return list(questions.values())


def _has_code(text: str) -> bool:
    """Whether it holds more than comments, strings and messages."""
    return not all(_SAYS_NOTHING.fullmatch(ast.unparse(one.syntax)) for one in statements_in(text))


def positions_of(
    sources: Sequence[Source], extras: Collection[str], checks: Path, chosen: Mapping[str, str]
) -> dict[Path, dict[str, int]]:
    """By notebook, where each extra is judged: after the answer that binds it, or the question `chosen`."""
    positions: dict[Path, dict[str, int]] = {source.path: {} for source in sources}
    for name in extras:
        found = {
            (source.path, end): title
            for source in sources
            for title, end in _candidates(source, name, chosen.get(name))
        }
        if name in chosen and not found:
            raise UsageError(f"{checks}: the notebook has no question named {chosen[name]}.")
        if not found:
            raise UsageError(f"{checks}: no solution cell of the notebook defines {name}.")
        if len(found) > 1:
            raise UsageError(
                f"{checks}: {name} is defined in {' and '.join(found.values())}. "
                'Give them different names or, for a variable, say which with question="NAME".'
            )
        ((path, end),) = found
        positions[path][name] = end
    return positions


def _candidates(source: Source, name: str, chosen: str | None) -> Iterator[tuple[str, int]]:
    """The title and the end of the chosen question, or else of each answer that binds the name."""
    ends = {question.name: question.end for question in source.questions}
    if chosen in ends:
        yield chosen, ends[chosen]
    for at, cell in enumerate(() if chosen else source.cells):
        if cell.role == "answer" and any(
            name.partition(".")[0] in one.binds for one in statements_in(cell.code)
        ):
            yield cell.question or f"cell {cell.raw.number}", ends.get(cell.question, at + 1)


def function_source(sources: Sequence[Source], names: Collection[str], checks: Path) -> str:
    """A script with the reference's functions that have drawn cases, and what they need."""
    parts = [f"{GENERATED}\n"]
    positions = positions_of(sources, names, checks, {})
    for source in sources:
        if own := positions[source.path]:
            cells = [cell for cell in source.cells[: max(own.values())] if cell.role != "test"]
            statements = [one for cell in cells for one in statements_in(cell.code)]
            kept = Plan(statements, list(own), hurried=True).kept
            parts += [one.text.strip("\n") + "\n" for one in statements if one in kept]
    return "\n".join(parts)

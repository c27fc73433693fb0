"""Reads a master notebook in the format of Otter Assign (v1)."""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from msgspec.structs import replace

from grader.authoring.notebooks.source import (
    RawCell,
    Source,
    SourceCell,
    SourceQuestion,
    SourceTest,
    plain_python,
)
from grader.errors import UsageError
from grader.intake.notebooks import (
    BOUNDARY,
    IGNORED_CELL,
    OTTER_PLACEHOLDER,
    split_at_fences,
    without_ignored,
)
from grader.model.notebook import Role, Seeds

_CONFIG = re.compile(r"\s*#\s*assignment\s+config", re.I)
_TEST_CONFIG = re.compile(
    r"""\s*(?:#[^\n]*\s*)?["']{3}\s*#\s*BEGIN TEST CONFIG(.*?)["']{3};?\s*#\s*END TEST CONFIG""", re.S | re.I
)
_PLUGIN = re.compile(r"""["']{3}\s*# BEGIN PLUGIN.*?# END PLUGIN""", re.S)
_OTTER_CALL = re.compile(
    r"(?m)^(?:import otter|grader *= *otter\.Notebook\(.*\)|grader\.(?:export|to_pdf)\(.*\)) *$\n?"
)
_DROPPED_LINES = ("# SOLUTION NO PROMPT", "# BEGIN PROMPT", "# END PROMPT", "# SEED")

# What each setting does in Otter, and not here. One that is in neither table is reported as unknown.
_LEFT_OUT = {
    "plugins": "Otter's plugins do not run",
    "solutions_pdf": "no PDF of the solutions is made",
    "template_pdf": "no PDF template is made; staff mark in `grader review`",
    "export_cell": "there is no export cell; students hand in the notebook itself, or Otter's zip",
    "requirements": "the packages are found from the notebook's imports",
    "environment": "the packages are found from the notebook's imports",
    "python_version": "the grader's own Python is used",
    "save_environment": "no student's environment is saved",
    "show_question_points": "the points are shown by each check, and not below each prompt",
    "points_possible": "questions keep their own points, and `grader export` scales the total",
    "score_threshold": "the score is not turned into a pass or a fail",
    "show_hidden": "hidden tests are never shown to students",
    "grade_from_log": "Otter's log is never read",
    "pdf": "no PDF is made; staff mark in `grader review`",
    "token": "the Gradescope token was not copied",
}
_HANDLED = """
    name files autograder_files student_files config_file generate tests seed seed_variable
    strip_solutions_from_all_cells init_cell check_all_cell run_tests runs_on ignore_modules
    overwrite_requirements channel_priority_strict suppress_no_tests_warning show_stdout zips filtering
    pagebreaks course_id assignment_id assignment_name show_all_public exclude_conda_defaults
""".split()  # noqa: SIM905
_QUESTION_KEYS = {"name", "points", "manual", "all_or_nothing", "check_cell", "export"}


def is_master(cells: Sequence[RawCell]) -> bool:
    return any(_boundary(cell) or _is_config(cell) for cell in _unfenced(cells))


def read_master(path: Path, cells: Sequence[RawCell]) -> Source:
    source = Source(path=path, tool="Otter")
    kept = [cell for cell in _unfenced(cells) if not IGNORED_CELL.match(cell.text)]
    settings = _read_settings(source, [cell for cell in kept if _is_config(cell)])
    _Reader(source, settings).read([cell for cell in kept if not _is_config(cell)])
    return source


def _unfenced(cells: Sequence[RawCell]) -> Iterator[RawCell]:
    for cell in cells:
        yield from (
            replace(cell, kind=kind, text=text) for kind, text in split_at_fences(cell.kind, cell.text)
        )


def _is_config(cell: RawCell) -> bool:
    return cell.kind == "raw" and bool(_CONFIG.match(cell.text))


def _boundary(cell: RawCell) -> tuple[str, str] | None:
    """Such as ("begin", "question")."""
    match = BOUNDARY.match(cell.text) if cell.kind == "raw" else None
    return (match[1].lower(), match[2].lower()) if match else None


def _mapping(text: str, place: str) -> dict[str, Any]:
    try:
        found = yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        raise UsageError(f"{place}: this is not valid YAML. {getattr(error, 'problem', '')}") from None
    if not isinstance(found, dict):
        raise UsageError(f"{place}: these settings must be lines of the form `key: value`.")
    return found


def _read_settings(source: Source, cells: Sequence[RawCell]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for cell in cells:
        own = _mapping(cell.text, f"{source.path}, cell {cell.number}")
        if name := own.get("config_file"):
            # `grader new` puts its copy beside the notebook.
            paths = [source.path.with_name(Path(name).name), source.path.parent / name]
            if not (path := next(filter(Path.is_file, paths), None)):
                raise source.error(cell, f"its config_file, {name}, is not there.")
            source.settings_files.append(path)
            settings |= _mapping(path.read_text("utf-8-sig", "replace"), str(path))
        for key, value in own.items():
            both = isinstance(value, dict) and isinstance(settings.get(key), dict)
            settings[key] = settings[key] | value if both else value
    generate = settings["generate"] if isinstance(settings.get("generate"), dict) else {}
    for key, value in (settings | generate).items():
        if key in _LEFT_OUT and value:
            source.left_out.append(f"The setting {key}: {_LEFT_OUT[key]}.")
        elif key not in _LEFT_OUT and key not in _HANDLED:
            source.left_out.append(f"The setting {key} is not known, and has no effect.")
    source.files = _paths(settings.get("files"))
    source.hidden_files = _paths(settings.get("autograder_files"))
    source.student_files = _paths(settings.get("student_files"))
    source.has_token = bool(generate.get("token"))
    seed = settings.get("seed")
    if isinstance(seed, dict) and seed.get("variable"):
        source.seeds = Seeds(variables={seed["variable"]: seed.get("autograder_value", 0)})
    elif generate.get("seed_variable") and generate.get("seed") is not None:
        source.seeds = Seeds(variables={generate["seed_variable"]: generate["seed"]})
    elif isinstance(generate.get("seed"), int):
        source.seeds = Seeds(generators=generate["seed"])
    return settings


def _paths(listed: object) -> list[str]:
    return [str(path) for path in listed] if isinstance(listed, list) else [str(listed)] * bool(listed)


class _Reader:
    """Goes through the cells once, and adds them and their questions to the source."""

    def __init__(self, source: Source, settings: dict[str, Any]) -> None:
        self._source, self._settings = source, settings
        tests = settings.get("tests")
        self._doctests = not isinstance(tests, dict) or tests.get("ok_format", True)

    def read(self, cells: Sequence[RawCell]) -> None:
        opening: RawCell | None = None
        blocks: list[tuple[str, RawCell]] = []  # each cell of the open question, with its block
        block = ""
        for cell in cells:
            match _boundary(cell):
                case None if opening:
                    blocks.append((block, cell))
                case None:
                    self._add_cell(cell, "", "")
                case "begin", "question" if not opening:
                    opening, blocks = cell, []
                case "end", "question" if opening and not block:
                    self._add_question(opening, blocks)
                    opening = None
                case "begin", name if opening and not block and name != "question":
                    block = name
                case "end", name if name == block:
                    block = ""
                case side, name:
                    raise self._source.error(cell, f"this {side.upper()} {name.upper()} does not pair up.")
        if opening:
            raise self._source.error(opening, "this BEGIN QUESTION has no END QUESTION.")

    def _add_cell(self, cell: RawCell, block: str, question: str) -> None:
        source = self._source
        solution = without_ignored(cell.text)
        if _PLUGIN.search(solution):
            source.left_out.append(f"Cell {cell.number}: Otter's plugin is not called.")
            solution = _PLUGIN.sub("", solution)
        if cell.kind == "code" and _OTTER_CALL.search(solution):
            source.left_out.append(f"Cell {cell.number}: the calls of Otter itself are not in the stub.")
            solution = _OTTER_CALL.sub("", solution).replace("grader.check_all()", "grader.check()")
        stub: str | None = solution
        if cell.kind != "code":
            if block == "solution" and "otter_include" not in cell.metadata.get("tags", ()):
                stub = None
        elif block == "solution" or self._settings.get("strip_solutions_from_all_cells"):
            stub = "\n".join(self._without_solutions(cell, solution.split("\n")))
        elif re.search(r"# ?(BEGIN )?SOLUTION", solution):
            # Otter would hand this solution out.
            source.left_out.append(
                f"Cell {cell.number} is in no solution block, but its solution was removed."
            )
            stub = "\n".join(self._without_solutions(cell, solution.split("\n")))
        seed = self._settings.get("seed")
        if stub and cell.kind == "code" and isinstance(seed, dict) and seed.get("variable"):
            assignment = rf"(?m)^([ \t]*{re.escape(seed['variable'])})[ \t]*=(?!=).*"
            stub = re.sub(assignment, rf"\1 = {seed.get('student_value', 0)}", stub)
        is_answer = block == "prompt" or stub != solution or (block == "solution" and cell.kind == "code")
        is_placeholder = block == "prompt" and cell.kind != "code"
        if solution.strip() or is_answer:
            role: Role = "answer" if is_answer and question else "given"
            source.cells.append(SourceCell(cell, None if is_placeholder else solution, stub, role, question))

    def _without_solutions(self, cell: RawCell, lines: Sequence[str]) -> Iterator[str]:
        inside = False
        for line in lines:
            end = line.rstrip()
            if opening := re.match(r"(\s*)#+ ?BEGIN SOLUTION( NO PROMPT)?", line):
                if inside:
                    raise self._source.error(cell, "a BEGIN SOLUTION is inside another.")
                inside = True
                yield from [] if opening[2] else [f"{opening[1]}..."]
            elif re.search(r"# ?END SOLUTION$", end):
                if not inside:
                    raise self._source.error(cell, "an END SOLUTION has no BEGIN SOLUTION.")
                inside = False
            elif inside or end.replace("#SOLUTION", "# SOLUTION").endswith(_DROPPED_LINES):
                continue
            elif re.search(r"# ?SOLUTION", line):
                target = _target_of(line)
                yield f"{target} ..." if target else f"{line[: len(line) - len(line.lstrip())]}..."
            else:
                yield line
        if inside:
            raise self._source.error(cell, "a BEGIN SOLUTION has no END SOLUTION.")

    def _add_question(self, opening: RawCell, blocks: Sequence[tuple[str, RawCell]]) -> None:
        source = self._source
        settings = _mapping(opening.text, f"{source.path}, cell {opening.number}")
        if settings.get("name") is None:
            raise source.error(opening, "this question has no name.")
        name, written, start = str(settings["name"]), bool(settings.get("manual")), len(source.cells)
        if any(question.name == name for question in source.questions):
            source.left_out.append(
                f"Two questions are named {name}. The second is {name}-{opening.number} here."
            )
            name = f"{name}-{opening.number}"
        for key in sorted(settings.keys() - _QUESTION_KEYS):
            source.left_out.append(f"{name}: the key {key} is not known, and has no effect.")
        needs_placeholder = written and all(block != "prompt" for block, _ in blocks)
        for block, cell in blocks:
            if block == "solution" and cell.kind == "markdown" and needs_placeholder:
                source.cells.append(SourceCell(replace(cell, id=""), None, OTTER_PLACEHOLDER, "answer", name))
                needs_placeholder = False
            if block != "tests":
                self._add_cell(cell, block, name)
            elif cell.kind != "code" and cell.text.strip():
                raise source.error(cell, "a tests block can hold only code cells.")
        cells = [cell for block, cell in blocks if block == "tests" and without_ignored(cell.text).strip()]
        read = [self._read_test(cell, number) for number, cell in enumerate(cells, 1)]
        total = settings.get("points")
        try:
            points = _shared_out(total, [stated for _, stated in read])
            worth = float(total or 0) if written and not isinstance(total, list | dict) else sum(points)
        except (ValueError, TypeError) as error:
            raise source.error(opening, f"the points of {name} do not add up: {error}.") from None
        if written and read:
            source.left_out.append(f"{name} is marked by a person, so its tests run but earn no points.")
            points, worth = [0.0] * len(read), worth or sum(points)
        elif not written and not read:
            source.left_out.append(
                f"{name} has no tests and is not manual, so it earns no points, as in Otter."
            )
        prompt = (
            cell.stub for cell in source.cells[start:] if cell.role == "given" and cell.raw.kind != "code"
        )
        source.questions.append(
            SourceQuestion(
                name=name,
                points=round(worth, 5),
                end=len(source.cells),
                tests=tuple(replace(test, points=each) for (test, _), each in zip(read, points, strict=True)),
                all_or_nothing=bool(settings.get("all_or_nothing")),
                written=written,
                prompt="\n\n".join(filter(None, prompt)),
                check_cell=settings.get("check_cell", True) is not False,
            )
        )

    def _read_test(self, cell: RawCell, number: int) -> tuple[SourceTest, Any]:
        """The test, and the points that it states."""
        code, settings = without_ignored(cell.text), {}
        hidden = bool(re.match(r"[ \t]*#.*\bhidden\b", code, re.I))
        if config := _TEST_CONFIG.match(code):
            settings = _mapping(config[1], f"{self._source.path}, cell {cell.number}")
            code = code[config.end() :]
        hidden = bool(settings.get("hidden", hidden))
        code = plain_python(code.strip("\n"))
        body = ast.parse(code).body
        only_defines = (
            len(body) == 1 and isinstance(body[0], ast.FunctionDef) and body[0].name.startswith("test")
        )
        if self._doctests and only_defines:
            self._source.left_out.append(
                "Tests that only define a function are called. "
                "Otter passes everyone on them, as ok_format is not false."
            )
        is_doctest = self._doctests and not only_defines
        if not is_doctest:
            code = self._with_call(cell, code)
        test = SourceTest(
            title=f"{'hidden test' if hidden else 'test'} {number}",
            cell=cell.number,
            code=code,
            public=None if hidden else code,
            points=0,
            printed=cell.output if is_doctest else None,
            message=str(settings.get("failure_message") or ""),
        )
        if settings.get("success_message"):
            self._source.left_out.append("A test's success_message is not shown.")
        return test, settings.get("points")

    def _with_call(self, cell: RawCell, code: str) -> str:
        """A test in the exception form, which is one function, and the call that Otter would make."""
        body = ast.parse(code).body
        if not (body and isinstance(function := body[0], ast.FunctionDef) and len(body) <= 2):
            raise self._source.error(
                cell, "with `ok_format: false`, a test is one function and at most a call."
            )
        definition = "\n".join(code.split("\n")[: function.end_lineno])
        # Otter gives None for a name that is missing. A NameError says more, unless the test expects that.
        missing = "globals().get({!r})" if "None" in definition else "{}"
        names = [parameter.arg for parameter in function.args.args]
        arguments = ", ".join("globals()" if name == "env" else missing.format(name) for name in names)
        return f"{definition}\n{function.name}({arguments});"


def _target_of(line: str) -> str:
    """The start of an assignment up to its "=", or "" if the line is none."""
    for equals in re.finditer(r"(?<![=!<>])=(?!=)", line):
        try:
            statement = ast.parse(f"{line[: equals.end()].strip()} 0").body
        except SyntaxError:
            continue
        return line[: equals.end()] if statement and isinstance(statement[0], ast.Assign) else ""
    return ""


def _shared_out(total: Any, stated: list[Any]) -> list[float]:
    """Each test's points, from the question's `points` and those that the tests state."""
    if isinstance(total, list):
        if len(total) != len(stated):
            raise ValueError(f"it lists {len(total)} for {len(stated)} tests")
        total, stated = None, total
    elif isinstance(total, dict):
        total = total.get("each", 1) * len(stated)
    taken = sum(float(each) for each in stated if each is not None)
    if total is not None and taken > float(total) + 1e-9:
        raise ValueError(f"its tests state {taken:g}, which is more than its {total}")
    left = float(total) - taken if total is not None else float(not taken)
    return [max(left, 0) / stated.count(None) if each is None else float(each) for each in stated]

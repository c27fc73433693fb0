"""Works out the reference's structure: its steps, its variants, and the inputs that probe an answer.

A *step* is the value of any expression on the way to the answer. A *variant* is the reference with one term,
factor or step left out, or with a term of the wrong sign or size. Only sketches of their values are stored,
with the names of the arguments that they depend on, which the stub shows anyway.
"""

import ast
import inspect
import operator
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from grader.authoring.cases.evaluator import Case
from grader.authoring.cases.sampler import Sampler
from grader.execution.arguments import Arguments, Unpacked, pack
from grader.execution.calls import caller
from grader.grading.cases import split_answer
from grader.grading.diagnosis.conditions import PROBES, with_others_argument
from grader.model.assignment import ExerciseSpec
from grader.model.case_files import Slip, StoredCases, Structure, Variant
from grader.model.fingerprints import used_statements
from grader.model.names import split_name
from grader.values.sketches import Sketch, Tally, are_apart, is_same, sketch_of
from grader.values.tree import to_wire

_MOST_NUMBERS = 3_000_000  # in all the steps, on all the cases
_MOST_WORK = 500_000  # operations, over all variants
_MOST_SECONDS = 4  # for a reference that spends its time in a library, where no operation is counted
_PROBES_OF_A_KIND = 3
_LARGEST_PROBE = 60  # entries
_TOLERANCE_LIKE = 0.01  # an argument that is always smaller may be what ends a loop
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_CHOOSERS = ("max", "min", "maximum", "minimum", "clip")
_SCALES: dict[Slip, float] = {"negated term": -1, "doubled term": 2, "halved term": 0.5}
# These stand among the arguments that a value depends on.
_SIZE, _CONSTANT = "<size>", "<constant>"
_KINDS: dict[str, Literal["sizes", "constants"]] = {_SIZE: "sizes", _CONSTANT: "constants"}
_RUN = "__run__"


class _OverrunError(BaseException):
    """The reference ran far longer than it does on the real cases."""


class _Change(NamedTuple):
    site: int
    side: int  # of an operator: which operand is changed
    slip: Slip
    depends_on: frozenset[str]
    alone: bool  # whether the rest of the expression does not depend on those


class _Run:
    """What the instrumented reference calls at each operation."""

    def __init__(self) -> None:
        self.changes: dict[int, _Change] = {}
        self.tallies: defaultdict[int, Tally] | None = None
        self.case, self.left, self.room = 0, np.inf, _MOST_NUMBERS
        self.work = 0
        self.operators: dict[int, Callable[[Any, Any], Any]] = {}

    def seen(self, site: int, value: Any) -> Any:
        if self.tallies is not None and self.room > 0:
            self.room -= 1 + self.tallies[site].add(self.case, value)
        return value

    def runs(self, site: int) -> bool:
        self.work += 1
        self.left -= 1
        if self.left < 0:
            raise _OverrunError
        return site not in self.changes

    def binary(self, site: int, *operands: Any) -> Any:
        apply = self.operators[site]
        if self.runs(site):
            return apply(*operands)
        change, changed = self.changes[site], list(operands)
        if change.slip in ("missing factor", "missing divisor"):
            changed[change.side] = operands[change.side] ** 0
        else:
            changed[change.side] = operands[change.side] * _SCALES.get(change.slip, 0)
        return apply(*changed)

    def call(self, site: int, function: Any, first: Any, /, *others: Any, **keywords: Any) -> Any:
        result = function(first, *others, **keywords)
        if self.runs(site):
            return result
        # Only a step that keeps the kind of its value can be forgotten. A count could become far too large.
        if isinstance(first, int) or np.shape(first) != np.shape(result):
            raise TypeError
        return first


class _Instrumenter(ast.NodeTransformer):
    """Routes the reference's operations through a `_Run`, and lists the changes that can be made to them."""

    def __init__(self, run: _Run, depends: dict[ast.AST, frozenset[str]]) -> None:
        self._run, self._depends = run, depends
        self.changes: list[_Change] = []
        self._sites = 0

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.pattern | ast.JoinedStr | ast.arguments):
            return node
        self._sites += 1
        site, parts = self._sites, list(self._changes_at(node, self._sites))
        self.changes += parts
        made: Any = self.generic_visit(node)
        if isinstance(made, ast.BinOp) and type(made.op) in _OPERATORS:
            self._run.operators[site] = _OPERATORS[type(made.op)]
            made = _hook("binary", site, made.left, made.right)
        elif isinstance(made, ast.Call) and parts:
            made = _hook("call", site, made.func, *made.args, keywords=made.keywords)
        elif isinstance(made, ast.stmt) and not isinstance(made, ast.Global | ast.Nonlocal):
            return ast.If(_hook("runs", site), [made], [])
        is_value = isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        is_super = isinstance(node, ast.Name) and node.id == "super"
        return (
            _hook("seen", site, made)
            if is_value and not is_super and not isinstance(node, ast.Starred | ast.Slice)
            else made
        )

    def _changes_at(self, node: ast.AST, site: int) -> Iterator[_Change]:
        def of(part: ast.AST) -> frozenset[str]:
            is_constant = not any(isinstance(one, ast.Name) for one in ast.walk(part))
            return frozenset({_CONSTANT}) if is_constant else self._depends.get(part, frozenset())

        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            for side, (part, rest) in enumerate([(node.left, node.right), (node.right, node.left)]):
                own = of(part).difference(of(rest), _KINDS)
                slips: list[Slip] = ["missing term", *(_SCALES if own else ())]
                if isinstance(node.op, ast.Mult | ast.Div):
                    slips = ["missing divisor" if side and isinstance(node.op, ast.Div) else "missing factor"]
                yield from (_Change(site, side, slip, own or of(part), bool(own)) for slip in slips)
        elif isinstance(node, ast.Call) and node.args and not isinstance(node.args[0], ast.Starred):
            # This goes before the terms inside it. Leaving one of those out may only switch a `max` off.
            chooses = ast.unparse(node.func).rpartition(".")[2] in _CHOOSERS
            yield _Change(site, 0, "missing step", of(node.args[0]), alone=chooses)
        elif isinstance(node, ast.Assign | ast.AugAssign | ast.Expr | ast.If | ast.For):
            adds = isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add | ast.Sub)
            own = of(node.value) if isinstance(node, ast.AugAssign) else frozenset()
            # Without a remainder, a number that is squared again and again would fill the memory.
            if not any(isinstance(part, ast.Mod | ast.BitAnd) for part in ast.walk(node)):
                yield _Change(site, 0, "missing term" if adds else "missing step", own, alone=False)


def _hook(name: str, site: int, *arguments: ast.expr, keywords: Sequence[ast.keyword] = ()) -> ast.Call:
    method = ast.Attribute(ast.Name(_RUN, ast.Load()), name, ast.Load())
    return ast.Call(method, [ast.Constant(site), *arguments], list(keywords))


def _dependencies(functions: dict[str, ast.FunctionDef], name: str) -> dict[ast.AST, frozenset[str]]:
    """For each expression, the parameters of the exercise that its value is made from."""
    found: dict[ast.AST, frozenset[str]] = {}

    def visit(
        node: ast.AST, variables: dict[str, frozenset[str]], callers: Collection[str]
    ) -> frozenset[str]:
        made_from = frozenset[str]().union(
            *(visit(child, variables, callers) for child in ast.iter_child_nodes(node))
        )
        match node:
            case ast.Name(id=variable, ctx=ast.Load()):
                made_from = variables.get(variable, frozenset())
            case ast.Call(ast.Name("len")) | ast.Attribute(attr="shape" | "size"):
                made_from = frozenset({_SIZE})
            case ast.Call(ast.Name(helper), arguments) if helper in functions and helper not in callers:
                given = zip(functions[helper].args.args, arguments, strict=False)
                visit(functions[helper], {one.arg: found[value] for one, value in given}, [*callers, helper])
            case ast.Assign(targets=[target], value=value) | ast.AugAssign(target=target, value=value):
                assign(target, value, variables, afresh=isinstance(node, ast.Assign))
            case ast.For(target, value) | ast.comprehension(target, value):
                assign(target, value, variables, afresh=True)
                for statement in getattr(node, "body", ()):  # again, with what a pass leaves for the next
                    visit(statement, variables, callers)
            case ast.ListComp(elt=item) | ast.GeneratorExp(elt=item):
                made_from |= visit(item, variables, callers)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(variable)))):
                variables[variable] = made_from
        found[node] = found.get(node, frozenset()) | made_from
        return made_from

    def assign(
        target: ast.expr, value: ast.expr, variables: dict[str, frozenset[str]], *, afresh: bool
    ) -> None:
        if isinstance(target, ast.Tuple):
            paired = isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts)
            for at, item in enumerate(target.elts):
                assign(item, value.elts[at] if paired else value, variables, afresh=afresh)  # type: ignore[attr-defined]
        elif isinstance(target, ast.Subscript):
            assign(target.value, value, variables, afresh=False)
        elif isinstance(target, ast.Name):
            variables[target.id] = found[value].union(() if afresh else variables.get(target.id, ()))

    if name in functions:
        visit(functions[name], {one.arg: frozenset({one.arg}) for one in functions[name].args.args}, [name])
    return found


class StructureBuilder:
    """`cases` are the diagnostic cases, and then the public scored ones."""

    def __init__(self, target: Any, sampler: Sampler, spec: ExerciseSpec, cases: Sequence[Case]) -> None:
        self._sampler, self._spec, self._cases = sampler, spec, cases
        self._packed = pack([case.arguments for case in cases])
        function = next(filter(inspect.isfunction, [inspect.unwrap(target), *vars(target).values()]))
        path, name = Path(function.__code__.co_filename), split_name(spec.name).definition
        used = used_statements(ast.parse(path.read_bytes()).body, {name})
        definitions = [node for node in used if isinstance(node, ast.FunctionDef | ast.ClassDef)]
        functions = {node.name: node for node in definitions if isinstance(node, ast.FunctionDef)}
        self._run = _Run()
        instrumenter = _Instrumenter(self._run, _dependencies(functions, name))
        for definition in definitions:
            for node in [definition] if isinstance(definition, ast.FunctionDef) else definition.body:
                if isinstance(node, ast.FunctionDef):
                    node.body = list(map(instrumenter.visit, node.body))
        self._changes = instrumenter.changes
        namespace = function.__globals__ | {_RUN: self._run}
        module = ast.fix_missing_locations(ast.Module(list(definitions), []))
        exec(compile(module, path, "exec"), namespace)
        self._call = caller(namespace[name], sampler.exercise.call, seeded=spec.seeded)
        self._tallies: defaultdict[int, Tally] = defaultdict(Tally)
        self._limit = np.inf  # of operations in one call
        self._deadline = time.process_time() + _MOST_SECONDS

    def watch(self) -> list[Any]:
        """Run the reference on every case, and note its steps. Gives its answers."""
        run = self._run
        run.tallies = self._tallies
        answers, longest = [], 0
        for run.case, arguments in enumerate(Unpacked(self._packed).cases):
            before = run.work
            answers.append(self._call(*arguments))
            longest = max(longest, run.work - before)
        run.tallies, self._limit = None, 4 * longest + 100
        return answers

    def structure(self, answers: Sequence[Any]) -> Structure:
        run = self._run
        steps = {tally.sketch(last_only=last) for tally in self._tallies.values() for last in (False, True)}
        cost = run.work + len(answers) + (_MOST_NUMBERS - run.room) // 100
        right, uses = self._sketches(answers), list(self._uses(answers))
        return Structure(
            steps=sorted(steps) if run.room > 0 else [],
            probes=self._probes(uses),
            uses=uses,
            variants=list(self._variants(right, _MOST_WORK // cost)),
        )

    def _answer(self, arguments: Arguments) -> Any:
        self._run.left = self._limit
        return self._call(*arguments)

    def _sketches(self, answers: Sequence[Any]) -> list[Sketch]:
        parts = [split_answer(answer, self._spec.returns) for answer in answers]
        return list(map(sketch_of, zip(*parts, strict=True)))

    def _variants(self, right: list[Sketch], most: int) -> Iterator[Variant]:
        # Besides each change alone: all of a kind that bring in one argument, as in two halves of a formula.
        groups: defaultdict[tuple[Slip, str], list[_Change]] = defaultdict(list)
        for change in self._changes:
            for name in sorted(change.depends_on) if change.alone and "missing" in change.slip else ():
                groups[change.slip, name].append(change)
        trials = [[change] for change in self._changes] + [one for one in groups.values() if len(one) > 1]
        trials.sort(key=lambda changes: (changes[0].slip in _SCALES, not changes[0].alone, len(changes)))
        seen = [right]
        for changes in trials[:most]:
            if time.process_time() > self._deadline:
                return
            self._run.changes = {change.site: change for change in changes}
            try:
                sketches = self._sketches(list(map(self._answer, Unpacked(self._packed).cases)))
            except (Exception, _OverrunError):
                continue
            if any(map(are_apart, sketches, right)) and not any(
                all(map(is_same, sketches, one)) for one in seen
            ):
                seen.append(sketches)
                names = frozenset.intersection(*(change.depends_on for change in changes))
                made_of = _KINDS.get(min(names)) if len(names) == 1 else None
                yield Variant(changes[0].slip, tuple(sorted(names - _KINDS.keys())), made_of, sketches)

    def _uses(self, answers: Sequence[Any]) -> Iterator[tuple[int, int]]:
        """The arguments that each part of the answer mostly changes with."""
        everything = [case.arguments for case in self._cases]
        before = [self._sketches([answer]) for answer in answers]
        for position in range(len(self._spec.parameters)):
            others = with_others_argument(everything, position)
            changed = np.zeros(max(len(self._spec.returns), 1))
            with suppress(_OverrunError):  # then a student's code might not end either
                for case, arguments in zip(others, Unpacked(pack(list(others.values()))).cases, strict=True):
                    if time.process_time() > self._deadline:
                        return
                    with suppress(Exception):
                        changed += list(map(_differ, before[case], self._sketches([self._answer(arguments)])))
                yield from ((position, int(part)) for part in np.flatnonzero(changed > len(others) / 3))

    def _probes(self, uses: Sequence[tuple[int, int]]) -> StoredCases | None:
        """Ordinary cases with one argument made special, where too few such cases were drawn."""
        ordinary = sorted(self._cases, key=lambda case: (case.is_round, -case.size))
        ordinary = [case for case in ordinary if self._sampler.size(case) <= _LARGEST_PROBE]
        ordinary = ordinary[len(ordinary) // 4 :][: 2 * _PROBES_OF_A_KIND]
        probes: list[Case] = []
        for position in range(len(self._spec.parameters)):
            values = [case.arguments[position] for case in self._cases if position < len(case.arguments)]
            is_tolerance = all(isinstance(value, float) and abs(value) <= _TOLERANCE_LIKE for value in values)
            if is_tolerance or all(isinstance(value, int) for value in values):  # a count has its own limits
                continue
            # Round cases do not count: all of their arguments are small and special at once.
            unround = [
                one for case in self._cases if not case.is_round for one in case.arguments[position:][:1]
            ]
            others = [use for use in uses if use[0] != position]
            for holds, make in PROBES:
                if sum(holds(value) is True for value in unround) > _PROBES_OF_A_KIND:
                    continue
                ordinary = ordinary[_PROBES_OF_A_KIND:] + ordinary[:_PROBES_OF_A_KIND]  # the kinds take turns
                made = (
                    Case((*arguments[:position], make(arguments[position]), *arguments[position + 1 :]))
                    for arguments in (case.arguments for case in ordinary)
                    if position < len(arguments) and holds(arguments[position]) is False
                )
                usable = list(islice(filter(self._can_probe, made), _PROBES_OF_A_KIND))
                probes += usable if usable and not self._is_degenerate(usable, others) else []
        if not probes or self._spec.judged:
            return None
        exercise, reference = self._sampler.exercise, self._sampler.reference
        expected = to_wire(map(reference.answer, probes))
        return StoredCases(to_wire(case.arguments for case in probes), expected, exercise.rtol, exercise.atol)

    def _is_degenerate(self, probes: Sequence[Case], uses: Sequence[tuple[int, int]]) -> bool:
        """Whether they switch most of a part off, as a step size of 0 does. Most answers are then right."""
        lost: defaultdict[int, list[bool]] = defaultdict(list)
        arguments = probes[0].arguments
        before = self._sketches([self._sampler.reference.answer(probes[0])])
        for position, part in uses:
            with suppress(Exception, _OverrunError):
                other = with_others_argument(
                    [arguments, *(case.arguments for case in self._cases)], position
                )[0]
                after = self._sketches([self._answer(Case(other).copied())])
                lost[part].append(is_same(before[part], after[part]))
        return any(sum(flags) * 2 > len(flags) > 1 for flags in lost.values())

    def _can_probe(self, case: Case) -> bool:
        with suppress(Exception, _OverrunError):
            if time.process_time() < self._deadline:
                split_answer(self._answer(case.copied()), self._spec.returns)
                return self._sampler.fairness.is_fair(case)
        return False


def _differ(one: Sketch, other: Sketch) -> bool:
    return not is_same(one, other)


def build_structure(target: Any, sampler: Sampler, spec: ExerciseSpec, cases: Sequence[Case]) -> Structure:
    """A reference that cannot run instrumented, as when a compiler reads its source, has no structure."""
    try:
        builder = StructureBuilder(target, sampler, spec, cases)
        answers = builder.watch()
    except Exception:
        return Structure()
    return builder.structure(answers)

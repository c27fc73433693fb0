"""Which statements the wanted names can depend on. When in doubt, a statement is kept."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache

from grader.loading import bytecode, effects
from grader.loading.statements import Statement, mentions, tree

# Code that uses these may read or bind any name.
_DYNAMIC = {"eval", "exec", "globals"}
# These change how any function behaves.
_SETTINGS = {"seterr", "setrecursionlimit", "filterwarnings", "simplefilter", "getcontext", "builtins"}
_RANDOM = {"random", "seed", "rand", "randn", "randint", "uniform", "normal", "choice", "shuffle"}
# Other state that no variable holds: the names that depend on it, and those that change it.
_HIDDEN_STATE = (
    ({"environ", "getenv"}, {"environ"}),
    (
        {"open", "load", "loadtxt", "genfromtxt", "read_csv", "read_text"},
        {"chdir", "write", "write_text", "dump", "save", "savez", "savetxt", "to_csv"},
    ),
)


def select(
    statements: Sequence[Statement], wanted: Iterable[str], slow: Collection[Statement] = ()
) -> tuple[set[Statement], set[str]]:
    """The statements to run, and the global names that they or the caller read.

    Those in `slow` do not get the benefit of the doubt.
    """
    plan = _Plan(statements)
    plan.need(wanted)
    for statement in statements:
        if not statement.defines and "*" in statement.text and _imports_everything(statement):
            plan.keep(statement)
    while doubtful := [statement for statement in plan.with_effects() if statement not in slow]:
        for statement in doubtful:
            plan.keep(statement)
    if plan.needed & _DYNAMIC - plan.binders.keys():
        for statement in statements:
            plan.keep(statement)
    return plan.kept, plan.needed


def trials(statements: Sequence[Statement], exercises: Iterable[str]) -> set[Statement]:
    """The statements that train or test with an exercise, directly or through other functions."""
    names = set(exercises)
    functions = [statement for statement in statements if statement.defines and not statement.sets]
    while callers := [f for f in functions if f.defines not in names and f.reads & names]:
        names.update(filter(None, (function.defines for function in callers)))
    return {statement for statement in statements if not statement.defines and statement.reads & names}


def binds_unseen(statement: Statement) -> bool:
    """Whether it may bind names that are not written in it."""
    return _imports_everything(statement) or _binds_dynamically(statement)


def _imports_everything(statement: Statement) -> bool:
    return statement.code is not None and ("*",) in statement.code.co_consts


def _acts(statement: Statement) -> bool:
    """Whether running it can do more than bind its names."""
    code = statement.code
    return code is not None and not statement.imports and not bytecode.is_instant(code)


def _binds_dynamically(statement: Statement) -> bool:
    if statement.reads.isdisjoint(("globals", "vars", "locals")):
        return "exec" in statement.reads
    stores = any(bytecode.uses(code, bytecode.SETS_ITEM) for code in statement.codes())
    return stores or not mentions([statement]).isdisjoint(("exec", "update", "setdefault"))


class _Plan:
    def __init__(self, statements: Sequence[Statement]) -> None:
        self.statements = statements
        self.kept: set[Statement] = set()
        self.needed: set[str] = set()
        self.binders: dict[str, list[Statement]] = {}
        for statement in statements:
            for name in statement.binds | statement.sets:
                self.binders.setdefault(name, []).append(statement)

    def keep(self, statement: Statement) -> None:
        self.kept.add(statement)
        self.need(statement.reads)

    def need(self, names: Iterable[str]) -> None:
        pending = list(names)
        while pending:
            name = pending.pop()
            if name not in self.needed:
                self.needed.add(name)
                for statement in self.binders.get(name, ()):
                    self.kept.add(statement)
                    pending += statement.reads

    def with_effects(self) -> list[Statement]:
        """The other statements that may change what is needed, by themselves or through what they call."""
        others = [
            statement for statement in self.statements if statement not in self.kept and _acts(statement)
        ]
        if not others:
            return []
        changing = self._changers_of_hidden_state()
        state = {name for name in self.needed if any(map(_makes_state, self.binders.get(name, ())))}
        aliases = self._aliases()

        def disturbs(statement: Statement) -> bool:
            return bool(
                statement.sets & self.needed
                or _binds_dynamically(statement)
                or mentions([statement]) & changing
                or _passes_on(statement, state)
                or (statement.reads & aliases and _altered(statement) & aliases)
            )

        # A name is risky if calling or changing its value may disturb what is needed.
        disturbing = {statement for statement in self.statements if statement.code and disturbs(statement)}
        readers: dict[str, list[Statement]] = {}
        for statement in self.statements:
            for name in statement.reads:
                readers.setdefault(name, []).append(statement)
        pending = list(disturbing)
        while pending:
            source = pending.pop()
            for name in source.binds | source.sets:
                for statement in readers.pop(name, ()):
                    if statement.code and statement not in disturbing and _passes_on(statement, {name}):
                        disturbing.add(statement)
                        pending.append(statement)
        return [statement for statement in others if statement in disturbing]

    def _changers_of_hidden_state(self) -> set[str]:
        changing = set(_SETTINGS)
        mentioned = mentions(self.kept)
        for users, changers in _HIDDEN_STATE:
            if users & mentioned:
                changing |= changers
        if mentioned & _RANDOM:
            # Earlier draws matter to a value that is drawn while loading, not to a function that draws later.
            drawing = _Plan(self.statements)
            for statement in self.kept:
                if _acts(statement) and not statement.defines:
                    drawing.keep(statement)
            if mentions(drawing.kept) & _RANDOM:
                changing |= _RANDOM
        return changing

    def _aliases(self) -> set[str]:
        """The needed names, with whatever else comes from the same modules."""
        modules = {statement.imports[0] for statement in self.kept if statement.imports}
        related = (other for other in self.statements if other.imports and other.imports[0] in modules)
        return self.needed.union(*(statement.binds for statement in related))


@cache
def _makes_state(statement: Statement) -> bool:
    if statement.code is None or statement.imports:
        return False
    if statement.sets:
        return True
    if statement.text.startswith("def") and not bytecode.uses(statement.code, bytecode.BUILDS_CONTAINER):
        return False
    return effects.makes_state(tree(statement))


def _passes_on(statement: Statement, names: set[str]) -> bool:
    """Whether it may call, change or keep the value of one of these names."""
    used = statement.reads & names
    # Outside a function any use counts, because even `b = a + []` shares what `a` holds.
    return bool(used and (not statement.defines or used & _exposed(statement)))


@cache
def _exposed(statement: Statement) -> set[str]:
    return effects.exposed(tree(statement))


@cache
def _altered(statement: Statement) -> set[str]:
    # Nearly every function stores items, but into arrays of its own.
    stores = bytecode.SETS_ATTRIBUTE + (b"" if statement.defines else bytecode.SETS_ITEM)
    if any(bytecode.uses(code, stores) for code in statement.codes()) or any(
        map(effects.CHANGING_CALL.fullmatch, mentions([statement]))
    ):
        return effects.altered(tree(statement)) & statement.reads
    return set()

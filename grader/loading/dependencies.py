"""The dependency analysis: what each top-level statement uses, and which statements must therefore run.

A name is *needed* if it is wanted, or if a statement that runs reads it. *State* is a needed value that can
change in place, such as a list. A *trial* is a statement that calls an exercise, to test it or to train.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from types import CodeType
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

if TYPE_CHECKING:
    from grader.loading.statements import Statement


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Code that uses these may read or bind any name.
_DYNAMIC = words("eval exec globals")
_NAMESPACES = words("globals vars locals")
_OWN_MODULE = words("__main__ __globals__ f_globals")
# These change how any function behaves.
_SETTINGS = words("seterr setrecursionlimit filterwarnings simplefilter getcontext builtins __builtins__")
# State that no variable holds: the names that depend on it, and those that change it.
RANDOM = words("random seed rand randn randint uniform normal choice shuffle")
_READS_ENVIRONMENT = words("environ getenv")
_READS_FILES = words("open load loadtxt genfromtxt read_csv read_text")
WRITES_FILES = words("chdir write write_text dump save savez savetxt to_csv")
_CHANGING_CALL = re.compile(
    r"\b(?:(?:set|register|configure|init)(?:_\w*)?|(?:set|del)attr|setdefault|append|extend|insert|update|add"
    r"|pop|clear)\b"
)
_NEED_ANALYSIS = _DYNAMIC | _NAMESPACES | words("getattr modules get_ipython")
# Calls that neither change nor keep their arguments.
_READERS = words(
    "print len range float int abs round str isinstance clip log log1p exp sum dot maximum minimum"
)
# Any other decorator may remember earlier calls, as a cache does.
_PLAIN_DECORATORS = words("vectorize jit njit errstate")
# Calls whose result is a constant or a function, if their arguments are.
_CONSTANT_MAKERS = _READERS | _PLAIN_DECORATORS | words("finfo float64 float32 sqrt pow partial")
_PLOTTING = words("matplotlib mpl_toolkits seaborn plotly ipywidgets")
# Packages whose only effects on other code are those listed above.
FAMILIAR_PACKAGES = _PLOTTING | words(
    "numpy scipy pandas math cmath statistics random copy time typing itertools functools collections"
    " warnings __future__"
)

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)
# Syntax that only names constants and functions, and so can neither hang nor crash.
_INSTANT = {ast.Assign, ast.AnnAssign, ast.Expr, ast.Pass, ast.Tuple, ast.List, ast.Dict, ast.UnaryOp}
_INSTANT |= {ast.Constant, ast.Attribute, ast.Import, ast.ImportFrom, ast.alias, *_FUNCTIONS}


class Usage(Struct, frozen=True, gc=False):
    """What one top-level statement, with the functions inside it, does with global names."""

    binds: Set[str] = frozenset()  # the names that running it binds or deletes
    reads: Set[str] = frozenset()
    mentions: Set[str] = frozenset()  # what it reads, and every attribute and imported name
    acts: bool = False  # whether running it can do more than import and bind names
    sets: Set[str] = frozenset()  # the names that its functions bind, with `global`
    alters: Set[str] = frozenset()  # the names whose values it plainly changes: `a.b = 1`, `a.update(b)`
    packages: Set[str] = frozenset()  # that it imports
    late_reads: Set[ast.Name] = frozenset()  # the reads that happen when one of its functions is called
    stores_items: bool = False


def analyse(tree: ast.Module) -> Usage:
    scanner = _Scanner()
    nodes, binds = scanner.scan(tree.body, late=False)
    reads = scanner.declared_reads.union([node.id for node in nodes])
    alters = {root.id for root in map(_root, scanner.changed) if root} & reads
    return Usage(
        binds,
        reads,
        reads | scanner.mentions,
        scanner.acts,
        scanner.sets,
        alters,
        scanner.packages,
        scanner.late_reads.intersection(nodes),
        any(isinstance(node, ast.Subscript) for node in scanner.changed),
    )


def estimate(code: CodeType, binds: Set[str], *, acts: bool) -> Usage | None:
    """The usage of a compiled expression or function that can bind nothing else, unless it needs analysis.

    Most statements are of this kind, and their syntax trees would take most of the time of loading. The
    estimate errs only in counting attributes as `reads`.
    """
    names = set(code.co_names) if acts else set(code.co_names) - binds
    names.update(*(inner.co_names for inner in nested_codes(code)[1:]))
    if not names.isdisjoint(_NEED_ANALYSIS) or _CHANGING_CALL.search(" ".join(names)):
        return None
    return Usage(binds, names, names, acts)


def nested_codes(code: CodeType) -> list[CodeType]:
    """This code, and then that of each function, class and comprehension inside it."""
    inner = (
        one for constant in code.co_consts if type(constant) is CodeType for one in nested_codes(constant)
    )
    return [code, *inner]


class _Scanner:
    """Walks one statement, scope by scope. `late` says that a scope runs only when a function is called."""

    def __init__(self) -> None:
        self.acts = False
        self.sets: set[str] = set()
        self.declared_reads: set[str] = set()
        self.late_reads: set[ast.Name] = set()
        self.mentions: set[str] = set()
        self.packages: set[str] = set()
        self.changed: list[ast.AST] = []

    def scan(self, nodes: Iterable[ast.AST], *, late: bool) -> tuple[list[ast.Name], set[str]]:
        """The names that this scope and those inside it read, and the names that it binds."""
        reads: list[ast.Name] = []
        binds: set[str] = set()
        declared: set[str] = set()
        pending = list(nodes)
        for node in pending:
            if isinstance(node, ast.Name):
                reads.append(node) if isinstance(node.ctx, ast.Load) else binds.add(node.id)
                continue
            self.acts |= not late and type(node) not in _INSTANT
            if isinstance(node, _SCOPES):
                outer, free, bound = self._scan_inner(node, late=late)
                pending += filter(None, outer)
                reads += free
                binds |= bound
                continue
            match node:
                case ast.Constant():
                    continue
                case ast.Attribute() | ast.Subscript():
                    if not isinstance(node.ctx, ast.Load):
                        self.changed.append(node)
                        self.acts |= not late
                    if isinstance(node, ast.Attribute):
                        self.mentions.add(node.attr)
                    elif _callee(node.value) == "modules":  # sys.modules[__name__]
                        self.mentions.add("__main__")
                case ast.Call() if _callee(node) == "getattr":
                    self.mentions.update(str(a.value) for a in node.args if isinstance(a, ast.Constant))
                case ast.Expr():
                    self.changed += _changed_by(node.value)
                case ast.AugAssign() if isinstance(node.target, ast.Name):
                    reads.append(node.target)
                case ast.Global():
                    declared.update(node.names)
                case ast.Import() | ast.ImportFrom():
                    for alias in node.names:
                        path = f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".").split(".")
                        binds.add(alias.asname or alias.name.partition(".")[0])
                        self.packages.add(path[0])
                        self.mentions.update(path)
                case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar() if node.name:
                    binds.add(node.name)
                case ast.MatchMapping() if node.rest:
                    binds.add(node.rest)
            pending += [child for child in ast.iter_child_nodes(node) if child._fields]
        self.sets |= binds & declared
        self.declared_reads.update(node.id for node in reads if node.id in declared)
        return reads, binds - declared - {"*"}

    def _scan_inner(self, node: Any, *, late: bool) -> tuple[list[Any], list[ast.Name], set[str]]:
        """Scan a function, class or comprehension.

        Give its parts that belong to the scope around it, and the names that it reads and binds there.
        """
        if isinstance(node, _COMPREHENSIONS):
            reads, binds = self.scan(ast.iter_child_nodes(node), late=late)
            targets = (part for loop in node.generators for part in ast.walk(loop.target))
            own = {part.id for part in targets if isinstance(part, ast.Name) and part.id in binds}
            return [node.generators[0].iter], [read for read in reads if read.id not in own], binds - own
        decorators = getattr(node, "decorator_list", [])
        self.acts |= bool(decorators) and not late
        for decorator in decorators:
            self.changed += [decorator] if _callee(decorator) == "register" else _changed_by(decorator)
        name = set() if isinstance(node, ast.Lambda) else {node.name}
        if isinstance(node, ast.ClassDef):
            return [*decorators, *node.bases, *node.keywords], self.scan(node.body, late=late)[0], name
        parameters = [part for part in ast.iter_child_nodes(node.args) if isinstance(part, ast.arg)]
        reads, own = self.scan(node.body if name else [node.body], late=True)
        own.update(parameter.arg for parameter in parameters)
        free = [read for read in reads if read.id not in own]
        self.late_reads.update(free)
        annotations = [getattr(node, "returns", None), *(parameter.annotation for parameter in parameters)]
        return [*decorators, *node.args.defaults, *node.args.kw_defaults, *annotations], free, name


def _changed_by(call: ast.expr) -> Sequence[ast.AST]:
    """The `a` of `a.update(b)` and `setattr(a, ...)`, and the `set_mode` of `set_mode(1)`."""
    if isinstance(call, ast.Call) and _CHANGING_CALL.fullmatch(name := _callee(call)):
        return call.args[:1] if name.endswith("attr") else [call.func]
    return []


def _root(node: ast.AST) -> ast.Name | None:
    """The `a` of `a.b[0].c`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node if isinstance(node, ast.Name) else None


def _callee(node: ast.expr) -> str:
    """The `f` of `f`, `a.f` and `a.f(x)`."""
    function = node.func if isinstance(node, ast.Call) else node
    return getattr(function, "attr", None) or getattr(function, "id", "")


def _exposed(tree: ast.AST) -> set[str]:
    """The names and attributes that are used for more than their value: changed, called, passed or kept."""
    only_read: list[ast.AST] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare | ast.FormattedValue):
            only_read += ast.iter_child_nodes(node)
        elif isinstance(node, ast.Call) and _callee(node) in _READERS:
            only_read += node.args
    for node in only_read:
        if isinstance(node, ast.Attribute | ast.Subscript):
            only_read.append(node.value)
    others = set(ast.walk(tree)).difference(only_read)
    return {_callee(node) for node in others if isinstance(node, ast.Name | ast.Attribute)}


def _makes_state(tree: ast.AST) -> bool:
    """Whether running it may create an object that can change later, such as a list or an instance."""
    pending = [tree]
    while pending:
        match node := pending.pop():
            case ast.FunctionDef() if not set(map(_callee, node.decorator_list)) <= _PLAIN_DECORATORS:
                return True
            case ast.Lambda() | ast.FunctionDef():
                pending += filter(None, [*node.args.defaults, *node.args.kw_defaults])
            case ast.Call() if _callee(node) not in _CONSTANT_MAKERS:
                return True
            case ast.List() | ast.Dict() | ast.Set() | ast.ClassDef() | ast.Subscript() | ast.comprehension():
                return True
            case _:
                pending += ast.iter_child_nodes(node)
    return False


def binds_unseen(usage: Usage) -> bool:
    """Whether it may bind names that are not written in it, other than by `import *`."""
    if "exec" in usage.reads or not usage.mentions.isdisjoint(_OWN_MODULE):
        return True
    if usage.reads.isdisjoint(_NAMESPACES):
        return False
    return usage.stores_items or not usage.mentions.isdisjoint(("update", "setdefault"))


def _dotted(names: Iterable[str]) -> set[str]:
    return {f".{name}" for name in names}


def _across_modules(usage: Usage, *, in_helper: bool) -> Usage:
    """The same usage, where ".f" stands for the `f` of any helper module. Any mention of `f` may mean it."""
    if not in_helper:
        return structs.replace(usage, reads=usage.reads | _dotted(usage.mentions))
    binds, sets, reads, alters = map(_dotted, (usage.binds, usage.sets, usage.mentions, usage.alters))
    return structs.replace(usage, binds=binds, sets=sets, reads=reads, alters=alters)


class Plan:
    """The statements to run, of the given code, the graded file and its helpers. In doubt, one is kept.

    With `hurried`, a trial is kept only if it binds a needed name: one has overrun, and the rest must not use
    up the time that needed statements have.
    """

    def __init__(self, statements: Sequence["Statement"], wanted: Collection[str], *, hurried: bool) -> None:
        self._usage = _usages(statements)
        self._wanted = {*wanted, *_dotted(wanted)}
        self._binders: dict[str, list[Statement]] = {}
        for statement, usage in self._usage.items():
            for name in (*usage.binds, *usage.sets):
                self._binders.setdefault(name, []).append(statement)
        self._exposed: dict[Statement, set[str]] = {}
        self.kept: set[Statement] = set()
        self.needed: set[str] = set()
        self.state: set[str] = set()
        always = [s for s, usage in self._usage.items() if s.source.kind == "given" or "*" in usage.mentions]
        self._keep(always, [*self._wanted, ".__all__"])
        reads_own_module = not self.mentions(self.kept).isdisjoint(_OWN_MODULE)
        slow = self._trials() if hurried else set()
        while more := self._with_effects() - slow:
            self._keep(more)
        dynamic = _DYNAMIC & self.needed - self._binders.keys()
        if dynamic or reads_own_module:
            self._keep(statements)
        elif not self.mentions(self.kept).isdisjoint(_DYNAMIC):
            sources = {s.source for s in self.kept if s.source.is_module and s.usage.reads & _DYNAMIC}
            self._keep(statement for statement in statements if statement.source in sources)

    def mentions(self, statements: Iterable["Statement"]) -> set[str]:
        return set().union(*[self._usage[statement].mentions for statement in statements])

    def packages(self, statements: Iterable["Statement"]) -> set[str]:
        return set().union(*[self._usage[statement].packages for statement in statements])

    def reads_files(self) -> bool:
        return not self._own_mentions(self.kept).isdisjoint(_READS_FILES)

    def optional(self) -> set["Statement"]:
        """The other statements, but for trials and the imports of plotting packages."""
        others = {s for s in self._usage if s not in self.kept and not s.error}
        return {s for s in others - self._trials() if not (s.imports and self._usage[s].packages & _PLOTTING)}

    def _keep(self, statements: Iterable["Statement"], names: Iterable[str] = ()) -> None:
        self._follow(statements, names, self.kept, self.needed)

    def _follow(
        self,
        statements: Iterable["Statement"],
        names: Iterable[str],
        kept: set["Statement"],
        needed: set[str],
    ) -> None:
        """Add these statements and names to `kept` and `needed`, with all that they depend on."""
        pending = list(names)
        for statement in statements:
            kept.add(statement)
            pending += self._usage[statement].reads
        for name in pending:
            if name not in needed:
                needed.add(name)
                for statement in self._binders.get(name, ()):
                    if statement not in kept:
                        kept.add(statement)
                        pending += self._usage[statement].reads

    def _spread(
        self, start: set["Statement"], passes: Callable[["Statement", "Statement", str], object]
    ) -> set["Statement"]:
        """These statements, and each reader of a name that they bind, if `passes(binder, reader, name)`."""
        found, pending = set(start), list(start)
        if not any(self._usage[s].binds or self._usage[s].sets for s in start):
            return found
        readers: dict[str, list[Statement]] = {}
        for statement, usage in self._usage.items():
            for name in usage.reads:
                readers.setdefault(name, []).append(statement)
        for binder in pending:
            for name in self._usage[binder].binds | self._usage[binder].sets:
                passed = [r for r in readers.get(name, ()) if r not in found and passes(binder, r, name)]
                if passed:
                    found.update(passed)
                    pending += passed
                    readers[name] = [reader for reader in readers[name] if reader not in found]
        return found

    def _trials(self) -> set["Statement"]:
        callers = {statement for statement, usage in self._usage.items() if usage.reads & self._wanted}
        callers = self._spread(callers, lambda binder, *_: binder.defines and not self._usage[binder].sets)
        return {statement for statement in callers if not statement.defines and not statement.imports}

    def _with_effects(self) -> set["Statement"]:
        """The other statements that may change what is needed, by themselves or through what they call."""
        makers = {s: names for s in self.kept if not s.imports and (names := self._state_made_by(s))}
        self.state = set().union(*makers.values())
        others = {s for s, usage in self._usage.items() if usage.acts and s not in self.kept}
        if not others:
            return others
        changers, aliases = self._changers_of_hidden_state(), self._aliases()
        signs = changers | _OWN_MODULE | _NAMESPACES | _DYNAMIC
        plain = {
            statement
            for statement, usage in self._usage.items()
            if (usage.sets and usage.sets & self.needed)
            or (usage.alters and usage.alters & aliases)
            or (usage.mentions & signs and (usage.mentions & changers or binds_unseen(statement.usage)))
        }
        own = set().union(*[names for s, names in makers.items() if s.source.kind == "graded"])
        found = self._disturbing(plain, own)
        if self.state != own:
            # The author's tables and a helper's are far more often read than changed, so mere doubt about
            # them runs no training and draws no plot.
            plots = {statement for statement, usage in self._usage.items() if usage.packages & _PLOTTING}
            found |= self._disturbing(plain, self.state) - self._spread(
                plots | self._trials(), lambda *_: True
            )
        return others & found

    def _disturbing(self, plain: set["Statement"], state: set[str]) -> set["Statement"]:
        start = plain | {s for s in self._usage if self._passes_on(s, state)} if state else plain
        return self._spread(start, lambda _, reader, name: self._passes_on(reader, {name}))

    def _passes_on(self, statement: "Statement", names: set[str]) -> bool:
        """Whether it may call, change or keep the value of one of these names."""
        used = self._usage[statement].reads & names
        # Outside a function any use counts, because even `b = a + []` shares what `a` holds.
        if not used or not statement.defines:
            return bool(used)
        if statement not in self._exposed:
            self._exposed[statement] = _exposed(statement.syntax)
        return any(name.lstrip(".") in self._exposed[statement] for name in used)

    def _state_made_by(self, statement: "Statement") -> set[str]:
        if statement.error or (statement.estimate and statement.defines):
            return set()
        usage = self._usage[statement]
        names = self.needed & (usage.binds | usage.sets)
        if not statement.defines:  # as in `f.seen = []`
            names |= {name for name in usage.alters if any(s.defines for s in self._binders.get(name, ()))}
        return names if names and (usage.sets or _makes_state(statement.syntax)) else set()

    def _own_mentions(self, statements: Iterable["Statement"]) -> set[str]:
        """The given code runs first, so no statement of the student's can change what it does then."""
        return self.mentions(s for s in statements if s.source.kind != "given" or s.defines)

    def _changers_of_hidden_state(self) -> set[str]:
        changers = set(_SETTINGS)
        mentioned = self._own_mentions(self.kept)
        if mentioned & _READS_ENVIRONMENT:
            changers.add("environ")
        if mentioned & _READS_FILES:
            changers |= WRITES_FILES
        if mentioned & RANDOM:
            # Earlier draws matter to a value that is drawn while loading, not to a function that draws later.
            acting = [s for s in self.kept if self._usage[s].acts and not s.defines]
            drawing: set[Statement] = set()
            self._follow([s for s in acting if s.source.kind != "given"], (), drawing, set())
            if self._own_mentions(drawing) & RANDOM:
                changers |= RANDOM
        return changers

    def _aliases(self) -> set[str]:
        """The needed names, with whatever else comes from the same modules."""
        modules = {statement.imports[0] for statement in self.kept if statement.imports}
        related = [usage.binds for s, usage in self._usage.items() if s.imports and s.imports[0] in modules]
        return self.needed.union(*related)


def _usages(statements: Sequence["Statement"]) -> dict["Statement", Usage]:
    """A function is analysed if it mentions a variable, or `X.T` would have `T = train()` run."""
    usages = {statement: statement.rough_usage for statement in statements}
    variables = set().union(*[u.binds for s, u in usages.items() if not s.defines and not s.imports])
    for statement, usage in usages.items():
        if statement.defines and not variables.isdisjoint(usage.mentions):
            usages[statement] = statement.usage
    if any(statement.source.is_module for statement in statements):
        return {s: _across_modules(usage, in_helper=s.source.is_module) for s, usage in usages.items()}
    return usages

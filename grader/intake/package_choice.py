"""Finds a student's copy of an assignment's package among the files that they handed in.

A *tree* is one way of reading the student's files as the stub's modules: a folder of theirs stands for a
folder of the stub. It may lie at any depth, and the package's own folder may be renamed or left out.
docs/loading.md gives the rules. All of this goes by the text alone, because it runs outside the sandbox.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from posixpath import basename, commonpath, dirname

from msgspec.structs import replace

from grader.errors import UnreadableError
from grader.intake.file_choice import CodeFile, conflict_flags, named_data, rivals_flag
from grader.intake.filenames import some_of
from grader.intake.sources import EmptyError
from grader.model.assignment import Manifest
from grader.model.names import names_in, split_name
from grader.model.submission import Cell, Flag, Work

# What browsers and course sites add to a file's name: "layers (1).py", "layers-2.py", "layers copy.py".
_COPY_SUFFIX = re.compile(r"(?: ?\(\d+\)|-\d+|[ -]copy ?\d*)+(?=\.py$)")


def with_package(
    files: Mapping[str, bytes],
    manifest: Manifest,
    file: str | None,
    choose_among: Callable[[Mapping[str, bytes], str | None], Work],
) -> Work:
    """The work in a submission of an assignment that has a package. `file` is one that was chosen already.

    `choose_among` finds the script or notebook among the files that are no part of the package.
    """
    names = [spec.name for spec in manifest.exercises]
    finder = _Finder({path: files[path] for path in files if "/." not in f"/{path}"}, manifest.modules, names)
    package = finder.work(file)
    if all(split_name(name).module for name in names):
        if not package.modules:
            raise UnreadableError(package.flags[0].message)
        return package
    try:
        others = {path: files[path] for path in files if path not in finder.claimed}
        script = choose_among(others, file if file in others else None)
    except UnreadableError as error:
        if not package.modules:
            raise
        return replace(package, flags=(*package.flags, Flag("unreadable", str(error))))
    flags = (*script.flags, *package.flags)
    # One part may be left for later. Only if nothing at all was done may the work never have been saved.
    if sum(flag.kind == "untouched" for flag in flags) < 2:
        flags = tuple(flag for flag in flags if flag.kind != "untouched")
    return replace(script, beside=script.beside | package.beside, modules=package.modules, flags=flags)


class _Finder:
    """A tree is a dict from paths as the stub has them to paths in the submission."""

    def __init__(self, files: Mapping[str, bytes], stubs: Mapping[str, str], names: Sequence[str]) -> None:
        self._files = files
        self._stubs = {path: CodeFile(path, (Cell(None, text),)) for path, text in stubs.items()}
        self._exercises = {
            path: [split_name(name).definition for name in own]
            for path in stubs
            if (own := names_in(path, names))
        }
        self._read: dict[str, CodeFile] = {}
        self._damaged: dict[str, UnreadableError] = {}
        # For each module with exercises, the student's files of that name.
        self._copies = {
            module: sorted(path for path in files if _plain_name(path) == _plain_name(module))
            for module in self._exercises
        }
        self.claimed = {path for paths in self._copies.values() for path in paths}

    def work(self, file: str | None) -> Work:
        trees = self._trees()
        if not trees:
            found = f", only {some_of(self._files)}" if self._files else ""
            message = f"There is no {some_of(self._exercises)}{found}."
            return Work("", (), flags=(Flag("wrong_file", message),))
        tree, flags = self._best_of(trees, file if file in self.claimed else None)
        if not flags and not any(self._worked(module, tree[module]) for module in self._exercises):
            message = "The package's exercises are as they were handed out. Was the work saved in it?"
            flags.append(Flag("untouched", message))

        used = self._imported(tree)
        code = [self._code(path) for path in used.values()]
        data = named_data(code, tree)
        beside = {path: self._files[tree[path]] for path in (*used, *data)}
        self.claimed.update(tree[path] for path in beside)
        places = [tree[module] for module in self._exercises if module in tree]
        return Work(
            commonpath(places) or ", ".join(places[:3]),
            (),
            beside,
            (*flags, *conflict_flags(code)),
            modules=tuple(sorted(used, key=lambda path: (path not in self._exercises, path))),
        )

    def _best_of(self, trees: list[dict[str, str]], file: str | None) -> tuple[dict[str, str], list[Flag]]:
        """The tree to grade, and the doubts about it. What the best one lacks is taken from the others."""
        trees.sort(
            key=lambda one: (file in [one.get(path, "") for path in self._exercises], self._merit(one)),
            reverse=True,
        )
        ours = [one for one in trees if not self._is_another_assignment(one, trees[0])]
        tree = {path: own for one in reversed([*ours, *trees]) for path, own in one.items()}
        flags = []
        for module, copies in self._copies.items():
            own = tree.get(module)
            namesakes = {tree.get(other) for other in self._stubs if other != module}
            folders = {dirname(one[module]) for one in ours if module in one}
            free = [path for path in copies if path not in namesakes and dirname(path) in folders]
            if file and file in free:
                tree[module] = own = file
            elif free:  # a file that was handed in beside the tree may hold the work
                tree[module] = own = max(
                    free, key=lambda path: (len(self._worked(module, path)), path == own)
                )
            elif own and not file:
                message = f"There is no {module} with the rest of the package, so {own} was graded."
                flags.append(Flag("several_candidates", message))
            flags += self._doubts(module, own, [] if file else free)
        return tree, flags

    def _trees(self) -> list[dict[str, str]]:
        """One for each pair of folders, the student's and the stub's, below which a module has one path."""
        pairs = set()
        for module, copies in self._copies.items():
            for path in copies:
                own, stubs = path.split("/")[:-1], module.split("/")[:-1]
                while own and stubs and own[-1].lower() == stubs[-1].lower():
                    own, stubs = own[:-1], stubs[:-1]
                pairs.add(("".join(f"{part}/" for part in own), "".join(f"{part}/" for part in stubs)))
        spelled = {path.lower(): path for path in self._stubs}
        trees = []
        for own_folder, stubs_folder in sorted(pairs):
            tree = {}
            for path in self._files:
                if path.startswith(own_folder):
                    inside = stubs_folder + path.removeprefix(own_folder)
                    known = spelled.get(_COPY_SUFFIX.sub("", inside.lower()), inside)
                    if known not in tree or known == inside:
                        tree[known] = path
            trees.append(tree)
        return trees

    def _merit(self, tree: dict[str, str]) -> tuple[int, int, int, int]:
        modules = [module for module in self._exercises if module in tree]
        return (
            sum(name in self._worked(one, tree[one]) for one in modules for name in self._exercises[one]),
            len(modules),
            sum(f"/{tree[module]}".endswith(f"/{module}") for module in modules),
            -max((tree[module].count("/") for module in modules), default=0),
        )

    def _is_another_assignment(self, tree: dict[str, str], chosen: dict[str, str]) -> bool:
        """A course's next assignment often has the same package, with some modules gone and others new."""
        lacks = any(module in chosen and module not in tree for module in self._exercises)
        folders = {dirname(module) for module in self._exercises if module in tree}
        in_place = all(
            f"/{tree[module]}".endswith(f"/{module}") for module in self._exercises if module in tree
        )
        new = [
            path for path in tree if path.endswith(".py") and path not in chosen and dirname(path) in folders
        ]
        return lacks and in_place and bool(new)

    def _doubts(self, module: str, own: str | None, copies: Sequence[str]) -> list[Flag]:
        """Why the score of this module's exercises may not be the one that was earned."""
        if own is None:
            return [Flag("wrong_file", f"{module} was not handed in.")]
        stub, code = self._stubs[module], self._code(own)
        flags = [
            Flag("unreadable", str(self._damaged[path])) for path in {own, *copies} & self._damaged.keys()
        ]
        rivals = [
            path
            for path in copies
            if (names := self._worked(module, path))
            and self._code(path).graded_code(names, stub) != code.graded_code(names, stub)
        ]
        if rivals:
            flags.append(rivals_flag(own, rivals))
        return sorted(flags, key=lambda flag: flag.message)

    def _imported(self, tree: dict[str, str]) -> dict[str, str]:
        """The part of the tree that is the exercises' modules, and the modules that they may import."""
        unused = {path: _import_name(path) for path in sorted(tree) if path.endswith(".py")}
        used = [module for module in self._exercises if module in unused]
        for path in used:
            unused.pop(path, None)
            words = self._code(tree[path]).imported | set(path.split("/")[:-1])
            used += [other for other, word in unused.items() if word in words and other not in used]
        return {path: tree[path] for path in used}

    def _worked(self, module: str, path: str) -> set[str]:
        return self._code(path).worked(self._exercises[module], self._stubs[module])

    def _code(self, path: str) -> CodeFile:
        if path not in self._read:
            try:
                self._read[path] = CodeFile.read(path, self._files[path])
            except UnreadableError as error:
                self._read[path] = CodeFile(path, ())
                if not isinstance(error, EmptyError):
                    self._damaged[path] = error
        return self._read[path]


def _plain_name(path: str) -> str:
    return _COPY_SUFFIX.sub("", basename(path).lower())


def _import_name(path: str) -> str:
    """The last word of the module's name."""
    return basename(path.removesuffix(".py").removesuffix("/__init__"))

"""A user's function, in a form that reaches any worker and shows any edit.

A file travels as text, with the modules beside it that it imports. A function from a dict study
travels pickled. An installed package is imported wherever it is needed.
"""

import ast
import hashlib
import importlib
import importlib.abc
import linecache
import pickle
import sys
import tokenize
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from simstudy.errors import InputError, unknown
from simstudy.outside import Outside
from simstudy.own.calls import describe
from simstudy.own.fingerprint import fingerprint

# The place of a function that a dict study holds.
IN_MEMORY = "<python>"
MAX_MODULES = 500

# For each module's name, its path and its text; a folder without __init__.py has no text.
Sources = dict[str, tuple[str, str | None]]


def hold_function(function: Callable[..., Any], outside: Outside) -> str:
    """The reference under which a study's text names this function."""
    name = getattr(function, "__name__", type(function).__name__)
    if outside.held.setdefault(f"{IN_MEMORY}:{name}", function) is not function:
        name = f"{name}#{fingerprint(function)[:8]}"
        outside.held[f"{IN_MEMORY}:{name}"] = function
    return f"{IN_MEMORY}:{name}"


@dataclass(frozen=True)
class Code:
    reference: str
    digest: str
    folder: Path = field(compare=False)
    # Both are None in a study that was read from a cube.
    sources: Sources | None = field(default=None, compare=False, repr=False)
    pickled: bytes | None = field(default=None, compare=False, repr=False)

    @staticmethod
    def find(reference: str, owner: str, outside: Outside) -> "Code":
        if not outside.live:
            return Code(reference, outside.recall(f"{owner} {reference} code", str), outside.folder)
        code = outside.hold((Code, reference), lambda: _read(reference, outside))
        outside.recall(f"{owner} {reference} code", lambda: code.digest)
        return code

    @property
    def live(self) -> bool:
        return self.sources is not None

    def load(self) -> Any:
        """The function. This runs the user's module, once in each process."""
        if self not in _loaded:
            if not self.live:
                return self._as_it_is_now().load()
            _loaded[self] = pickle.loads(self.pickled) if self.pickled else self._import()
        return _loaded[self]

    def _as_it_is_now(self) -> "Code":
        if self.reference.startswith(IN_MEMORY):
            raise InputError(f"{self.reference} was given in Python, and no cube stores code")
        now = _read(self.reference, Outside(self.folder))
        if now.digest != self.digest:
            warnings.warn(f"{self.reference} has changed since the cube was made", stacklevel=2)
        return now

    def _import(self) -> Any:
        place, _, name = self.reference.rpartition(":")
        _importer.offer(self.sources or {})
        try:
            module = importlib.import_module(_module_name(place))
        except (Exception, SystemExit) as error:
            raise InputError(f"importing {place} failed: {describe(error)}") from None
        try:
            found = reduce(getattr, name.split("."), module)
        except AttributeError:
            names = [key for key, each in vars(module).items() if callable(each) and key[0] != "_"]
            raise InputError(f"in {place}: {unknown('function', name, names)}") from None
        if not callable(found) and not hasattr(found, "fit"):
            raise InputError(f"{self.reference} is not a function")
        return found


_loaded: dict[Code, Any] = {}


def _module_name(place: str) -> str:
    """A file's own name could be that of a library, as with random.py."""
    return f"simstudy_user_{Path(place).stem.replace('.', '_')}" if place.endswith(".py") else place


def _read(reference: str, outside: Outside) -> Code:
    place = reference.rpartition(":")[0]
    if place == IN_MEMORY:
        import cloudpickle

        if reference not in outside.held:
            raise InputError(f"{reference} stands for a function; pass that in a dict study")
        function = outside.held[reference]
        try:
            code = Code(
                reference, fingerprint(function), outside.folder, {}, cloudpickle.dumps(function)
            )
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"this function cannot be sent to workers: {error}") from None
        _loaded[code] = function
        return code
    sources: Sources = {}
    if place.endswith(".py"):
        path = outside.path(place)
        if not path.is_file():
            nearby = [each.name for each in path.parent.glob("*.py")]
            raise InputError(f"in {path.parent}: {unknown('file', path.name, nearby)}")
        _gather(_module_name(place), path, path.parent, sources)
    else:
        _gather_local(place, outside.folder, sources)
    texts = [text or "" for _, (_, text) in sorted(sources.items())] or _installed(place)
    digest = hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]
    return Code(reference, digest, outside.folder, sources)


def _installed(place: str) -> list[str]:
    """What identifies an installed module: its text, and its package's version."""
    module = Code(f"{place}:__dir__", "", Path(), {})._import().__self__
    package = sys.modules[place.partition(".")[0]]
    path = getattr(module, "__file__", None) or ""
    return [
        str(getattr(package, "__version__", "")),
        _text(Path(path)) if path[-3:] == ".py" else "",
    ]


def _text(path: Path) -> str:
    try:
        with tokenize.open(path) as file:
            return file.read()
    except (OSError, SyntaxError, UnicodeError) as error:
        raise InputError(f"cannot read {path} as Python in UTF-8: {error}") from None


def _gather_local(name: str, root: Path, sources: Sources) -> None:
    """Add the module `name`, and the packages above it, where they are under `root`."""
    parts = name.split(".")
    for depth in range(1, len(parts) + 1):
        module, stem = ".".join(parts[:depth]), root.joinpath(*parts[:depth])
        files = [each for each in (stem / "__init__.py", Path(f"{stem}.py")) if each.is_file()]
        if module in sources:
            continue
        if not parts[0].isidentifier() or parts[0] in (*sys.stdlib_module_names, "simstudy"):
            return
        if files:
            _gather(module, files[0], root, sources)
        elif stem.is_dir() and (depth > 1 or not _is_installed(module)):
            sources[module] = str(stem / "__init__.py"), None
        else:
            return


def _is_installed(name: str) -> bool:
    """Python prefers such a module to a folder without __init__.py."""
    spec = PathFinder.find_spec(name)
    return bool(spec and spec.origin)


def _gather(name: str, path: Path, root: Path, sources: Sources) -> None:
    if len(sources) > MAX_MODULES:
        raise InputError(f"this imports over {MAX_MODULES} local modules; install them instead")
    text = _text(path)
    sources[name] = str(path), text
    try:
        tree = ast.parse(text, str(path))
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path.name} is not valid Python: {error}") from None
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    for imported in _imports(tree, package):
        _gather_local(imported, root, sources)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            base = ".".join(filter(None, [*above, node.module]))
            yield from (f"{base}.{alias.name}" for alias in node.names)


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports the texts that came with the study, whatever is on this machine's disk."""

    def __init__(self) -> None:
        self._sources: Sources = {}

    def offer(self, sources: Sources) -> None:
        if sources and self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        if not sources.items() <= self._sources.items():
            for name in sources:  # a notebook may hold an older version
                sys.modules.pop(name, None)
            self._sources |= sources

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # A notebook's reload passes a target, and wants the file as it is now.
        if name not in self._sources or target is not None:
            return None
        origin = self._sources[name][0]
        spec = ModuleSpec(name, self, origin=origin, is_package=origin.endswith("__init__.py"))
        spec.has_location = True
        if spec.submodule_search_locations is not None:
            spec.submodule_search_locations.append(str(Path(origin).parent))
        return spec

    def exec_module(self, module: ModuleType) -> None:
        path, text = self._sources[module.__name__]
        linecache.cache[path] = (0, None, (text or "").splitlines(keepends=True), path)
        exec(compile(text or "", path, "exec", dont_inherit=True), vars(module))


_importer = _Importer()

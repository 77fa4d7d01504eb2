"""A digest of a user's function that changes whenever what it computes may have, and a pickle that carries it."""

import ast
import hashlib
import io
import pickle
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from channelchart.support.errors import InputError
from channelchart.support.user_code import Code, name_of

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_BOOKKEEPING = {
    *("__module__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"),
    *("__annotate_func__", "__annotations_cache__"),  # One holds the line number, and the other fills on first use.
}

_registering = threading.Lock()


def function_digest(function: Any) -> str:
    """Covers the function's code, the values and own code that it refers to, and the own files that those import.

    Own code is all that is not installed as a library. The package that defines the function always counts.
    """
    walk = _Walk.over(function)
    files = _with_imports(walk.files | _package_files(str(getattr(function, "func", function).__module__)))
    return _digest(walk.stream.getvalue(), *sorted(map(_file_digest, files)))


def source_digest(code: Code, *, as_first_seen: bool = False) -> str:
    """Covers the file or the whole package of named code, and the own files that it imports.

    A long-lived worker keeps running the modules that it once imported, so it takes the files `as_first_seen`.
    """
    module = code.module()
    if code.source is None:
        files = _with_imports(_package_files(module.__name__))
    else:
        imported = {path for name in _imported_by(code.source) for path in _own_files(name)}
        files = _with_imports(imported) - {Path(code.place)}
    digests = sorted(map(_first_digest if as_first_seen else _file_digest, files))
    return _digest(code.name.encode(), code.source or b"", *digests)


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:32]


def _file_digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes() if path.is_file() else b"").digest()


_first_digest = cache(_file_digest)


def pickled_with_code(function: Any) -> bytes:
    """A pickle for another process or machine, which holds the user's own modules instead of naming them."""
    modules = [sys.modules[name] for name in _Walk.over(function).modules if name in sys.modules]
    with _registering:
        added = [module for module in modules if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            return bytes(cloudpickle.dumps(function))
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)


class _Walk(cloudpickle.Pickler):
    """Writes own code without the file names, line numbers and random ids that make true pickles differ."""

    def __init__(self) -> None:
        self.stream = io.BytesIO()
        super().__init__(self.stream)
        self.modules: set[str] = set()
        self.files: set[Path] = set()
        self._seen: dict[int, Any] = {}

    @classmethod
    def over(cls, function: Any) -> _Walk:
        walk = cls()
        try:
            walk.dump(function)
        except (pickle.PicklingError, TypeError, RuntimeError) as error:
            raise InputError(
                f"{name_of(function)} cannot be sent to a worker ({error}). Open files and connections inside the "
                "function, or put it in a file and give it as mine.py:NAME."
            ) from error
        return walk

    def persistent_id(self, value: Any) -> Any:
        match value:
            case CodeType():
                return value.co_code, value.co_consts, value.co_names, value.co_varnames
            case set() | frozenset():
                return sorted(value, key=repr)
            case ModuleType():
                self._note(value.__name__)
                return [value.__name__]
            case FunctionType() | type() if self._note(value.__module__):
                is_new = id(value) not in self._seen
                self._seen[id(value)] = value
                return (value.__qualname__, self._contents(value) if is_new else None)
        return None

    def _contents(self, value: FunctionType | type) -> Any:
        if isinstance(value, type):
            return value.__bases__, {name: item for name, item in vars(value).items() if name not in _BOOKKEEPING}
        names = sorted(set(_names_in(value.__code__)))
        if value.__module__ == "__main__":  # A script's own text is not read, so find what the function imports.
            self.files.update(path for name in names if name not in value.__globals__ for path in _own_files(name))
        used = {name: value.__globals__[name] for name in names if name in value.__globals__}
        return value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__, used

    def _note(self, module: str) -> bool:
        """Whether a module is the user's own."""
        file = getattr(sys.modules.get(module), "__file__", None)
        if module == "__main__" or module not in sys.modules:
            return True
        if not file or _is_library(Path(file)):
            return False
        self.modules.add(module)
        self.files.add(Path(file))
        return True


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_library(path: Path) -> bool:
    homes = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])
    return bool(_LIBRARY_FOLDERS & set(path.parts)) or any(map(path.is_relative_to, homes))


def _package_files(module: str) -> set[Path]:
    top = sys.modules.get(module.partition(".")[0])
    if module == "__main__" or not (file := getattr(top, "__file__", None)):
        return set()
    return _sources(Path(file))


def _sources(origin: Path) -> set[Path]:
    return set(origin.parent.rglob("*.py")) if origin.stem == "__init__" else {origin}


def _own_files(module: str) -> set[Path]:
    """The source files of the top-level module or package of this name, unless it is a library. Imports nothing."""
    spec = PathFinder.find_spec(module.partition(".")[0])
    places = [spec.origin] if spec and spec.has_location else getattr(spec, "submodule_search_locations", None)
    own = [Path(place) for place in places or () if place and not _is_library(Path(place))]
    return {file for path in own for file in (path.rglob("*.py") if path.is_dir() else _sources(path))}


def _with_imports(files: set[Path]) -> set[Path]:
    found, waiting = set(files), list(files)
    while waiting:
        source = file.read_bytes() if (file := waiting.pop()).is_file() else b""
        new = {path for module in _imported_by(source) for path in _own_files(module)} - found
        found |= new
        waiting += new
    return found


def _imported_by(source: bytes) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module

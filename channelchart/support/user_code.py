"""Loads the code that a user names, as `mine.py:name` or `package.module:name`."""

import atexit
import gc
import hashlib
import linecache
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import decode_source, module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from channelchart.support.errors import InputError, unknown_name
from channelchart.support.files import PathLike, existing_file
from channelchart.support.limits import check_size

MAX_SOURCE_BYTES = 16_000_000

_loading = threading.RLock()
_folders: set[str] = set()


@dataclass(frozen=True)
class Code:
    """A module by its `place`, which is its name or its file's path, and optionally the `name` of an object in it.

    A file's `source` is read once and travels with this object, so a worker needs no copy, and a later edit
    cannot change a run.
    """

    place: str
    name: str = ""
    source: bytes | None = None

    @classmethod
    def named(cls, text: str, folder: PathLike = ".") -> Self:
        """From `PLACE:NAME`."""
        place, _, name = text.strip().rpartition(":")
        if not (place and all(part.isidentifier() for part in name.split("."))):
            raise InputError(f"{text!r} names no function. Write FILE.py:NAME or PACKAGE.MODULE:NAME.")
        return cls.at(place, name, folder)

    @classmethod
    def at(cls, place: PathLike, name: str = "", folder: PathLike = ".") -> Self:
        """From a module's name, or the path of a .py file, which may be relative to `folder`."""
        if not str(place).lower().endswith(".py"):
            return cls(str(place), name)
        path = existing_file(Path(folder, Path(place).expanduser()))
        check_size(f"The size of {path} in bytes", path.stat().st_size, MAX_SOURCE_BYTES, "Is it a Python file?")
        return cls(str(path.resolve()), name, path.read_bytes())

    def module(self) -> ModuleType:
        """Runs the module, unless this process has done so."""
        _collect_garbage_at_exit()
        with _loading, _reporting(self.place):
            return import_module(self.place) if self.source is None else _module_of_file(Path(self.place), self.source)

    def load(self) -> Any:
        """The named object, or the module if there is no name."""
        module = self.module()
        try:
            return attrgetter(self.name)(module) if self.name else module
        except AttributeError:
            raise InputError(f"{self.place}: {unknown_name('name', self.name, defined_in(module))}") from None


def defined_in(module: ModuleType) -> dict[str, Any]:
    """The functions, classes and other callables that a module defines itself, by name."""
    return {
        name: value
        for name, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", None) == module.__name__
    }


def name_of(function: Any) -> str:
    """What to call a function, a class, a partial or a callable object."""
    function = getattr(function, "func", function)
    return str(getattr(function, "__name__", type(function).__name__))


@cache
def _collect_garbage_at_exit() -> None:
    """The command line skips that, but it is what flushes the files that a user's code has left open."""
    atexit.register(gc.unfreeze)


def _module_of_file(path: Path, source: bytes) -> ModuleType:
    _import_from(path.parent)
    holder = sys.modules[path.stem].__spec__ if path.stem in sys.modules else PathFinder.find_spec(path.stem)
    # Under a name of its own, a file called random.py hides no other module.
    is_free = getattr(holder, "origin", None) == str(path)
    name = path.stem if is_free else f"_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if getattr(sys.modules.get(name), "__source__", None) == source:
        return sys.modules[name]
    spec = spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
    assert spec
    module, text = module_from_spec(spec), decode_source(source)
    linecache.cache[str(path)] = (len(text), None, text.splitlines(keepends=True), str(path))  # For tracebacks.
    sys.modules[name] = module
    try:
        exec(compile(text, path, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    vars(module)["__source__"] = source
    return module


def _import_from(folder: Path) -> None:
    """Lets a file import those beside it: after all libraries, but before their namesakes in earlier files' folders."""
    earlier = _folders - {str(folder)}
    for name, module in list(sys.modules.items()) if earlier else ():
        file = Path(str(getattr(module, "__dict__", {}).get("__file__")))
        if str(file.parent) in earlier and (folder / file.name).exists():
            del sys.modules[name]
    if str(folder) in _folders or str(folder) not in sys.path:
        _folders.add(str(folder))
        others = [entry for entry in sys.path if entry not in _folders]
        sys.path[:] = [*others, str(folder), *(entry for entry in sys.path if entry in earlier)]
    invalidate_caches()


@contextmanager
def _reporting(place: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:  # The user's code can fail in any way.
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == place]
        is_absent = isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}.")
        remedy = "Install it, or name a file, as in mine.py:NAME." if is_absent else "Mend it, and try again."
        where = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"{place} does not load{where} ({type(error).__name__}: {error}). {remedy}") from error

"""Finds a method: ours, one that a package adds, or a user's function. Its module loads only when it is used."""

import pickle
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from channelchart.support.code_digest import function_digest, pickled_with_code, source_digest
from channelchart.support.errors import InputError, unknown_name
from channelchart.support.files import PathLike
from channelchart.support.plugins import plugins
from channelchart.support.user_code import Code, name_of

if TYPE_CHECKING:
    from channelchart.methods.recipe import Method

PAPER_METHODS = ("plain", "fad", "fad-mad")
_MODULES = {
    "auto": "auto.route",
    **dict.fromkeys(PAPER_METHODS, "autoencoders"),
    **dict.fromkeys(("geodesic", "siamese", "triplet", "bilateration"), "unanchored"),
    "fingerprint": "fingerprint",
    **dict.fromkeys(("pca", "sammon", "isomap", "eigenmaps"), "baselines"),
}
METHOD_NAMES = tuple(_MODULES)


class MethodReference:
    """A method in a form that can be sent to another process or machine. `refer_to` makes one.

    Attributes:
        name: the registered name, or the function's.
        is_own: whether the method comes from outside this package.
    """

    def __init__(self, name: str, target: Code | Callable[..., Any] | bytes, is_own: bool = True) -> None:
        self.name, self._target, self.is_own = name, target, is_own
        self._was_sent = False

    @cached_property
    def method(self) -> Method:
        from channelchart.methods.own_method import own_method
        from channelchart.methods.recipe import Method

        found = self._loaded()
        return found if isinstance(found, Method) else own_method(found)

    @cached_property
    def digest(self) -> str:
        """Changes with the source of a method from outside the package, and is empty for ours."""
        if not self.is_own:
            return ""
        return source_digest(self._target) if isinstance(self._target, Code) else function_digest(self._target)

    def _loaded(self) -> Any:
        target = self._target
        if isinstance(target, bytes):  # From `__getstate__`, in the process that runs the sweep.
            try:
                return pickle.loads(target)
            except (ImportError, AttributeError) as error:
                raise InputError(f"This worker cannot load {self.name} ({error}). Install that there.") from error
        if not isinstance(target, Code):
            return target
        if self._was_sent and self.is_own and source_digest(target, as_first_seen=True) != self.digest:
            raise InputError(
                f"This worker has another version of the code that {self.name} needs. Give it the same files, and "
                "restart it if they have changed."
            )
        return target.load()

    def __getstate__(self) -> dict[str, Any]:
        target = self._target if isinstance(self._target, Code | bytes) else pickled_with_code(self._target)
        return {"name": self.name, "is_own": self.is_own, "digest": self.digest, "_target": target, "_was_sent": True}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        return f"{self.name}@{self.digest}" if self.is_own else self.name


MethodLike = str | Callable[..., Any] | MethodReference


def refer_to(method: MethodLike, folder: PathLike = ".") -> MethodReference:
    """The reference to a name, a function, `mine.py:name` (relative to `folder`) or `package.module:name`.

    The paper's spelling "FAD&MAD" is understood too. No code of the user's runs until the reference is used.
    """
    if isinstance(method, MethodReference):
        return method
    if callable(method):
        return MethodReference(_apart(name_of(method)), method)
    if not isinstance(method, str):
        raise TypeError(f"method must be a name, a function or 'mine.py:name', not {type(method).__name__}.")
    if ":" in method or method.strip().lower().endswith(".py"):
        code = Code.named(method, folder)
        return MethodReference(_apart(code.name), code)
    if (name := _spelling(method)) in _MODULES:
        # The method `fad-mad` is the constant FAD_MAD of its module, and so on.
        code = Code(f"channelchart.methods.{_MODULES[name]}", name.upper().replace("-", "_"))
        return MethodReference(name, code, is_own=False)
    for known, code in plugins("methods").items():
        if _spelling(known) == name:
            return MethodReference(known, code)
    raise InputError(f"{unknown_name('method', method, method_names())} Or give your own, as mine.py:NAME.")


def method_names() -> tuple[str, ...]:
    """Our methods, and then those that installed packages add."""
    return (*METHOD_NAMES, *(name for name in plugins("methods") if _spelling(name) not in _MODULES))


def method_name(method: MethodLike) -> str:
    return refer_to(method).name


def get_method(method: MethodLike) -> Method:
    return refer_to(method).method


def _apart(name: str) -> str:
    """A user's function called `fad` must not pass for ours, in a table or in a model's file."""
    return f"own {name}" if _spelling(name) in _MODULES else name


def _spelling(name: str) -> str:
    return name.strip().lower().replace("&", "-").replace("_", "-")

"""Refuses an argument of the wrong kind by name, going by the annotations of a public function.

Only kinds are checked here. Each function checks the values and shapes of its arguments itself.
"""

import inspect
import os
import reprlib
from annotationlib import Format, call_evaluate_function
from collections import abc
from collections.abc import Callable
from functools import cache, wraps
from numbers import Integral
from types import NoneType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypeAliasType,
    Union,
    get_args,
    get_origin,
    get_protocol_members,
    is_protocol,
)

import numpy as np
from numpy.typing import ArrayLike

from channelchart.support.errors import InputError

_ITEMS_CHECKED = 1000  # So that a list past a size limit still gets its quick refusal.


class ArgumentError(InputError, TypeError):
    """An argument of the wrong kind."""


class _Kind(NamedTuple):
    """`words` follow "must be". A `remedy` is the text in an `Annotated`."""

    words: str
    accepts: Callable[[Any], bool]
    remedy: str = ""


def checked[Public: Callable[..., Any]](public: Public) -> Public:
    """A function that checks its arguments, or a class whose own public methods and constructor do."""
    if isinstance(public, type):
        for name, member in list(vars(public).items()):
            if name == "__init__" or not name.startswith("_"):
                if isinstance(member, classmethod):
                    setattr(public, name, classmethod(checked(member.__func__)))
                elif inspect.isfunction(member) and not name.startswith("unchecked_"):
                    setattr(public, name, checked(member))
        return public

    @cache
    def parameters() -> tuple[list[str], dict[str, tuple[Any, _Kind]]]:
        named = [p for p in signature_of(public).parameters.values() if p.kind is not p.VAR_KEYWORD]
        in_order = [p.name for p in named if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        return in_order, {p.name: (p.default, kind) for p in named if (kind := _kind_of(p.annotation)) is not _ANYTHING}

    @wraps(public)
    def checking(*values: Any, **by_name: Any) -> Any:
        in_order, kinds = parameters()
        for name, value in (*zip(in_order, values, strict=False), *by_name.items()):
            if name in kinds:
                default, kind = kinds[name]
                if value is not default and not kind.accepts(value):
                    raise _refusal(name, value, kind)
        return public(*values, **by_name)

    return checking  # type: ignore[return-value]


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Also of a function whose annotations name what is imported only for type checkers."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def check_exports(package: dict[str, Any]) -> None:
    """Makes the functions in a package's `__all__` check their arguments. Give it the package's `globals()`."""
    for name in package["__all__"]:
        if inspect.isfunction(package[name]):
            package[name] = exported(package[name], package["__name__"])


def exported[Public: Callable[..., Any]](function: Public, package: str) -> Public:
    """The `checked` function, at home in the package that exports it, where pickle will look for it."""
    function = checked(function)
    function.__module__ = package
    return function


def check_argument(name: str, value: Any, annotation: Any) -> None:
    """For an argument whose class is too slow to import for the signature's sake."""
    if not (kind := _kind_of(annotation)).accepts(value):
        raise _refusal(name, value, kind)


def _refusal(name: str, value: Any, kind: _Kind) -> ArgumentError:
    if isinstance(value, np.ndarray):
        given = f"an array of {value.dtype} with shape {value.shape}"
    elif isinstance(value, str | os.PathLike):
        given = f"{value!r:.80}"
    elif isinstance(value, int | float | list | tuple | dict | set | type | None):
        given = f"{reprlib.repr(value):.80}"
    else:
        given = _with_article(type(value).__name__)
    return ArgumentError(f"{name} must be {kind.words}, not {given}. {kind.remedy}".strip())


def _kind_of(annotation: Any) -> _Kind:
    origin, inner = get_origin(annotation), get_args(annotation)
    if annotation in (Any, inspect.Parameter.empty) or isinstance(annotation, str):
        return _ANYTHING
    if annotation == ArrayLike or (origin or annotation) is np.ndarray:
        return _ARRAY
    if isinstance(annotation, TypeAliasType):
        return _kind_of(call_evaluate_function(annotation.evaluate_value, Format.FORWARDREF))
    if origin is Annotated:
        return _kind_of(inner[0])._replace(remedy=" ".join(text for text in inner[1:] if isinstance(text, str)))
    if origin is Union:
        return _either(inner)
    if origin is Literal:  # The function itself answers a misspelling, with the likeliest choice.
        return _Kind(f"one of {', '.join(map(repr, inner))}", _either([type(choice) for choice in inner]).accepts)
    if origin is abc.Mapping or origin is dict:
        return _dictionary_of(*map(_kind_of, inner))
    if origin is tuple and Ellipsis not in inner:
        return _tuple_of([_kind_of(item) for item in inner])
    if origin in (abc.Sequence, abc.Iterable, list, tuple):
        return _list_of(_kind_of(inner[0]), abc.Iterable if origin is abc.Iterable else abc.Collection)
    kind = NoneType if annotation is None else origin or annotation
    if kind in _PLAIN or not isinstance(kind, type):
        return _PLAIN.get(kind, _ANYTHING)
    if is_protocol(kind):
        members = get_protocol_members(kind)
        return _Kind(_with_article(kind.__name__), lambda value: all(hasattr(value, name) for name in members))
    return _Kind(_with_article(kind.__name__), lambda value: isinstance(value, kind))


def _either(members: abc.Sequence[Any]) -> _Kind:
    kinds = [_kind_of(member) for member in members]
    if _ANYTHING in kinds:
        return _ANYTHING

    def accepts(value: Any) -> bool:
        for kind in kinds:  # noqa: SIM110 (a generator would double the time)
            if kind.accepts(value):
                return True
        return False

    *others, last = dict.fromkeys(kind.words for kind in kinds)
    words = f"{', '.join(others)} or {last}" if others else last
    return _Kind(words, accepts, " ".join(kind.remedy for kind in kinds if kind.remedy))


def _list_of(item: _Kind, container: type) -> _Kind:
    def accepts(value: Any) -> bool:
        if not isinstance(value, container) or isinstance(value, str | bytes | abc.Mapping) or _is_number(value):
            return False
        # Looking into an iterator would use it up.
        return isinstance(value, abc.Iterator) or _are_all(item, value)

    return _Kind("a list" if item is _ANYTHING else f"a list (each item {item.words})", accepts)


def _tuple_of(items: list[_Kind]) -> _Kind:
    def accepts(value: Any) -> bool:
        is_as_long = isinstance(value, tuple | list) and len(value) == len(items)
        return is_as_long and all(kind.accepts(item) for kind, item in zip(items, value, strict=True))

    return _Kind(f"a tuple ({'; '.join(kind.words for kind in items)})", accepts)


def _dictionary_of(key: _Kind, item: _Kind) -> _Kind:
    def accepts(value: Any) -> bool:
        return isinstance(value, abc.Mapping) and _are_all(key, value) and _are_all(item, value.values())

    limits = [f"each {part} {kind.words}" for part, kind in (("key", key), ("value", item)) if kind is not _ANYTHING]
    return _Kind(f"a dictionary ({'; '.join(limits)})" if limits else "a dictionary", accepts)


def _are_all(kind: _Kind, values: Any) -> bool:
    return all(kind.accepts(value) for value, _ in zip(values, range(_ITEMS_CHECKED), strict=False))


def _is_number(value: Any) -> bool:
    """Also one of NumPy or torch."""
    return isinstance(value, float | int) or (getattr(value, "ndim", None) == 0 and _is_array(value))


def _is_array(value: Any) -> bool:
    if hasattr(value, "shape") and not isinstance(value, type):  # Read nothing: it may be on a disk or a GPU.
        return getattr(getattr(value, "dtype", None), "kind", "f") not in "US"
    if not isinstance(value, int | float | complex | list | tuple | range):
        return False
    try:
        array = np.asarray(value)
        return array.dtype.kind in "biufc" or (array.dtype.kind == "O" and array.astype(complex).size > 0)
    except TypeError, ValueError, OverflowError, RuntimeError:
        return False


def _with_article(name: str) -> str:
    is_plural = name.endswith("s") and not name.endswith("ss")
    return name if is_plural else f"{'an' if name[0].lower() in 'aeiou' else 'a'} {name}"


_ANYTHING = _Kind("anything", lambda value: True)
_ARRAY = _Kind("an array of numbers", _is_array)
_PLAIN: dict[Any, _Kind] = {
    NoneType: _Kind("None", lambda value: value is None),
    bool: _Kind("True or False", lambda value: isinstance(value, np.bool_ | Integral)),
    int: _Kind("a whole number", lambda value: isinstance(value, Integral)),
    float: _Kind("a number", _is_number),
    str: _Kind("text", lambda value: isinstance(value, str)),
    os.PathLike: _Kind("a path", lambda value: isinstance(value, os.PathLike)),
    abc.Callable: _Kind("a function", callable),
}

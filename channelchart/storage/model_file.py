"""Saves trees of arrays and plain values as one safetensors file with a JSON header. Nothing is pickled."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from channelchart.storage import format_1, format_2, format_3
from channelchart.storage.classes import Stored, to_stored
from channelchart.support.errors import InputError
from channelchart.support.files import PathLike, atomic_output, existing_file
from channelchart.support.limits import check_memory

FORMAT = "channelchart-model"
VERSION = 4
# Each turns a tree of that version into one of the next.
_UPGRADES = {1: format_1.upgrade, 2: format_2.upgrade, 3: format_3.upgrade}

Arrays = dict[str, np.ndarray]


def write_tree(path: PathLike, header: Mapping[str, Any], *, force: bool = False) -> None:
    """Writes named values: their arrays as tensors, and the rest as JSON in the file's metadata."""
    arrays: Arrays = {}
    text = json.dumps({name: _encode(value, name, arrays) for name, value in header.items()})
    # One metadata entry, because safetensors writes several in a random order and equal models should be equal files.
    envelope = {"format": FORMAT, "version": VERSION, "sha256": _digest(text, arrays), "model": json.loads(text)}
    with atomic_output(path, force=force) as partial:
        partial.write_bytes(save(arrays, {"channelchart": json.dumps(envelope)}))


def read_tree(path: PathLike) -> dict[str, Any]:
    """The named values of a file from `write_tree`, checked and in today's format, with objects still `Stored`."""
    path = existing_file(path)
    check_memory(f"Loading {path}", path.stat().st_size, "Is it a model?")
    try:
        with safe_open(path, framework="numpy") as file:
            envelope = json.loads(file.metadata()["channelchart"])
            version, header, digest = envelope["version"], envelope.get("model"), envelope.get("sha256")
            is_newer = version > VERSION
            arrays = {} if is_newer else {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a channelchart model, or is cut short or damaged ({error}). Give a file written by `fit`."
        ) from None
    if is_newer:
        raise InputError(f"{path} has model format {version}, newer than {VERSION}. Upgrade channelchart.")
    if digest != _digest(json.dumps(header), arrays):
        raise InputError(f"{path} is damaged: its checksum does not match. Copy it or fit it again.")
    with interpreting(path):
        tree = _decode({"dict": header}, arrays)
        for older in range(version, VERSION):
            tree = _UPGRADES[older](tree)
        return tree


@contextmanager
def interpreting(path: PathLike) -> Iterator[None]:
    """Reports a tree that is not shaped as this release expects."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = str(error) if isinstance(error, InputError) else repr(error)
        raise InputError(
            f"{path} holds a model that this release cannot read ({cause}). Upgrade channelchart."
        ) from None


def _decode(node: Any, arrays: Arrays) -> Any:
    match node:
        case {"array": name}:
            return arrays[name]
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": items}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"class": tag, "fields": items}:
            return Stored(tag, _decode({"dict": items}, arrays))
        case list():
            return [_decode(item, arrays) for item in node]
    return node


def _encode(value: Any, name: str, arrays: Arrays) -> Any:
    match value:
        case np.ndarray():
            # safetensors saves a non-contiguous array with wrong values, and has no complex128.
            arrays[name] = np.asarray(value, np.complex64 if np.iscomplexobj(value) else None, order="C")
            return {"array": name}
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case tuple():
            return {"tuple": _encode(list(value), name, arrays)}
        case list():
            return [_encode(item, f"{name}.{index}", arrays) for index, item in enumerate(value)]
        case Mapping():
            return {"dict": {key: _encode(item, f"{name}.{key}", arrays) for key, item in value.items()}}
    stored = to_stored(value)
    return {"class": stored.tag, "fields": _encode(stored.fields, name, arrays)["dict"]}


def _digest(text: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()

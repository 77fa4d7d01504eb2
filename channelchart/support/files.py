"""Checks on paths, and writes that leave either the old file or a complete new one."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from channelchart.support.errors import InputError

PathLike = str | os.PathLike[str]


def existing_file(path: PathLike) -> Path:
    """The path of an input file, which must exist."""
    path = Path(path)
    if not path.is_file():
        problem = "is not a plain file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Check the path.")
    return path


def readable(name: str) -> str:
    r"""Text from a file's name, fit for a table, a figure or HDF5. A byte that is not UTF-8 becomes, say, \xe9."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def check_output(path: PathLike, *, force: bool = False, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuses an output that is one of the inputs, or that exists unless `force`. Call it before long work."""
    path = Path(path)
    if not path.exists():
        return path
    for source in map(Path, inputs):
        if source.exists() and path.samefile(source):
            raise InputError(f"The output {path} is also an input. Choose another output name.")
    if not path.is_file():
        raise InputError(f"The output {path} is a folder or a device. Give a file name.")
    if not force:
        raise InputError(f"{path} already exists. Choose another name, or replace it with --force (force=True).")
    return path


@contextmanager
def atomic_output(path: PathLike, *, force: bool = False) -> Iterator[Path]:
    """Yields a temporary path that replaces `path` only if the block finishes."""
    target = check_output(path, force=force).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays last because some writers choose their format by it.
    partial = target.with_name(f".{target.stem[:64]}.{secrets.token_hex(4)}.partial{target.suffix}")
    try:
        partial.touch(exist_ok=False)
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        if check_output(target, force=force).exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial)):
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)

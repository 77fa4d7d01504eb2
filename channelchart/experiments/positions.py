"""Positions that another tool found, as an array or a file, to be scored or drawn in place of a model."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from channelchart.dataset import Dataset
from channelchart.importers.frame import CRS_ATTRIBUTE, Frame
from channelchart.importers.options import TABLE_SUFFIXES, ImportOptions
from channelchart.importers.side_tables import check_sample_numbers, read_sample_table
from channelchart.methods.model import Model, load_model
from channelchart.methods.recipe import Estimate
from channelchart.support.errors import InputError
from channelchart.support.files import PathLike, existing_file, readable
from channelchart.support.tables import read_table, read_text

ModelOrPositions = Model | Estimate | ArrayLike | PathLike

_ONLY_NUMBERS = re.compile(r"(nan|[-+.,e\d\s])*+", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Positions:
    """An `estimate` with one row for each sample of a dataset; a row is NaN where the tool gave no position."""

    method: str
    estimate: Estimate
    in_metres: bool = True
    seed: int = 0


def holds_positions(path: PathLike) -> bool:
    """Whether a file's name is that of a table or an array, and not of a model."""
    return Path(path).suffix.lower() in (*TABLE_SUFFIXES, ".npy")


def model_or_positions(given: ModelOrPositions, data: Dataset, code: PathLike | None = None) -> Model | Positions:
    """A model or its file as a `Model`, and anything else as the `Positions` of the dataset's samples.

    `code` is that of a model file with a user's own parts; see `load_model`.
    """
    path = existing_file(given) if isinstance(given, str | os.PathLike) else None
    if path and not holds_positions(path):
        return load_model(path, code=code)
    if code is not None:
        raise InputError("code gives the parts of a model's file, so it has no effect here. Leave it out.")
    if path:
        return _read(path, data)
    if isinstance(given, Model):
        return given
    if isinstance(given, Estimate):
        return Positions("positions", given._replace(positions=_checked("model", given.positions, len(data))))
    return Positions("positions", Estimate(_checked("model", given, len(data))))


def _read(path: Path, data: Dataset) -> Positions:
    if path.suffix.lower() == ".npy":
        try:
            values = np.load(path, mmap_mode="r")
        except ValueError, EOFError:
            raise InputError(f"{path} is not an array of numbers. Write it with numpy.save, or as CSV.") from None
    elif _ONLY_NUMBERS.fullmatch(text := read_text(path)) and text.strip():
        values = _without_header(path, text)
    else:
        return _with_header(path, data)
    return Positions(readable(path.name), Estimate(_checked(str(path), values, len(data))))


def _without_header(path: Path, text: str) -> np.ndarray:
    """As numpy.savetxt and MATLAB's writematrix leave it."""
    remedy = "Name its columns in a header line, such as x,y or index,x,y."
    try:
        values = np.loadtxt(text.splitlines(), delimiter="," if "," in text else None, ndmin=2)
    except ValueError:
        raise InputError(f"{path} has no header, and is not a plain table of numbers. {remedy}") from None
    if values.shape[1] == 3 and (np.diff(values[:, 0]) == 1).all():
        raise InputError(f"{path} has no header, and its first column seems to count the rows. {remedy}")
    return values


def _with_header(path: Path, data: Dataset) -> Positions:
    """The columns of an importer's table of positions, and those that `locate` adds."""
    table = read_sample_table(path, ["positions"], ImportOptions())
    coordinates, index = table.fields["positions"], table.index
    crs = data.provenance.get(CRS_ATTRIBUTE)
    frame = Frame([coordinates], crs)
    if frame.crs != crs:
        raise InputError(f"{path} gives latitude and longitude, but the dataset names no projection. Give x and y.")
    if index is not None:
        check_sample_numbers(path, index, len(data))

    def by_sample(values: np.ndarray) -> np.ndarray:
        if index is None:
            return values
        placed = np.full((len(data), *values.shape[1:]), np.nan)
        placed[index] = values
        return placed

    positions = _checked(str(path), by_sample(frame.metres(coordinates)), len(data))
    if frame.crs is not None and coordinates.degrees:
        return Positions(readable(path.name), Estimate(positions))
    extras = read_table(path, (), ("x", "radius_m", "in_metres"))
    radius_m = by_sample(extras.numbers("radius_m", missing=True)) if "radius_m" in extras else None
    in_metres = bool(extras.numbers("in_metres").all()) if "in_metres" in extras else True
    return Positions(readable(path.name), Estimate(positions, radius_m), in_metres)


def _checked(name: str, values: Any, samples: int) -> np.ndarray:
    try:
        positions = np.asarray(values.numpy(force=True) if hasattr(values, "requires_grad") else values)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Give x and y for every sample.") from None
    if positions.dtype.kind not in "iuf" or not positions.ndim:
        found = positions.dtype if isinstance(values, np.ndarray) else type(values).__name__
        raise InputError(f"{name} must be a Model from `fit`, or real positions (samples, 2 or 3), not {found}.")
    if positions.shape not in ((samples, 2), (samples, 3)):
        raise InputError(
            f"The positions in {name} have shape {positions.shape}, but the dataset needs ({samples}, 2 or 3): a row "
            "for each sample, in its order. For some samples only, give NaN for the others, or a CSV column `index`."
        )
    if np.isinf(positions).any():
        raise InputError(f"The positions in {name} hold infinity. Give NaN for a sample without a position.")
    return np.array(positions, np.float64)

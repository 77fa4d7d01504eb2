"""A recording from a set of named arrays: the CSI and what belongs to it."""

from collections.abc import Sequence

import numpy as np

from channelchart.importers.axes import Axes, ask_for_axes, inferred_axes, named_axes
from channelchart.importers.containers import Variables, describe
from channelchart.importers.forms import CsiNames, StoredCsi
from channelchart.importers.options import OPTION_OF, ImportOptions
from channelchart.importers.recording import COORDINATES, Fields, Recording
from channelchart.importers.side_arrays import arranged, in_si_units
from channelchart.importers.variable_names import find_csi, find_side_variables, is_impulse_response, unit_in_name
from channelchart.support.blocks import VALUES_PER_BLOCK
from channelchart.support.errors import InputError
from channelchart.support.limits import check_csi_shape


def open_named_arrays(source: str, variables: Variables, options: ImportOptions, given: Fields) -> Recording:
    """`given` holds the arrays that came from other files (None if partial); here they only help to settle the axes."""
    csi = find_csi(source, variables, options)
    if problem := variables[csi.first].problem:
        raise InputError(f"{source}: {problem}")
    names = find_side_variables(source, variables, options, given, taken=(csi.first, csi.second))
    labels = {field: ",".join(own) for field, own in names.items()}
    side = {field: _side_array(field, own, variables, options) for field, own in names.items()}
    if csi.first.startswith("channel_measurement") and "positions" in names and options.position_unit is None:
        raise InputError(
            "KU Leuven datasets give positions in millimetres. Add --position-unit mm (or m, if converted)."
        )

    axes = _axes(csi, variables, options, {field: v for field, v in (side | given).items() if v is not None})
    check_csi_shape((1, *axes.csi_shape[1:]))
    stored = StoredCsi(csi, variables, axes, options, probed_values=VALUES_PER_BLOCK)
    repeats = axes.size("repeat")
    known = {field: arranged(field, labels[field], side[field], axes.csi_shape, repeats) for field in side}

    notes = [f"CSI: {csi} ({axes}){'' if options.axes else ', axes inferred from the shapes'}", *stored.notes]
    notes += [f"{OPTION_OF[field].replace('_', ' ').capitalize()}: {label}" for field, label in labels.items()]
    used = {csi.first, csi.second, *(name for own in names.values() for name in own)}
    if unused := {name: variable for name, variable in variables.items() if name not in used}:
        notes.append(f"Not used: {describe(unused)}")
    return Recording(
        source,
        axes.csi_shape,
        lambda rows: {"csi": stored.read(rows)},
        known,
        notes,
        axes.chunk_rows(variables[csi.first]),
        repeats=repeats,
        may_be_degrees=COORDINATES,
        csi_unit=stored.unit,
    )


def _side_array(field: str, names: Sequence[str], variables: Variables, options: ImportOptions) -> np.ndarray:
    """The variable in SI units, or several vectors as columns."""
    arrays = [in_si_units(field, n, variables[n].load(n), options, unit_in_name(field, n)) for n in names]
    if len({array.size for array in arrays}) > 1:
        raise InputError(f"{' and '.join(names)} differ in length. Name others with --positions, or none.")
    return arrays[0] if len(arrays) == 1 else np.column_stack([array.ravel() for array in arrays])


def _axes(csi: CsiNames, variables: Variables, options: ImportOptions, side: Fields) -> Axes:
    variable = variables[csi.first]
    if options.axes:
        return named_axes(str(csi), variable, options.axes)
    if is_impulse_response(csi.first):
        raise ask_for_axes(str(csi), variable, "and seems to be an impulse response")
    if not (variable.is_complex or csi.second):
        raise ask_for_axes(str(csi), variable, "and is real (if it has a second part, add --imag NAME or --phase NAME)")
    return inferred_axes(str(csi), variable, _allowed_lengths(side))


def _allowed_lengths(side: Fields) -> dict[str, Sequence[int]]:
    lengths: dict[str, Sequence[int]] = {}
    if "positions" in side and len(shape := np.squeeze(side["positions"]).shape) == 2:
        lengths["sample"] = [shape[axis] for axis in (0, 1) if shape[1 - axis] in (2, 3)]
    for field, role in (("timestamps_s", "sample"), ("track", "sample"), ("frequencies_hz", "subcarrier")):
        if field in side:
            lengths[role] = [np.size(side[field])]
    if "antenna_positions_m" in side:
        positions = side["antenna_positions_m"]
        if positions.ndim == 3:
            lengths["array"], lengths["antenna"] = positions.shape[:1], positions.shape[1:2]
        else:
            lengths["antenna"] = [positions.size // 3]
    return lengths

"""`embed`: coordinates from an incomplete, noisy list of distances between named nodes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from channelchart.graph.distance_graph import DistanceGraph
from channelchart.graph.pieces import describe_pieces, find_pieces
from channelchart.graph.pins import Pins
from channelchart.graph.sentinels import find_sentinels
from channelchart.graph.wording import some_distances
from channelchart.support.errors import InputError, unknown_name
from channelchart.support.limits import check_memory, check_size
from channelchart.support.seeds import stream

EMBED_METHODS = ("auto", "isomap", "eigenmaps", "mvu", "exact-mvu")
MAX_DISTANCES = 20_000_000
_BYTES_PER_DISTANCE = 700


@dataclass(frozen=True, eq=False)
class Embedding:
    """The result of `embed`.

    Attributes:
        nodes: (nodes,) every name or number that the pairs mention, sorted.
        positions: (nodes, dimensions) in the anchors' unit, or else the distances'; NaN for a node that `partial`
            left out.
        misfit: the root-mean-square difference between the distances that were used and those of the positions.
        notes: what was done with awkward input, and what the data leave open.
        left_out: (pairs, 2) the nodes of each sentinel and outlier.
    """

    nodes: np.ndarray
    positions: np.ndarray
    misfit: float
    notes: tuple[str, ...]
    left_out: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))


def embed(
    pairs: ArrayLike | Sequence[Sequence[Hashable]],
    distances: ArrayLike,
    method: str = "auto",
    *,
    dimensions: int = 2,
    radius: float | None = None,
    anchors: Mapping[Any, ArrayLike] | None = None,
    partial: bool = False,
    seed: int = 0,
) -> Embedding:
    """Finds coordinates whose distances match the given ones. Sentinels and outliers are left out, with a note.

    Args:
        pairs: (edges, 2) node numbers or names.
        distances: (edges,). A pair listed several times gets their mean.
        method: auto, isomap, eigenmaps, mvu or exact-mvu.
        dimensions: 2 or 3.
        radius: the pairs listed are those closer than this. `auto` estimates it if it is not given.
        anchors: the known positions of some nodes. Without them the result may be shifted, turned and mirrored.
        partial: of a graph in pieces, place those that anchors settle, or else the largest, and leave the rest NaN.
        seed: the same seed gives the same result, whatever the order of the pairs.
    """
    from channelchart.graph.placing import place

    spelling = method.strip().lower().replace("_", "-")
    if spelling not in EMBED_METHODS:
        raise unknown_name("method", method, EMBED_METHODS)
    if dimensions not in (2, 3):
        raise InputError(f"dimensions must be 2 or 3, not {dimensions}.")
    nodes, graph, notes = _checked_graph(pairs, distances)
    _check_radius(graph, radius)
    pins, pieces = _checked_pins(nodes, anchors or {}, dimensions), find_pieces(graph)
    positions = np.full((graph.size, dimensions), np.nan)
    misfits, used_pairs, left_out = [], [], [graph.set_aside]
    is_held = np.zeros(graph.size, bool)
    for piece in _pieces_to_place(nodes, pieces, pins, partial, notes):
        members = np.flatnonzero(pieces == piece)
        generator = stream(seed, "embed", piece)
        placed = place(graph.subgraph(members), spelling, pins.among(members), radius, nodes[members], generator)
        positions[members] = placed.positions
        is_held[members[placed.pins.nodes]] = True
        notes += placed.notes
        misfits.append(placed.graph.spans(placed.positions) - placed.graph.lengths)
        used_pairs.append(members[placed.graph.pairs])
        left_out.append(members[placed.graph.set_aside])
    # An anchor that the distances contradict no longer settles anything.
    pins = pins.chosen(is_held[pins.nodes] | np.isnan(positions[pins.nodes, 0]))
    notes += _open_questions(np.concatenate(used_pairs), pieces, pins, positions)
    errors = np.concatenate(misfits)
    misfit = float(np.sqrt(errors @ errors / max(1, len(errors))))
    return Embedding(nodes, positions, misfit, tuple(notes), nodes[np.unique(np.concatenate(left_out), axis=0)])


def _checked_graph(
    pairs: ArrayLike | Sequence[Sequence[Hashable]], distances: ArrayLike
) -> tuple[np.ndarray, DistanceGraph, list[str]]:
    try:
        names, lengths = np.asarray(pairs), np.asarray(distances, float)
        nodes, ends = np.unique(names, return_inverse=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"pairs must hold node numbers or names, and distances numbers ({error}).") from None
    if lengths.ndim != 1 or names.shape != (len(lengths), 2):
        raise InputError(f"pairs must be (edges, 2) and distances (edges,), not {names.shape} and {lengths.shape}.")
    check_size("The number of distances", len(lengths), MAX_DISTANCES, "Keep each node's nearest neighbours.")
    check_memory("Embedding these distances", _BYTES_PER_DISTANCE * len(lengths), "Keep fewer of them.")
    is_sentinel = find_sentinels(lengths)
    is_loop = (ends[:, 0] == ends[:, 1]) & ~is_sentinel
    for is_wrong, problem in (
        (~np.isfinite(lengths), "is not finite. Leave out the pairs that were not measured"),
        (
            (lengths < 0) & ~is_sentinel,
            "is negative. Leave out the pairs that were not measured; if noise did this, write 0",
        ),
        (is_loop & (lengths > 0), "joins a node to itself. Correct the name, or leave the pair out"),
    ):
        if is_wrong.any():
            row = int(is_wrong.argmax())
            first, second = names[row].tolist()
            others = f" ({is_wrong.sum() - 1:,} more are like it)" if is_wrong.sum() > 1 else ""
            raise InputError(f"The distance {lengths[row]:g} from {first!r:.60} to {second!r:.60}{others} {problem}.")
    graph, notes = DistanceGraph.from_pairs(ends[~is_sentinel], lengths[~is_sentinel], len(nodes)), []
    if is_sentinel.any():
        graph = replace(graph, set_aside=np.sort(ends[is_sentinel], axis=1))
        listed = some_distances(names[is_sentinel], lengths[is_sentinel], -np.abs(lengths[is_sentinel]))
        notes.append(f'Sentinels, which stand for "not measured", were left out ({is_sentinel.sum():,}): {listed}.')
    if not len(graph.pairs):
        raise InputError(" ".join([*notes, "There is no distance between two different nodes. Give at least one."]))
    if is_loop.any():
        notes.append(f"Zero distances from a node to itself were ignored: {is_loop.sum():,}.")
    if repeats := np.count_nonzero(~is_loop & ~is_sentinel) - len(graph.pairs):
        notes.append(f"A pair listed more than once got the mean of its distances; repeats: {repeats:,}.")
    return nodes, graph, notes


def _check_radius(graph: DistanceGraph, radius: float | None) -> None:
    if radius is None:
        return
    if not 0 < radius < np.inf:
        raise InputError(f"The radius must be a positive number, not {radius}. Leave it out if it is not known.")
    if (typical := np.median(graph.lengths)) > 1.5 * radius:
        raise InputError(
            f"The radius is {radius:g}, but half of the distances are above {typical:g}. "
            "Give it in the distances' unit, or leave it out."
        )


def _checked_pins(nodes: np.ndarray, anchors: Mapping[Any, ArrayLike], dimensions: int) -> Pins:
    if not isinstance(anchors, Mapping):
        raise InputError("anchors must map each node to its position, as in {'gate': (0, 0)}.")
    numbers = {name: number for number, name in enumerate(nodes.tolist())}
    positions = np.empty((len(anchors), dimensions))
    for row, (name, position) in enumerate(anchors.items()):
        if name not in numbers:
            raise InputError(f"The anchor {name!r:.60} is in no pair. Check its spelling, or leave it out.")
        values = np.asarray(position)
        if values.shape != (dimensions,) or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise InputError(f"The anchor {name!r:.60} needs {dimensions} finite coordinates, one for each dimension.")
        positions[row] = values
    pinned = np.array([numbers[name] for name in anchors], int)
    return Pins(np.sort(pinned), positions[np.argsort(pinned)])


def _pieces_to_place(nodes: np.ndarray, pieces: np.ndarray, pins: Pins, partial: bool, notes: list[str]) -> list[int]:
    if not pieces.any():
        return [0]
    settled = []
    for piece in np.unique(pieces[pins.nodes]).tolist():
        members = np.flatnonzero(pieces == piece)
        if (own := pins.among(members)).settle_frame or len(own.nodes) == len(members):
            settled.append(piece)
    if partial or len(settled) > pieces.max():
        return settled or [0]
    loose = nodes.tolist()[np.flatnonzero(~np.isin(pieces, settled or [0]))[0]]
    problem = (
        f"The graph is in {describe_pieces(pieces)}, and nothing settles where they lie relative to each other "
        f"({loose!r:.60} is in a loose one). Add distances that link them, give each piece "
        f"{pins.positions.shape[1] + 1} anchors, or place what can be placed with --partial (partial=True)."
    )
    # Leaving out sentinels may be what cut the graph.
    raise InputError(" ".join([problem, *notes]))


def _open_questions(pairs: np.ndarray, pieces: np.ndarray, pins: Pins, positions: np.ndarray) -> list[str]:
    notes, dimensions, is_placed = [], positions.shape[1], np.isfinite(positions[:, 0])
    if not is_placed.all():
        notes.append(f"The graph is in {describe_pieces(pieces)}. Nodes left without a position: {sum(~is_placed):,}.")
    if len(pins.nodes) and not pins.among(np.flatnonzero(is_placed)).settle_frame:
        notes.append(
            f"The layout may be mirrored or turned: that takes {dimensions + 1} anchors to settle, "
            f"not all in one {'line' if dimensions == 2 else 'plane'}."
        )
    is_loose = is_placed & (np.bincount(pairs.ravel(), minlength=len(pieces)) < min(dimensions + 1, len(pieces) - 1))
    is_loose[pins.nodes] = False
    if is_loose.any():
        notes.append(f"Nodes with fewer than {dimensions + 1} distances, too few to fix a position: {sum(is_loose):,}.")
    return notes

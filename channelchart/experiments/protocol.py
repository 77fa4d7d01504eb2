"""The protocol that scores were taken under, in sentences. A protocol is the dictionary that `evaluate` records."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from channelchart.experiments.text import listed
from channelchart.metrics.geometry import ESTIMATE_ROWS

Protocol = Mapping[str, Any]

# Follows the label of a method that had more than each sample's CSI while it located.
MARK = "*"


def describe(p: Protocol) -> Iterator[str]:
    """For one evaluation."""
    is_model = p["training_anchors"] is not None
    source = f" from the {p['generator']} generator" if p["generator"] else ""
    held = f", held out by {p['split']}" if p["hold_out"] else ""
    fitted_on = "the samples that are not held out" if p["hold_out"] else "the scored samples"
    fit = "with no fit" if p["alignment"] == "none" else f"after the best {p['alignment']} fit on {fitted_on}"
    scored = f"Scored: {p['scored']} of {p['samples']} samples{source}{held}"
    if is_model:
        yield f"{p['method']}, trained with {p['training_anchors']} anchors, gives {p['unit']}."
        yield f"Located: {located_with(p['located_with'])}."
        yield f"{scored}; {p['scored_in_training']} were trained on."
    else:
        yield f"{p['method']}: from another tool, which is taken to have known the dataset's anchors and no others."
        yield f"{scored}."
    yield f"Errors: in {p['dimensions']}-D, {fit}, leaving out {p['anchors_left_out']} anchors."
    if p["unplaced"]:
        yield f"{p['unplaced']} samples have no position in it, and are not scored."
    if p.get("seems_in_other_frame"):
        yield "An affine fit would more than halve the error. If these are chart units, give --align affine."
    if p.get("anchors_unused"):
        yield f"{p['anchors_unused']} of the file's anchors are held out, or were not in training, and are not used."
    if p["height_ignored"]:
        yield "The true positions differ in height, but the model gives no z, so errors are horizontal."
    if p["estimated"]:
        yield f"Values with +- are estimates from {ESTIMATE_ROWS} samples, with standard errors; see --exact."


def protocol_columns(p: Protocol) -> dict[str, Any]:
    """What a row of a CSV file must say for its scores to be compared with another's."""
    return {"alignment": p["alignment"], "dimensions": p["dimensions"], "located_with": " + ".join(p["located_with"])}


def located_with(context: Sequence[str]) -> str:
    """What a method had while it located, as words that follow "located"."""
    if not context:
        return "each sample from its CSI alone"
    tracks = "tracks (later samples too)" if "later samples" in context else "tracks (earlier samples only)"
    names = [tracks if name == "tracks" else name for name in context if name != "later samples"]
    return f"with the file's {listed(names)}"


def notes_on_givens(protocols: Mapping[str, Sequence[Protocol]]) -> Iterator[str]:
    """What the methods of one table had while they located, from each label's protocols. Explains the `MARK`."""
    by_context: dict[str, list[str]] = {}
    for label, own in protocols.items():
        names = dict.fromkeys(name for p in own for name in p["located_with"])
        by_context.setdefault(located_with(list(names)), []).append(label)
    alone = by_context.pop(located_with(()), None)
    for context, labels in by_context.items():
        yield f"{MARK} {listed(labels)} located {context}."
    if alone:
        yield f"{'The other methods' if by_context else 'Every method'} located {located_with(())}."


def notes_on_scores(protocols: Mapping[str, Sequence[Protocol]]) -> Iterator[str]:
    """The rest of a table's protocol. It has no counts, so that tables of several datasets can share it."""
    first = next(iter(protocols.values()))[0]
    yield f"For training, every method was offered {listed(['the CSI', *first['trained_with']])}."
    if first["hold_out"]:
        yield f"Scores are of the {first['hold_out']:.0%} held out by {first['split']}, which no method was trained on."
    else:
        yield "Scores are of the samples that were trained on."
    if first["estimated"]:
        yield "TW, CT, KS and Rajski are estimates from a sample of the rows."
    aligned = [label for label, own in protocols.items() if any(p["alignment"] != "none" for p in own)]
    fit = f"; those of {listed(aligned)} (chart units) follow an affine fit to the truth" if aligned else ""
    yield f"Errors leave out the anchors{fit}."
    if len({p["dimensions"] for own in protocols.values() for p in own}) > 1:
        yield "Only the horizontal error compares a 2-D method with a 3-D one."

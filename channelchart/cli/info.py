"""`channelchart info`."""

from pathlib import Path
from typing import Any


def info(file: Path, /, *, json: bool = False) -> None:
    """Describe a dataset (is it usable, and by which methods?) or a saved model.

    Parameters
    ----------
    file
        A dataset (.h5) or a model (.safetensors).
    json
        Print one JSON object instead of text.
    """
    from dataclasses import asdict
    from json import dumps

    from channelchart.experiments.usability import summarize
    from channelchart.support.files import existing_file

    with existing_file(file).open("rb") as stream:
        is_model = stream.read(9)[8:] == b"{" or file.suffix.lower() == ".safetensors"
    if is_model:
        facts, text = _describe_model(file)
    else:
        summary = summarize(file)
        facts, text = asdict(summary), str(summary)
    print(dumps(facts, indent=2) if json else text)


def _describe_model(file: Path) -> tuple[dict[str, Any], str]:
    """From the header alone: loading the model would import its method."""
    from channelchart.dataset.summary_text import band_text, labelled_lines, shape_text
    from channelchart.storage.model_file import interpreting, read_tree

    tree = read_tree(file)
    with interpreting(file):
        names = ("method", "package_version", "seed", "in_metres", "max_speed_mps", "settings", "notes")
        facts = {name: tree[name] for name in names}
        site, history = tree["site"].fields, tree["history"].fields
        frequencies = site["frequencies_hz"]
        facts |= {
            "shape": site["shape"],
            "band_hz": None if frequencies is None else frequencies[[0, -1]].tolist(),
            "samples": len(history["samples"]),
            "anchors": len(history["anchors"]),
        }
        speed = f", top speed {facts['max_speed_mps']:g} m/s" if facts["max_speed_mps"] else ""
        sections = {
            "Model": [f"{facts['method']}, seed {facts['seed']}, from channelchart {facts['package_version']}"],
            "Trained on": [f"{facts['samples']:,} samples, {facts['anchors']:,} anchors{speed}"],
            "Takes": [shape_text(facts["shape"])],
            "Frequencies": [band_text(facts["band_hz"])],
            "Gives": ["positions in metres" if facts["in_metres"] else "positions in chart units, not metres"],
            "Settings": [f"{key} = {value}" for key, value in facts["settings"].items()],
            "Notes": facts["notes"],
        }
        return facts, labelled_lines(sections)

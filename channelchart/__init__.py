"""Wireless channel charting: simulate CSI, store it, and learn charts that locate users without GPS.

Names load on first use, so that importing the package costs neither torch nor scikit-learn.
"""

from importlib import import_module
from typing import Any

from channelchart.version import __version__

_EXPORTS = {
    "channels": ("simulate",),
    "charting.constraints": ("Constraints",),
    "charting.estimator": ("ConstrainedAutoencoder",),
    "charting.sammon": ("sammon_constraints",),
    "charting.terms": ("Term",),
    "dataset": ("Dataset", "load_dataset"),
    "support.errors": ("InputError",),
    "experiments.comparison": ("compare",),
    "experiments.evaluation": ("evaluate",),
    "experiments.figures": ("plot_model",),
    "experiments.reproduce": ("reproduce",),
    "experiments.sweep": ("sweep",),
    "experiments.usability": ("summarize",),
    "graph": ("embed",),
    "importers": ("import_dataset", "import_to_file", "from_sionna", "from_deepmimo", "read_anchors"),
    "measurements": ("Anchors", "Measurements"),
    "methods.fitting": ("fit",),
    "methods.model": ("Model", "load_model"),
    "methods.needs": ("Need",),
    "methods.recipe": ("Estimate",),
    "plots.chart": ("plot_chart",),
    "plots.errors": ("plot_error_distribution", "plot_error_map", "plot_tracks"),
    "plots.floor_plan": ("draw_floor_plan",),
    "plots.scenario": ("plot_scenario",),
    "support.progress": ("show_progress",),
    "scenario": ("load_scenario",),
    "storage": ("storable",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = ["__version__", *sorted(_HOMES)]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from channelchart.support.arguments import exported

    found = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals().setdefault(name, found if isinstance(found, type) else exported(found, __name__))


def __dir__() -> list[str]:
    return __all__

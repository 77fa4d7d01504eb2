"""A fitted model: locates new samples, and lives in one safetensors file."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from channelchart.charting.devices import check_device, reporting_memory
from channelchart.charting.own_encoder import OwnEncoder
from channelchart.features.own import OwnFeatures
from channelchart.measurements import Anchors, Measurements, MeasurementsLike, as_measurements
from channelchart.methods.history import TrainingHistory
from channelchart.methods.levels import LevelMeter
from channelchart.methods.own_locator import OwnLocator
from channelchart.methods.recipe import Estimate, LocateOptions, Locator
from channelchart.methods.site import Site, without
from channelchart.storage.classes import build
from channelchart.storage.model_file import interpreting, read_tree, write_tree
from channelchart.support.arguments import checked
from channelchart.support.errors import InputError
from channelchart.support.files import PathLike
from channelchart.support.user_code import Code, defined_in

if TYPE_CHECKING:
    from channelchart.methods.tracker import Tracker

MAX_GAIN_DB = 400.0
_AUTO = "channelchart.methods.auto."

_log = logging.getLogger(__name__)


@checked
@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The result of `fit`.

    Attributes:
        method, settings, seed, max_speed_mps, package_version: how it was made, with every default filled in.
        in_metres: whether positions are metres in the site's frame, rather than chart units.
        notes: what the method chose, expects, or found wrong.
    """

    method: str
    settings: dict[str, Any]
    seed: int
    max_speed_mps: float | None
    package_version: str
    in_metres: bool
    notes: tuple[str, ...]
    site: Site
    history: TrainingHistory
    locator: Locator | Any  # Or a user's own, with `locate`.

    @property
    def unit(self) -> str:
        return "metres" if self.in_metres else "chart units"

    @property
    def uses_context(self) -> bool:
        """Whether a position may depend on the located file's other samples, its tracks or its anchors."""
        return bool(getattr(self._runner, "uses_context", self._runner.__module__.startswith(_AUTO)))

    def locate(
        self,
        measurements: MeasurementsLike,
        *,
        causal: bool = False,
        device: str = "auto",
        gain_db: float | None = None,
        all_anchors: bool = False,
    ) -> np.ndarray:
        """Positions (samples, 2 or 3) in `unit`, in the order of the rows. See `estimate` for the options."""
        estimate, _ = self._run(measurements, LocateOptions(causal, device, gain_db is not None), gain_db, all_anchors)
        return estimate.positions

    def estimate(
        self,
        measurements: MeasurementsLike,
        *,
        causal: bool = False,
        device: str = "auto",
        gain_db: float | None = None,
        all_anchors: bool = False,
    ) -> Estimate:
        """Positions, with a flag for samples unlike the training data and, from `auto`, a 90% error radius.

        Args:
            measurements: Measurements, a Dataset, or CSI (samples, arrays, antennas, subcarriers).
            causal: use no later sample of a track, as in live use.
            device: "auto", "cpu" or "cuda[:N]".
            gain_db: a gain that brings the CSI to the training set's scale. Giving one skips the check of the level.
            all_anchors: use all of the measurements' anchors, not only the `admitted_anchors`.
        """
        estimate, levels = self._run(
            measurements, LocateOptions(causal, device, gain_db is not None), gain_db, all_anchors
        )
        unusual = self.site.unusual(levels * 10 ** ((gain_db or 0) / 20))
        return estimate._replace(unfamiliar=unusual if estimate.unfamiliar is None else unusual | estimate.unfamiliar)

    def tracker(
        self,
        *,
        lag: int = 0,
        forget_after_s: float = 600.0,
        max_users: int = 10_000,
        gain_db: float = 0.0,
        device: str = "auto",
    ) -> Tracker:
        """For live use: its `update(csi, time_s, user)` gives what `estimate` with `causal` gives for a whole file.

        Args:
            lag: answer for the sample this many before the user's newest, which the later ones make more accurate.
            forget_after_s, max_users: a user is forgotten when idle for so long, or when so many were heard since.
            gain_db, device: as for `estimate`. A sample at an unusual level is flagged, and never refused.
        """
        from channelchart.methods.tracker import Tracker

        check_device(device)
        _check_gain(gain_db)
        options = LocateOptions(causal=True, device=device)
        return Tracker(
            self._runner,
            self._shown_site,
            options,
            in_metres=self.in_metres,
            gain_db=gain_db,
            lag=lag,
            forget_after_s=forget_after_s,
            max_users=max_users,
        )

    def admitted_anchors(self, measurements: MeasurementsLike) -> Anchors:
        """The anchors that may guide: those of new samples, and those that are as they were in training.

        Any other is on a sample that `fit` saw, so it may be a label that was replaced or removed on purpose.
        """
        return self.history.admitted(self._cleaned(measurements))

    def recognise(self, measurements: MeasurementsLike) -> tuple[np.ndarray, np.ndarray]:
        """Which samples were trained on, and which were anchors then: two masks (samples,)."""
        return self.history.recognise(self._cleaned(measurements))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Writes a safetensors file; an existing one is replaced only with `force`."""
        write_tree(path, {field.name: getattr(self, field.name) for field in fields(self)}, force=force)

    def __repr__(self) -> str:
        samples, anchors = len(self.history.samples), len(self.history.anchors)
        return f"<Model {self.method}: {samples} samples, {anchors} anchors, positions in {self.unit}>"

    @property
    def _runner(self) -> Locator:
        is_ours = type(self.locator).__module__.startswith("channelchart.")
        return self.locator if is_ours else OwnLocator(self.locator)

    @property
    def _shown_site(self) -> Site:
        """A user's own locator gets the CSI and the coordinates as they are."""
        return self.site if self._runner is self.locator else replace(self.site, level=1.0, origin_m=np.zeros(3))

    def _cleaned(self, given: MeasurementsLike) -> Measurements:
        measurements = as_measurements(given)
        self.site.check_hardware(measurements)
        return without(measurements, self.site.left_out)

    def _with_admitted_anchors(self, cleaned: Measurements) -> Measurements:
        admitted, given = self.history.admitted(cleaned), len(cleaned.anchors)
        if len(admitted) < given and self.uses_context:
            _log.warning(
                f"{given - len(admitted)} of the {given} anchors are not used, because the model was fitted on their "
                "samples without them. If they are right, give --all-anchors (all_anchors=True), or fit again."
            )
        return cleaned.unchecked_replace(anchors=admitted)

    def _run(
        self, given: Any, options: LocateOptions, gain_db: float | None, all_anchors: bool
    ) -> tuple[Estimate, np.ndarray]:
        measurements = self._cleaned(given)
        check_device(options.device)
        meter = LevelMeter(measurements.csi)
        measurements, first_levels = measurements.unchecked_replace(csi=meter.csi), meter.some()
        if gain_db is None:
            self.site.check_level(first_levels)
        else:
            _check_gain(gain_db)
        if len(measurements.anchors) and not all_anchors:
            measurements = self._with_admitted_anchors(measurements)
        runner, site = self._runner, self._shown_site
        shown = site.normalised(measurements, gain_db or 0, may_be_lazy=runner is self.locator)
        with reporting_memory():
            positions, radius, unfamiliar = runner.estimate(shown, options)
        levels = meter.all()
        if gain_db is None and len(levels) > len(first_levels):
            self.site.check_level(levels)
        if self.in_metres:
            positions = positions + site.origin_m[: positions.shape[1]]
        return Estimate(positions, radius, unfamiliar), levels


def _check_gain(gain_db: float) -> None:
    if not abs(gain_db) <= MAX_GAIN_DB:
        raise InputError(f"The gain must be within {MAX_GAIN_DB:.0f} dB of 0, not {gain_db}.")


def load_model(
    path: PathLike,
    *,
    code: PathLike | None = None,
    features: Callable[[np.ndarray], Any] | None = None,
    encoder: Callable[..., Any] | None = None,
) -> Model:
    """Loads a model file. Nothing in it is run as code, and nothing that it names is imported.

    Args:
        code: for a model with parts of your own, the .py file or the module that defines them, which is run.
        features, encoder: those parts themselves, as `fit` was given them.
    """
    tree = read_tree(path)
    defined = {} if code is None else defined_in(Code.at(code).module())
    with interpreting(path):
        model = Model(**build(tree))
    for role, given in {"features": features, "encoder": encoder}.items():
        part = getattr(model.locator, role, None)
        if isinstance(part, OwnFeatures | OwnEncoder):
            if (found := defined.get(part.name) if given is None else given) is None:
                raise InputError(
                    f"{path} was fitted with your own {role}, {part.name!r:.80}, whose code a model does not hold. "
                    f"Name the file that defines it with --code FILE.py (code=), or give load_model {role}=."
                )
            part.bind(found)
        elif given is not None:
            raise InputError(f"{path} was not fitted with {role} of your own. Leave {role} out.")
    return model

"""The trained part of an `auto` model: positions, with a radius and a flag."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from channelchart.measurements import NO_ANCHORS, Measurements
from channelchart.methods.auto.changes import SiteWatch
from channelchart.methods.auto.doubt import Found, doubt_m
from channelchart.methods.auto.observing import Observer
from channelchart.methods.auto.radius import ErrorRadius, Familiarity
from channelchart.methods.auto.weighted import WeightedEvidence
from channelchart.methods.auto.wrong_anchors import contradicted
from channelchart.methods.recipe import Estimate, LocateOptions
from channelchart.positioning.belief import Belief
from channelchart.positioning.drift.baseline import Baseline
from channelchart.positioning.likelihood import Likelihood, combine, log_likelihood_at, renumbered
from channelchart.positioning.observed import levels_db, observations
from channelchart.positioning.solver import Solution, Tracks
from channelchart.positioning.solver.fixed_lag import smoothed
from channelchart.positioning.solver.memory import Memory
from channelchart.positioning.solver.tracks import glance_at
from channelchart.storage import storable
from channelchart.support.threads import own_threads

_LEVELS_READ = 2000  # Several times as many as a `SiteWatch` checks, since some may have no signal.


@dataclass(frozen=True)
class _Overview:
    """Reads what is needed of a file of so many `samples` besides its evidence. Most levels are left NaN."""

    samples: int

    def observe(self, measurements: Measurements) -> np.ndarray:
        read = slice(0, None, 1 + self.samples // _LEVELS_READ)
        level_db = np.full(len(measurements), np.nan, np.float32)
        level_db[read] = levels_db(measurements.csi[read], (1, 2, 3))[:, 0]
        return observations(glance=glance_at(measurements.csi), level_db=level_db)


@storable("auto-locator")
@dataclass(frozen=True, eq=False)
class AutoLocator(WeightedEvidence):
    """Solves, and says how far to trust the result.

    Attributes:
        radius: None where lengths are not metres.
        frame: (3, 2), or None where the solver works in the site's own frame. Positions are [x, y, 1] @ frame, and
            the anchors of a located file, which are in the site's frame, are then of no use.
        watch: what tells that the site has changed.
        baseline: what an update compares new CSI with.
    """

    radius: ErrorRadius | None = None
    familiarity: Familiarity = field(default_factory=Familiarity)
    frame: np.ndarray | None = None
    watch: SiteWatch | None = None
    baseline: Baseline | None = None

    @own_threads()
    def estimate(self, measurements: Measurements, options: LocateOptions) -> Estimate:
        overview, *observed = Observer([_Overview(len(measurements)), *self.evidence])(measurements)
        tracks, causal = Tracks.of(measurements, overview["glance"]), options.causal
        likelihoods = self.likelihoods(observed)
        is_wrong = self._wrong_anchors(likelihoods, tracks)
        wrong = tracks.anchors.index[is_wrong]
        tracks = replace(tracks, anchors=tracks.anchors.chosen(~is_wrong) if self.frame is None else NO_ANCHORS)
        (positions, radius_m, is_flagged), solution = self._located(likelihoods, tracks, causal=causal)
        assert is_flagged is not None
        is_flagged[wrong] = True
        if radius_m is None or self.watch is None:
            return Estimate(positions, radius_m, is_flagged)
        found = Found(measurements, tracks, observed, overview["level_db"], solution.belief.positions, radius_m)
        moves_m = doubt_m(self, self.watch, found, options)
        return Estimate(positions, radius_m + moves_m, is_flagged | (moves_m > self.watch.telling * radius_m))

    @own_threads()
    def follow(
        self, new: Measurements, tracks: Tracks, memory: Memory, is_suspect: np.ndarray, lag: int
    ) -> tuple[Estimate, np.ndarray]:
        """Causal estimates for a `Tracker`, and the times of the samples that they are for.

        The `tracks` and the mask `is_suspect` are of the samples that the `memory` recalls, and then the `new` ones.
        """
        recalled, times_s = len(memory.past), tracks.timestamps_s
        tracks = replace(tracks, timestamps_s=np.concatenate([memory.recall("time_s"), new.timestamps_s]))
        # A pause hands its time to the step after it, which may come with a later update.
        is_paused = self.pauses and tracks.is_repeat.any()
        memory.keep("time_s", tracks.timestamps_s - tracks.repeating_s() if is_paused else times_s)
        rows = np.maximum(np.arange(len(tracks)) - recalled, 0)
        likelihoods = [renumbered(likelihood, rows) for likelihood in self.likelihoods(self.observe(new))]
        estimate, solution = self._located(likelihoods, tracks, causal=True, memory=memory)
        estimate = estimate._replace(unfamiliar=estimate.unfamiliar | is_suspect)
        if lag and self.motion and (steps := solution.steps()) is not None:
            estimate, times_s = self._lagged(estimate, times_s, steps, memory, lag)
        parts = (None if part is None else part[recalled:] for part in estimate)
        return Estimate(*parts), times_s[recalled:]  # type: ignore[arg-type]

    def _located(
        self, likelihoods: Sequence[Likelihood], tracks: Tracks, *, causal: bool, memory: Memory | None = None
    ) -> tuple[Estimate, Solution]:
        solution = self.solve(likelihoods, tracks, tracks.anchors, causal=causal, prune=True, memory=memory)
        belief, familiarity = solution.belief, self.familiarity
        fits = log_likelihood_at(combine(likelihoods, familiarity.weights or self.weights), belief)
        if memory:
            is_astray = memory.recent("fits", fits, familiarity.stretch).mean(1) < familiarity.least_stretch_fit
        else:
            is_astray = familiarity.is_astray(fits, tracks, causal=causal)
        is_flagged = is_astray | (fits < familiarity.least_fit) | (causal & tracks.is_repeat)

        shown = self._shown(belief)
        positions, radius_m = shown.positions, None
        if self.heights:
            heights_m = self.solve_heights(likelihoods, tracks, belief, tracks.anchors, causal=causal, memory=memory)
            positions = np.c_[positions, heights_m]
        if self.radius:
            radius_m = self.radius(shown, tracks, is_astray, causal=causal) + self._unseen_walk_m(tracks)
        return Estimate(positions, radius_m, is_flagged), solution

    def _lagged(
        self, estimate: Estimate, times_s: np.ndarray, steps: np.ndarray, memory: Memory, lag: int
    ) -> tuple[Estimate, np.ndarray]:
        """In place of each sample's estimate, that of the sample `lag` before it, or of its track's first."""
        radius_m = np.zeros(len(times_s)) if estimate.radius_m is None else estimate.radius_m
        named = {name: steps[name] for name in steps.dtype.names or ()} | estimate._asdict() | {"radius_m": radius_m}
        recent = memory.recent("steps", observations(time_s=times_s, **named), lag + 1)
        lags = np.isfinite(recent["time_s"][:, 1:]).sum(1)
        then, after = recent[np.arange(len(lags)), lags], self._shown(smoothed(recent, lags))
        positions = np.c_[after.positions, then["positions"][:, 2:]]
        if self.radius is None:
            return Estimate(positions, None, then["unfamiliar"]), then["time_s"]
        # The radius shrinks as a track's does, unless the sample is suspect.
        before = self._shown(Belief(then["mean"][:, :2], then["covariance"][:, :2, :2]))
        shares = np.where(then["unfamiliar"], 1, self.radius.of_causal(after) / self.radius.of_causal(before))
        return Estimate(positions, shares * then["radius_m"], then["unfamiliar"]), then["time_s"]

    def _shown(self, belief: Belief) -> Belief:
        return belief if self.frame is None else belief.mapped(self.frame)

    def _unseen_walk_m(self, tracks: Tracks) -> np.ndarray:
        """How far (samples,) a user who is held still may have gone, if their repeated report is only stale."""
        if not (self.pauses and self.motion and tracks.is_repeat.any()):
            return np.zeros(len(tracks))
        return np.minimum(self.motion.speed_mps * tracks.repeating_s(), self.grid.cell_m * max(self.grid.shape))

    def _wrong_anchors(self, likelihoods: Sequence[Likelihood], tracks: Tracks) -> np.ndarray:
        """Which of a located file's anchors (a mask) are contradicted by their own sample."""
        rows = tracks.anchors.index
        if self.frame is not None or self.radius is None or not len(rows):
            return np.zeros(len(rows), bool)
        own = [renumbered(likelihood, rows) for likelihood in likelihoods]
        found = replace(self, motion=None, rounds=2).solve(own, tracks.rows(rows)).belief
        return contradicted(tracks, found.positions, self.radius.of_lone(found))

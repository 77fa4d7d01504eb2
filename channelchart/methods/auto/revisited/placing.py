"""Puts the network's places where the arrays, the anchors and the floor plan suggest, to within a few steps."""

from dataclasses import replace

import numpy as np

from channelchart.measurements import Anchors
from channelchart.methods.auto.network import Network
from channelchart.methods.auto.study import Study
from channelchart.positioning import Grid
from channelchart.positioning.calibration.array_model import ArrayModel
from channelchart.positioning.calibration.deployment import Deployment
from channelchart.positioning.evidence.floor_plan import Walls
from channelchart.positioning.pose_graph.layout import Layouts, StepPrior
from channelchart.positioning.pose_graph.mapped_field import lay_out_on_maps
from channelchart.support.seeds import stream

_CELLS = 5000
_MEMBERS = 4  # The samples that speak for a place.
_WEIGHT = 0.5  # Neighbouring places share their reflections.
_DOUBT = (0.1, 0.9)  # The least and the greatest chance of a line of sight that a level can give.
_LEVELS_FOLLOW = 0.4  # The correlation of a link's level with its closeness.
_SPREAD = 0.05  # Of a cosine: how well a bearing from one sample holds for its whole place.


def placed(
    study: Study,
    network: Network,
    deployment: Deployment,
    anchors: Anchors,
    walls: Walls | None,
    guess: np.ndarray | None = None,
) -> Layouts:
    """With no arrays, anchors or walls, the layouts lie anywhere. A `guess` (samples, 2) joins the search."""
    places = network.places
    landmarks_m = np.r_[deployment.centres_m[:, :2], anchors.positions_m[:, :2]]
    step = network.step_prior(study.measurements.max_speed_mps, landmarks_m)
    middle_m = (landmarks_m.min(0) + landmarks_m.max(0)) / 2 if len(landmarks_m) else np.zeros(2)
    region_m = np.r_[landmarks_m, middle_m + 1.1 * network.reach * step.metres * np.array([[-1], [1]])]
    if walls:
        region_m = region_m.clip(*walls.corners_m)
    grid = Grid.around(region_m, 0.05, _CELLS)

    logs = np.zeros((len(places), len(grid.points)), np.float32)
    if deployment.arrays:
        links = study.links_of(deployment)
        usual_m = stream(0, "places").permutation(Grid.around(landmarks_m, 0.15, 1000).points)
        own = links[places.members(_MEMBERS).ravel()]
        for array, link in deployment.with_walls(links, usual_m).each(own):
            level = (link["level_db"] - np.nanmean(links["level_db"])) / (np.nanstd(links["level_db"]) + 1e-9)
            both = _by_bearing(array, link, grid, walls) + _by_level(array, level, grid, usual_m)
            logs += _WEIGHT * both.reshape(len(places), _MEMBERS, -1).mean(1)
    if walls:
        logs += _WEIGHT * grid.evaluate(walls.likelihood(np.zeros(0)), np.zeros(1, int))
    _add_anchors(logs, network, anchors, grid, step)
    guesses = np.zeros((0, len(places), 2)) if guess is None else guess[places.rows][None]
    return lay_out_on_maps(places, logs, grid, step, guesses, stream(study.seed, "layout"))


def _by_bearing(array: ArrayModel, link: np.ndarray, grid: Grid, walls: Walls | None) -> np.ndarray:
    """log (c e p_AoA / b + 1 - c) / (π e + 1 - π) (links, cells), where c is the chance of a line of sight by the
    level, π its mean, and e the factor by which the plan raises its odds. So a loud link also favours the cells
    that are in sight."""
    array = replace(array, aoa=array.aoa.with_spread(_SPREAD, growth=0.25))
    chance = np.interp(array.los_prior(link), [0, 1], _DOUBT).astype(np.float32)[:, None]
    ratio = (
        array.direct_density(link, grid.points[None], np.full((1, 1), grid.blur_m)) / array.background(link)[:, None]
    )
    factor = np.ones(1, np.float32)
    if walls:
        log_odds = walls.sight_log_odds(array.pose.centre_m, grid.points).astype(np.float32)
        factor = np.exp(grid.smoothed(log_odds, 1))
    logs = np.log((chance * factor * ratio + 1 - chance) / (chance.mean() * factor + 1 - chance.mean()))
    return np.where(np.isfinite(link["level_db"])[:, None], logs, 0)


def _by_level(array: ArrayModel, level: np.ndarray, grid: Grid, usual_m: np.ndarray) -> np.ndarray:
    """Student's t (links, cells) between the standardised `level` and log closeness. Walls leave no better law."""

    def closeness(points: np.ndarray) -> np.ndarray:
        return -np.log(np.hypot(array.pose.view(points)[1], 0.1 * np.linalg.norm(usual_m.std(0))))

    usual = closeness(usual_m)
    expected = (_LEVELS_FOLLOW * (closeness(grid.points) - usual.mean()) / usual.std()).astype(np.float32)
    return np.nan_to_num(-2.5 * np.log1p((level[:, None] - expected) ** 2 / (4 * (1 - _LEVELS_FOLLOW**2))))


def _add_anchors(logs: np.ndarray, network: Network, anchors: Anchors, grid: Grid, step: StepPrior) -> None:
    """Each place gets Student's t round the anchor that is nearest to it, if it is that anchor's place."""
    steps = network.places.steps[:, anchors.index]
    nearest, gaps = steps.argmin(0), steps.min(0, initial=np.inf)
    order = np.argsort(gaps)[: np.isfinite(gaps).sum()]
    for slot in order[np.unique(nearest[order], return_index=True)[1]]:
        variance = (gaps[slot] * step.metres) ** 2 + grid.cell_m**2 + anchors.error_m[slot] ** 2
        squares = ((grid.points - anchors.positions_m[slot, :2]) ** 2).sum(1)
        logs[nearest[slot]] -= 3 * np.log1p(squares / (4 * variance))

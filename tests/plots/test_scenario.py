import numpy as np
import pytest
import shapely
from matplotlib.backends.backend_agg import FigureCanvasAgg

from channelchart.plots.floor_plan import draw_floor_plan
from channelchart.plots.scenario import plot_scenario
from channelchart.plots.style import new_figure
from channelchart.scenario import load_scenario, place_users


@pytest.mark.parametrize("name", ["quadriga-los", "four-cells", "ceiling"])
def test_every_user_and_antenna_and_the_legend_are_in_view(name):
    scenario, figure = load_scenario(name), plot_scenario(name)
    figure.draw_without_rendering()
    points = np.vstack([place_users(scenario).positions_m, *scenario.antenna_positions_m])[:, :2]
    low, high = figure.axes[0].viewLim.get_points()
    assert ((low <= points) & (points <= high)).all()
    assert figure.bbox.count_contains(figure.axes[0].get_legend().get_window_extent().corners()) == 4


def test_the_legend_counts_what_is_drawn_and_a_name_stays_text():
    figure = plot_scenario("vanilla-los", overrides={"name": r"$\nonsense$"})
    figure.draw_without_rendering()
    labels = [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    assert labels == ["1,814 static users", "1 track, 234 samples", "1 array of 32 antennas"]


def test_the_title_names_the_seed_and_users_of_a_scene_are_not_guessed():
    assert plot_scenario("vanilla-los", 3).axes[0].get_title() == "vanilla-los, seed 3"
    assert plot_scenario("munich").axes[0].get_legend_handles_labels()[1] == ["3 arrays of 8 antennas"]


def test_walls_are_drawn_by_material():
    axes = plot_scenario("office", overrides={"users.count": 80}).axes[0]
    counts = {walls.get_label(): len(walls.get_paths()) for walls in axes.collections}
    assert [counts[name] for name in ("brick", "concrete", "glass", "plasterboard")] == [2, 12, 3, 14]


def test_a_floor_plan_leaves_its_holes_open():
    figure, ((axes,),) = new_figure()
    # The hole runs the same way round as the outline, which GeoJSON files often do.
    draw_floor_plan(axes, shapely.Polygon(shapely.box(0, 0, 9, 9).exterior, [shapely.box(3, 3, 6, 6).exterior]))
    axes.set(xlim=(0, 9), ylim=(0, 9))
    (canvas := FigureCanvasAgg(figure)).draw()
    x, y = axes.transData.transform([[1.5, 4.5], [4.5, 4.5]]).astype(int).T
    assert np.asarray(canvas.buffer_rgba())[-y, x, 0].tolist() == [245, 255]

"""The `[channel.sionna]` table."""

from pydantic import Field

from channelchart.scenario.quantities import Whole
from channelchart.support.settings import Settings


def is_scene_file(scene: object) -> bool:
    """As opposed to the name of one of Sionna's own scenes."""
    return str(scene).lower().endswith(".xml")


class RayTracing(Settings):
    """What Sionna RT traces, and how thoroughly.

    Attributes:
        scene: one of Sionna's own scenes, such as "munich", or a Mitsuba file that ends in .xml. Left out, the
            scenario's floor plan is traced.
        depth: the most reflections, transmissions and diffractions along one path.
        rays: sent from each array to discover the paths. Left out, their number follows the size of the site.
        transmission: whether paths go through walls.
        diffraction: whether paths bend round corners and over roofs, once each.
        clearance_m: how far users keep from the scene's walls, where no floor plan is given.
    """

    scene: str | None = Field(default=None, min_length=1)
    depth: Whole = Field(default=4, ge=0, le=10)
    rays: Whole | None = Field(default=None, ge=100, le=1_000_000)
    transmission: bool = True
    diffraction: bool = True
    clearance_m: float = Field(default=0.2, ge=0.01, le=100)

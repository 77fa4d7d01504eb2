"""The offices, warehouses and city centres of ``walls_sites.py``. Units are m, s, Hz, degrees."""

from dataclasses import dataclass
from itertools import pairwise

import shapely
from shapely import box

DOOR_WIDTH = 1.0


@dataclass(frozen=True)
class Radio:
    """What the sites of one kind share. ``cell`` is the grid on which users find their way."""

    carrier: float
    subcarriers: int
    spacing: float
    panel: tuple[int, int]
    user_height: float
    speed: float
    interval: float
    cell: float
    rays: int
    refraction: bool = True
    diffraction: bool = False


OFFICE = Radio(5.21e9, 32, 2.5e6, (1, 4), 1.2, 1.0, 0.2, 0.1, 6_000)
WAREHOUSE = Radio(3.75e9, 32, 3.125e6, (2, 2), 1.0, 1.0, 0.2, 0.15, 6_000, diffraction=True)
CITY = Radio(3.5e9, 24, 1e7 / 24, (1, 8), 1.5, 6.0, 0.33, 1.0, 60_000, refraction=False, diffraction=True)


@dataclass(frozen=True)
class Building:
    """``walls`` holds an ITU material, a thickness, a height and the lines, for each kind."""

    outline: shapely.Polygon
    height: float
    ceiling: str
    walls: list[tuple[str, float, float, shapely.Geometry]]

    @property
    def floor_plan(self) -> shapely.Geometry:
        lines = shapely.union_all([lines for *_, lines in self.walls])
        pieces = shapely.get_parts(self.outline - lines.buffer(0.06, quad_segs=1))
        return max(pieces, key=lambda piece: piece.area)


@dataclass(frozen=True)
class City:
    """A square of 300 m in one of Sionna's scenes."""

    scene: str
    centre: tuple[int, int]


@dataclass(frozen=True)
class Site:
    """``arrays`` holds x, y, z and the azimuth that each array faces."""

    radio: Radio
    place: Building | City
    arrays: list[tuple[float, float, float, float]]


def row(xs: list[float], y0: float, y1: float) -> list[shapely.Polygon]:
    return [box(x0, y0, x1, y1) for x0, x1 in pairwise(xs)]


def office(
    outline: shapely.Polygon,
    rooms: list[shapely.Polygon],
    doors: list[tuple[float, float]],
    material: str,
    thickness: float,
) -> Building:
    openings = shapely.MultiPoint(doors).buffer(DOOR_WIDTH / 2, cap_style="square")
    inner = shapely.union_all(shapely.boundary(rooms)) - outline.boundary - openings
    walls = [("concrete", 0.25, 3.0, outline.boundary), (material, thickness, 3.0, inner)]
    return Building(outline, 3.0, "concrete", walls)


def warehouse(outline: shapely.Polygon, racks: list[shapely.Polygon], rack_height: float, shell: str) -> Building:
    lines = shapely.union_all(shapely.boundary(racks))
    walls = [(shell, 0.2, 6.0, outline.boundary), ("metal", 0.01, rack_height, lines)]
    return Building(outline, 6.0, shell, walls)


SITES = {
    # One corridor, off centre, with nine rooms.
    "office1": Site(
        OFFICE,
        office(
            box(0, 0, 29, 13),
            row([0, 5, 11.5, 16, 23, 29], 0, 4.6) + row([0, 8, 14, 21.5, 29], 6.8, 13),
            [
                (3.6, 4.6),
                (6.5, 4.6),
                (14.5, 4.6),
                (20, 4.6),
                (24.5, 4.6),
                (2, 6.8),
                (12, 6.8),
                (17.5, 6.8),
                (26.5, 6.8),
            ],
            "concrete",
            0.12,
        ),
        [(0.3, 5.4, 2.5, 5), (28.7, 6, 2.3, 180), (10.2, 12.7, 2.4, -90), (21, 0.3, 2.4, 105)],
    ),
    # An L-shaped building, whose corridor turns the corner.
    "office2": Site(
        OFFICE,
        office(
            box(0, 0, 24, 12) | box(0, 0, 12, 21),
            row([0, 7, 13, 18, 24], 0, 5)
            + row([12, 18.5, 24], 7, 12)
            + [box(0, 5, 5, 13), box(0, 13, 5, 21), box(7, 7, 12, 14), box(7, 14, 12, 21)],
            [(6, 5), (10, 5), (16.5, 5), (21, 5), (14, 7), (22.5, 7), (5, 9), (5, 18.5), (7, 12), (7, 16)],
            "brick",
            0.24,
        ),
        [(23.7, 6, 2.4, 180), (6, 20.7, 2.4, -90), (5.3, 5.3, 2.6, 45), (15.5, 0.3, 2.2, 90)],
    ),
    # A corridor round a closed core, with rooms on two sides and an open space at one end.
    "office3": Site(
        OFFICE,
        office(
            box(0, 0, 23, 18),
            row([0, 5.5, 11, 16], 0, 4.5) + row([0, 7, 12, 17.5, 23], 13, 18) + [box(2.2, 6.7, 14, 10.8)],
            [(4, 4.5), (7, 4.5), (13.5, 4.5), (2.5, 13), (10.5, 13), (13.5, 13), (21, 13)],
            "concrete",
            0.16,
        ),
        [(0.3, 5.6, 2.4, 0), (22.7, 11.8, 2.4, 190), (20, 0.3, 2.7, 110), (4.5, 17.7, 2.4, -80)],
    ),
    # Two blocks of racks, across the hall.
    "warehouse1": Site(
        WAREHOUSE,
        warehouse(
            box(0, 0, 28, 22),
            [box(x, 3, x + 1.3, 9.5) for x in (4, 8.5, 13, 17.5, 22)]
            + [box(x, 12.5, x + 1.3, 18.5) for x in (5, 10.5, 16, 21.5)],
            4.5,
            "concrete",
        ),
        [(0.4, 11.3, 3, 0), (27.6, 2, 3.2, 160), (14, 21.6, 3, -90), (7, 0.4, 2.8, 80)],
    ),
    # Long racks and a loading bay, in a metal shell.
    "warehouse2": Site(
        WAREHOUSE,
        warehouse(
            box(0, 0, 34, 18),
            [box(3, y, 12, y + 1.2) for y in (3, 6.8, 10.6, 14.2)]
            + [box(14.5, y, 25, y + 1.2) for y in (3, 6.8, 10.6, 14.2)]
            + [box(29, 11, 31.5, 14)],
            5.0,
            "metal",
        ),
        [(0.4, 9.3, 3.5, 0), (33.6, 5.3, 3.5, 180), (13.2, 17.6, 3.5, -90), (27, 0.4, 3, 120)],
    ),
    # Racks both ways, and two containers.
    "warehouse3": Site(
        WAREHOUSE,
        warehouse(
            box(0, 0, 26, 24),
            [box(3, y, 12.5, y + 1.5) for y in (3.5, 8, 12.5)]
            + [box(x, 9.5, x + 1.4, 20.5) for x in (16, 20.8)]
            + [box(3.5, 17.5, 10, 20), box(16.5, 3, 22.5, 5.5)],
            4.0,
            "brick",
        ),
        [(0.5, 0.5, 3, 45), (25.6, 7.4, 3, 180), (14.2, 23.6, 2.6, -90), (0.4, 15.6, 3.3, 0)],
    ),
    "city1": Site(
        CITY,
        City("munich", (-310, -40)),
        [(-262, -151, 30, 117), (-178, -11, 29, 177), (-397, 44, 26, 309)],
    ),
    "city2": Site(
        CITY,
        City("florence", (-20, -120)),
        [(-102, -211, 30, 42), (109, -117, 25, 197), (-74, -7, 26, 279)],
    ),
    "city3": Site(
        CITY,
        City("munich", (310, 10)),
        [(190, 12, 29, 10), (328, -131, 26, 97), (398, 103, 26, 206)],
    ),
}

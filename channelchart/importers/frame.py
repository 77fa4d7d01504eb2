"""The one frame in metres that all coordinates of a dataset share, and the projection of degrees into it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from channelchart.support.errors import InputError

CRS_ATTRIBUTE = "crs"
DEGREE_ORDERS = ("lat,lon", "lon,lat")

_WGS84 = "EPSG:4326"
_MAX_SITE_RADIUS_M = 100e3
_MAX_SCALE_ERROR = 0.01


@dataclass(frozen=True)
class Coordinates:
    """Points as a file gives them.

    Attributes:
        name: such as "anchors in a.csv", for messages.
        values: (..., 2 or 3), NaN where unknown. A height is always in metres.
        degrees: one of `DEGREE_ORDERS`, or None for metres.
    """

    name: str
    values: np.ndarray
    degrees: str | None = None

    def horizontal(self) -> np.ndarray:
        """The known points (k, 2), east before north."""
        points = self.values.reshape(-1, self.values.shape[-1])[:, :2]
        points = points[np.isfinite(points).all(axis=1)]
        return points[:, ::-1] if self.degrees == "lat,lon" else points

    def middle(self) -> np.ndarray:
        """One of the points (2,), east before north. Unlike a mean, it survives strays and the 180th meridian."""
        points = self.horizontal()
        return points[np.argsort(points[:, 1])[len(points) // 2]]


def degree_order(unit: str | None) -> str | None:
    """The position unit if it stands for degrees, and otherwise None."""
    return unit if unit in DEGREE_ORDERS else None


class Frame:
    """The frame of some coordinates: the map projection `crs`, or else the UTM zone of those in degrees.

    The first of the coordinates says where the site is. With no projection and no degrees, `crs` stays None and
    metres pass unchanged.
    """

    def __init__(self, coordinates: Sequence[Coordinates], crs: str | None) -> None:
        known = [given for given in coordinates if len(given.horizontal())]
        in_degrees = [given for given in known if given.degrees]
        in_metres = [given for given in known if not given.degrees]
        for given in in_degrees:
            _check_range(given)
        if crs is None and in_degrees:
            crs = _utm_zone(*in_degrees[0].middle())
            if in_metres:
                raise _unrelated(in_degrees[0], in_metres[0], crs)
        self.crs = crs
        self.notes: list[str] = []
        self._projection = None if crs is None else _Projection(crs)
        if self._projection is not None and known:
            self._site_name, self._centre_m = known[0].name, known[0].middle()
            if known[0].degrees:
                self._centre_m = self._projection.metres(self._centre_m)
            self.notes.append(self._projection.describe_site(self._site_name, self._centre_m))

    def metres(self, given: Coordinates) -> np.ndarray:
        """`given.values` with x and y in this frame. Refuses points that cannot belong to the site."""
        if self._projection is None or not len(points := given.horizontal()):
            return given.values
        if given.degrees:
            _check_range(given)
        projected = self._projection.metres(points) if given.degrees else points
        gaps_m = np.linalg.norm(projected - self._centre_m, axis=1)
        if not (is_near := gaps_m <= _MAX_SITE_RADIUS_M).all():
            raise self._too_far(given, points[is_near.argmin()])
        values = np.array(given.values, float)
        is_known = np.isfinite(values[..., :2]).all(axis=-1)
        values[is_known, :2] = projected
        values[~is_known] = np.nan
        return values

    def _too_far(self, given: Coordinates, point: np.ndarray) -> InputError:
        if given.degrees:
            place = f"latitude {point[1]:.6g}, longitude {point[0]:.6g}"
            remedy = "Check for swapped latitude and longitude, lost signs, and rows without a fix."
        else:
            place = f"x {point[0]:.7g}, y {point[1]:.7g}"
            remedy = f"Give x and y in {self.crs}, or give latitude and longitude."
        return InputError(
            f"The {given.name} include {place}, over {_MAX_SITE_RADIUS_M / 1e3:.0f} km from the middle of the "
            f"{self._site_name}. {remedy}"
        )


class _Projection:
    """pyproj, which loads only when there is something to project. Points are (..., 2), east before north."""

    def __init__(self, crs: str) -> None:
        import pyproj

        self._text = crs
        try:
            self._crs = pyproj.CRS(crs)
            # Without always_xy, the order of the axes would be each system's own.
            self._transformer = pyproj.Transformer.from_crs(_WGS84, self._crs, always_xy=True)
            self._factors = pyproj.Proj(self._crs).get_factors
        except pyproj.exceptions.ProjError:
            raise InputError(f"The crs {crs!r:.80} is not a known projection. Give one such as EPSG:32632.") from None
        if not self._crs.is_projected or self._crs.axis_info[0].unit_conversion_factor != 1:
            raise InputError(
                f"The crs {crs!r:.80} is not a map projection in metres. Give one such as EPSG:32632. "
                "Latitude and longitude need none."
            )

    def metres(self, degrees: np.ndarray) -> np.ndarray:
        """Infinite where the projection does not reach."""
        return np.stack(self._transformer.transform(*degrees.T), axis=-1)

    def describe_site(self, name: str, centre_m: np.ndarray) -> str:
        """Says what x and y are. Refuses a site where the map's metres are not those on the ground."""
        longitude, latitude = self._transformer.transform(centre_m[0], centre_m[1], direction="INVERSE")
        factors = self._factors(longitude, latitude)
        scales = np.array([factors.meridional_scale, factors.parallel_scale])
        if not (np.abs(scales - 1) <= _MAX_SCALE_ERROR).all():
            raise InputError(
                f"{self._text} distorts lengths by over {_MAX_SCALE_ERROR:.0%} where the {name} are. Check for "
                "swapped latitude and longitude, or import with a --crs that suits the site, such as its UTM zone."
            )
        title = "" if self._crs.name in ("unknown", self._text) else f" ({self._crs.name})"
        return (
            f"x and y are easting and northing in {self._text}{title}; "
            f"the site is at latitude {latitude:.3f}, longitude {longitude:.3f}"
        )


def _utm_zone(longitude: float, latitude: float) -> str:
    """EPSG numbers the zones from 32601 in the north and 32701 in the south; 61 is the polar cap."""
    zone = int((longitude + 180) % 360 // 6) + 1 if -80 <= latitude <= 84 else 61
    return f"EPSG:{(32600 if latitude >= 0 else 32700) + zone}"


def _check_range(given: Coordinates) -> None:
    longitude, latitude = given.horizontal().T
    is_wrong = (np.abs(latitude) > 90) | (longitude < -180) | (longitude > 360)
    if is_wrong.any():
        at = is_wrong.argmax()
        may_be_swapped = np.abs(longitude[at]) <= 90 and np.abs(latitude[at]) <= 360
        remedy = "They look swapped: exchange their names." if may_be_swapped else "Give decimal degrees."
        if abs(latitude[at]) > 360:
            remedy += " If the columns hold metres on a map, import them with --position-unit m."
        raise InputError(
            f"The {given.name} include latitude {latitude[at]:.7g}, longitude {longitude[at]:.7g}, but latitudes run "
            f"from -90 to 90 and longitudes from -180 to 360. {remedy}"
        )


def _unrelated(in_degrees: Coordinates, in_metres: Coordinates, zone: str) -> InputError:
    return InputError(
        f"The {in_degrees.name} are latitude and longitude, but the {in_metres.name} are metres, and nothing says "
        "where on Earth those are. Give both in the same way, or name the projection of the metres with "
        f'`channelchart import --crs`: {zone} if they are UTM, or "+proj=aeqd +lat_0=LAT +lon_0=LON" if they run '
        "east and north from a known point."
    )

"""The base stations' arrays: a layout of elements, and a pose."""

from abc import abstractmethod
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from channelchart.measurements.arrays import grid_offsets, rotation, sector_amplitude
from channelchart.scenario.quantities import Degrees, Point3, Positive, Whole
from channelchart.support.settings import Settings

MAX_ANTENNAS = 16_384
# Antennas within this distance of their middle meet the same walls. A wider array is traced from several spots.
SPOT_RADIUS_M = 1.0
AntennaCount = Annotated[Whole, Field(ge=1, le=MAX_ANTENNAS)]


class Array(Settings):
    """An array at `position_m`. With all angles zero it faces +x; azimuth turns it towards +y."""

    position_m: Point3
    azimuth_deg: Degrees = 0.0
    downtilt_deg: Degrees = 0.0
    roll_deg: Degrees = 0.0
    element: Literal["omni", "sector"] = "omni"

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """(rows, columns) of a regular grid, or (antennas,) of a free layout."""

    @abstractmethod
    def local_offsets_m(self, wavelength_m: float) -> np.ndarray:
        """Element coordinates (antennas, 3) in the array's own frame."""

    @property
    def pose(self) -> np.ndarray:
        """The rotation (3, 3) from the array's frame to the world's."""
        return rotation(*np.radians([self.azimuth_deg, -self.downtilt_deg, self.roll_deg]))

    def antenna_positions_m(self, wavelength_m: float) -> np.ndarray:
        """Element coordinates (antennas, 3) in the world."""
        return self.local_offsets_m(wavelength_m) @ self.pose.T + self.position_m

    def amplitude(self, vectors: np.ndarray) -> np.ndarray:
        """One element's field gain (...) towards vectors (..., 3) of the world."""
        if self.element == "omni":
            return np.ones(vectors.shape[:-1], np.float32)
        return sector_amplitude(np.einsum("...i,ij->...j", vectors, self.pose.astype(vectors.dtype)))


class GridArray(Array):
    spacing_wavelengths: Positive = 0.5

    def local_offsets_m(self, wavelength_m: float) -> np.ndarray:
        rows, columns = self.shape
        return grid_offsets(rows, columns, self.spacing_wavelengths * wavelength_m)


class LineArray(GridArray):
    layout: Literal["line"]
    antennas: AntennaCount

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.antennas


class PlanarArray(GridArray):
    layout: Literal["planar"]
    rows: AntennaCount
    columns: AntennaCount

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns


class FreeArray(Array):
    layout: Literal["free"]
    offsets_m: list[Point3] = Field(min_length=1, max_length=MAX_ANTENNAS)

    @property
    def shape(self) -> tuple[int]:
        return (len(self.offsets_m),)

    def local_offsets_m(self, wavelength_m: float) -> np.ndarray:
        return np.array(self.offsets_m)


AnyArray = Annotated[LineArray | PlanarArray | FreeArray, Field(discriminator="layout")]


def spots(antennas_m: np.ndarray) -> list[np.ndarray]:
    """The indices of antennas (antennas, 3), in groups that are close together."""
    offsets_m = antennas_m - antennas_m.mean(axis=0)
    if np.linalg.norm(offsets_m, axis=1).max() <= SPOT_RADIUS_M:
        return [np.arange(len(antennas_m))]
    _, cubes = np.unique(np.round(offsets_m / SPOT_RADIUS_M), axis=0, return_inverse=True)
    return [np.flatnonzero(cubes == cube) for cube in range(cubes.max() + 1)]

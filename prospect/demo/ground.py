"""The district's rocks, relief and spectra over any patch of it."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from prospect.demo.noise import Patch
from prospect.demo.plan import Fault, Plan

CELL = 30.0  # metres
BANDS = ("blue", "green", "red", "nir", "swir1", "swir2")
# Invented spectra, shaped like those of the rocks that they are named for.
UNITS = {
    "Sandstone": (0.150, 0.205, 0.255, 0.310, 0.390, 0.335),
    "Shale": (0.115, 0.150, 0.182, 0.215, 0.265, 0.228),
    "Limestone": (0.185, 0.240, 0.290, 0.345, 0.410, 0.345),
    "Andesite": (0.100, 0.128, 0.155, 0.200, 0.235, 0.205),
    "Ignimbrite": (0.165, 0.215, 0.272, 0.305, 0.365, 0.318),
    "Granodiorite": (0.175, 0.220, 0.265, 0.300, 0.355, 0.305),
    "Gravel": (0.170, 0.225, 0.275, 0.325, 0.380, 0.328),
}
GRANODIORITE, GRAVEL = 5, 6
BEDS = 5  # the first units repeat in folds
BED_WIDTH = 85
IRON_STAIN = (-0.22, -0.05, 0.18, 0.06, 0.08, 0.08)  # the relative change in each band at full strength
CLAY = (0.08, 0.08, 0.08, 0.08, 0.14, -0.20)
LEAVES = (0.035, 0.070, 0.050, 0.400, 0.200, 0.100)


def _step(values: np.ndarray) -> np.ndarray:
    """Rises smoothly from 0 to 1 as the values do."""
    values = np.clip(values, 0, 1)
    return values * values * (3 - 2 * values)


class Ground:
    def __init__(self, plan: Plan, rows: np.ndarray, cols: np.ndarray) -> None:
        self.plan, self.patch = plan, Patch(rows, cols, plan.seed)

    def _near(self, things: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """The indices of the rows of (row, col, ...) that come within reach of the patch."""
        rows, cols = self.patch.rows, self.patch.cols
        nearest = np.clip(things[:, :2], [rows[0], cols[0]], [rows[-1], cols[-1]])
        return np.flatnonzero(np.abs(things[:, :2] - nearest).max(axis=1) < reach)

    def _faults(self, faults: list[Fault], reach: float) -> Iterator[tuple]:
        """Each nearby fault, its cells, their signed distance from it, and a weight that dies at its tips."""
        table = np.array(faults)
        for index in self._near(table, table[:, 3] + reach):
            fault = faults[index]
            sides = (
                fault.half_length * (abs(part(fault.strike)) + 0.02) + reach for part in (math.cos, math.sin)
            )
            cells, down, across = self.patch.around(fault.row, fault.col, *sides)
            along, away = fault.frame(down, across)
            tips = _step(6 * (1 - np.abs(along) / fault.half_length))
            yield fault, cells, away, tips * _step(1 - np.abs(away) / reach)

    def _discs(self, discs: np.ndarray, radii: float) -> Iterator[tuple]:
        """Each nearby disc, its cells out to so many radii, and their distance from its centre in radii."""
        for disc in discs[self._near(discs, radii * discs[:, 2])].tolist():
            cells, down, across = self.patch.around(disc[0], disc[1], radii * disc[2], radii * disc[2])
            yield disc, cells, np.hypot(down, across) / disc[2]

    @cached_property
    def bedding(self) -> np.ndarray:
        """Height in the folded sequence, in units. It strikes north-west, and major faults offset it."""
        patch = self.patch
        across = np.float32(0.75 * patch.cols - 0.66 * patch.rows[:, None]) + 48 * patch.fractal(
            260, 4, 1, 0.3
        )
        for fault, cells, away, weight in self._faults(self.plan.major, 130):
            across[cells] += fault.throw * np.sign(away) * weight
        return across / BED_WIDTH

    @cached_property
    def stocks(self) -> np.ndarray:
        """Distance from the nearest intrusion's centre in its radii, up to 2."""
        nearest = self.patch.full(2)
        for _, cells, away in self._discs(self.plan.intrusions, 2):
            nearest[cells] = np.minimum(nearest[cells], away)
        return nearest

    @cached_property
    def upland(self) -> np.ndarray:
        """Negative in the gravel basins."""
        regional = self.patch.fractal(170, 5, 2, 0.5) + 1.3
        return regional + _step(2 - self.stocks) * np.maximum(0.6 - regional, 0)

    @cached_property
    def units(self) -> np.ndarray:
        units = (np.floor(self.bedding) % BEDS).astype(np.uint8)
        units[self.upland < 0] = GRAVEL
        units[self.stocks + 0.12 * self.patch.fractal(18, 2, 3) < 0.75] = GRANODIORITE
        return units

    @cached_property
    def valleys(self) -> np.ndarray:
        """Depth in metres of the valleys that follow faults and ring fractures."""
        depth, wander = self.patch.full(), 1.1 * self.patch.fractal(13, 2, 22)
        for faults, deepest, reach in ((self.plan.major, 130, 16), (self.plan.minor, 70, 9)):
            for _, cells, away, weight in self._faults(faults, reach):
                depth[cells] = np.maximum(
                    depth[cells], deepest * weight * np.exp(-np.abs(away + wander[cells]) / reach)
                )
        for disc, cells, away in self._discs(self.plan.intrusions, 2):
            slope = np.maximum(1 - np.abs((away - 1) * disc[2] + 0.7 * wander[cells]) / 11, 0)
            depth[cells] = np.maximum(depth[cells], 100 * slope * slope)
        return depth * (1 + 0.22 * self.patch.smooth(16, 4)) * (0.15 + 0.85 * _step(self.upland + 0.3))

    @cached_property
    def elevation(self) -> np.ndarray:
        patch, rugged = self.patch, _step(self.upland / 1.2 + 0.1)
        ridges, height = patch.full(), patch.full(1)
        for octave in range(4):  # each scale of ridge grows on the flanks of the one before
            crest = 1 - np.minimum(
                np.abs(patch.fractal(70 / 2.1**octave, 5 - octave, 10 + octave, 0.5)) / 2.6, 1
            )
            height = crest * crest * (0.35 + 0.65 * height)
            ridges += 200 * 0.45**octave * height
        cuestas = 14 * np.sin(4 * np.pi * self.bedding) * _step(2 * self.stocks - 2)
        domes = 90 * _step(1.2 - self.stocks)
        regional = 2600 + 160 * patch.smooth(900, 5) + 70 * np.maximum(self.upland, 0.3 * self.upland)
        return regional + (0.06 + rugged) * ridges + rugged * cuestas + domes - self.valleys

    @cached_property
    def alteration(self) -> tuple[np.ndarray, np.ndarray]:
        """Iron stain and clay, from 0 to about 1. The stain reaches further out; gravel hides both."""
        iron, clay = self.patch.full(), self.patch.full()
        for disc, cells, away in self._discs(self.plan.halos, 2):
            clay[cells] += disc[3] * _step(1.15 - away / 1.3)
            iron[cells] += disc[3] * _step(1.1 - away / 1.8) * (0.5 + 0.5 * _step(away))
        exposed = 0.15 + 0.85 * _step(4 * self.upland)
        return self._mottled(iron, 6) * exposed, self._mottled(clay, 7) * exposed

    def _mottled(self, strength: np.ndarray, stream: int) -> np.ndarray:
        texture = self.patch.fractal(14, 3, stream, 0.7)
        return np.tanh(strength * np.maximum(1 + 0.4 * texture, 0)) + 0.04 * texture

    @cached_property
    def _sunlight(self) -> np.ndarray:
        """Light from the north-east, relative to flat ground. The patch's outer cells are inexact."""
        south, east = np.gradient(self.elevation, CELL)
        return 0.45 + 0.55 * np.maximum((1 + 0.6 * (south - east)) / np.sqrt(1 + south**2 + east**2), 0)

    def reflectance(self) -> Iterator[np.ndarray]:
        patch, (iron, clay) = self.patch, self.alteration
        layering = np.sin(14 * np.pi * self.bedding) * (self.units < BEDS)
        light = self._sunlight * (1 + 0.04 * patch.fractal(30, 4, 8, 0.75) + 0.03 * layering)
        green = 0.6 * _step((self.valleys - 120) / 25 + patch.smooth(3, 9) - 0.7 * patch.smooth(90, 20))
        tint = 0.012 * patch.fractal(60, 3, 21, 0.7)
        for band, rocks in enumerate(np.array(list(UNITS.values()), np.float32).T):
            rock = rocks[self.units] * (1 + IRON_STAIN[band] * iron + CLAY[band] * clay + (band - 2.5) * tint)
            grain = 0.001 * patch.white(np.floor(patch.rows), np.floor(patch.cols), 30 + band)
            yield light * (rock + green * (LEAVES[band] - rock)) + grain

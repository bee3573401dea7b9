"""A scene with its masks, and whatever is computed from it, brought onto any grid.

Cells are masked and scored on the scene's own grid and only then resampled, so cloud never bleeds
into a neighbour's spectrum.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from prospect.evidence.imagery.masks import EXCLUDED, OUTSIDE, REASONS, classify
from prospect.evidence.imagery.scene import Scene
from prospect.gis.datasets import reading
from prospect.gis.grid import TILE, Grid, Window
from prospect.gis.polygons import Polygons
from prospect.gis.sheets import place_on, resampled

Derive = Callable[[np.ndarray], np.ndarray]  # from bands to features
_WIDEST_GAP = 16  # rows: one whole scan of Landsat 7


def window_of(grid: Grid, on: Grid) -> Window | None:
    """The cells of `on` that the box around `grid` covers."""
    with np.errstate(invalid="ignore"):
        corners = np.array(on.rowcol(*on.receive(*grid.outline(), grid.crs))).round(3)
    if not np.isfinite(corners).all():  # the grid is too wide for the other's CRS
        return on.whole
    start, stop = np.floor(corners.min(axis=1)).astype(int), np.ceil(corners.max(axis=1)).astype(int)
    return Window(*start.tolist(), *(stop - start).tolist()).overlap(on.whole)


def tile_rows(grid: Grid, window: Window) -> list[list[Window]]:
    """The tiles that meet a window. A worker takes a row at a time, so a striped file is decoded once."""
    tiles = (grid.whole.overlap(tile) for tile in window.snapped(TILE).split(TILE, TILE))
    return [list(row) for _, row in groupby(filter(None, tiles), lambda tile: tile.row)]


@dataclass(frozen=True)
class Ground:
    scene: Scene
    roles: Sequence[str]
    enabled: int  # the bits of the reasons to mask
    vegetation: float
    excluded: Polygons | None
    match: tuple[np.ndarray, np.ndarray] | None = None  # gains and offsets onto the rest of a mosaic

    def own(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Reflectance and mask codes on the scene's own grid."""
        with reading():
            bands, flags = self.scene.reflectance(window, self.roles), self.scene.flags(window)
        if self.excluded is not None:
            flags[self.excluded.burn(window, 0) > 0] |= EXCLUDED
        scene = self.scene
        spectral = () if scene.level == "stretched" else self.roles
        ceilings = scene.ceilings(self.roles)
        codes = classify(bands, spectral, ceilings, flags, self.enabled, self.vegetation, not scene.quality)
        if scene.striped and (outside := codes == OUTSIDE).any():
            codes[outside & self._between_scans(window)] = REASONS.index("fill")
        return bands, codes

    def _between_scans(self, window: Window) -> np.ndarray:
        """A scan gap is a hole in the scene, not its edge, so it must not be cut from the study area."""
        from scipy.ndimage import maximum_filter1d, minimum_filter1d

        taller = Window(window.row - _WIDEST_GAP, window.col, window.height + 2 * _WIDEST_GAP, window.width)
        seen = ~np.isnan(self.scene.reflectance(taller, self.roles[:1])[0])
        closed = minimum_filter1d(maximum_filter1d(seen, _WIDEST_GAP + 1, axis=0), _WIDEST_GAP + 1, axis=0)
        return closed[window.within(taller)]

    def _derived(self, derive: Derive, window: Window) -> tuple[np.ndarray, np.ndarray]:
        bands, codes = self.own(window)
        if self.match is not None:
            bands *= self.match[0].astype(np.float32)[:, None, None]
            bands += self.match[1].astype(np.float32)[:, None, None]
        values = derive(bands)
        np.copyto(values, np.nan, where=codes != 0)
        return values, codes

    def nearest(self, grid: Grid, window: Window) -> np.ndarray:
        """Reflectance of clear cells on another grid, unsmoothed, so that it keeps its variance."""

        def clear(part: Window) -> np.ndarray:
            return self._derived(np.asarray, part)[0]

        return resampled(clear, len(self.roles), self.scene.grid, grid, window, nearest=True)

    def onto(
        self, grid: Grid, window: Window, derive: Derive, count: int, reasons: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """`count` features and the mask codes on any grid. `reasons` lists the codes that can occur."""
        if place := place_on(grid, self.scene.grid):
            shifted = Window(window.row + place.row, window.col + place.col, *window.shape)
            if shifted.overlap(self.scene.grid.whole):
                return self._derived(derive, shifted)
            return np.full((count, *window.shape), np.nan, np.float32), np.full(
                window.shape, OUTSIDE, np.uint8
            )

        def with_shares(part: Window) -> np.ndarray:
            values, codes = self._derived(derive, part)
            shares = (codes == np.array(reasons, np.uint8)[:, None, None]).astype(np.float32)
            np.copyto(shares, np.nan, where=codes == OUTSIDE)
            return np.concatenate([values, shares])

        both = resampled(with_shares, count + len(reasons), self.scene.grid, grid, window, nearest=False)
        values, shares = both[:count], both[count:]
        # A cell takes the commonest reason under it.
        codes, most = np.full(window.shape, OUTSIDE, np.uint8), np.zeros(window.shape, np.float32)
        for reason, share in zip(reasons, shares, strict=True):
            np.copyto(codes, np.uint8(reason), where=share > most)
            np.fmax(most, share, out=most)
        np.copyto(values, np.nan, where=codes != 0)
        return values, codes

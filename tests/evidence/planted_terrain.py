"""Synthetic faults and rings planted in a surface, and how much of them a detector finds.

Positions are (column, row) in cells, with a cell's centre at whole numbers. Heights are multiples
of the surface's own `relief`, so that the same recipe suits a DEM and a band of imagery.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine
from pyproj import CRS
from scipy import ndimage

from prospect.gis.grid import Grid, Window
from prospect.gis.rasters import open_raster

FAULTS = ("scarp", "valley")  # planted in turn, as are the rings
RINGS = ("caldera", "dome", "arc")
SURFACES = {
    "Kalimantan DEM": ("dem_kalimantan/e_kal_crop2.tif", 1),
    "Hamersley DEM": ("hamersley_fe/dtm_rp.tif", 1),
    "Amazon SRTM": ("scene_l5_amazon_landcover/srtm.tif", 1),
    "Sistan SWIR 1": ("scene_sistan_l8_lithology/Sistan_Landsat8.tif", 5),
}


@dataclass(frozen=True)
class ArrayImage:
    values: np.ndarray

    def __call__(self, window):
        out = np.full(window.shape, np.nan, np.float32)
        whole = Window(0, 0, *self.values.shape)
        if part := window.overlap(whole):
            out[part.within(window)] = self.values[part.within(whole)]
        return out


def utm_grid(shape, cell=30):
    return Grid(CRS("EPSG:32719"), Affine(cell, 0, 400_000, 0, -cell, 8_300_000), *shape)


def fractal(shape, seed, exponent=3.0):
    """Gaussian noise whose power falls as frequency ** -exponent: like terrain, but with no structures."""
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    frequency[0, 0] = np.inf
    white = np.fft.rfft2(np.random.default_rng(seed).normal(size=shape))
    surface = np.fft.irfft2(white * frequency ** (-exponent / 2), shape)
    return (100 * surface / surface.std()).astype(np.float32)


def relief(surface):
    """The root-mean-square difference between cells five apart."""
    return float(
        np.sqrt((np.nanvar(surface[5:] - surface[:-5]) + np.nanvar(surface[:, 5:] - surface[:, :-5])) / 2)
    )


def _around(surface, x, y, reach):
    """The cells near a point, and their offsets from it."""
    rows, cols = (
        slice(max(0, int(at - reach)), min(size, int(at + reach)))
        for at, size in zip((y, x), surface.shape, strict=True)
    )
    down, across = np.ogrid[rows, cols]
    return surface[rows, cols], across - x, down - y


def plant_faults(surface, count, seed, height=(1.0, 2.0)):
    """Gently curved scarps and valleys, 80 to 300 cells long, broken by a 10-cell gap every 60 to 100.

    A valley is `height` deep; a scarp lifts one side and drops the other by as much.
    """
    rng, unit, out, faults = np.random.default_rng(seed), relief(surface), surface.copy(), []
    for number in range(count):
        half = rng.uniform(40, min(150, min(surface.shape) / 2.7))
        angle, bend = rng.uniform(0, np.pi), rng.uniform(-0.15, 0.15) / half
        cos, sin = np.cos(angle), np.sin(angle)
        room = 10 + half * (np.abs([cos, sin]) + 0.15)
        x, y = rng.uniform(room, surface.shape[::-1] - room)
        cells, east, south = _around(out, x, y, half + 60)
        along = east * cos + south * sin
        aside = south * cos - east * sin - bend * along**2
        width, period = rng.uniform(1, 2.5), rng.uniform(60, 100)
        gaps = np.clip((abs((along + rng.uniform(0, period)) % period - period / 2) - 5) / 3, 0, 1)
        ends = np.clip((half + 5 - abs(along)) / 10, 0, 1)
        if FAULTS[number % 2] == "scarp":
            # In a gap the scarp is worn down to a ramp. The throw dies away from the fault.
            section = np.tanh(aside / (width + 8 * (1 - gaps))) * np.exp(-((aside / 25) ** 2))
        else:
            section = -np.exp(-0.5 * (aside / width) ** 2) * gaps
        cells += unit * rng.uniform(*height) * section * ends
        along = np.linspace(-half, half, 40)
        aside = bend * along**2
        faults.append(shapely.linestrings(x + along * cos - aside * sin, y + along * sin + aside * cos))
    return out, np.array(faults)


def plant_rings(surface, count, seed, height=(2.0, 4.0)):
    """Calderas, domes and 220° to 300° arcs of ridge, 14 to 80 cells in radius and up to 4% out of round."""
    rng, unit, out, rings = np.random.default_rng(seed), relief(surface), surface.copy(), []
    while len(rings) < count:
        radius = np.exp(rng.uniform(np.log(14), np.log(min(80, min(surface.shape) / 5))))
        x, y = rng.uniform(radius + 10, np.array(surface.shape[::-1]) - radius - 10)
        if any(np.hypot(x - a, y - b) < radius + other + 10 for a, b, other in rings):
            continue
        cells, east, south = _around(out, x, y, 2 * radius + 20)
        angle = np.arctan2(south, east) + rng.uniform(0, 2 * np.pi)
        outside = np.hypot(east, south) - radius * (1 + rng.uniform(0, 0.04) * np.cos(2 * angle))
        width, kind = rng.uniform(1, 2) + radius / 40, RINGS[len(rings) % 3]
        if kind == "caldera":
            section = np.tanh(outside / width) / 2 * np.exp(-((np.maximum(outside, 0) * 2 / radius) ** 2))
        elif kind == "dome":
            section = 1.5 * ndimage.gaussian_filter(
                np.sqrt(np.clip(1 - (1 + outside / radius) ** 2, 0, 1)), 1
            )
        else:
            spare = np.radians(rng.uniform(110, 150)) - abs(angle % (2 * np.pi) - np.pi)
            section = np.exp(-0.5 * (outside / width) ** 2) * np.clip(spare * radius / 6 + 0.5, 0, 1)
        cells += unit * rng.uniform(*height) * section
        rings.append((x, y, radius))
    return out, np.array(rings)


def lines_in_cells(frame, grid):
    def to_cells(x, y):
        rows, cols = grid.rowcol(x, y)
        return cols - 0.5, rows - 0.5

    return shapely.transform(frame.geometry.to_numpy(), to_cells, interleaved=False)


def rings_in_cells(frame, grid):
    rows, cols = grid.rowcol(frame.x, frame.y)
    return np.column_stack([cols - 0.5, rows - 0.5, frame.radius_m / grid.cell_metres])


def _segments(lines):
    points, line = shapely.get_coordinates(lines, return_index=True)
    pairs = np.stack([points[:-1], points[1:]], axis=1)[line[:-1] == line[1:]]
    step = pairs[:, 1] - pairs[:, 0]
    return pairs, np.hypot(*step.T), np.arctan2(step[:, 1], step[:, 0])


def length_found(truth, lines, cells=3, degrees=20):
    """The share of the true length that has a line within `cells` and `degrees` of it."""
    pairs, length, angle = _segments(shapely.segmentize(truth, 2))
    found, _, found_angle = _segments(lines)
    tree = shapely.STRtree(shapely.linestrings(found))
    piece, near = tree.query(shapely.points(pairs.mean(axis=1)), "dwithin", cells)
    parallel = abs(np.cos(angle[piece] - found_angle[near])) > np.cos(np.radians(degrees))
    return length[np.unique(piece[parallel])].sum() / length.sum()


def ring_matches(truth, rings):
    """(true, found) booleans: centre and radius both within 15% of the radius, or 3 cells."""
    allowed = np.maximum(0.15 * truth[:, 2:], 3)
    apart = np.linalg.norm(truth[:, None, :2] - rings[:, :2], axis=2)
    return (apart <= allowed) & (abs(truth[:, 2:] - rings[:, 2]) <= allowed)


def mirrored(surface, height, width):
    """A surface of any size, made by reflection."""
    extra = [(0, max(0, wanted - size)) for wanted, size in zip((height, width), surface.shape, strict=True)]
    return np.pad(surface, extra, "symmetric")[:height, :width]


def real_surface(folder, name):
    """The values and grid of one of the SURFACES."""
    path, band = SURFACES[name]
    raster = open_raster(str(folder / path))
    return raster.read(raster.grid, raster.grid.whole, [band])[0], raster.grid

import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from pyproj import CRS, Geod, Transformer

from prospect.gis.grid import Grid, Window

GRIDS = {
    "utm": (32750, 500_000, 7_500_000, 100),
    "far outside its zone": (32750, 2_000_000, 7_500_000, 100),
    "feet": (2227, 6e6, 2e6, 300),
    "degrees": (4326, 117, -22, 0.001),
    "degrees in the arctic": (4326, -40, 82, 0.002),
    "web mercator in lapland": (3857, 2.8e6, 1.05e7, 300),
    "degrees across the antimeridian": (4326, 179.7, -17, 0.001),
    "utm across the antimeridian": (32760, 790_000, 8_100_000, 100),
    "around the pole": (3031, -30_000, 20_000, 100),
}
GEOD = Geod(ellps="WGS84")


@pytest.fixture(scope="module", params=GRIDS)
def grid(request):
    code, west, north, cell = GRIDS[request.param]
    return Grid(CRS(code), Affine(cell, 0, west, 0, -cell, north), 500, 600)


def lon_lat(grid, x, y):
    return Transformer.from_crs(grid.crs, grid.crs.geodetic_crs, always_xy=True).transform(x, y)


def test_lengths_and_areas_are_true(grid):
    rows, cols = np.random.default_rng(0).integers(0, 500, (2, 40))
    lon, lat = lon_lat(grid, *grid.xy(rows + 0.5, cols + 0.5))
    ours = np.hypot(*np.diff(grid.plane_centres(rows, cols), axis=0).T)
    assert ours == pytest.approx(GEOD.line_lengths(lon, lat), rel=1e-3)
    area = abs(GEOD.polygon_area_perimeter(*lon_lat(grid, *grid.outline()))[0])
    assert shapely.area(grid.flatten([grid.polygon()]))[0] == pytest.approx(area, rel=2e-3)
    assert grid.cell_metres**2 * 500 * 600 == pytest.approx(area, rel=2e-3)


def test_the_plane_leads_back_to_the_same_cells(grid):
    rows, cols = np.array([0, 250, 500]), np.array([0, 599, 300])
    found = grid.rowcol(*grid.from_plane(*grid.to_plane(*grid.xy(rows, cols))))
    assert np.array(found) == pytest.approx(np.array([rows, cols]), abs=1e-3)


@given(st.builds(Window, *[st.integers(-50, 50)] * 2, *[st.integers(1, 60)] * 2), st.integers(3, 70))
def test_a_split_covers_each_cell_once(window, side):
    counts = np.zeros(window.shape)
    for part in window.split(side, side):
        counts[part.within(window)] += 1
    assert (counts == 1).all()
    assert window.snapped(side).overlap(window) == window

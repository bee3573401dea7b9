import numpy as np
import pytest
import shapely
from affine import Affine
from geopandas import GeoSeries
from hypothesis import given
from hypothesis import strategies as st
from pyproj import CRS, Geod
from scipy import ndimage

from prospect.errors import InputError
from prospect.evidence.detection.patches import SIDE
from prospect.evidence.detection.rings import find_rings
from prospect.gis.grid import TILE, Grid
from prospect.workers import Workers
from tests.evidence import planted_terrain as planted


def detect(values, grid=None, workers=1, **options):
    grid = grid or planted.utm_grid(values.shape)
    return find_rings(planted.ArrayImage(values), grid, Workers(workers), **options)


def in_cells(found):
    return planted.rings_in_cells(found, planted.utm_grid((500, 500)))


def with_rim(surface, x, y, radius, share=1.0):
    rows, cols = np.ogrid[: surface.shape[0], : surface.shape[1]]
    place = cols - x + 1j * (rows - y)
    rim = np.exp(-0.5 * ((abs(place) - radius) / (1 + radius / 40)) ** 2) * (
        abs(np.angle(place)) <= share * np.pi
    )
    return surface + 4 * planted.relief(surface) * rim


def test_rings_planted_in_real_terrain_are_found_and_few_invented(real_data):
    surface, grid = planted.real_surface(real_data, "Kalimantan DEM")
    assert len(detect(surface, grid)) <= 3
    hits, extra = [], 0
    for seed in range(500, 504):
        values, truth = planted.plant_rings(surface, 15, seed)
        matches = planted.ring_matches(truth, planted.rings_in_cells(detect(values, grid), grid))
        hits += list(matches.any(axis=1))
        extra += matches.shape[1] - matches.any(axis=1).sum()
    assert np.mean(hits) >= 0.8
    assert extra <= 8


def test_the_dark_round_massif_of_sistan_is_the_only_ring(real_data):
    surface, grid = planted.real_surface(real_data, "Sistan SWIR 1")
    labels, _ = ndimage.label(surface < np.quantile(surface, 0.08))
    massif = ndimage.binary_fill_holes(labels == np.bincount(labels[labels > 0]).argmax())
    ((x, y, radius),) = planted.rings_in_cells(detect(surface, grid), grid)
    rows, cols = np.nonzero(massif)
    assert np.mean(np.hypot(cols - x, rows - y) < radius + 3) > 0.85
    assert massif.sum() > 0.5 * np.pi * radius**2


@given(radius=st.floats(11, 125), shift=st.floats(-4, 4), seed=st.integers(0, 99))
def test_a_rim_is_the_surest_ring_with_its_own_centre_and_radius(radius, shift, seed):
    found = detect(with_rim(planted.fractal((330, 330), seed), 165 + shift, 165 - shift, radius))
    np.testing.assert_allclose(in_cells(found)[0], [165 + shift, 165 - shift, radius], atol=1.2 + radius / 40)
    assert found.arc_support[0] > 0.9
    assert found.geometry[0].is_closed


def test_a_rim_seldom_brings_a_second_ring():
    rims = (with_rim(planted.fractal((330, 330), seed), 165, 165, 11 + 4.5 * seed) for seed in range(25))
    assert sum(len(detect(values)) for values in rims) <= 26


@pytest.mark.parametrize("share", [0.6, 0.8])
def test_arc_support_follows_the_arc(share):
    found = detect(with_rim(planted.fractal((160, 160), 1), 80, 80, 30, share))
    assert list(found.arc_support) == [pytest.approx(share, abs=0.15)]


def test_nested_rings_are_both_kept_and_radii_choose_between_them():
    values = with_rim(with_rim(planted.fractal((260, 260), 2), 130, 130, 20), 130, 130, 70)
    for radii, expected in {None: [600, 2100], (300, 1000): [600], (1500, 9000): [2100]}.items():
        assert sorted(detect(values, radii=radii).radius_m) == pytest.approx(expected, rel=0.05)


def test_a_ring_beyond_the_default_radii_is_found_when_asked_for():
    values = with_rim(planted.fractal((900, 900), 3), 450, 450, 330)
    np.testing.assert_allclose(in_cells(detect(values, radii=(300, 15_000))), [[450, 450, 330]], atol=10)


def test_rings_on_tile_borders_are_found_once_for_any_workers():
    truth = np.array([[TILE - 0.5, 110, 25], [SIDE - 0.5, 120, 70]])
    values = with_rim(with_rim(planted.fractal((240, SIDE + 200), 4), *truth[0]), *truth[1])
    found = detect(values)
    np.testing.assert_allclose(in_cells(found.sort_values("x")), truth, atol=2)
    assert found.equals(detect(values, workers=3))


@pytest.mark.parametrize(
    "grid",
    [
        Grid(CRS("EPSG:4326"), Affine(0.001, 0, 20, 0, -0.001, 62), 200, 400),
        Grid(CRS("EPSG:4326"), Affine(0.001, 0, 179.8, 0, -0.001, -40), 200, 400),
        Grid(CRS("EPSG:32719"), Affine(60, 0, 5e5, 0, -100, 8e6), 200, 400),
        Grid(CRS("ESRI:54008"), Affine(80, 0, 3e6, 0, -80, 5e6), 200, 400),
    ],
    ids=["degrees", "antimeridian", "oblong", "sheared"],
)
def test_rings_are_round_on_the_ground(grid):
    def metres_from_centre(x, y):
        points = shapely.points(np.append(x, grid.centre[0]), np.append(y, grid.centre[1]))
        lon, lat = GeoSeries(points, crs=grid.crs).to_crs("EPSG:4326").get_coordinates().to_numpy().T
        return Geod(ellps="WGS84").inv(lon, lat, np.full_like(lon, lon[-1]), np.full_like(lat, lat[-1]))[2][
            :-1
        ]

    surface = planted.fractal(grid.shape, 5)
    distance = metres_from_centre(*grid.xy(*(np.indices(grid.shape) + 0.5))).reshape(grid.shape)
    found = detect(
        surface + 4 * planted.relief(surface) * np.exp(-0.5 * ((distance - 3000) / 200) ** 2), grid
    )
    assert list(found.radius_m) == [pytest.approx(3000, abs=120)]
    assert metres_from_centre(found.x, found.y) < 150
    np.testing.assert_allclose(metres_from_centre(*found.geometry[0].xy), 3000, atol=250)


def ringless():
    noise = np.random.default_rng(6).normal(size=(500, 500))
    rough = planted.fractal(noise.shape, 6) + 2000
    hole = np.hypot(*(np.indices(noise.shape) - 250)) < 40
    return {
        "white noise": noise,
        "fractal": rough,
        "rounded hills": ndimage.gaussian_filter(noise, 8),
        "faults": planted.plant_faults(rough, 12, 6, height=(3, 4))[0],
        "round hole": np.where(hole, np.nan, rough),
        "round sea": np.where(hole, 0, rough),
        "constant": np.ones((60, 60)),
        "missing": np.full((60, 60), np.nan),
        "one cell": np.ones((1, 1)),
    }


@pytest.mark.parametrize("name", ringless())
def test_ground_without_rings_gives_an_empty_table(name):
    found = detect(ringless()[name])
    assert list(found.columns) == ["x", "y", "radius_m", "arc_support", "strength", "geometry"]
    assert (len(found), found.crs) == (0, CRS("EPSG:32719"))


@pytest.mark.parametrize(
    ("radii", "message"),
    [((900, 400), "least, then"), ((0, 900), "least, then"), ((30, 120), "300 m or more")],
)
def test_impossible_radii_are_refused(radii, message):
    with pytest.raises(InputError, match=message):
        detect(np.ones((50, 50)), radii=radii)

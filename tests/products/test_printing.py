import re

import numpy as np
import pypdfium2
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pyproj import Geod, Proj, Transformer

from prospect.products.frame import Frame
from prospect.products.palette import DOUBT_RAMP, RANK_RAMP, VALUE_RAMP
from prospect.products.pictures import Picture
from prospect.products.printing import Overlay, Sheet, print_sheet
from tests.products.presenting import TITLE, awkward_run, grid_of, map_of

GRIDS = {
    "utm": grid_of(32750, 700_000, 7_500_000, 100),
    "degrees in the far north": grid_of(4326, 20, 70, 0.005),
    "degrees across the antimeridian": grid_of(4326, 179.6, -16, 0.01),
    "feet": grid_of(2227, 6_000_000, 2_000_000, 500),
    "web mercator": grid_of(3857, 2_000_000, 9_000_000, 200),
    "polar": grid_of(3413, 400_000, -1_500_000, 1000),
}
MINE_GRID = 'LOCAL_CS["Mine grid",UNIT["metre",1]]'


def lonlat(frame, x, y):
    grid = frame.grid
    place = grid.xy(np.divide(y, frame.height) * grid.height, np.divide(x, frame.width) * grid.width)
    return Transformer.from_crs(grid.crs, 4326, always_xy=True).transform(*place)


def text_of(pdf):
    with pypdfium2.PdfDocument(pdf) as document:
        return " ".join(document[0].get_textpage().get_text_bounded().split())


@pytest.mark.parametrize("name", GRIDS)
def test_the_scale_is_true_both_ways_and_the_arrow_points_north(name):
    frame = Frame.fitted(GRIDS[name], 500, 400)
    x, y, turn = frame.width / 2, frame.height / 2, np.radians(frame.north())
    for bearing in (0, 90):
        end = x + np.sin(turn + np.radians(bearing)), y - np.cos(turn + np.radians(bearing))
        azimuth, _, metres = Geod(ellps="WGS84").inv(*lonlat(frame, x, y), *lonlat(frame, *end))
        assert metres == pytest.approx(frame.metres_per_unit, rel=0.01)
        assert azimuth == pytest.approx(bearing, abs=0.1)


@pytest.mark.parametrize("name", GRIDS)
def test_graticule_lines_lie_where_their_labels_say(name):
    frame = Frame.fitted(GRIDS[name], 500, 400)
    assert {meridian for _, meridian, _ in frame.graticule} == {True, False}
    for label, meridian, line in frame.graticule:
        angle = sum(int(part) / 60**place for place, part in enumerate(re.findall(r"\d+", label)))
        found = lonlat(frame, *line.T)[0 if meridian else 1]
        error = (found - (-angle if label[-1] in "WS" else angle) + 180) % 360 - 180
        assert np.abs(error).max() < 1e-3


@given(st.integers(170_000, 830_000), st.integers(500_000, 8_000_000))
def test_north_follows_the_meridian_convergence(east, north):
    frame, projection = Frame.fitted(grid_of(32633, east, north, 30), 500, 400), Proj(32633)
    factors = projection.get_factors(*projection(*frame.grid.centre, inverse=True))
    assert frame.north() == pytest.approx(-factors.meridian_convergence, abs=0.01)


def test_the_printed_map_has_its_furniture_and_the_users_own_words(tmp_path_factory):
    run = awkward_run(tmp_path_factory)
    text = text_of(run.out / "map.pdf")
    furniture = "EPSG:32750", "Top 2%", "1 km", "117°02′E", "Known deposit (40)", "not a probability"
    for expected in (TITLE, *furniture, *run.findings.metrics["validation"]["verdict"]):
        assert expected in text
    with Image.open(run.out / "map.png") as image:
        assert image.size == pytest.approx((3508, 2480), abs=1)


def test_an_overlay_lands_on_its_cells(tmp_path):
    grid = grid_of(32750, 500_000, 7_500_000, 10, (803, 1001))  # its picture overhangs it
    values = np.zeros(grid.shape)
    values[600:700, 800:900] = 1
    picture = Picture.of(map_of("prospectivity", values, grid), 260)
    outline = shapely.box(*grid.xy(710, 790), *grid.xy(590, 910))
    print_sheet(
        Sheet("", "", picture, [Overlay("", np.array([outline]), (0, 255, 0))]), tmp_path / "a.png", 150
    )
    pixels = np.array(Image.open(tmp_path / "a.png").convert("RGB"), int)[600:]  # below the legend
    cells, line = (
        np.argwhere(np.abs(pixels - colour).max(axis=2) < 20) for colour in (RANK_RAMP[-1][1], (0, 255, 0))
    )
    assert cells.min(axis=0) + cells.max(axis=0) == pytest.approx(line.min(axis=0) + line.max(axis=0), abs=3)


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        (grid_of(MINE_GRID, 0, 800, 10), "Grid N"),
        (grid_of(3031, -50_000, 40_000, 1000), "EPSG:3031"),  # around the pole
        (grid_of(4326, 110, -8, 0.5, (74, 90)), "30°S"),
        (grid_of(32750, 500_000, 7_500_000, 30, (2, 900)), "2 km"),
        (grid_of(32750, 500_000, 7_500_000, 0.25, (900, 2)), "0.25 m"),
    ],
)
def test_unusual_grids_print(grid, expected, tmp_path):
    picture = Picture.of(map_of("flat", np.ones(grid.shape), grid), 1000)
    print_sheet(Sheet("long " * 200, "字" * 2000, picture), tmp_path / "a.png", 30, tmp_path / "a.pdf")
    assert expected in text_of(tmp_path / "a.pdf")


@pytest.mark.parametrize("ramp", [[colour for _, colour, _ in RANK_RAMP], DOUBT_RAMP, VALUE_RAMP[::-1]])
def test_ramps_darken_at_every_step(ramp):
    luminance = (np.array(ramp) / 255) ** 2.2 @ (0.2126, 0.7152, 0.0722)
    assert (np.diff(luminance) < 0).all()

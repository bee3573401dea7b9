import numpy as np
import pytest
import shapely
from affine import Affine
from pyproj import CRS, Geod, Transformer

from prospect.errors import InputError
from prospect.evidence.structures import Structures
from prospect.gis.grid import Grid
from prospect.recipe.schema import StructuresSpec
from tests.gis.making import GRID, write_vector
from tests.gis.test_grid import GRIDS

CENTRES = shapely.points(*GRID.xy(*np.indices(GRID.shape) + 0.5))


def line(*cells, grid=GRID):
    return shapely.LineString(np.column_stack(grid.xy(*np.transpose(cells))))


def features(folder, shapes, grid=GRID, columns=None, **keys):
    path = write_vector(folder / "faults.gpkg", shapes, grid.crs, **columns or {})
    layer = Structures("faults", StructuresSpec(kind="structures", path=path, **keys), grid)
    return dict(zip((feature.name for feature in layer.features), layer.read(grid.whole), strict=True))


def distance(*shapes):
    return pytest.approx(shapely.distance(CENTRES, shapely.GeometryCollection(shapes)), abs=0.01)


def test_any_geometry_counts_even_beyond_the_grid(tmp_path):
    middle = shapely.Point(GRID.centre)
    shapes = [
        middle.buffer(900) - middle.buffer(400),
        line((-3, -9), (-2, 80)),
        shapely.Point(GRID.xy(42, 9)),
    ]
    found = features(tmp_path, shapes)
    assert found["distance"] == distance(*shapes)
    assert found["density"][0].min() > 0.3


def test_split_gives_each_type_its_own_features(tmp_path):
    lines = [line((0, col), (40, col + 5)) for col in (3, 15, 30, 44)]
    found = features(tmp_path, lines, columns={"type": ["Major", "minor", "major ", None]}, split="type")
    assert found["major_distance"] == distance(lines[0], lines[2])
    assert found["minor_distance"] == distance(lines[1])
    assert found["unnamed_distance"] == distance(lines[3])


def test_strike_sets_take_the_pieces_that_run_their_way(tmp_path):
    north, northeast, northwest = line((0, 9), (30, 9)), line((30, 9), (10, 29)), line((9, 30), (19, 45))
    bent = shapely.line_merge(shapely.MultiLineString([north, northeast]))
    strikes = {"n": (350, 10), "ne": (200, 250), "nw": (290, 340), "e": (85, 95), "all": (0, 360)}
    found = features(tmp_path, [bent, northwest], strikes=strikes)
    for name, expected in (("n", north), ("ne", northeast), ("nw", northwest)):
        assert found[f"strike_{name}_distance"] == distance(expected)
    assert found["strike_all_distance"] == distance(bent, northwest)
    assert "strike_e_distance" not in found


def test_strikes_are_from_grid_north_on_a_polar_grid(tmp_path):
    grid = Grid(CRS(3031), Affine(100, 0, 300_000, 0, -100, 0), 40, 50)  # true north is grid east here
    found = features(tmp_path, [line((0, 9), (30, 9), grid=grid)], grid, strikes={"n": (350, 10)})
    assert "strike_n_distance" in found


def test_each_intersection_adds_one_to_the_map(tmp_path):
    lines = [line((0, 20), (40, 20)), line((0, 30), (40, 30)), line((20, 0), (20, 30))]
    found = features(tmp_path, lines, intersections=True, radius=300)
    assert found["intersection_distance"] == distance(*shapely.points(*GRID.xy([20, 20], [20, 30])))
    assert found["intersection_density"].sum() * 0.01 == pytest.approx(2, rel=1e-3)


@pytest.mark.parametrize("name", GRIDS)
def test_distance_and_density_are_in_true_metres(tmp_path, name):
    code, west, north, cell = GRIDS[name]
    grid, earth = Grid(CRS(code), Affine(cell, 0, west, 0, -cell, north), 500, 600), Geod(ellps="WGS84")
    fault = line((200, 100), (280, 500), grid=grid)
    found = features(tmp_path, [fault], grid, radius=3 * max(grid.cell_size))
    degrees = Transformer.from_crs(grid.crs, grid.crs.geodetic_crs, always_xy=True).transform
    along = degrees(*shapely.get_coordinates(fault.segmentize(fault.length / 5000)).T)
    for row, col in [(0, 0), (235, 300), (499, 310), (120, 599)]:
        here = (np.full(len(along[0]), angle) for angle in degrees(*grid.xy(row + 0.5, col + 0.5)))
        assert found["distance"][row, col] == pytest.approx(earth.inv(*here, *along)[2].min(), 3e-3, 1)
    square_km = abs(earth.polygon_area_perimeter(*degrees(*grid.outline()))[0]) / 1e6
    assert found["density"].mean() * square_km == pytest.approx(earth.line_length(*along) / 1000, rel=0.01)


def test_distances_hold_on_a_grid_in_degrees_that_reaches_a_pole(tmp_path):
    grid = Grid(CRS(4326), Affine(0.2, 0, -100, 0, -0.02, -85), 250, 1000)
    sites = grid.xy(*np.random.default_rng(0).random((2, 30)) * [[250], [1000]])
    cells = (angle[::7, ::9, None] for angle in grid.xy(*np.indices(grid.shape) + 0.5))
    expected = Geod(ellps="WGS84").inv(*np.broadcast_arrays(*cells, *sites))[2].min(axis=-1)
    found = features(tmp_path, shapely.points(*sites), grid)["distance"][::7, ::9]
    assert found == pytest.approx(expected, rel=0.005, abs=300)


def test_slips_are_refused(tmp_path):
    world = Grid(CRS(4326), Affine(1, 0, -180, 0, -1, 90), 180, 360)
    with pytest.raises(InputError, match="too far for distances"):
        features(tmp_path, [shapely.Point(5, 5)], world)
    lines = [line((0, col), (40, col)) for col in range(20)]
    with pytest.raises(InputError, match="metres, never degrees or kilometres"):
        features(tmp_path, lines, radius=2)
    with pytest.raises(InputError, match="20 different values"):
        features(tmp_path, lines, columns={"id": range(20)}, split="id")

import numpy as np
import pytest
from affine import Affine
from pyproj import CRS, Geod, Transformer

from prospect.errors import InputError
from prospect.evidence.gridding import choose_grid
from prospect.gis.crs import crs_label, note_unknown_shift, reproject
from prospect.gis.grid import Grid
from prospect.gis.rasters import open_raster
from prospect.notes import noting
from prospect.recipe.schema import GridSpec
from tests.gis.making import VALUES, write_raster


@pytest.mark.parametrize(
    ("old", "between", "new", "place"),
    [(4202, 4283, 7844, (120, -25)), (4209, 4326, 4148, (27, -20)), (4267, 4326, 8255, (-80, 48))],
    ids=["AGD66 to GDA2020", "Arc 1950 to Hartebeesthoek94", "NAD27 to NAD83(CSRS)"],
)
def test_old_datums_are_shifted_where_proj_alone_would_not(old, between, new, place):
    expected = Transformer.from_crs(old, between, always_xy=True).transform(*place)
    found, metres = reproject(*place, CRS(old), CRS(new)), Geod(ellps="GRS80").inv
    assert metres(*found, *expected)[2] < metres(*place, *expected)[2] / 5


@pytest.mark.parametrize(
    ("own", "told"),
    [("EPSG:4610", True), ("EPSG:20350", False), ("+proj=sinu +R=6371007.181", False), ("EPSG:4490", False)],
)
def test_a_datum_with_no_published_shift_is_pointed_out(own, told):
    with noting([]) as notes:
        note_unknown_shift("a.shp", CRS(own), CRS(32750))
    assert bool(notes) == told


def test_a_crs_key_that_the_file_overrules_is_pointed_out(tmp_path):
    path = write_raster(tmp_path / "a.tif")
    with noting([]) as notes:
        open_raster(path, "EPSG:32750"), open_raster(path, CRS(4326))
        assert not notes and open_raster(path, "EPSG:20350").grid.crs.to_epsg() == 32750
    assert "its own CRS, EPSG:32750, and not in the recipe's EPSG:20350" in notes[0]


def test_a_projection_with_no_name_is_called_by_its_method():
    assert crs_label(CRS("+proj=lcc +lat_1=33 +lat_2=45 +lon_0=-117")).startswith("custom Lambert Conic")


@pytest.mark.parametrize(
    ("world", "grid"),
    [
        (Grid(CRS(4326), Affine(7.2, 0, -180, 0, -0.5, -70), 40, 50), (3031, -5e4, 5e4)),
        (Grid(CRS(3857), Affine(801_500, 0, -20_037_500, 0, -1e5, 0), 40, 50), (32760, 7.7e5, 8.2e6)),
    ],
    ids=["around a pole", "across the edge of Web Mercator"],
)
def test_a_raster_that_would_be_smeared_is_refused(tmp_path, world, grid):
    raster, (code, west, north) = open_raster(write_raster(tmp_path / "a.tif", VALUES, world)), grid
    with pytest.raises(InputError, match="spans a pole or the edge"):
        raster.require_overlap(Grid(CRS(code), Affine(1000, 0, west, 0, -1000, north), 100, 100))
    beside = Grid(CRS(code), Affine(1000, 0, west - 3e5, 0, -1000, north), 100, 100)
    raster.require_overlap(beside)
    assert np.isfinite(raster.read(beside, beside.whole)).all()


def test_a_grid_past_the_edge_of_its_projection_is_refused():
    with pytest.raises(InputError, match="past the edge"):
        choose_grid(GridSpec(crs="EPSG:3857", resolution=1000, bounds=(2e7, -2e6, 2.01e7, -1.9e6)), {})

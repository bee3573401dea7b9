import os
import shutil
import sqlite3
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import CRS, Transformer
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT

from prospect.errors import InputError
from prospect.gis.grid import Grid, Window, grid_over
from prospect.gis.paths import anchored
from prospect.gis.rasters import open_raster
from prospect.gis.vectors import is_raster
from prospect.notes import noting
from tests.gis.making import GRID, UTM, VALUES, write_raster, write_vector

HOLE = np.zeros(GRID.shape, bool)
HOLE[10:15, 20:30] = True
HOLED = np.where(HOLE, np.nan, VALUES)
SHIFTED = Grid(UTM, GRID.transform @ Affine.translation(0.3, 0.6), 38, 48)
DEGREES = CRS("EPSG:4326")


def read(path, grid=GRID, crs=None, **keys):
    return open_raster(path, crs).read(grid, grid.whole, **keys)[0]


def warped_by_gdal(path, grid, method):
    place = {
        "crs": grid.crs.to_wkt(),
        "transform": grid.transform,
        "height": grid.height,
        "width": grid.width,
    }
    keys = {"resampling": Resampling[method], "tolerance": 1e-9, "XSCALE": 1, "YSCALE": 1, "nodata": np.nan}
    with rasterio.open(path) as source, WarpedVRT(source, **place, **keys) as warped:
        return warped.read(1)


def centres(grid):
    return grid.xy(*np.indices(grid.shape) + 0.5)


FORMATS = {"ERS": "ers", "ENVI": "dat", "EHdr": "bil", "netCDF": "nc", "AAIGrid": "asc", "HFA": "img"}
FORMATS |= {"GS7BG": "grd", "GPKG": "gpkg", "COG": "tiff"}


def converted(folder, driver):
    clean = write_raster(folder / "clean.tif", np.where(HOLE, np.float32(-1), VALUES), nodata=-1)
    path = folder / f"磁 é [1].{FORMATS[driver]}"
    rasterio.shutil.copy(clean, path, driver=driver)
    return path


@pytest.mark.parametrize("driver", FORMATS)
def test_every_format_reads_as_the_geotiff(tmp_path, driver):
    assert_array_equal(read(str(converted(tmp_path, driver)), crs=UTM.srs), HOLED)


@pytest.mark.parametrize("driver", sorted(set(FORMATS) - {"GPKG"}))
def test_a_file_cut_short_is_refused(tmp_path, driver):
    path = converted(tmp_path, driver)
    cells = path.with_suffix("") if driver == "ERS" else path
    cells.write_bytes(cells.read_bytes()[: int(cells.stat().st_size * 0.6)])
    with pytest.raises(InputError, match="cut short"):
        read(str(path), crs=UTM.srs)


@pytest.mark.parametrize(
    ("dtype", "fill", "nodata", "is_noted"),
    [
        ("float32", np.nan, None, False),
        ("float32", np.nan, -1, False),
        ("float32", -3.4028235e38, -3.40282e38, False),
        ("float32", -12345678, -1.23457e7, False),
        ("float64", np.float32(-999.9), -999.9, False),
        ("uint8", 255, 255, False),
        ("int16", -32768, -32768, False),
        ("int16", -9999, None, True),
        ("int32", -99999, 0, True),
        ("float32", 3.4e38, None, True),
        ("float64", -1.79e308, None, True),
    ],
)
def test_missing_cells_are_missing_before_resampling(tmp_path, dtype, fill, nodata, is_noted):
    stored = VALUES.astype(dtype)
    stored[HOLE] = fill
    if nodata == -1:
        stored[10, 20] = nodata
    path = write_raster(tmp_path / "a.tif", stored, nodata=nodata)
    with noting([]) as notes:
        assert_array_equal(read(path), HOLED)
    assert bool(notes) == is_noted
    clean = write_raster(tmp_path / "clean.tif", HOLED, nodata=np.nan)
    assert_allclose(read(path, SHIFTED), warped_by_gdal(clean, SHIFTED, "bilinear"), atol=1e-3)


def test_mask_and_alpha_bands_are_missing(tmp_path):
    opaque = np.where(HOLE, 0, 255).astype("uint8")
    with rasterio.open(write_raster(tmp_path / "mask.tif"), "r+") as dataset:
        dataset.write_mask(opaque)
    alpha = write_raster(tmp_path / "alpha.tif", np.array([VALUES, opaque], "uint8"), alpha="YES")
    assert_array_equal(read(str(tmp_path / "mask.tif")), HOLED)
    assert_array_equal(open_raster(alpha).read(GRID, GRID.whole), [HOLED])


def test_a_fourth_byte_band_of_data_is_not_alpha(tmp_path):
    bands = np.array([VALUES, VALUES, VALUES, np.where(HOLE, 0, VALUES)], "uint8")
    assert_array_equal(open_raster(write_raster(tmp_path / "a.tif", bands)).read(GRID, GRID.whole), bands)


def test_scale_and_offset(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.where(HOLE, 0, (VALUES + 50) * 4).astype("int16"), nodata=0)
    with rasterio.open(path, "r+") as dataset:
        dataset.scales, dataset.offsets = [0.25], [-50]
    assert_array_equal(read(path), HOLED)
    assert_array_equal(read(path, raw=True), (HOLED + 50) * 4)


@pytest.mark.parametrize(
    ("stored", "turn"),
    [
        (HOLED[::-1], Affine(1, 0, 0, 0, -1, 40)),
        (HOLED[:, ::-1], Affine(-1, 0, 50, 0, 1, 0)),
        (HOLED.T, Affine.permutation()),
    ],
)
def test_flipped_and_turned_files_read_as_north_up(tmp_path, stored, turn):
    path = write_raster(tmp_path / "a.tif", stored, transform=GRID.transform @ turn)
    assert open_raster(path).grid.transform == GRID.transform
    assert_allclose(read(path), HOLED, atol=1e-4)


ROTATED = Grid(UTM, GRID.transform @ Affine.rotation(25), *GRID.shape)
SOURCES = {
    "rotated": (ROTATED, UTM),
    "next zone": (GRID, "EPSG:32751"),
    "degrees": (Grid(DEGREES, Affine(0.001, 0, 117, 0, -0.001, -22), *GRID.shape), UTM),
    "feet": (Grid(CRS(2227), Affine(330, 0, 6e6, 0, -330, 2e6), *GRID.shape), "EPSG:32610"),
    "arctic": (Grid(DEGREES, Affine(0.005, 0, -40, 0, -0.001, 80), *GRID.shape), "EPSG:3413"),
}


@pytest.mark.parametrize("name", SOURCES)
def test_warping_agrees_with_gdal(tmp_path, name):
    source, crs = SOURCES[name]
    x, y = source.outline(CRS(crs))
    grid = grid_over(CRS(crs), (x.min(), y.min(), x.max(), y.max()), 83, 83)
    path = write_raster(tmp_path / "a.tif", HOLED, source, nodata=np.nan)
    for method, keys in (("bilinear", {}), ("nearest", {"classes": True})):
        ours, theirs = read(path, grid, **keys), warped_by_gdal(path, grid, method)
        assert np.isfinite(theirs).mean() > 0.4
        assert np.isclose(ours, theirs, atol=0.6, equal_nan=True).mean() > 0.99
    assert open_raster(path).coverage(grid) == pytest.approx(np.isfinite(theirs).mean() / 0.975, abs=0.02)


def test_the_antimeridian_is_like_any_other_meridian(tmp_path):
    results = []
    for west, zone in ((173.98, 32759), (179.98, 32760), (-180.02, 32760)):
        path = write_raster(
            tmp_path / f"{west}.tif", HOLED, crs="EPSG:4326", transform=Affine(0.001, 0, west, 0, -0.001, -17)
        )
        results.append(read(path, Grid(CRS(zone), Affine(90, 0, 817_500, 0, -90, 8_117_800), 40, 50)))
    assert np.isfinite(results[0]).mean() > 0.9
    assert_allclose(results[1:], [results[0]] * 2, atol=1e-3)


def test_a_coarser_grid_averages_values_but_invents_no_class(tmp_path):
    path = write_raster(tmp_path / "a.tif", HOLED, nodata=np.nan)
    coarse = Grid(UTM, GRID.transform @ Affine.translation(1.2, 0.7) @ Affine.scale(3.5), 10, 13)
    assert_allclose(read(path, coarse), warped_by_gdal(path, coarse, "average"), atol=1e-3)
    codes = write_raster(tmp_path / "codes.tif", np.where(VALUES > 99, 2**24 + 1, 2**24).astype("int32"))
    assert set(read(codes, coarse, classes=True).ravel()) == {2**24, 2**24 + 1}


def test_a_mosaic_has_no_seam(tmp_path):
    for number, window in enumerate(GRID.whole.split(17, 23)):
        write_raster(tmp_path / f"tile{9 - number}.tif", HOLED[window.within(GRID.whole)], GRID.part(window))
    mosaic, whole = str(tmp_path / "tile*.tif"), write_raster(tmp_path / "whole.tif", HOLED)
    assert open_raster(mosaic).grid == GRID
    assert_array_equal(read(mosaic, SHIFTED), read(whole, SHIFTED))


def test_the_first_file_with_a_value_wins(tmp_path):
    files = [
        write_raster(tmp_path / "a.tif", HOLED),
        write_raster(tmp_path / "b.tif", VALUES[:38, :48] * 0, SHIFTED),
    ]
    assert_array_equal(read(files), np.nan_to_num(HOLED))


@pytest.mark.parametrize(("file_west", "grid_west"), [(-180, 175), (-180, -185), (0, -5), (0, -70)])
def test_a_world_raster_wraps(tmp_path, file_west, grid_west):
    world = Grid(DEGREES, Affine(1, 0, file_west, 0, -1, 90), 180, 360)
    path = write_raster(tmp_path / "a.tif", centres(world)[0] % 360, world)
    grid = Grid(DEGREES, Affine(1, 0, grid_west, 0, -1, 0), 5, 10)
    assert_allclose(read(path, grid), centres(grid)[0] % 360, atol=1e-4)
    assert open_raster(path).coverage(grid) == pytest.approx(1)


def test_tiles_either_side_of_the_antimeridian_join(tmp_path):
    for name, west, part in (("a", 179.975, VALUES[:, :25]), ("b", -180, VALUES[:, 25:])):
        write_raster(
            tmp_path / f"{name}.tif", part, crs="EPSG:4326", transform=Affine(0.001, 0, west, 0, -0.001, -17)
        )
    raster = open_raster(str(tmp_path / "*.tif"))
    assert_array_equal(raster.read(raster.grid, raster.grid.whole)[0], VALUES)


@pytest.mark.parametrize(
    "name", [UTM.to_wkt("WKT1_ESRI"), "+proj=utm +zone=50 +south +ellps=WGS84", "EPSG:32750+5773"]
)
def test_one_crs_under_another_name(tmp_path, name):
    assert_allclose(read(write_raster(tmp_path / "a.tif", HOLED, crs=name)), HOLED)


def test_southern_ground_with_negative_northings(tmp_path):
    north = Grid(CRS(32650), Affine.translation(0, -1e7) @ GRID.transform, *GRID.shape)
    assert_allclose(read(write_raster(tmp_path / "a.tif", HOLED, north)), HOLED, atol=1e-4)


@pytest.mark.parametrize("own", [None, 'LOCAL_CS["Arbitrary",UNIT["metre",1]]'])
def test_a_file_without_a_crs_needs_the_key(tmp_path, own):
    path = write_raster(tmp_path / "a.tif", crs=own)
    with pytest.raises(InputError, match=r"a\.tif has no CRS.*`crs`"):
        open_raster(path)
    assert_array_equal(read(path, crs=UTM.srs), VALUES)


def test_a_mine_grid_works_alone_and_is_refused_among_others(tmp_path):
    path = write_raster(tmp_path / "a.tif", crs='LOCAL_CS["Mine",UNIT["metre",1]]')
    own = open_raster(path).grid
    assert (own.cell_size, open_raster(path).coverage(own)) == ((100, 100), 1)
    assert_array_equal(read(path, own), VALUES)
    with pytest.raises(InputError, match="mine grid"):
        read(path)


@pytest.mark.parametrize("wrong", ["EPSG:32751", "EPSG:32650", "EPSG:32720", "EPSG:4326"])
def test_a_wrong_crs_is_explained(tmp_path, wrong):
    with pytest.raises(InputError, match=rf"x 500000 to 505000.*{wrong}.*would fit in EPSG:32750"):
        open_raster(write_raster(tmp_path / "a.tif", crs=wrong)).require_overlap(GRID)


def test_the_variables_of_a_netcdf_file_are_offered_by_names_that_work(tmp_path):
    rasterio.shutil.copy(
        write_raster(tmp_path / "a.tif", np.array([VALUES, HOLED])), tmp_path / "a.nc", driver="netCDF"
    )
    with pytest.raises(InputError, match=r'NETCDF:".*a\.nc":Band2'):
        open_raster(str(tmp_path / "a.nc"))
    assert_array_equal(read(anchored('NETCDF:"a.nc":Band2', tmp_path)), HOLED)


def test_an_esri_binary_grid(tmp_path):
    """Written here byte by byte, since GDAL only reads the format: one tile of raw floats."""
    (folder := tmp_path / "tmi").mkdir()
    header = bytearray(b"GRID1.2".ljust(308, b"\0"))
    struct.pack_into(">ii", header, 16, 2, 0)
    struct.pack_into(">dd", header, 256, 100, 100)
    struct.pack_into(">iiiii", header, 288, 1, 1, 50, 1, 40)
    cells = np.nan_to_num(HOLED, nan=np.finfo("float32").min).astype(">f4").tobytes()
    (folder / "hdr.adf").write_bytes(header)
    (folder / "dblbnd.adf").write_bytes(struct.pack(">4d", *GRID.bounds))
    (folder / "sta.adf").write_bytes(struct.pack(">4d", 1, 199, 100, 50))
    tiles = {
        "w001001": struct.pack(">H", len(cells) // 2) + cells,
        "w001001x": struct.pack(">ii", 50, len(cells) // 2),
    }
    for name, body in tiles.items():
        start = b"\0\0\x27\x0a\xff\xff\xfc\x14".ljust(24, b"\0") + struct.pack(">i", 50 + len(body) // 2)
        (folder / f"{name}.adf").write_bytes(start.ljust(100, b"\0") + body)
    for path in (folder, folder / "hdr.adf"):
        assert is_raster(str(path))
        assert_array_equal(read(str(path), crs=UTM.srs), HOLED)


def test_slips_are_named(tmp_path):
    path = write_raster(tmp_path / "gravity.tif")
    with pytest.raises(InputError, match=r"Did you mean 'gravity\.tif'"):
        open_raster(str(tmp_path / "gravty.tif"))
    with pytest.raises(InputError, match="no band 2"):
        read(path, bands=[2])
    with pytest.raises(InputError, match="2 bands"):
        open_raster([path, write_raster(tmp_path / "two.tif", np.array([VALUES, VALUES]))])


@pytest.fixture(scope="module")
def targets(tmp_path_factory):
    raster = open_raster(write_raster(tmp_path_factory.mktemp("windows") / "a.tif", HOLED))
    x, y = Transformer.from_crs(UTM, DEGREES, always_xy=True).transform(500_000, 7_500_000)
    grids = [GRID, SHIFTED, ROTATED, GRID.coarser(3), Grid(DEGREES, Affine(7e-4, 0, x, 0, -7e-4, y), 50, 70)]
    frame = Window(-40, -40, 160, 160)
    return [
        (raster, grid, frame, classes, raster.read(grid, frame, classes=classes))
        for grid in grids
        for classes in (False, True)
    ]


@given(window=st.builds(Window, *[st.integers(-40, 50)] * 2, *[st.integers(1, 70)] * 2))
def test_a_cell_has_one_value_whatever_the_window(targets, window):
    for raster, grid, frame, classes, whole in targets:
        assert_array_equal(raster.read(grid, window, classes=classes), whole[:, *window.within(frame)])


def test_splitting_a_large_read_changes_nothing(targets, monkeypatch):
    monkeypatch.setattr("prospect.gis.sheets._SOURCE_CELLS", 500)
    raster, grid, frame, _, whole = targets[6]
    assert_array_equal(raster.read(grid, frame), whole)


def test_another_programs_proj_database_does_no_harm(tmp_path):
    database = sqlite3.connect(shutil.copy(Path(pyproj.datadir.get_data_dir()) / "proj.db", tmp_path))
    database.executescript("update metadata set value = 0 where key like '%VERSION.MINOR'")
    database.close()
    script = (
        "import sys, rasterio; from prospect.gis import rasters, vectors\n"
        "with rasterio.Env(): print(rasterio.CRS.from_epsg(32750).to_epsg())\n"
        "print(rasters.open_raster(sys.argv[1]).grid.crs.to_epsg())\n"
        "print(vectors.read_native(sys.argv[2]).crs.to_epsg())"
    )
    files = write_raster(tmp_path / "a.tif"), write_vector(tmp_path / "a.geojson", [GRID.polygon()])
    environment = os.environ | dict.fromkeys(["PROJ_LIB", "PROJ_DATA"], str(tmp_path))
    done = subprocess.run(
        [sys.executable, "-c", script, *files], env=environment, capture_output=True, text=True
    )
    assert (done.stdout.split(), done.stderr) == (["32750"] * 3, "")


def test_real_grids_with_different_origins_agree_with_gdal(real_data):
    grid = open_raster(str(real_data / "carlin_au" / "geologia.tif")).grid.part(Window(400, 400, 150, 150))
    path = str(real_data / "carlin_au" / "as_rcl.tif")
    with rasterio.open(path) as source:
        x, y = centres(grid)
        expected = source.read(1, masked=True)[rasterio.transform.rowcol(source.transform, x, y)]
    assert_array_equal(read(path, grid, classes=True).ravel(), expected.astype(float).filled(np.nan))

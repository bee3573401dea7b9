"""Rasters that open without complaint, and would give a wrong map if they were believed."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from numpy.testing import assert_array_equal
from rasterio.warp import Resampling, reproject
from scipy import ndimage

from prospect.errors import InputError
from prospect.evidence.surface import Surface
from prospect.gis.grid import Grid, Window
from prospect.notes import noting
from prospect.recipe.schema import SurfaceSpec
from prospect.workers import Workers
from tests.gis.making import GRID, VALUES, write_raster

ROWS, COLS = np.indices(GRID.shape)
HILLS = (700 + 9 * ROWS + 3 * COLS + VALUES // 20).astype("float32")
CORNERS = np.abs(ROWS - 20) + np.abs(COLS - 25) > 28
HOLE = (ROWS // 5 == 3) & (COLS // 5 == 4)


def surface(path, **keys):
    with noting([]) as notes:
        layer = Surface("a", SurfaceSpec(kind="surface", path=path, **keys), GRID)
        layer.prepare(Workers())
        return layer.read(GRID.whole).squeeze(), notes + layer.notes


@pytest.mark.parametrize(
    ("fill", "dtype"),
    [
        *((fill, "float32") for fill in (-9999.9, -9999999, -1e10, -999, -999.25, 99999)),
        *[(-(2**31), "int32"), (1 - 2**31, "int32"), (32767, "int16"), (65535, "uint16")],
        *[(2**32 - 1, "uint32"), (-99999.99, "float64")],
    ],
)
def test_an_undeclared_fill_is_missing_and_said_so(tmp_path, fill, dtype):
    values, notes = surface(
        write_raster(tmp_path / "a.tif", np.where(HOLE, fill, HILLS.astype(float)).astype(dtype))
    )
    assert_array_equal(values, np.where(HOLE, np.nan, HILLS))
    assert f"holds {fill:.12g} without declaring" in notes[0]


def test_a_ceiling_that_real_values_reach_is_kept(tmp_path):
    stretched = np.minimum(HILLS * 60, 65535).astype("uint16")
    values, notes = surface(write_raster(tmp_path / "a.tif", stretched))
    assert (values == 65535).any() and (values == stretched).all() and not notes


@pytest.mark.parametrize("data", [HILLS, HILLS - 950.5], ids=["far from zero", "either side of zero"])
def test_zero_padding_is_missing_unless_the_recipe_says_otherwise(tmp_path, data):
    path = write_raster(tmp_path / "a.tif", np.where(CORNERS, 0, data))
    values, notes = surface(path)
    assert_array_equal(values, np.where(CORNERS, np.nan, data))
    assert "padded with 0" in notes[0]
    assert_array_equal(surface(path, nodata=[])[0], np.where(CORNERS, 0, data))
    assert_array_equal(surface(path, nodata=0)[0], values)


@pytest.mark.parametrize(
    "values",
    [
        np.maximum(300 - 13 * np.hypot(ROWS - 20, COLS - 25), 0),
        np.where((ROWS % 9 > 4) & (COLS % 9 > 4), HILLS, 0),
        np.where(CORNERS, 0, 5 + ROWS // 10),
        np.where(COLS > 20, HILLS, 0),
        np.sin(ROWS / 9) * np.sin(COLS / 7),
    ],
    ids=["an island in the sea", "anomalies alone", "classes", "cover beyond a fault", "waves"],
)
def test_zeros_that_are_data_are_kept(tmp_path, values):
    assert_array_equal(
        surface(write_raster(tmp_path / "a.tif", values.astype("float32")))[0], values.astype("float32")
    )


def test_padding_is_found_in_each_tile_and_spares_other_bands_zeros(tmp_path):
    flags = (ROWS % 2).astype("float32")
    padded = np.where(CORNERS, 0, [np.where(HOLE, 32767, HILLS), flags])
    first = write_raster(tmp_path / "a.tif", padded.astype("float32"))
    assert_array_equal(
        surface(first)[0], [np.where(CORNERS | HOLE, np.nan, HILLS), np.where(CORNERS, np.nan, flags)]
    )
    assert_array_equal(
        surface([first, write_raster(tmp_path / "b.tif", np.stack([HILLS, flags]))])[0], [HILLS, flags]
    )


def test_a_named_fourth_band_is_not_alpha(tmp_path):
    bands = np.stack([VALUES] * 3 + [HOLE * 255]).astype("uint8")
    with rasterio.open(path := write_raster(tmp_path / "a.tif", bands), "r+") as file:
        file.descriptions = "K", "Th", "U", "granite"
    values, notes = surface(path)
    assert (values == bands).all() and not notes


def test_each_band_has_its_own_mask(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.stack([HILLS, HILLS]))
    write_raster(tmp_path / "a.tif.msk", np.stack([~HOLE, ~CORNERS]).astype("uint8") * 255)
    with rasterio.open(tmp_path / "a.tif.msk", "r+") as mask:
        mask.update_tags(INTERNAL_MASK_FLAGS_1=0, INTERNAL_MASK_FLAGS_2=0)
    assert_array_equal(np.isnan(surface(path)[0]), [HOLE, CORNERS])


def test_sidecars_count_whatever_the_environment_says(tmp_path, monkeypatch):
    path = write_raster(tmp_path / "a.tif", np.where(HOLE, 5, HILLS))
    band = '<PAMRasterBand band="1"><NoDataValue>5</NoDataValue><Scale>2</Scale></PAMRasterBand>'
    (tmp_path / "a.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    monkeypatch.setenv("GDAL_DISABLE_READDIR_ON_OPEN", "EMPTY_DIR")
    assert_array_equal(surface(path)[0], np.where(HOLE, np.nan, 2 * HILLS))


@pytest.mark.parametrize(("driver", "name"), [("PNG", "a.png"), ("netCDF", "a.nc"), ("GPKG", "a.gpkg")])
def test_a_file_that_has_lost_a_few_bytes_is_refused(tmp_path, driver, name):
    rasterio.shutil.copy(write_raster(tmp_path / "a.tif", VALUES.astype("uint8")), tmp_path / name, driver)
    path = Path(tmp_path / name)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut short"):
        surface(str(path))


def halves(folder, values, names=("a.tif", "b.TIF")):
    parts = Window(0, 0, 40, 25), Window(0, 25, 40, 25)
    return [
        write_raster(folder / name, values[..., *part.within(GRID.whole)], GRID.part(part))
        for name, part in zip(names, parts, strict=True)
    ]


def test_paths_match_in_any_letter_case(tmp_path):
    halves(tmp_path, HILLS)
    assert_array_equal(surface(str(tmp_path / "*.tif"))[0], HILLS)
    assert_array_equal(surface([str(tmp_path / "A.tif"), str(tmp_path / "b.tif")])[0], HILLS)


def test_tiles_with_their_bands_in_another_order_are_refused(tmp_path):
    paths = halves(tmp_path, np.stack([HILLS, VALUES]))
    for path, names in zip(paths, [("K", "Th"), ("Th", "K")], strict=True):
        with rasterio.open(path, "r+") as file:
            file.descriptions = names
    with pytest.raises(InputError, match="in the order th, k"):
        surface(paths)


def test_different_things_on_one_ground_are_no_mosaic(tmp_path):
    holed = write_raster(tmp_path / "K.tif", np.where(HOLE, np.nan, HILLS))
    assert_array_equal(surface([holed, write_raster(tmp_path / "filled.tif", HILLS)])[0], HILLS)
    with pytest.raises(InputError, match=r"Th\.tif lies under .*K\.tif and holds other values"):
        surface([holed, write_raster(tmp_path / "Th.tif", VALUES)])


def test_the_numbers_of_a_pictures_colours_are_no_surface(tmp_path):
    ordered = ((HILLS - 700) / 3).astype("uint8")
    shuffled = np.random.default_rng(0).permutation(256).astype("uint8")[ordered]
    for name, values in (("ordered.tif", ordered), ("shuffled.tif", shuffled)):
        with rasterio.open(write_raster(tmp_path / name, values), "r+") as file:
            file.write_colormap(1, {code: (code, 0, 0, 255) for code in range(256)})
    assert_array_equal(surface(str(tmp_path / "ordered.tif"))[0], ordered)
    with pytest.raises(InputError, match="numbers of colours"):
        surface(str(tmp_path / "shuffled.tif"))


@pytest.mark.parametrize("driver", ["AAIGrid", "GSAG"])
def test_a_text_grid_that_was_cut_short_is_refused_at_once(tmp_path, driver):
    rasterio.shutil.copy(write_raster(tmp_path / "a.tif"), path := tmp_path / "a.grd", driver)
    assert_array_equal(surface(str(path), crs="EPSG:32750")[0], VALUES)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="fewer numbers than cells"):
        surface(str(path), crs="EPSG:32750")


def warped(path, fill, method, zoom, **profile):
    """Hills with fill in their corners, turned and resampled by GDAL without being told of it."""
    target = Grid(
        GRID.crs, GRID.transform @ Affine.rotation(2) @ Affine.scale(1 / zoom), 38 * zoom, 46 * zoom
    )
    values = np.full(target.shape, fill, "float32")
    places = {"src_transform": GRID.transform, "dst_transform": target.transform}
    source = np.where(CORNERS, fill, HILLS).astype("float32")
    options = {"src_crs": GRID.crs, "dst_crs": GRID.crs, "init_dest_nodata": False}
    reproject(source, values, resampling=Resampling[method], **places, **options)
    return write_raster(path, values, target, **profile)


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    ("fill", "method", "zoom"), [(-9999, "bilinear", 1), (-32768, "cubic", 2), (-99999, "bilinear", 4)]
)
def test_a_fill_that_was_blended_into_its_neighbours_is_refused(tmp_path, fill, method, zoom, declared):
    path = warped(tmp_path / "a.tif", fill, method, zoom, nodata=fill if declared else None)
    with pytest.raises(InputError, match=rf"a\.tif seems to have been resampled with its fill of {fill}"):
        surface(path)
    assert surface(path, nodata=[])[0][20, 25] == pytest.approx(HILLS[20, 25], abs=20)


def test_a_clean_collar_does_not_hide_a_blended_lake(tmp_path):
    lake = ndimage.uniform_filter(np.where(np.hypot(ROWS - 20, COLS - 25) < 6, -9999, HILLS), 2)
    with pytest.raises(InputError, match="seems to have been resampled"):
        surface(write_raster(tmp_path / "a.tif", np.where(CORNERS, -9999, lake), nodata=-9999))


def test_sharp_edges_and_deep_water_beside_a_fill_are_not_taken_for_blending(tmp_path):
    trench = np.where(COLS < 5, -9999, -8000 + 160 * COLS + ROWS).astype("float32")
    two_fills = np.where(COLS < 5, -32768, np.where(COLS < 7, -9999, HILLS)).astype("float32")
    capped_peak = np.minimum(9999, 50 + 9e4 / (1 + (ROWS - 9) ** 2 + (COLS - 9) ** 2)).astype("float32")
    for path in (
        write_raster(tmp_path / "peak.tif", capped_peak),
        warped(tmp_path / "a.tif", -9999, "nearest", 1),
        write_raster(tmp_path / "b.tif", trench, nodata=-9999),
        write_raster(tmp_path / "c.tif", two_fills, nodata=-32768),
    ):
        assert np.nanmin(surface(path)[0]) > -8000


@pytest.mark.parametrize(
    ("one", "other", "differ"),
    [
        *[
            ("m", "US survey foot", True),
            ("mGal", "µm/s²", True),
            ("%", "g/t", True),
            ("um/s^2", "gu", False),
            ("mS/m", "S/m", True),
            ("m AHD", "ft", True),
        ],
        *[("m", "Meters", False), ("nT", "", False), ("m", "m AHD", False), ("ppm", "g/t", False)],
    ],
)
def test_tiles_in_different_units_are_refused(tmp_path, one, other, differ):
    for name, unit, left in (("a", one, 0), ("b", other, 25)):
        path = write_raster(
            tmp_path / f"{name}.tif", HILLS[:, left : left + 25], GRID.part(Window(0, left, 40, 25))
        )
        with rasterio.open(path, "r+") as file:
            file.set_band_unit(1, unit)
    with pytest.raises(InputError, match=r"a\.tif is in .* but .*b\.tif is in") if differ else nullcontext():
        assert_array_equal(surface(str(tmp_path / "*.tif"))[0], HILLS)

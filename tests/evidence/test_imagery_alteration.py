import json
import pickle

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import CRS
from rasterio.shutil import copy
from rasterio.vrt import WarpedVRT
from scipy.ndimage import median_filter
from sklearn.decomposition import PCA

from prospect.errors import InputError
from prospect.evidence.imagery import imagery_grid
from prospect.evidence.imagery.formula import Formula
from prospect.gis.grid import Window, grid_over
from tests.evidence.scenes import NUMBERED, ROLES, desert, prepared, reasons, save, spec_for, whole

SISTAN = "scene_sistan_l8_lithology/Sistan_Landsat8.tif"


@pytest.fixture
def sistan(real_data):
    with rasterio.open(real_data / SISTAN) as file:
        return file.read()


def assert_matches_scikit_learn(layer):
    values = whole(layer)
    clear = values["mask"] == 0
    for name in ("iron", "hydroxyl"):
        facts = layer.facts["alteration"][name]
        table = np.column_stack([values[role][clear] for role in facts["loadings"]]).astype(float)
        expected = PCA(whiten=True).fit_transform(table)[:, facts["component"] - 1]
        assert abs(np.corrcoef(expected, values[name][clear])[0, 1]) > 0.99999
        assert_allclose([values[name][clear].mean(), values[name][clear].std()], [0, 1], atol=1e-3)
        assert np.isnan(values[name][~clear]).all()


@pytest.mark.parametrize(
    ("path", "bands"),
    [
        (SISTAN, NUMBERED),
        ("scene_nc_l7_landcover/lsat7*", NUMBERED),
        ("scene_l5_amazon_landcover", {}),
        ("scene_l7_l8_c1l1_marburg/LC08*MTL.txt", {}),
        ("scene_l7_l8_c1l1_marburg/LE07*MTL.txt", {}),
        ("scene_l8_c2l2_south_australia", {}),
        ("scene_s2_amazon_landcover/sentinel2.tif", {}),
    ],
)
def test_crosta_matches_scikit_learn_on_real_scenes(real_data, path, bands):
    layer = prepared(real_data / path, bands=bands, reflectance=True)
    assert_matches_scikit_learn(layer)
    json.dumps(layer.facts, allow_nan=False)


def test_crosta_over_several_tiles(tmp_path, sistan):
    bands = np.tile(sistan, (1, 4, 5)) * np.linspace(0.8, 1.2, 5 * sistan.shape[2], dtype=np.float32)
    assert_matches_scikit_learn(prepared(save(tmp_path / "a.tif", bands, ROLES), reflectance=True))


def test_planted_clay_and_iron_come_out_on_top(tmp_path, sistan):
    patches = {"hydroxyl": np.s_[40:50, 40:50], "iron": np.s_[200:210, 100:110]}
    spectra = {"hydroxyl": [0.3, 0.38, 0.44, 0.5, 0.6, 0.36], "iron": [0.07, 0.15, 0.3, 0.28, 0.42, 0.37]}
    for name, patch in patches.items():
        sistan[:, *patch] = 0.6 * sistan[:, *patch] + 0.4 * np.array(spectra[name])[:, None, None]
    values = whole(prepared(save(tmp_path / "a.tif", sistan, ROLES)))
    for name, patch in patches.items():
        assert values[name][patch].min() > np.nanquantile(values[name], 0.99)
        assert values[f"{name}_grade"][patch][1:-1, 1:-1].min() == 3


def test_grades_are_thresholds_of_the_median(real_data):
    values = whole(prepared(real_data / SISTAN, bands=NUMBERED, mask=[]))
    for name, steps in (("iron", [1.5, 2, 2.5]), ("hydroxyl", [2, 2.5, 3])):
        expected = np.digitize(median_filter(values[name], 3), steps)
        assert expected.max() == 3
        assert_array_equal(values[f"{name}_grade"][1:-1, 1:-1], expected[1:-1, 1:-1])


def test_bands_with_no_contrast_give_no_alteration(tmp_path):
    with pytest.raises(InputError, match="No principal component"):
        prepared(save(tmp_path / "a.tif", np.repeat(desert()[:1], 6, axis=0), ROLES), mask=[])


COVER = {
    "cloud": [0.6, 0.6, 0.6, 0.62, 0.5, 0.35],
    "snow": [0.8, 0.8, 0.78, 0.7, 0.08, 0.06],
    "water": [0.05, 0.06, 0.04, 0.02, 0.01, 0.01],
    "dark": [0.012, 0.014, 0.016, 0.02, 0.025, 0.02],
    "vegetation": [0.03, 0.06, 0.04, 0.4, 0.2, 0.1],
    "fill": [0.1, 0.2, 0.2, 0.3, 0.3, 0],
    "outside": [0] * 6,
    "clear": [0.36, 0.45, 0.52, 0.58, 0.66, 0.42],  # bright clay is not cloud
}


@pytest.fixture(scope="module")
def covered(tmp_path_factory):
    bands = desert()
    bands[:, : len(COVER)] = np.array(list(COVER.values())).T[..., None]
    return save(tmp_path_factory.mktemp("scene") / "a.tif", bands, ROLES)


def test_each_cover_is_masked_for_its_reason(covered):
    layer = prepared(covered)
    assert list(reasons(layer)[: len(COVER), 5]) == list(COVER)
    assert layer.facts["masked"] == pytest.approx(dict.fromkeys(list(COVER)[:6], 1 / 59))


def test_brightness_keeps_vegetation_and_reaches_beyond_the_grid(covered):
    grid = imagery_grid(spec_for(covered)).part(Window(20, 20, 10, 10))
    column = prepared(covered, grid).brightness(Window(-21, -5, 9, 3))[:, 0]
    assert_allclose(column, [np.nan] * 4 + [0.025, 0.2, np.nan, np.nan, 0.66], rtol=1e-6)


def test_classification_keeps_water_and_vegetation(covered):
    found = reasons(prepared(spec_for(covered).for_classification()))
    assert list(found[:5, 0]) == ["cloud", "clear", "clear", "clear", "clear"]


def test_excluded_polygons_are_masked(covered, tmp_path):
    box = gpd.GeoSeries([shapely.box(500000, 7e6 - 900, 500300, 7e6 - 600)], crs=32750)
    box.to_crs(4326).to_file(tmp_path / "cover.gpkg")
    found = reasons(prepared(covered, exclude=str(tmp_path / "cover.gpkg"))) == "excluded"
    assert found.sum() == found[20:30, :10].sum() == 100


def test_a_coarser_grid_averages_clear_cells_only(covered):
    fine = prepared(covered)
    coarse = prepared(covered, fine.grid.coarser(10).part(Window(1, 0, 5, 8)))
    assert_allclose(
        whole(coarse)["iron"], whole(fine)["iron"][10:].reshape(5, 10, 8, 10).mean((1, 3)), atol=1e-4
    )
    edge = prepared(covered, fine.grid.coarser(20))
    assert_allclose(whole(edge)["iron"][0, 0], np.nanmean(whole(fine)["iron"][:20, :20]), atol=1e-4)


@pytest.fixture(scope="module", params=["own", "degrees"])
def layer(covered, request):
    grid = imagery_grid(spec_for(covered))
    if request.param == "degrees":
        x, y = grid.outline(CRS(4326))
        grid = grid_over(CRS(4326), (x.min(), y.min(), x.max(), y.max()), 0.0002, 0.0002)
    return pickle.loads(pickle.dumps(prepared(covered, grid, ratios=["ferrous"])))


@given(st.builds(Window, st.integers(0, 40), st.integers(0, 50), st.integers(1, 20), st.integers(1, 30)))
def test_values_do_not_depend_on_the_window(layer, window):
    assert_array_equal(layer.read(window), layer.read(layer.grid.whole)[:, *window.within(layer.grid.whole)])


def other_date(bands):
    gains, offsets = [1.2, 1.1, 1.05, 0.95, 1.1, 0.9], [0.03, 0.02, 0.01, 0.01, 0, 0.01]
    return (bands * np.reshape(gains, (6, 1, 1)) + np.reshape(offsets, (6, 1, 1))).astype(np.float32)


def test_scenes_of_different_dates_mosaic_without_a_seam(tmp_path, sistan):
    expected = whole(prepared(save(tmp_path / "whole.tif", sistan, ROLES)))
    west = sistan[..., :130].copy()
    west[:, 50:60, 115:125] = np.reshape(COVER["cloud"], (6, 1, 1))
    paths = [
        save(tmp_path / "west.tif", west, ROLES),
        save(tmp_path / "east.tif", sistan[..., 190:] * 0.9, ROLES, col=190),
        save(tmp_path / "middle.tif", other_date(sistan[..., 100:210]), ROLES, col=100),
    ]
    found = whole(prepared(paths))
    assert (found["mask"][50:60, 115:125] == 0).all()
    for name in ("iron", "hydroxyl"):
        step = np.nanmean(found[name] - expected[name], axis=0)
        assert np.abs(np.diff(step)).max() < 0.03
        assert np.nanstd(found[name] - expected[name]) < 0.1


def test_scenes_in_two_utm_zones_mosaic_without_a_seam(tmp_path, sistan):
    expected = whole(prepared(save(tmp_path / "whole.tif", sistan, ROLES)))
    with (
        rasterio.open(save(tmp_path / "east.tif", other_date(sistan[..., 100:]), ROLES, col=100)) as east,
        WarpedVRT(east, crs="EPSG:32751") as turned,
    ):
        copy(turned, tmp_path / "zone51.tif", driver="GTiff")
    paths = [save(tmp_path / "west.tif", sistan[..., :160], ROLES), tmp_path / "zone51.tif"]
    found = whole(prepared(paths, imagery_grid(spec_for(tmp_path / "whole.tif"))))
    for name in ("iron", "hydroxyl"):
        assert np.abs(np.nanmean(found[name] - expected[name], axis=0))[150:170].max() < 0.1
        assert np.nanstd(found[name] - expected[name]) < 0.4  # resampled twice


def test_files_of_different_dates_are_not_taken_for_tiles(tmp_path):
    save(tmp_path / "a_20200105.tif", desert(), ROLES)
    save(tmp_path / "b_20210707.tif", other_date(desert()), ROLES, col=80)
    layer = prepared(tmp_path)
    assert_allclose(*np.hsplit(whole(layer)["iron"], 2), atol=1e-3)
    assert "shares no clear ground" in layer.notes[0]


def test_tiles_of_one_image_give_that_image(tmp_path):
    bands = desert()
    save(tmp_path / "tile1.tif", bands[..., :30], ROLES, nodata=np.nan)
    save(tmp_path / "tile2.tif", bands[..., 30:], ROLES, col=30, nodata=np.nan)
    expected = whole(prepared(save(tmp_path / "whole.tif", bands, ROLES)))
    assert_array_equal(whole(prepared(tmp_path / "tile*.tif"))["iron"], expected["iron"])


def test_ratios_and_formulas(tmp_path):
    bands = desert()
    bands[0, 0, 0] = -0.01
    formulas = {"mine": "max(NIR - red, 0.05)^2 / -sqrt(swir1)"}
    values = whole(prepared(save(tmp_path / "a.tif", bands, ROLES), ratios=["iron_oxide"], formulas=formulas))
    assert_allclose(values["iron_oxide_ratio"][1:], (bands[2] / bands[0])[1:])
    assert np.isnan(values["iron_oxide_ratio"][0, 0])
    assert_allclose(
        values["mine"], np.maximum(bands[3] - bands[2], 0.05) ** 2 / -np.sqrt(bands[4]), rtol=1e-5
    )


@pytest.mark.parametrize(
    "text", ["print(red)", "red.real", "[red]", "red if nir else 1", "'a'", "rde", "1", "(", "min(red)"]
)
def test_formulas_are_only_arithmetic(text):
    with pytest.raises(InputError):
        Formula(text)

import re
import shutil

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose

from prospect.errors import InputError
from prospect.evidence.imagery import imagery_grid
from prospect.evidence.imagery.masks import CLOUD, FILL, SHADOW, SNOW, quality_table
from tests.evidence.scenes import (
    counts,
    desert,
    landsat7,
    prepared,
    reasons,
    reflectance,
    save,
    sentinel,
    spec_for,
    whole,
)


def stored(folder, pattern):
    with rasterio.open(next(folder.glob(pattern))) as file:
        return file.read(1).astype(float)


@pytest.mark.parametrize("form", ["", "*", "*MTL.txt", "*MTL.xml", "*MTL.json", "tar", "gztar", "zip"])
def test_landsat_level_2_however_it_is_named(real_data, tmp_path, form):
    folder = real_data / "scene_l8_c2l2_colombia"
    path = (
        shutil.make_archive(tmp_path / "scene", form, folder)
        if form in ("tar", "gztar", "zip")
        else folder / form
    )
    found, numbers = reflectance(path)[4], stored(folder, "*SR_B6.TIF")
    known = ~np.isnan(found)
    assert known.sum() > 0.99 * (numbers > 0).sum() and not known[numbers == 0].any()
    assert_allclose(found[known], numbers[known] * 0.0000275 - 0.2, atol=1e-6)
    assert len(list(tmp_path.iterdir())) <= 1  # nothing is written beside an archive


def test_a_folder_of_archives_with_names_in_another_case(tmp_path):
    folder = landsat7(tmp_path / "scene", desert(), np.zeros((60, 80), np.uint16))
    for file in list(folder.iterdir()):
        file.rename(folder / file.name.lower())
    (tmp_path / "all.zip").mkdir()
    archive = shutil.move(shutil.make_archive(folder, "gztar", folder), tmp_path / "all.zip" / "É 1.TAR.GZ")
    assert_allclose(reflectance(tmp_path / "all.zip")[:, :-1], desert()[:, :-1], atol=2e-5)
    assert prepared(archive).files == [str(archive)]
    archive.write_bytes(archive.read_bytes()[:20000])
    with pytest.raises(InputError, match="Download it again"):
        prepared(archive)


def test_cells_and_corners_come_from_the_bands_and_not_the_mtl(real_data):
    for name in ("scene_l8_c2l2_colombia", "scene_l8_c2l2_south_australia", "scene_l5_amazon_landcover"):
        grid = imagery_grid(spec_for(real_data / name))
        with rasterio.open(next((real_data / name).glob("*B4.TIF"))) as file:
            assert grid.transform.almost_equals(file.transform) and grid.crs.to_epsg() == file.crs.to_epsg()
        assert (grid.bounds[3] < 0) == ("colombia" not in name)


def test_two_sensors_in_one_folder_make_one_mosaic(real_data):
    layer = prepared(spec_for(real_data / "scene_l7_l8_c1l1_marburg").for_classification())
    assert [scene["sensor"] for scene in layer.facts["scenes"]] == ["oli", "etm"]
    assert layer.grid.shape == (41, 41) and not layer.notes  # not the panchromatic band's grid


def test_landsat_7_saturation_and_scan_gaps(tmp_path):
    bands, saturation = desert(), np.zeros((60, 80), np.uint16)
    bands[:, :3] = bands[:, 20:34] = np.nan
    saturation[10, :6] = [1, 16, 64, 512, 32, 256]  # bands 1, 5 and 7, a dropped cell, then thermal bands
    found = reasons(prepared(landsat7(tmp_path, bands, saturation)))
    assert list(found[10, :6]) == ["fill"] * 4 + ["clear"] * 2
    assert set(found[:3].flat) == {"outside"} and {*found[20:34].flat, found[-1, -1]} == {"fill"}
    assert list(reasons(prepared(spec_for(tmp_path).for_classification()))[10, :3]) == ["clear"] * 3
    assert reasons(prepared(landsat7(tmp_path, bands, saturation, "2002-01-09")))[25, 0] == "outside"


def test_a_cloudy_scene_needs_its_quality_band(tmp_path):
    def without_quality(cloud):
        (
            landsat7(tmp_path, desert(), np.zeros((60, 80), np.uint16), cloud=cloud) / "LE07_QA_PIXEL.TIF"
        ).unlink()
        return tmp_path

    assert not prepared(without_quality(0)).notes
    assert "`exclude`" in prepared(without_quality(2)).notes[0]
    with pytest.raises(InputError, match=r"LE07 is 30% cloud.*QA_PIXEL"):
        prepared(without_quality(30))
    assert not prepared(tmp_path, mask=["cloud", "water"]).notes


def edited_landsat_7(real_data, folder, pattern, replacement):
    for file in (real_data / "scene_l7_l8_c1l1_marburg").glob("LE07*"):
        shutil.copyfile(file, folder / file.name)
    mtl = next(folder.glob("*MTL.txt"))
    mtl.write_text(re.sub(pattern, replacement, mtl.read_text()))
    return mtl


def test_radiance_alone_gives_the_reflectance_that_usgs_does(real_data, tmp_path):
    expected = reflectance(real_data / "scene_l7_l8_c1l1_marburg" / "LE07*MTL.txt")
    assert_allclose(
        reflectance(edited_landsat_7(real_data, tmp_path, "REFLECTANCE_.*", "")), expected, atol=5e-4
    )


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [('"ETM"', '"MSS"', "MSS, which has no"), ("SUN_ELEVATION = ", "SUN_ELEVATION = -", "at night")],
)
def test_scenes_without_reflectance_are_refused(real_data, tmp_path, pattern, replacement, message):
    with pytest.raises(InputError, match=message):
        prepared(edited_landsat_7(real_data, tmp_path, pattern, replacement))


def test_landsat_cloud_is_the_share_that_its_metadata_states(real_data):
    layer = prepared(spec_for(real_data / "scene_l8_c2l2_colombia").for_classification())
    cloud = stored(real_data / "scene_l8_c2l2_colombia", "*QA_PIXEL.TIF").astype(int) & 8 > 0
    assert np.isnan(whole(layer)["red"][cloud]).all()
    assert 0.81 <= layer.facts["masked"]["cloud"] < 0.87  # CLOUD_COVER is 81%, before dilation


def test_a_scene_with_no_bare_ground_is_refused_with_the_reason(real_data):
    with pytest.raises(InputError, match=r"clear cells.*cloud 8\d%.*vegetation"):
        prepared(real_data / "scene_l8_c2l2_colombia")


def test_collection_1_quality_values():
    clear, cloud, shadow, snow, cirrus = quality_table("BQA")[[2720, 2800, 2976, 3744, 6816]]
    assert (clear, cloud, shadow, snow, cirrus) == (0, CLOUD, SHADOW, SNOW, CLOUD)


def test_quality_values_before_collection_1():
    values = quality_table("BQA before collections")[[20480, 1, 53248, 28672, 23552]]
    assert list(values) == [0, FILL, CLOUD, CLOUD, SNOW]


def test_landsat_level_1_is_sun_corrected_and_dehazed(real_data):
    folder = real_data / "scene_l7_l8_c1l1_marburg"
    layer = prepared(folder / "LC08*MTL.txt", reflectance=True, mask=[])
    text = next(folder.glob("LC08*MTL.txt")).read_text()
    sun = np.sin(np.radians(float(text.split("SUN_ELEVATION = ")[1].split()[0])))
    haze = layer.facts["scenes"][0]["haze"]
    assert_allclose(
        whole(layer)["blue"], (stored(folder, "LC08*_B2.TIF") * 2e-5 - 0.1) / sun - haze["blue"], atol=1e-4
    )
    assert 0.1 > haze["blue"] > haze["red"] > haze["swir2"] >= 0


def test_old_landsat_radiance_gives_the_spectrum_of_forest(real_data):
    blue, _, red, nir, swir1, _ = np.median(reflectance(real_data / "scene_l5_amazon_landcover"), axis=(1, 2))
    assert blue < 0.04 and red < 0.04 and 0.2 < nir < 0.35 and 0.08 < swir1 < 0.16


def test_a_missing_band_file_is_named(real_data, tmp_path):
    for file in (real_data / "scene_l5_amazon_landcover").glob("LT5*"):
        if not file.name.endswith("B7.TIF"):
            shutil.copyfile(file, tmp_path / file.name)
    with pytest.raises(InputError, match=r"hydroxyl.*swir2.*B7\.TIF"):
        prepared(tmp_path)


@pytest.mark.parametrize(("offset", "zipped"), [(-1000, False), (0, False), (-1000, True)])
def test_sentinel_level_2a(tmp_path, offset, zipped):
    bands, classes = desert(), np.full((60, 80), 5, np.uint8)
    bands[:, 0, 0], classes[0, :6] = np.nan, [0, 1, 3, 6, 9, 11]
    path = sentinel(tmp_path, bands, offset=offset, classes=classes)
    path = shutil.make_archive(tmp_path / "s2", "zip", tmp_path, path.name) if zipped else path
    assert_allclose(reflectance(path)[:, 1:], bands[:, 1:], atol=1e-4)
    assert list(reasons(prepared(path))[0, :7]) == [
        "outside",
        "fill",
        "shadow",
        "water",
        "cloud",
        "snow",
        "clear",
    ]


def test_sentinel_level_1c_loses_its_haze_and_keeps_its_desert(tmp_path):
    bands, classes = desert(60, 90), np.zeros((3, 20, 30), np.uint8)
    bands[:, -3:, :3], classes[1, 0, 0], classes[2, 0, 1] = 0.01, 1, 1
    haze = np.array([0.08, 0.05, 0.03, 0.012, 0.002, 0.001])[:, None, None]
    safe = sentinel(tmp_path, bands + haze, "1C", classes=classes)
    assert_allclose(reflectance(safe), bands, atol=2e-3)
    assert list(reasons(prepared(safe))[2, 2:7]) == ["cloud", "snow", "snow", "snow", "clear"]
    dry = sentinel(tmp_path / "dry", desert() + haze, "1C")
    assert_allclose(reflectance(dry)[4], desert()[4], atol=0.02)


def test_a_saturated_sentinel_cell_is_not_an_anomaly(tmp_path):
    safe = sentinel(tmp_path, desert(), "1C", classes=np.zeros((3, 20, 27), np.uint8))
    red = stored(safe, "**/*_B04.jp2").astype(np.uint16)
    red[0, 0] = 65535  # one of the four under a 20 m cell
    save(next(safe.glob("**/*_B04.jp2")), red, cell=10, driver="JP2OpenJPEG", reversible=True, quality=100)
    assert list(reasons(prepared(safe / "*"))[0, :2]) == ["fill", "clear"]


@pytest.mark.parametrize(("scale", "offset"), [(1e-4, -0.1), (1e-4, 0), (1, 0)])
def test_sentinel_geotiffs_beside_metadata_that_may_be_out_of_date(tmp_path, scale, offset):
    bands = desert()
    bands[:, :2] = 0.02
    shutil.move(sentinel(tmp_path / "safe", bands) / "MTD_MSIL2A.xml", tmp_path)
    for name, band in zip(
        ("B02_10m", "B03_10m", "B04_10m", "B8A_20m", "B11_20m", "B12_20m"), bands, strict=True
    ):
        save(
            tmp_path / f"T50JNQ_20230101T020000_{name}.tif",
            band if scale == 1 else counts(band, scale, offset),
        )
    assert_allclose(reflectance(tmp_path / "MTD_MSIL2A.xml"), bands, atol=1e-4)
    shutil.copyfile(next(tmp_path.glob("*B02*")), tmp_path / "T50JNR_20230101T020000_B02_10m.tif")
    with pytest.raises(InputError, match="own folder"):
        prepared(tmp_path / "MTD_MSIL2A.xml")


def test_two_products_in_folders_of_one_name_are_both_used(tmp_path):
    for month in ("may", "june"):
        sentinel(tmp_path / month, desert())
    assert len(prepared(tmp_path).facts["scenes"]) == 2


def aster(folder, product="07XT", date="10302004", gain=0.001, tags=None):
    _, green, red, nir, swir1, swir2 = desert()
    bands = {"01": green, "02": red, "03N": nir, "04": swir1, "05": 1.25 * swir2, "06": swir2, "07": swir2}
    for name, band in bands.items():
        fine = 2 if name < "04" else 1
        part = ("VNIR" if fine == 2 else "SWIR") + f"_B{name}"
        save(
            folder / f"AST_{product}_004{date}021233_20250402184734_SRF_{part}.tif",
            counts(band, gain, dtype=np.int16).repeat(fine, 0).repeat(fine, 1),
            cell=30 / fine,
            tags=tags,
        )
    return folder


def test_aster_reflectance_ratios_and_alteration(tmp_path):
    layer = prepared(aster(tmp_path), ratios=["aloh", "kaolin"], reflectance=True)
    values = whole(layer)
    assert layer.grid.shape == (60, 80)
    assert_allclose(values["red"], desert()[2], atol=6e-4)
    assert_allclose([values["aloh_ratio"].mean(), values["kaolin_ratio"].mean()], [2.25, 0.8], atol=0.01)
    assert list(layer.facts["alteration"]["hydroxyl"]["loadings"]) == ["green", "nir", "swir1", "swir2"]


def test_aster_version_3_names_in_a_zip_with_other_products(tmp_path):
    for file in list(aster(tmp_path / "a").iterdir()):
        part, band = re.search(r"(VNIR|SWIR)_B0(\w+)", file.name).groups()
        made = 20190805061316 + (part == "SWIR")
        file.rename(
            file.parent / f"AST_07XT_00310302004021233_{made}_8698.SurfaceReflectance{part}.Band{band}.tif"
        )
    save(tmp_path / "a" / "AST_05_00410302004021233_20250402184734_SRE_TIR_B10.tif", desert()[0])
    found = reflectance(shutil.make_archive(tmp_path / "a", "zip", tmp_path / "a"))
    assert_allclose(found, desert()[1:], atol=6e-4)


def test_aster_surface_radiance_is_refused(tmp_path):
    with pytest.raises(InputError, match="no reflectance"):
        prepared(aster(tmp_path, "09XT"))


def test_aster_swir_is_refused_from_april_2008(tmp_path):
    with pytest.raises(InputError, match="April 2008"):
        prepared(aster(tmp_path, date="04152008"))
    assert "ferric_ratio" in whole(prepared(tmp_path, alteration=[], ratios=["ferric"]))


def test_aster_counts_need_their_gains(tmp_path):
    with pytest.raises(InputError, match="AST_07XT"):
        prepared(aster(tmp_path, "L1T"))
    gains = {f"INCL{band}": 0.05 for band in ("1", "2", "3N", "4", "5", "6", "7")}
    layer = prepared(
        aster(tmp_path, "L1T", gain=0.003, tags=gains | {"SOLARDIRECTION": "120, 30"}),
        reflectance=True,
        mask=[],
    )
    expected = (
        np.pi * 0.05 * (stored(tmp_path, "*B04.tif") - 1) / (225.4 * 0.5) * 0.9928**2
    )  # the sun's distance
    assert_allclose(whole(layer)["swir1"] + layer.facts["scenes"][0]["haze"]["swir1"], expected, atol=1e-3)


@pytest.mark.parametrize(
    "name", ["a.tar", "a.zip", "a.tar.gz", "a_MTL.txt", "MTD_MSIL2A.xml", "a.hdf", "a.tif"]
)
def test_damaged_files_are_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"\xff not this")
    with pytest.raises(InputError, match=name):
        imagery_grid(spec_for(tmp_path / name))

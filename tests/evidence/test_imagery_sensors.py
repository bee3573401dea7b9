import shutil

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose

from prospect.errors import InputError
from prospect.evidence.imagery import imagery_grid
from prospect.evidence.imagery.masks import CLOUD, SHADOW, SNOW, quality_table
from tests.evidence.scenes import (
    NUMBERED,
    ROLES,
    desert,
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


@pytest.mark.parametrize("form", ["", "*", "*MTL.txt", "*MTL.xml", "*MTL.json", "tar", "zip"])
def test_landsat_level_2_however_it_is_named(real_data, tmp_path, form):
    folder = real_data / "scene_l8_c2l2_colombia"
    path = shutil.make_archive(tmp_path / "scene", form, folder) if form in ("tar", "zip") else folder / form
    found, counts = reflectance(path)[4], stored(folder, "*SR_B6.TIF")
    known = ~np.isnan(found)
    assert known.sum() > 0.99 * (counts > 0).sum() and not known[counts == 0].any()
    assert_allclose(found[known], counts[known] * 0.0000275 - 0.2, atol=1e-6)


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


def aster(folder, product="07XT", date="10302004", gain=0.001, tags=None):
    _, green, red, nir, swir1, swir2 = desert()
    bands = {"01": green, "02": red, "03N": nir, "04": swir1, "05": 1.25 * swir2, "06": swir2, "07": swir2}
    for name, band in bands.items():
        fine = 2 if name < "04" else 1
        counts = np.round(band / gain).astype(np.int16).repeat(fine, 0).repeat(fine, 1)
        save(
            folder / f"AST_{product}_004{date}021233_20250402184734_B{name}.tif",
            counts,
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


def test_aster_swir_is_refused_from_april_2008(tmp_path):
    with pytest.raises(InputError, match="April 2008"):
        prepared(aster(tmp_path, date="04152008"))
    assert "ferric_ratio" in whole(prepared(tmp_path, alteration=[], ratios=["ferric"]))


def test_aster_counts_need_their_gains(tmp_path):
    with pytest.raises(InputError, match="AST_07XT"):
        prepared(aster(tmp_path, "L1T"))
    gains = {f"INCL{band}": 0.05 for band in ("1", "2", "3N", "4", "5", "6", "7")}
    layer = prepared(
        aster(tmp_path, "L1T", tags=gains | {"SOLARDIRECTION": "120, 30"}), reflectance=True, mask=[]
    )
    expected = np.pi * 0.05 * (stored(tmp_path, "*B04.tif") - 1) / (225.4 * 0.5)
    assert_allclose(whole(layer)["swir1"] + layer.facts["scenes"][0]["haze"]["swir1"], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (("Blue", "Green", "Red", "NIR", "SWIR 1", "SWIR_2"), {}),
        (("blue", "green", "red", "nir08", "swir16", "swir22"), {}),
        (("B2", "B3", "B4", "B8", "B11", "B12"), {}),
        (("SR_B2", "SR_B3", "SR_B4", "SR_B5", "SR_B6", "SR_B7"), {}),
        (("Band 1", "Band 2", "Band 3", "Band 4", "Band 5", "Band 7"), {"sensor": "tm"}),
        (tuple("abcdef"), {"bands": dict(zip(ROLES, "ABCDEF", strict=True))}),
    ],
)
def test_band_names_in_one_file_or_several(tmp_path, names, keys):
    bands = desert()
    assert_allclose(reflectance(save(tmp_path / "stack.tif", bands[::-1], names[::-1]), **keys), bands)
    for name, band in zip(names, bands, strict=True):
        save(tmp_path / "bands" / f"{name}.tif", band)
    assert_allclose(reflectance(tmp_path / "bands", **keys), bands)


@pytest.mark.parametrize(
    ("scale", "offset", "keys"), [(1e-4, 0, {}), (2.75e-5, -0.2, {"scale": 2.75e-5, "offset": -0.2})]
)
def test_whole_numbers_become_reflectance(tmp_path, scale, offset, keys):
    path = save(tmp_path / "a.tif", np.round((desert() - offset) / scale).astype(np.uint16), ROLES)
    assert_allclose(reflectance(path, **keys), desert(), atol=1e-4)


def test_a_sentinel_offset_left_in_a_plain_file_is_removed(real_data):
    layer = prepared(real_data / "scene_s2_amazon_landcover/sentinel2.tif", reflectance=True, mask=[])
    assert 0.01 < np.median(whole(layer)["red"]) < 0.04 and "offset" in layer.notes[0]


def test_classification_needs_no_infrared(real_data):
    spec = spec_for(real_data / "scene_diamantina_l8_lithology", sensor="oli")
    with pytest.raises(InputError, match=r"lacks the band.* nir"):
        prepared(spec)
    values = whole(prepared(spec.for_classification()))
    assert list(values) == ["blue", "green", "red", "swir1", "swir2", "mask"]
    assert np.isnan(values["red"]).mean() == pytest.approx(0.47, abs=0.01)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "not named"),
        ({"bands": NUMBERED | {"swir2": 7}}, "asks for band 7"),
        ({"bands": NUMBERED | {"swir2": 5}}, "two roles"),
        ({"bands": {"red": "B4"}}, "no band named"),
        ({"bands": NUMBERED, "ratios": ["aloh"]}, "aster5, aster7"),
        ({"bands": NUMBERED, "formulas": {"iron": "red"}}, "already"),
    ],
)
def test_bad_keys_are_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        prepared(save(tmp_path / "a.tif", desert()), **keys)


@pytest.mark.parametrize("name", ["a.tar", "a.zip", "a.tar.gz", "a_MTL.txt", "MTD_MSIL2A.xml", "a.tif"])
def test_damaged_files_are_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"\xff not this")
    with pytest.raises(InputError, match=name):
        imagery_grid(spec_for(tmp_path / name))

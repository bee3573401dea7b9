import shutil

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose

from prospect.errors import InputError
from tests.evidence.scenes import (
    NUMBERED,
    ROLES,
    counts,
    desert,
    prepared,
    reasons,
    reflectance,
    save,
    spec_for,
    whole,
)

SENTINEL = ("B02", "B03", "B04", "B8A", "B11", "B12")


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (("Blue", "Green", "Red", "NIR", "SWIR 1", "SWIR_2"), {}),
        (("blue", "green", "red", "nir08", "swir16", "swir22"), {}),
        (("B2", "B3", "B4", "B8", "B11", "B12"), {"offset": 0}),
        (("SR_B2", "SR_B3", "SR_B4", "SR_B5", "SR_B6", "SR_B7"), {}),
        (tuple(f"west_B{n}" for n in "234567"), {"sensor": "oli"}),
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
    path = save(tmp_path / "a.tif", counts(desert(), scale, offset), ROLES)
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


def test_band_numbers_that_are_only_positions_are_refused(tmp_path):
    path = save(tmp_path / "LC08_stack.tif", desert(), [f"Band_{n}" for n in range(1, 7)])
    with pytest.raises(InputError, match="only numbered in order"):
        prepared(path, alteration=["iron"])


@pytest.mark.parametrize("name", ["scene_l8_c2l2_south_australia", "scene_l8_c2l2_colombia"])
def test_landsat_level_2_without_its_mtl(real_data, name):
    assert_allclose(reflectance(real_data / name / "*.TIF"), reflectance(real_data / name), atol=1e-6)


def test_landsat_level_1_without_its_mtl(real_data):
    folder = real_data / "scene_l7_l8_c1l1_marburg"
    assert_allclose(
        reflectance(folder / "LC08*.TIF"), reflectance(folder / "LC08*MTL.txt"), rtol=0.08, atol=0.003
    )
    assert [scene["sensor"] for scene in prepared(folder / "*.TIF").facts["scenes"]] == ["oli", "etm"]


def test_ratios_need_to_know_the_landsat_level(tmp_path):
    path = save(tmp_path / "a.tif", counts(desert(), 2.75e-5, -0.2), ROLES)
    with pytest.raises(InputError, match="Level 1 or Level 2"):
        prepared(path, ratios=["iron_oxide"])
    exact = whole(prepared(path, scale=2.75e-5, offset=-0.2))
    assert_allclose(whole(prepared(path))["iron"], exact["iron"], atol=1e-3)


@pytest.mark.parametrize("form", ["whole numbers", "fractions", "already scaled"])
def test_a_stored_scale_is_applied_once(tmp_path, form):
    numbers = counts(desert(), 2.75e-5, -0.2)
    cells = {"whole numbers": numbers, "fractions": numbers.astype("f4"), "already scaled": desert()}[form]
    assert_allclose(
        reflectance(save(tmp_path / "a.tif", cells, ROLES, scale=(2.75e-5, -0.2))), desert(), atol=2e-5
    )


@pytest.mark.parametrize("factor", [100, 600, 200000])
def test_unknown_units_are_refused(tmp_path, factor):
    path = save(tmp_path / "a.tif", desert() * factor, SENTINEL)
    with pytest.raises(InputError, match="fits no usual unit"):
        prepared(path)
    assert_allclose(reflectance(path, scale=1 / factor), desert(), atol=1e-6)


def test_a_stretched_picture_can_be_classified_but_shows_no_alteration(real_data, tmp_path):
    with rasterio.open(real_data / "scene_sistan_l8_lithology/Sistan_Landsat8.tif") as file:
        bands = file.read()
    low, high = np.quantile(bands, [0.02, 0.98], axis=(1, 2), keepdims=True)
    path = save(tmp_path / "a.tif", np.clip(255 * (bands - low) / (high - low), 1, 255).astype("u1"), ROLES)
    with pytest.raises(InputError, match="stretched"):
        prepared(path)
    assert set(reasons(prepared(spec_for(path).for_classification())).flat) == {"clear"}


def test_8_bit_bands_with_their_own_types_and_footprints(real_data):
    files = sorted((real_data / "scene_nc_l7_landcover").glob("lsat7*"))
    stored = np.array(
        [rasterio.open(file).read(1, masked=True).astype(float).filled(np.nan) for file in files]
    )
    found, missing = reasons(prepared(files, bands=NUMBERED, mask=[])), np.isnan(stored)
    assert ((found == "outside") == missing.all(axis=0)).all()
    assert ((found == "clear") == (stored < 255).all(axis=0)).all()  # 255 is saturated


def test_8_bit_counts_mask_forest_and_water(real_data):
    folder = real_data / "scene_nc_l7_landcover"
    found = reasons(prepared(folder / "lsat7*", bands=NUMBERED))
    with rasterio.open(folder / "landsat96_labelled_pixels.tif") as file:
        labels = file.read(1)
    developed, forest = (np.mean(found[(labels == n) & (found != "fill")] == "clear") for n in (1, 5))
    assert developed > 0.9 and forest < 0.4  # the gains are a guess, so some forest is left
    folder = real_data / "scene_l5_amazon_landcover"
    assert np.mean(reasons(prepared(folder / "LT5*.TIF")) == reasons(prepared(folder))) > 0.97


def test_a_bright_sentinel_file_must_say_whether_it_holds_the_offset(tmp_path):
    path = save(tmp_path / "a.tif", counts(desert(), offset=-0.1), SENTINEL)
    with pytest.raises(InputError, match=r"scale = 0\.0001 and offset = -0\.1"):
        prepared(path)
    assert_allclose(reflectance(path, scale=1e-4, offset=-0.1), desert(), atol=1e-4)


@pytest.mark.parametrize(("dtype", "steps"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_copernicus_browser_raw_bands(tmp_path, dtype, steps):
    start = "2024-05-09-00_00_2024-05-09-23_59_Sentinel-2_L2A_"
    for name, band in zip(SENTINEL, desert() * steps, strict=True):
        with_mask = np.stack([band, np.ones_like(band)]).astype(dtype)
        save(tmp_path / "a" / f"{start}{name}_(Raw).tiff", with_mask)
    save(tmp_path / "a" / f"{start}True_color.tiff", desert()[:3])
    archive = shutil.make_archive(tmp_path / "Browser_images", "zip", tmp_path / "a")
    assert_allclose(reflectance(archive), desert(), atol=1 / 255 if steps == 255 else 2e-5)


def test_a_folder_of_band_files_for_each_scene(tmp_path):
    bands = desert()
    bands[:, :2], classes = 0.02, np.full((60, 50), 5, np.uint8)
    classes[5, 0] = 9
    for folder, col in (("S2B_50JNQ_20230101_0_L2A", 0), ("S2B_50JPQ_20230101_0_L2A", 30)):
        for name, band in zip(
            (*SENTINEL, "SCL"), (*counts(bands)[..., col : col + 50], classes), strict=True
        ):
            save(tmp_path / folder / f"{name}.tif", band, col=col)
        (tmp_path / folder / "B02.tif.aux.xml").write_text("<PAMDataset/>")
    assert_allclose(reflectance(tmp_path / "*" / "*"), bands, atol=1e-4)
    assert list(reasons(prepared(tmp_path))[5, [0, 30]]) == ["cloud", "clear"]


def test_resolution_folders_without_their_metadata(tmp_path):
    for size, factor in ((10, 0.5), (20, 1), (60, 0.5)):
        for name, band in zip(SENTINEL, desert() * factor, strict=True):
            save(tmp_path / f"R{size}m" / f"T50JNQ_20230101T020000_{name}_{size}m.tif", band, cell=size)
    assert_allclose(reflectance(tmp_path, offset=0), desert())


def test_aster_as_one_file_for_each_telescope(tmp_path):
    bands, start = counts(desert(), 0.001), "AST_L1T_00305032000040446_20150409135350_78838"
    fine = bands[1:4].repeat(2, 1).repeat(2, 2)
    save(tmp_path / f"{start}-VNIR.tif", fine, [f"ImageData{n} VNIR_Swath" for n in "123"], cell=15)
    save(tmp_path / f"{start}-SWIR.tif", bands[[4, 0, 5]], [f"ImageData{n} SWIR_Swath" for n in "456"])
    save(
        tmp_path / f"{start}-TIR.tif", bands[:5], [f"ImageData{n} TIR_Swath" for n in range(10, 15)], cell=90
    )
    assert_allclose(reflectance(tmp_path), desert()[1:], atol=6e-4)

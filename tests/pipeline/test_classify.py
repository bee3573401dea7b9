import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from rasterio.features import rasterize

import prospect
from prospect.model.classifier import Examples, patch_folds
from prospect.model.labels import LabelFile
from prospect.notes import noting
from prospect.recipe.schema import LabelsSpec
from prospect.workers import Workers
from tests.districts import make_district, read_map
from tests.gis.making import write_raster, write_vector

NAMES = ["=basalt", "granite", "shale"]


@pytest.fixture(scope="module")
def ground(tmp_path_factory):
    """Stripes of three rocks with their own spectra, a hole in the image, and square labels."""
    district, rng = make_district(tmp_path_factory.mktemp("rocks"), (90, 120)), np.random.default_rng(0)
    truth = np.indices((90, 120))[1] // 20 % 3
    bands = (np.eye(3)[truth].transpose(2, 0, 1) + rng.normal(0, 0.6, (3, 90, 120))).astype("float32")
    bands[:, 20:26, 50:56] = np.nan
    write_raster(district.folder / "bands.tif", bands, district.grid)
    rows, cols = (axis.ravel() for axis in np.meshgrid([5, 40, 70], np.arange(6) * 20 + 6))
    squares = shapely.box(*district.grid.xy(rows + 7, cols), *district.grid.xy(rows, cols + 7))
    labels = geopandas.GeoDataFrame(
        {"rock": np.take(NAMES, truth[rows, cols])}, geometry=squares, crs=district.grid.crs
    )
    labels.to_file(district.folder / "polygons.gpkg")
    points = labels.assign(geometry=labels.sample_points(15, rng=0)).explode()
    points.to_file(district.folder / "points.gpkg")
    burnt = rasterize(
        zip(squares, truth[rows, cols] + 1, strict=True), (90, 120), transform=district.grid.transform
    )
    write_raster(district.folder / "labels.tif", burnt.astype("uint8"), district.grid)
    return district, truth + 1


def recipe_for(district, **labels):
    return district.variant(
        deposits=None, labels=labels, layers={"image": {"kind": "surface", "path": "bands.tif"}}
    )


@pytest.mark.parametrize(
    "labels",
    [
        {"path": "polygons.gpkg", "field": "rock"},
        {"path": "points.gpkg", "field": "rock"},
        {"path": "labels.tif"},
    ],
)
def test_planted_classes_are_mapped_from_any_kind_of_label(ground, tmp_path, labels):
    district, truth = ground
    result = prospect.classify(recipe_for(district, **labels), tmp_path)
    classes, confidence = read_map(tmp_path / "classes.tif"), read_map(tmp_path / "confidence.tif")
    mapped, right = ~np.isnan(classes), classes == truth
    assert (~mapped).sum() == 36 and not mapped[20:26, 50:56].any()
    assert right[mapped].mean() > 0.9
    assert confidence[right].mean() > confidence[mapped & ~right].mean()
    confusion = np.array(result.metrics["validation"]["confusion"])
    assert confusion.sum() == sum(result.metrics["training_cells"])
    assert confusion.trace() / confusion.sum() == result.metrics["validation"]["accuracy"] > 0.95


def test_class_names_travel_with_the_map_and_stay_text(ground, tmp_path):
    recipe = recipe_for(ground[0], path="polygons.gpkg", field="rock")
    prospect.classify(recipe, tmp_path / "a")
    with rasterio.open(tmp_path / "a" / "classes.tif") as file:
        assert [file.tags(1)[f"CLASS_{code}"] for code in (1, 2, 3)] == NAMES
        assert len({file.colormap(1)[code] for code in (1, 2, 3)}) == 3
    assert pd.read_csv(tmp_path / "a" / "confusion.csv").columns[1] == "1: =basalt"
    prospect.classify(recipe, tmp_path / "b", chunk=37, workers=1)
    np.testing.assert_array_equal(*(read_map(tmp_path / out / "confidence.tif") for out in "ab"))


def test_folds_never_split_a_patch_or_hold_out_a_whole_class():
    patches = np.repeat(np.arange(9), [5, 6, 7, 8, 9, 50, 3, 4, 20])
    labels = np.array([0, 0, 0, 0, 0, 1, 1, 1, 2])[patches]
    tests = patch_folds(Examples(np.zeros((len(labels), 1)), labels, patches, []), 5)
    assert all(not set(patches[test]) & set(patches[~test]) for test in tests)
    assert set(patches[sum(tests) == 0]) == {8}


def test_labels_without_a_field_are_refused(ground, tmp_path):
    with pytest.raises(prospect.InputError, match=r"polygons\.gpkg.*`field`"):
        prospect.classify(recipe_for(ground[0], path="polygons.gpkg"), tmp_path)


def label_counts(district, **labels):
    with noting([]) as notes:
        found = LabelFile(LabelsSpec(**labels), district.grid).cells(0, Workers())
    return dict(zip(found.classes, np.bincount(found.labels).tolist(), strict=True)), notes


def test_zero_is_a_class_where_nodata_marks_the_unlabelled_ground(ground, tmp_path):
    district, truth = ground
    codes = np.nan_to_num(read_map(district.folder / "labels.tif")).astype("uint8") - 1
    path = write_raster(tmp_path / "a.tif", codes, district.grid, nodata=255)
    counts, notes = label_counts(district, path=path)
    assert counts == dict.fromkeys("012", 6 * 49) and "taken as a class" in notes[0]
    path = write_raster(tmp_path / "b.tif", (truth - 1).astype("uint8"), district.grid)
    counts, notes = label_counts(district, path=path)
    assert list(counts) == ["1", "2"] and "taken as no label" in notes[0]


def test_a_traverse_labels_the_cells_along_it(ground, tmp_path):
    lines = [shapely.linestrings(*ground[0].grid.xy([0.5, 29.5], [col] * 2)) for col in (5.5, 25.5, 65.5)]
    path = write_vector(tmp_path / "a.gpkg", lines, rock=["Shale", "basalt", "SHALE"])
    assert label_counts(ground[0], path=path, field="rock")[0] == {"Shale": 60, "basalt": 30}


def test_a_picture_is_not_taken_for_labels(ground):
    with pytest.raises(prospect.InputError, match="3 bands, so it is a picture"):
        label_counts(ground[0], path=str(ground[0].folder / "bands.tif"))

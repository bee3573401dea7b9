import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely
from scipy import stats

import prospect
from prospect.errors import InputError
from tests.districts import make_district, read_map
from tests.gis.making import write_raster, write_vector
from tests.pipeline.running import mapped, ranks


@pytest.fixture
def other(tmp_path):
    return make_district(tmp_path / "other", (90, 70), "EPSG:32719", (300_000, 8_000_000), seed=1)


@pytest.fixture
def predict(full, other):
    def with_tables(**tables):
        return prospect.predict(full.folder / "model.prospect", other.variant(**tables), other.folder / "out")

    return with_tables


def test_a_model_finds_the_truth_on_other_ground(other, predict):
    result = predict(deposits=None, layers=dict(reversed(other.layers().items())))
    assert stats.spearmanr(ranks(result).ravel(), other.truth.ravel())[0] > 0.6
    assert set(result.targets.status) == {"unchecked"} and "validation" not in result.metrics


def test_deposits_off_the_grid_still_count_as_the_nearest(other, predict):
    beyond = shapely.Point(other.grid.xy(-3, 20))
    write_vector(other.folder / "deposits.gpkg", [beyond], other.grid.crs)
    targets = predict().targets
    assert targets.deposit_distance_m.to_numpy() == pytest.approx(targets.distance(beyond).to_numpy(), abs=1)


def test_unseen_units_and_wild_values_are_reported_and_marked(other, predict):
    other.geology.replace("basalt", "komatiite").to_file(other.folder / "geology.gpkg")
    other.magnetics[:9] = 90_000
    write_raster(other.folder / "magnetics.tif", other.magnetics, other.grid)
    result = predict()
    assert "never seen (komatiite)" in " ".join(result.notes)
    assert any("'magnetics_value' has values far outside" in n and "10.0%" in n for n in result.notes)
    lava = other.geology[other.geology.unit == "basalt"].union_all()
    odd = shapely.contains_xy(lava, *other.grid.xy(*np.indices(other.grid.shape) + 0.5))
    odd[:9] = True
    support = read_map(result.folder / "support.tif")
    assert (support[odd] >= 2).all() and (support[~odd] < 2).any()


def test_layers_that_do_not_match_are_refused(other, predict):
    layers = other.layers()
    write_raster(other.folder / "tesla.tif", other.magnetics * 1e-9, other.grid)
    write_raster(other.folder / "two.tif", np.stack([other.noise] * 2), other.grid)
    other.geology.assign(unit=other.geology.unit.str[:2]).to_file(other.folder / "codes.gpkg")
    for changes, message in [
        ({"noise": None}, "it lacks 'noise'"),
        ({"extra": layers["noise"]}, "the model has no 'extra'"),
        ({"geology": layers["faults"]}, "'geology' is structures but was categories"),
        ({"noise": layers["noise"] | {"path": "two.tif"}}, "needs 'noise_value'"),
        ({"faults": layers["faults"] | {"split": "type"}}, "needs 'faults_distance'"),
        ({"magnetics": layers["magnetics"] | {"path": "tesla.tif"}}, "only values far outside"),
        ({"geology": layers["geology"] | {"path": "codes.gpkg"}}, "only units that the model has never seen"),
    ]:
        with pytest.raises(InputError, match=message):
            predict(layers={name: spec for name, spec in (layers | changes).items() if spec})
    assert not (other.folder / "out" / "prospectivity.tif").exists()


def test_units_are_matched_in_any_letter_case(other, predict):
    expected = ranks(predict())
    other.geology.assign(unit=other.geology.unit.str.upper()).to_file(other.folder / "geology.gpkg")
    np.testing.assert_array_equal(ranks(predict()), expected)


def test_values_in_a_far_larger_unit_are_reported(other, predict):
    write_raster(other.folder / "noise.tif", other.noise / 1e4, other.grid)
    assert any("'noise_value' runs only from" in note for note in predict().notes)


def test_a_raster_that_declares_another_unit_is_refused(other):
    def declare(unit):
        with rasterio.open(other.folder / "noise.tif", "r+") as file:
            file.set_band_unit(1, unit)

    def notes_with(unit):
        declare(unit)
        return " ".join(prospect.predict(model, other.variant(), other.folder / "b").notes)

    declare("m")
    model = prospect.run(other.variant(), other.folder / "a", map_only=True).folder / "model.prospect"
    assert "in training" not in notes_with("Metres")
    assert "in training" not in notes_with("")
    with pytest.raises(InputError, match=r"is in ft but was in m in training\. Convert"):
        notes_with("ft")


def test_options_that_change_what_a_feature_means_are_refused(other):
    x, y = other.grid.xy(*np.mgrid[2:90:8, 2:70:8].reshape(2, -1))
    write_vector(other.folder / "soil.gpkg", shapely.points(x, y), other.grid.crs, Cu=1 + x % 7)
    soil = {"kind": "samples", "path": "soil.gpkg", "fields": ["Cu"]}
    layers = {"soil": soil, "faults": other.layers()["faults"] | {"strikes": {"a": [300, 60]}}}
    model = (
        prospect.run(other.variant(layers=layers), other.folder / "a", map_only=True).folder
        / "model.prospect"
    )
    for name, keys, message in [
        ("soil", {"transform": "none"}, "transform = 'none', but had 'log'"),
        ("faults", {"strikes": {"a": [30, 150]}}, "strikes = "),
    ]:
        with pytest.raises(InputError, match=message):
            prospect.predict(
                model, other.variant(layers=layers | {name: layers[name] | keys}), other.folder / "b"
            )


def test_class_rasters_are_matched_by_their_tables_and_bare_codes_are_reported(other):
    def saved(order):
        path = write_raster(other.folder / "units.tif", np.argsort(order)[units].astype("uint8"), other.grid)
        table = pd.DataFrame({"VALUE": range(3), "UNIT": np.take(["shale", "tuff", "skarn"], order)})
        pyogrio.write_dataframe(table, f"{path}.vat.dbf", driver="ESRI Shapefile")

    units = np.digitize(other.truth, [0.5, 2.5])
    recipe = other.variant(layers=other.layers("noise", units={"kind": "categories", "path": "units.tif"}))
    model = other.folder / "a" / "model.prospect"
    saved([0, 1, 2])
    expected = mapped(recipe, model.parent)
    saved([2, 0, 1])
    np.testing.assert_array_equal(ranks(prospect.predict(model, recipe, other.folder / "b")), expected)
    (other.folder / "units.tif.vat.dbf").unlink()
    mapped(recipe, model.parent)
    assert any("has bare codes" in note for note in prospect.predict(model, recipe, other.folder / "b").notes)


def test_points_in_place_of_lines_are_refused(other, predict):
    other.faults.set_geometry(other.faults.centroid).to_file(other.folder / "faults.gpkg")
    with pytest.raises(InputError, match="Use the same type of geometry"):
        predict()

"""The model finds a planted truth, and finds nothing where there is nothing."""

import numpy as np
import pytest
from scipy import ndimage
from sklearn.metrics import roc_auc_score

import prospect
from prospect.model.deposits import DepositFile
from prospect.model.terms import widest_reach
from prospect.model.training import gather
from prospect.model.validation import validate
from prospect.pipeline.district import District, working_on
from prospect.recipe.reading import read_recipe
from tests.districts import make_district, read_map
from tests.gis.making import write_raster

SHAPE = 120, 120


def validated(recipe, out):
    spec = read_recipe(recipe)
    district = District(recipe, spec)
    with working_on(district, out, "map", 1, None, None) as job:
        layers, area = job.evidence(widest_reach)
        data = gather(layers, area, DepositFile(spec.deposits, district.grid), False, 0, job.workers)
        return validate(data.table, spec.model, 0, job.workers)


@pytest.fixture
def without_baselines(monkeypatch):
    monkeypatch.setattr("prospect.model.validation.BASELINES", {})


def scattered(rng):
    return rng.integers(SHAPE[0], size=(2, 60))


def clustered(rng):
    centres = rng.integers(8, SHAPE[0] - 8, size=(2, 12, 1))
    return np.clip(centres + rng.normal(0, 2, (2, 12, 6)), 0, SHAPE[0] - 1).astype(int).reshape(2, -1)


def in_broad_clusters(rng):
    places = rng.uniform(0, SHAPE[0], (2, 12, 1)) + rng.normal(0, 5, (2, 12, 6))
    return (places % SHAPE[0]).astype(int).reshape(2, -1)


@pytest.mark.usefixtures("without_baselines")
@pytest.mark.parametrize("place", [scattered, clustered, in_broad_clusters])
def test_deposits_unrelated_to_the_evidence_score_as_chance(tmp_path, place):
    found = []
    for seed in range(10):
        district = make_district(
            tmp_path / str(seed), SHAPE, deposits=place(np.random.default_rng(seed)), seed=seed
        )
        found.append(validated(district.recipe, tmp_path / "out"))
    assert np.mean([each["auc"] for each in found]) == pytest.approx(0.5, abs=0.06)
    unconvincing = [each for each in found if not each["better_than_chance"]]
    assert len(unconvincing) >= 9
    assert all("no better than chance" in each["verdict"][0] for each in unconvincing)


def test_a_planted_truth_is_found_and_credited_to_its_layers(tmp_path):
    district = make_district(tmp_path, SHAPE, deposits=80)
    metrics = prospect.run(district.recipe, tmp_path / "out").metrics
    validation, mapped = metrics["validation"], read_map(tmp_path / "out" / "prospectivity.tif")
    assert roc_auc_score(district.truth.ravel() > np.quantile(district.truth, 0.95), mapped.ravel()) > 0.95
    assert validation["auc_interval"][0] > 0.7 and validation["better_than_chance"]
    assert validation["importance"][-1]["layer"] == "noise"
    assert all(other["auc"] > 0.7 for other in validation["baselines"].values())

    curves = {(curve["layer"], curve["feature"]): curve for curve in metrics["response"]}
    magnetics, faults = curves["magnetics", "value"], curves["faults", "distance"]
    assert 49_000 < magnetics["values"][0] < magnetics["values"][-1] < 51_000
    assert magnetics["score"][-2] > magnetics["score"][1] + 0.1
    assert faults["score"][0] > faults["score"][-1] + 0.1
    assert curves["geology", "unit"]["units"][0] == "skarn"


@pytest.mark.parametrize("method", ["ensemble", "published"])
def test_a_gap_over_every_deposit_is_not_learned(tmp_path, method):
    ranks = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        district = make_district(
            tmp_path / str(seed), SHAPE, deposits=rng.integers(6, 114, (2, 50)), seed=seed
        )
        gaps, decoys = np.zeros((2, *SHAPE), bool)
        for holes, (rows, cols) in ((gaps, district.deposit_cells), (decoys, rng.integers(6, 114, (2, 50)))):
            for row, col in zip(rows, cols, strict=True):
                holes[row - 1 : row + 2, col - 1 : col + 2] = True
        survey = np.where(gaps | decoys, np.nan, rng.lognormal(size=SHAPE)).astype("float32")
        write_raster(district.folder / "survey.tif", survey, district.grid)
        layers = district.layers("noise", survey={"kind": "surface", "path": "survey.tif"})
        recipe = district.variant(layers=layers, model=district.tables["model"] | {"method": method})
        mapped = prospect.run(recipe, tmp_path / "out", map_only=True).prospectivity.values
        assert np.isfinite(mapped).all()
        ranks.append(mapped[decoys & ~gaps].mean())
    assert np.mean(ranks) == pytest.approx(0.5, abs=0.1)  # a learned gap would put the decoys above 0.9


@pytest.mark.usefixtures("without_baselines")
def test_pits_in_a_smooth_survey_earn_no_credit_in_validation_or_on_the_map(tmp_path):
    scores, decoy_ranks = [], []
    for seed in range(6):
        rng, shape = np.random.default_rng(seed), (400, 400)
        pits = rng.integers(15, 385, (2, 120))  # the second half hold no deposit
        district = make_district(tmp_path / str(seed), shape, deposits=pits[:, :60], seed=seed)
        survey = ndimage.gaussian_filter(rng.normal(size=(3, *shape)), (0, 3, 3)).astype("float32")
        for row, col in pits.T:
            survey[:, row - 2 : row + 3, col - 2 : col + 3] = np.nan
        write_raster(district.folder / "survey.tif", survey, district.grid)
        recipe = district.variant(
            layers=district.layers("noise", survey={"kind": "surface", "path": "survey.tif"})
        )
        scores.append(validated(recipe, tmp_path / "out")["auc"])
        result = prospect.run(recipe, tmp_path / "out", map_only=True)
        decoy_ranks.append(read_map(result.folder / "prospectivity.tif")[*pits[:, 60:]])
        assert "deposits lie in gaps in layer 'survey'" in result.notes[0]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.06)
    assert (np.array(decoy_ranks) > 0.9).mean() < 0.25  # a learned gap puts nearly half of them there


def test_one_tight_cluster_is_mapped_but_said_to_be_untested(tmp_path):
    district = make_district(tmp_path, SHAPE, deposits=np.indices((3, 3)).reshape(2, -1) + 60)
    validation = prospect.run(district.recipe, tmp_path / "out").metrics["validation"]
    assert validation["auc"] is None
    assert "could not be tested" in validation["verdict"][0]


@pytest.mark.parametrize(
    "settings",
    [
        {"search": "tsba", "kernel": "mixed"},
        {"search": "dpso2", "kernel": "poly"},
        {"search": "grid", "kernel": "linear"},
        {"search": "qpso", "solver": "qpso", "method": "published"},
        {"search": "ga", "select_layers": True},
    ],
    ids=str,
)
def test_every_kind_of_model_setting_finds_the_truth(tmp_path, settings):
    district = make_district(tmp_path, deposits=60, model={"particles": 8, "iterations": 3} | settings)
    result = prospect.run(district.recipe, tmp_path / "out", map_only=True)
    best = district.truth.ravel() > np.quantile(district.truth, 0.95)
    assert roc_auc_score(best, result.prospectivity.values.ravel()) > 0.85
    assert settings.items() <= result.metrics["model"].items()

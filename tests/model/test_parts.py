"""The model's parts, each against an independent answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from prospect.gis.grid import Window
from prospect.model.deposits import DepositFile
from prospect.model.folds import block_side, spatial_folds
from prospect.model.reduction import reduced
from prospect.model.scaling import Scaling
from prospect.model.skill import OURS, summarise
from prospect.model.terms import column_ranges, widest_reach
from prospect.model.training import gather
from prospect.model.validation import GAP, ground_above
from prospect.pipeline.district import District, working_on
from prospect.recipe.reading import read_recipe
from prospect.svm.kernels import Kernel
from prospect.svm.scoring import Expansion
from tests.districts import make_district

SHAPE = 300, 1100  # two tiles


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    made = make_district(tmp_path_factory.mktemp("district"), SHAPE, deposits=60)
    spec = read_recipe(made.recipe)
    district = District(made.recipe, spec)
    with working_on(district, made.folder / "out", "map", 1, None, None) as job:
        layers, area = job.evidence(widest_reach)
        yield made, layers, gather(layers, area, DepositFile(spec.deposits, area.grid), False, 0, job.workers)


def test_neighbourhoods_match_scipy(prepared):
    made, layers, data = prepared
    rows, cols = data.cells
    columns = data.stack.at(rows, cols)
    geology = next(layer for layer in layers if layer.name == "geology")
    codes, values = geology.tiles.read(made.grid.whole)[0], made.magnetics.astype(float) - 50_000
    checked = set()
    for term, place in zip(data.stack.terms, column_ranges(data.stack.terms), strict=True):

        def mean(cells, sigma=term.metres / 100):
            total, known = (
                ndimage.gaussian_filter(a, sigma, mode="constant") for a in (cells * 1.0, np.ones(SHAPE))
            )
            return (total / known)[rows, cols]

        if term.layer == "magnetics" and term.metres:
            expected = {
                "mean": mean(values) + 50_000,
                "anomaly": values[rows, cols] - mean(values),
                "roughness": np.sqrt(mean(values**2) - mean(values) ** 2),
            }[term.kind]
            assert np.quantile(np.abs(columns[place][0] - expected), 0.9) < 0.15 * expected.std()
            checked.add(term.kind)
        elif term.kind == "fractions":
            expected = [mean(codes == geology.features[0].classes.index(unit)) for unit in term.units]
            assert np.abs(columns[place] ** 2 - expected).mean() < 0.01
            checked.add(term.kind)
    assert checked == {"mean", "anomaly", "roughness", "fractions"}


@given(
    row=st.integers(0, 280), col=st.integers(0, 1080), height=st.integers(1, 150), width=st.integers(1, 300)
)
def test_the_map_sees_the_features_that_training_saw(prepared, row, col, height, width):
    made, _, data = prepared
    window = Window(row, col, height, width).overlap(made.grid.whole)
    cells = 0
    for block, columns in data.stack.blocks(window, np.ones(window.shape, bool)):
        rows, cols = np.indices(block.shape).reshape(2, -1)
        np.testing.assert_array_equal(columns, data.stack.at(rows + block.row, cols + block.col))
        cells += len(rows)
    assert cells == window.height * window.width


@given(seed=st.integers(0, 10**6))
def test_folds_hold_each_deposit_out_once_with_a_gap(prepared, seed):
    table = prepared[2].table
    side = block_side(table)
    folds, blocks = spatial_folds(table, 5, side, GAP, np.random.default_rng(seed))
    assert (sum(fold.test for fold in folds) == 1).all()
    assert (sum(fold.hidden_ground for fold in folds) == 1).all()
    for fold in folds:
        assert (
            cdist(table.deposits.position[fold.train], table.deposits.position[fold.test]).min() > GAP * side
        )
        assert not set(blocks[fold.train]) & set(blocks[fold.test])


@given(seed=st.integers(0, 1000), power=st.floats(0.2, 2), ties=st.floats(0, 0.9))
def test_scaling_gives_ranks_and_a_neutral_gap(seed, power, ties):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random(5000) < ties, 0, rng.exponential(size=5000) ** power)
    columns = np.float32([np.r_[values, np.nan]])
    gaps = Scaling.fit(columns, np.array([False]), ranked=True).apply(columns)
    assert gaps.tolist() == [False] * 5000 + [True]
    assert columns[0, -1] == pytest.approx(columns[0, :-1].mean(), abs=1e-4)
    assert (np.diff(columns[0, np.argsort(values)]) >= 0).all()
    assert np.abs(columns[0, :-1] - stats.rankdata(values) / 5000).mean() < 0.03


def test_the_reduced_set_ranks_new_ground_as_the_exact_model_does():
    rng = np.random.default_rng(0)
    centres, ground, fresh = (rng.random((count, 8), np.float32) for count in (1500, 20_000, 50_000))
    weights = np.where(centres[:, :2].sum(axis=1, keepdims=True) > 1.5, 8.0, -1.0) / 100
    exact = Expansion(Kernel(gamma=1.5), centres, weights, np.zeros(1))
    found = reduced(exact, ground, centres[:40], 10**8).expansion
    truth = np.exp(-1.5 * cdist(fresh, centres, "sqeuclidean")) @ weights[:, 0]
    scores = found.score(fresh)[:, 0]
    assert len(found.centres) <= 96
    assert stats.spearmanr(truth, scores).statistic > 0.999
    assert len(np.intersect1d(np.argsort(truth)[-500:], np.argsort(scores)[-500:])) > 480


def test_a_model_too_rough_to_reduce_is_kept_exact():
    rng = np.random.default_rng(0)
    centres = rng.random((150, 3), np.float32)
    exact = Expansion(Kernel(gamma=200), centres, rng.normal(size=(150, 1)), np.zeros(1))
    assert reduced(exact, rng.random((4000, 3), np.float32), centres[:10], 10**8).expansion is exact


@given(st.lists(st.integers(0, 9), min_size=1), st.lists(st.integers(0, 9), min_size=1))
def test_ground_above_is_one_less_the_auc(deposits, ground):
    expected = roc_auc_score([1] * len(deposits) + [0] * len(ground), deposits + ground)
    assert 1 - ground_above(np.array(deposits), np.array(ground)).mean() == pytest.approx(expected)


def test_figures_and_verdict_from_known_ranks():
    ours = np.array([0.005, 0.03, 0.04, 0.08, 0.09, 0.15, 0.18, 0.3, 0.4, 0.6])
    shares = {OURS: ours, "better": ours / 2, "worse": ours * 1.5}
    summary = summarise(shares, {"faults": ours + 0.1}, np.arange(10), np.random.default_rng(0))
    assert summary["deposits_in_top"] == {"1": 0.1, "5": 0.3, "10": 0.5, "20": 0.7}
    assert summary["ground_for"] == {"50": 0.09, "80": 0.3, "100": 0.6}
    assert summary["prediction_area"]["area"] == pytest.approx(0.3, abs=0.006)
    assert summary["importance"][0]["auc_drop"] == pytest.approx(0.1)
    assert summary["beaten_by"] == ["better"]
    assert summary["verdict"][1].startswith("Better beats this model")


def test_copies_of_a_deposit_in_its_block_do_not_narrow_the_interval():
    shares = np.random.default_rng(0).random(8) / 2
    intervals = [
        summarise({OURS: shares.repeat(n)}, {}, np.arange(8).repeat(n), np.random.default_rng(0))[
            "auc_interval"
        ]
        for n in (1, 20)
    ]
    assert intervals[1] == pytest.approx(intervals[0])
    doubled = stats.t.interval(0.95, 7, 1 - shares.mean(), np.sqrt(2) * stats.sem(shares))
    assert intervals[0] == pytest.approx(doubled, abs=0.02)

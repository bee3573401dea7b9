import joblib
import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from prospect.errors import InputError
from prospect.svm import training, validation
from prospect.svm.search import tune
from prospect.swarm import METHODS

X, Y = make_classification(
    200, 6, n_informative=3, n_redundant=0, n_clusters_per_class=2, shuffle=False, random_state=1
)
FOLDS = list(StratifiedKFold(4, shuffle=True, random_state=0).split(X, Y))
SMALL = {"particles": 6, "iterations": 3}


def summary(search):
    return [(one.C, one.kernel, one.columns, one.scores.tolist()) for one in search.candidates]


def test_every_fold_score_is_that_of_libsvm():
    weights, counts = np.random.default_rng(0).uniform(0.2, 3, (2, len(Y)))
    folds = [(train[::2], test) for train, test in FOLDS[:3]]  # some rows are in neither part
    for one in tune(X, Y, folds, weights=weights, score_weights=counts, C=(0.1, 30), **SMALL).candidates:
        for score, (train, test) in zip(one.scores, folds, strict=True):
            peer = SVC(C=one.C, gamma=one.kernel.gamma, tol=1e-6).fit(X[train], Y[train], weights[train])
            expected = roc_auc_score(Y[test], peer.decision_function(X[test]), sample_weight=counts[test])
            assert score == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_tries_distinct_candidates_and_returns_the_best(method):
    search = tune(X, Y, FOLDS, method=method, **SMALL)
    assert len({(one.C, one.kernel) for one in search.candidates}) == len(search.candidates)
    assert search.best.score == max(one.score for one in search.candidates) == search.history[-1] > 0.85


def test_workers_do_not_change_the_result():
    assert summary(tune(X, Y, FOLDS, n_jobs=3, **SMALL)) == summary(tune(X, Y, FOLDS, **SMALL))
    assert summary(tune(X, Y, FOLDS, seed=1, **SMALL)) != summary(tune(X, Y, FOLDS, **SMALL))


def test_runs_on_dask():
    distributed = pytest.importorskip("distributed")
    cluster = {"processes": False, "n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(**cluster) as client, joblib.parallel_config(backend="dask"):
        search = tune(X, Y, FOLDS, n_jobs=-1, **SMALL)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    assert summary(search) == summary(tune(X, Y, FOLDS, **SMALL))


def test_the_order_of_the_rows_does_not_matter():
    order = np.random.default_rng(0).permutation(len(Y))
    moved = [(order.argsort()[train], order.argsort()[test]) for train, test in FOLDS]
    options = {"gamma": (0.01, 1), **SMALL}
    assert summary(tune(X[order], Y[order], moved, **options)) == summary(tune(X, Y, FOLDS, **options))


def test_folds_solved_one_at_a_time_score_the_same(monkeypatch):
    together = tune(X, Y, FOLDS, C=2, gamma=0.2).best.scores
    monkeypatch.setattr(validation, "_VALUES_AT_A_TIME", 1)
    assert (tune(X, Y, FOLDS, C=2, gamma=0.2).best.scores == together).all()


def test_selects_the_group_that_carries_the_signal():
    rows = np.hstack([X[:, :3], np.random.default_rng(0).normal(size=(len(X), 8))])
    assert tune(rows, Y, FOLDS, column_groups=[[3, 4, 5, 6], [0, 1, 2], [7, 8, 9, 10]]).best.columns == (
        0,
        1,
        2,
    )


def test_reports_a_best_candidate_on_a_bound():
    assert tune(X, Y, FOLDS, C=1, gamma=(1e-3, 1e-2), method="grid").on_bound == ("gamma",)


def test_a_fold_with_one_held_out_class_is_left_out_of_the_mean():
    train, test = FOLDS[0]
    best = tune(X, Y, [(train, test), (train, test[Y[test] == 0])], **SMALL).best
    assert np.isnan(best.scores[1])
    assert best.score == best.scores[0]
    with pytest.raises(InputError, match="No candidate could be scored"):
        tune(X, Y, [(train, test[Y[test] == 0])], **SMALL)


def test_a_kernel_that_overflows_is_passed_over():
    search = tune(X * 1e6, Y, FOLDS, kernel="poly", C=1e-12, gamma=1, degree=(1, 8), method="grid")
    assert np.isnan(search.candidates[-1].score)
    assert search.best.score > 0.5


@pytest.mark.parametrize(
    "options",
    [
        {"C": (0, 1)},
        {"mix": (0, 2), "kernel": "mixed"},
        {"loss": "log"},
        {"C": (1, 2, 3)},
        {"gamma": "scale"},
        {"kernel": "rfb"},
        {"solver": "x"},
        {"scoring": "auc"},
    ],
)
def test_refuses_bad_settings(options):
    with pytest.raises(InputError, match=next(iter(options))):
        tune(X, Y, FOLDS, **options)


def test_many_classes_score_the_same_without_the_whole_kernel_matrix(monkeypatch):
    labels = Y + (X[:, 0] > 1)
    whole = tune(X, labels, FOLDS, **SMALL, method="grid").candidates
    monkeypatch.setattr(training, "MOST_ROWS_IN_MEMORY", 100)
    monkeypatch.setattr(training, "_FIRST_WORKING_ROWS", 32)
    parts = tune(X, labels, FOLDS, **SMALL, method="grid").candidates
    assert [one.score for one in parts] == pytest.approx([one.score for one in whole], abs=0.005)

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_iris, load_wine, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GroupKFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from prospect.errors import InputError
from prospect.svm.estimators import KernelSVC, KernelSVR, SwarmSVC, SwarmSVR

SMALL = {"particles": 5, "iterations": 2}
IRIS, SPECIES = load_iris(return_X_y=True)
PATIENTS, PROGRESS = (part[:200] for part in load_diabetes(return_X_y=True))
X, Y = scale(IRIS[50:]), SPECIES[50:]


@parametrize_with_checks([KernelSVC(), KernelSVR(), SwarmSVC(**SMALL), SwarmSVR(**SMALL)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize(("rows", "labels"), [(IRIS[50:], Y), (scale(IRIS), SPECIES)])
def test_classifier_matches_libsvm(kernel, rows, labels):
    options = {"C": 3, "kernel": kernel, "degree": 2, "coef0": 1, "tol": 1e-6, "class_weight": {1: 2.5}}
    ours, theirs = KernelSVC(**options).fit(rows, labels), SVC(**options).fit(rows, labels)
    assert ours.decision_function(rows) == pytest.approx(theirs.decision_function(rows), abs=5e-3)
    assert (ours.predict(rows) == theirs.predict(rows)).all()
    assert np.abs(ours.intercept_) == pytest.approx(np.abs(theirs.intercept_), abs=0.02)


def test_mixed_kernel_matches_libsvm():
    gram = 0.8 * rbf_kernel(X, gamma=0.5) + 0.2 * (X @ X.T + 1) ** 2
    ours = KernelSVC(kernel="mixed", gamma=0.5, degree=2, mix=0.8, tol=1e-6).fit(X, Y)
    theirs = SVC(kernel="precomputed", tol=1e-6).fit(gram, Y)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(gram), abs=1e-3)


@pytest.mark.parametrize("solver", ["smo", "qpso", "pso"])
def test_regression_matches_libsvm(solver):
    ours = KernelSVR(C=100, epsilon=10, solver=solver).fit(PATIENTS, PROGRESS)
    theirs = SVR(C=100, epsilon=10).fit(PATIENTS, PROGRESS)
    assert ours.predict(PATIENTS) == pytest.approx(theirs.predict(PATIENTS), abs=0.02)


def test_a_large_offset_costs_no_precision():
    near, far = (KernelSVC(gamma=0.5, tol=1e-6).fit(X + d, Y).decision_function(X + d) for d in (0, 1e8))
    assert far == pytest.approx(near, abs=1e-4)


def test_a_huge_c_costs_no_precision_in_prediction():
    model = KernelSVC(C=1e6, gamma=1e-4).fit(X, Y)
    exact = rbf_kernel(X, model.support_vectors_, gamma=1e-4) @ model.dual_coef_[0] + model.intercept_
    assert model.decision_function(X) == pytest.approx(exact, abs=1e-3)


def test_a_table_solved_by_working_sets_matches_libsvm():
    rows, labels = make_classification(1800, 8, n_informative=4, random_state=0)
    ours, theirs = KernelSVC(C=5).fit(rows, labels), SVC(C=5).fit(rows, labels)
    assert ours.decision_function(rows) == pytest.approx(theirs.decision_function(rows), abs=5e-3)


def test_refuses_to_classify_a_no_data_value():
    with pytest.raises(InputError, match="too large"):
        KernelSVC().fit(X, Y).predict([[0, 0, 0, -3.4e38]])


def test_warns_when_the_solver_is_cut_short():
    with pytest.warns(ConvergenceWarning):
        KernelSVC(max_iter=2).fit(X, Y)


@pytest.mark.parametrize(
    "options", [{"C": 0}, {"gamma": -1}, {"gamma": "big"}, {"degree": 1.5}, {"mix": 2}, {"solver": "sgd"}]
)
def test_refuses_bad_parameters(options):
    with pytest.raises(InputError, match=next(iter(options))):
        KernelSVC(**options).fit(X, Y)


@pytest.mark.parametrize(
    "scoring", ["accuracy", "f1_macro", lambda model, X, y: model.decision_function(X).std()]
)
def test_results_are_those_of_cross_val_score(scoring):
    groups, cv = np.arange(150) % 7, GroupKFold(3)
    model = SwarmSVC(cv=cv, scoring=scoring, **SMALL).fit(IRIS, SPECIES, groups=groups)
    results = model.cv_results_
    for params, score in zip(results["params"], results["mean_test_score"], strict=True):
        peer = cross_val_score(
            SVC(**params, break_ties=True), IRIS, SPECIES, groups=groups, cv=cv, scoring=scoring
        )
        assert score == pytest.approx(peer.mean(), abs=0.008)
    assert results["rank_test_score"][model.best_index_] == 1
    assert results["params"][model.best_index_] == model.best_params_


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_squared_error", "neg_mean_absolute_error"])
def test_regression_results_are_those_of_cross_val_score(scoring):
    model = SwarmSVR(scoring=scoring, **SMALL).fit(PATIENTS, PROGRESS)
    peer = cross_val_score(SVR(**model.best_params_), PATIENTS, PROGRESS, scoring=scoring)
    assert model.best_score_ == pytest.approx(peer.mean(), rel=2e-3)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_the_unit_and_offset_of_the_targets_do_not_matter(factor):
    plain, scaled = (
        SwarmSVR(particles=5, patience=2, select_features=True).fit(PATIENTS, (PROGRESS + d) * f)
        for d, f in [(0, 1), (1e9, factor)]
    )
    assert scaled.predict(PATIENTS) / factor - 1e9 == pytest.approx(plain.predict(PATIENTS), abs=0.5)


def test_groups_are_never_split_by_a_plain_number_of_folds():
    rng = np.random.default_rng(0)
    groups = np.tile(np.arange(60), 3)
    rows, labels = rng.normal(size=(60, 5))[groups], rng.integers(2, size=60)[groups]
    assert SwarmSVC().fit(rows, labels).best_score_ > 0.95  # copies of each row leak across the folds
    assert SwarmSVC().fit(rows, labels, groups=groups).best_score_ < 0.8


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "mixed"])
def test_classifies_unseen_wines_in_a_pipeline_of_data_frames(kernel):
    rows, unseen, labels, truth = train_test_split(*load_wine(return_X_y=True, as_frame=True), random_state=0)
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), SwarmSVC(kernel=kernel))
    assert pipeline.fit(rows, labels).score(unseen, truth) > 0.93
    assert list(pipeline[-1].feature_names_in_) == list(rows)


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy"])
def test_drops_a_group_of_noise(scoring):
    rows = np.hstack([np.random.default_rng(0).normal(size=(100, 12)), X])
    model = SwarmSVC(select_features=["noise"] * 12 + ["flower"] * 4, scoring=scoring, **SMALL).fit(rows, Y)
    assert model.selected_features_.tolist() == [12, 13, 14, 15]
    assert model.score(rows, Y) > 0.9

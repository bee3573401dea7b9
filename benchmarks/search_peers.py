"""Default `SwarmSVC` against other tuners that drive scikit-learn's SVC through 100 candidates.

All search the same ranges on the same folds, on one core, and are scored on rows they never saw.
"""

import argparse
import contextlib
import logging
import tempfile
from functools import partial

import numpy as np
import optuna
from scipy.stats import loguniform
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, StratifiedKFold, cross_val_score
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_limits

from benchmarks.measuring import verdict
from benchmarks.tables import cpu_time, load, scaled_split
from prospect.svm.estimators import SwarmSVC, SwarmSVR
from prospect.svm.kernels import mean_squared_distance

TABLES = ["iris", "ionosphere", "vehicle", "german_numeric"]
TARGET = 5
SMALL_TABLES = [
    *("iris", "wine", "sonar", "glass", "heart_statlog", "ionosphere"),
    *("breast_cancer_wisconsin", "australian", "vehicle", "german_numeric"),
]
BUDGETS = [
    {"particles": 8, "iterations": 10, "patience": 3},
    {},
    {"particles": 40, "iterations": 50, "patience": 15},
    {"scoring": "roc_auc"},
]


def ranges(X):
    unit = 1 / mean_squared_distance(X)
    return {"C": SwarmSVC().C, "gamma": (unit / 32, unit * 16)}


def grid_search(X, y, side):
    return GridSearchCV(SVC(), {name: np.geomspace(*ends, side) for name, ends in ranges(X).items()}).fit(
        X, y
    )


def random_search(X, y, side):
    draws = {name: loguniform(*ends) for name, ends in ranges(X).items()}
    return RandomizedSearchCV(SVC(), draws, n_iter=side**2, random_state=0).fit(X, y)


def optuna_tpe(X, y, side):
    def accuracy(trial):
        params = {name: trial.suggest_float(name, *ends, log=True) for name, ends in limits.items()}
        return cross_val_score(SVC(**params), X, y).mean()

    limits = ranges(X)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(accuracy, n_trials=side**2)
    return SVC(**study.best_params).fit(X, y)


def pyswarms_script(X, y, side):
    def errors(points):
        return np.array(
            [1 - cross_val_score(SVC(C=C, gamma=gamma), X, y).mean() for C, gamma in np.exp(points)]
        )

    # pyswarms writes a log into the working folder, and draws from NumPy's global generator.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, contextlib.chdir(folder):
        from pyswarms.single import GlobalBestPSO

        np.random.seed(0)  # noqa: NPY002
        bounds = tuple(np.log(list(ranges(X).values())).T)
        swarm = GlobalBestPSO(side, 2, {"c1": 1.5, "c2": 1.5, "w": 0.6}, bounds=bounds)
        logging.disable(logging.INFO)
        C, gamma = np.exp(swarm.optimize(errors, side, verbose=False)[1])
    return SVC(C=C, gamma=gamma).fit(X, y)


PEERS = {
    "GridSearchCV": grid_search,
    "RandomizedSearchCV": random_search,
    "Optuna TPE": optuna_tpe,
    "pyswarms": pyswarms_script,
}


def held_out(name):
    """Standardised training and test rows: Landsat's published split, or two thirds and one third."""
    if name == "statlog_landsat":
        (X, y), (X_test, y_test) = load(f"{name}_train"), load(f"{name}_test")
    else:
        X, y = load(name)
        train, test = next(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))
        X, y, X_test, y_test = X[train], y[train], X[test], y[test]
    scaler = StandardScaler().fit(X)
    return scaler.transform(X), y, scaler.transform(X_test), y_test


def compare_tuners(name, side):
    X, y, X_test, y_test = held_out(name)
    ours, model = cpu_time(lambda: SwarmSVC().fit(X, y))
    right = model.predict(X_test) == y_test
    print(f"{name}: {len(y)} training rows, {len(y_test)} test rows")
    print(
        f"  {'SwarmSVC':20}{ours:8.2f} s  {right.mean():.1%}  {len(model.cv_results_['params'])} candidates"
    )
    times, level = [], True
    for peer, search in PEERS.items():
        seconds, model = cpu_time(partial(search, X, y, side))
        lead = right.astype(float) - (model.predict(X_test) == y_test)
        gain = lead.mean()
        margin = 1.96 * lead.std(ddof=1) / np.sqrt(len(lead))  # paired over the test rows
        print(f"  {peer:20}{seconds:8.2f} s  {right.mean() - gain:.1%}  ours {gain:+.1%} ± {margin:.1%}")
        times.append(seconds)
        level &= gain + margin >= 0
    ratio = min(times) / ours
    print(
        f"  {ratio:.0f}× the fastest (target {TARGET}×: {verdict(ratio >= TARGET)})"
        f"; as accurate: {verdict(level)}"
    )


def mixed_svc(X, y, C, gamma, degree, mix):
    gram = mix * rbf_kernel(X, gamma=gamma) + (1 - mix) * polynomial_kernel(X, degree=degree, gamma=1)
    return cross_val_score(SVC(C=C, kernel="precomputed"), gram, y)


def compare_paths(count):
    """The same candidates and folds on each side. Our time includes a refit that the peer is spared."""
    draws = {"method": "random", "particles": count, "iterations": 0}
    paths = [
        (
            "multi-class",
            "statlog_landsat_train",
            SwarmSVC(**draws),
            lambda X, y, **p: cross_val_score(SVC(**p), X, y),
        ),
        ("mixed kernel", "ionosphere", SwarmSVC(kernel="mixed", **draws), mixed_svc),
        ("regression", "diabetes", SwarmSVR(**draws), lambda X, y, **p: cross_val_score(SVR(**p), X, y)),
    ]
    for path, name, model, peer in paths:
        X, y = load(name)
        X = MinMaxScaler().fit_transform(X)
        ours, _ = cpu_time(partial(model.fit, X, y))
        theirs = sum(cpu_time(partial(peer, X, y, **params))[0] for params in model.cv_results_["params"])
        print(
            f"{path}, {name}: {ours:.2f} s against {theirs:.2f} s, "
            f"{theirs / ours:.1f}× ({verdict(theirs >= ours)})"
        )


def compare_budgets():
    """What `SwarmSVC`'s defaults rest on: ten 60/40 splits of each of ten tables."""
    tables = [load(name) for name in SMALL_TABLES]
    splits = [
        (seed, scaled_split(*table, StandardScaler(), 0.6, seed)) for table in tables for seed in range(10)
    ]
    for options in BUDGETS:
        results = []
        for seed, (X, y, X_test, y_test) in splits:
            model = SwarmSVC(random_state=seed, **options).fit(X, y)
            results.append((model.score(X_test, y_test), len(model.cv_results_["params"])))
        accuracy, candidates = np.mean(results, axis=0)
        print(f"{options or 'defaults'}: {accuracy:.1%} held out, {candidates:.0f} candidates")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="*", default=TABLES, help="statlog_landsat (4,435 rows) is slow")
    parser.add_argument("--side", type=int, default=10, help="the peers try this many candidates, squared")
    parser.add_argument("--budgets", action="store_true", help="compare SwarmSVC's own settings instead")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        SwarmSVC(iterations=1).fit(*load("iris"))  # loads the compiled code
        if arguments.budgets:
            compare_budgets()
        else:
            for table in arguments.tables:
                compare_tuners(table, arguments.side)
            compare_paths(arguments.side)

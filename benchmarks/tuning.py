"""Cross-validating 120 candidates: `tune` against `cross_val_score(SVC)` on the same candidates and folds."""

import argparse

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.measuring import verdict
from benchmarks.tables import cpu_time, load
from prospect.svm.search import tune

CASES = [("ionosphere", 150, 50), ("german_numeric", 1000, 10)]  # table, rows, target ratio
LARGEST_AUC_GAP = 0.005


def compare(name, size, target, batches):
    X, y = load(name)
    rows = np.random.default_rng(0).permutation(len(y))[:size]
    X, y = StandardScaler().fit_transform(X[rows]), y[rows]
    folds = list(StratifiedKFold(5).split(X, y))
    # Random candidates off any lattice are the hardest case: none repeats or shares a kernel.
    options = {"method": "random", "particles": 12, "iterations": batches - 1, "resolution": 0}
    ours, search = cpu_time(lambda: tune(X, y, folds, **options), repeats=4)

    def libsvm(tol):
        models = [SVC(C=one.C, gamma=one.kernel.gamma, tol=tol) for one in search.candidates]
        return [cross_val_score(model, X, y, cv=folds, scoring="roc_auc") for model in models]

    theirs, scores = cpu_time(lambda: libsvm(1e-3))
    print(
        f"{name}, {size} rows, {len(scores)} candidates: {ours:.3f} s against {theirs:.2f} s, "
        f"{theirs / ours:.0f}× (target {target}×: {verdict(theirs / ours >= target)})"
    )
    # At a small C and gamma, libsvm's default tolerance is as wide as its decision values.
    for label, reference in [("as timed", scores), ("run to 1e-6", libsvm(1e-6))]:
        gap = np.abs(np.array([one.scores for one in search.candidates]) - reference).round(9)
        print(
            f"  fold AUCs differ from libsvm {label} by {gap.mean():.5f} on average and {gap.max():.4f} "
            f"at most (target {LARGEST_AUC_GAP}: {verdict(gap.max() <= LARGEST_AUC_GAP)})"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=10, help="of 12 candidates each")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for case in CASES:
            compare(*case, arguments.batches)

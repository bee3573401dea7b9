"""Scoring one RBF model on one core: `Expansion` against scikit-learn and scikit-learn-intelex.

The rows are synthetic; the time does not depend on their values. Every side is given row-major rows.
"""

import argparse
from functools import partial

import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.measuring import verdict
from benchmarks.tables import cpu_time
from prospect.svm.kernels import Kernel
from prospect.svm.scoring import Expansion

TARGETS = {6: (35, 3), 12: (35, 3), 32: (None, 2), 64: (None, 2)}  # features: scikit-learn, intelex
LARGEST_ERROR = 1e-3
SLOW_PEER_CELLS = 10_000


def intelex(X, y, gamma):
    """The same SVM fitted by scikit-learn-intelex, in float32 where it is fastest; None if not installed."""
    try:
        from sklearnex.svm import SVC as FastSVC
    except ImportError:
        return None
    return FastSVC(gamma=gamma, n_jobs=1).fit(X.astype(np.float32), y)


def nanoseconds(score, rows, centres):
    return cpu_time(partial(score, rows), repeats=3)[0] / len(rows) / centres * 1e9


def against(name, theirs, ours, target):
    goal = f" (target {target}×: {verdict(theirs / ours >= target)})" if target else ""
    return f"  {name} {theirs:.2f} ns, {theirs / ours:.1f}×{goal}"


def compare(features, count):
    rng = np.random.default_rng(0)
    X, cells = rng.normal(size=(800, features)), rng.normal(size=(count, features)).astype(np.float32)
    y, gamma, few = X[:, 0] + rng.normal(size=len(X)) > 0, 1 / features, cells[:SLOW_PEER_CELLS]
    peer = SVC(gamma=gamma).fit(X, y)
    model = Expansion(Kernel(gamma=gamma), peer.support_vectors_, peer.dual_coef_.T, peer.intercept_)
    centres, exact = len(model.centres), peer.decision_function(few)
    error = np.abs(model.score(few)[:, 0] - exact).max() / exact.std()
    ours = nanoseconds(model.score, cells, centres)
    print(f"{features} features, {centres} centres: {ours:.2f} ns per cell and centre")
    print(f"  error {error:.0e} of the spread (target {LARGEST_ERROR}: {verdict(error <= LARGEST_ERROR)})")
    print(
        against("scikit-learn", nanoseconds(peer.decision_function, few, centres), ours, TARGETS[features][0])
    )
    if fast := intelex(X, y, gamma):
        theirs = nanoseconds(fast.decision_function, cells, len(fast.support_))
        print(against("scikit-learn-intelex", theirs, ours, TARGETS[features][1]))
    else:
        print("  scikit-learn-intelex is not installed: NOT MEASURED")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=400_000)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for features in TARGETS:
            compare(features, arguments.cells)
